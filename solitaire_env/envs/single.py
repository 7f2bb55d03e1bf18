"""One game as a Gymnasium env."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_env.core.cards import card_names
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES, Table
from solitaire_env.core.ruleset import copy_of
from solitaire_env.envs.illegal_actions import MANY_ILLEGAL_ACTIONS, WarnsOfIllegalActions
from solitaire_env.envs.recording import Recording
from solitaire_env.envs.settings import Settings, WithSettings, new_metadata
from solitaire_env.envs.stepping import step_single
from solitaire_env.starts import Games

_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)


class SolitaireEnv(WithSettings, WarnsOfIllegalActions, gym.Env[np.ndarray, Any]):
    """Made by `gym.make`. A copy keeps the hidden cards, so planning on one is cheating: use `Simulator`."""

    metadata = new_metadata()
    _illegal_actions = 0
    """How many actions the env has ignored in the current episode."""

    def __init__(self, game: str, **options: Any) -> None:
        self._settings = Settings(game, **options)
        self._ruleset = ruleset = self._settings.ruleset
        observer = self._settings.observer
        self._step, self._observation_size = observer.kernel(step_single), observer.size
        self._tables = ruleset.blank[:0]
        self._deck = np.empty(0, np.int8)
        self._recording = Recording()
        self.metadata = new_metadata()
        self.observation_space = observer.space()
        self.action_space = gym.spaces.Discrete(ruleset.action_count)
        self.observation_parts = observer.parts()
        self.action_names = ruleset.game.ACTIONS

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_step"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _step=state["_settings"].observer.kernel(step_single))

    @property
    def table(self) -> Table:
        """A copy of the public position."""
        return copy_of(self._dealt())[0]

    @property
    def pack(self) -> list[str]:
        """The current deal, hidden cards included."""
        self._dealt()
        return card_names(self._deck)

    def action_masks(self) -> np.ndarray:
        return self._ruleset.masks(self._dealt())[0]

    def set_game(self, game: Games | None) -> list[int]:
        """For `evaluate`: have the next reset begin this game. Return the actions of the one that was set before."""
        actions = self._recording.actions
        self._recording = Recording(game)
        return actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options, ruleset, settings = options or {}, self._ruleset, self._settings
        start = settings.given_start(options)
        if self._illegal_actions:
            self._review_illegal_actions()
        super().reset(seed=None if seed is None else operator.index(seed))
        number = 0 if isinstance(start, int | bytes) else random_train_deals(self.np_random, 1)[0]
        tables, (deck,) = self._recording.begin() or settings.first_game(start, number, options)
        self._tables = copy_of(tables)
        self._deck = deck
        # An action that is never legal only looks at the table, and spares compiling a second kernel.
        observation, mask = np.empty(self._observation_size, _FLOAT32), np.empty(ruleset.action_count, _INT8)
        _, _, won, placed, _ = self._step(self._tables, deck, ruleset.action_count, False, 0.0, observation, mask)
        if settings.renderer.mode == "human":
            self.render()
        info = {"action_mask": mask, "is_success": won, "foundation_cards": placed, "illegal_action": False}
        return observation, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ruleset, settings, tables = self._ruleset, self._settings, self._dealt()
        try:
            action = operator.index(action)
        except TypeError:
            raise InputError(f"an action is one whole number, not {action!r}") from None
        if not 0 <= action < ruleset.action_count:
            raise InputError(ruleset.refusal(tables[0], action))
        observation, mask = np.empty(self._observation_size, _FLOAT32), np.empty(ruleset.action_count, _INT8)
        reward, ended, won, placed, illegal = self._step(
            tables, self._deck, action, settings.skip_forced, settings.card_reward, observation, mask
        )
        if illegal and settings.strict:
            raise InputError(ruleset.refusal(tables[0], action))
        if illegal and not ended:
            self._count_illegal_action()
        if self._recording.is_on:
            self._recording.actions.append(action)
        if settings.renderer.mode == "human":
            self.render()
        info = {"action_mask": mask, "is_success": won, "foundation_cards": placed, "illegal_action": illegal}
        return observation, reward, ended, False, info

    def render(self) -> Any:
        return self._settings.renderer.render(self._dealt(), self.metadata["render_fps"])[0]

    def close(self) -> None:
        self._settings.renderer.close()

    def _count_illegal_action(self) -> None:
        """Warn once the episode reaches the default step limit, at which Gymnasium's TimeLimit truncates it."""
        self._illegal_actions += 1
        if self._illegal_actions + int(self._tables["moves"][0]) >= MAX_MOVES:
            self._warn_of_illegal_actions()

    def _review_illegal_actions(self) -> None:
        """Warn at a reset. TimeLimit wraps the env, so a shorter step limit shows only as an unfinished episode."""
        count, self._illegal_actions = self._illegal_actions, 0
        if count >= MANY_ILLEGAL_ACTIONS and self._ruleset.legal(self._tables)[0]:
            self._warn_of_illegal_actions()

    def _dealt(self) -> np.ndarray:
        if not len(self._tables):
            raise gym.error.ResetNeeded("call reset() first")
        return self._tables

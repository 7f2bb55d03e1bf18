"""A batch of games as a Gymnasium VectorEnv."""

import operator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from solitaire_env.batch import Batch
from solitaire_env.cards import card_names
from solitaire_env.checks import one_of
from solitaire_env.deals import random_train_deals
from solitaire_env.game import MAX_MOVES
from solitaire_env.rendering import Renderer
from solitaire_env.settings import METADATA, Settings, check_reset_options


class SolitaireVectorEnv(VectorEnv):
    """Made by `gym.make_vec`. Results are the same on any number of `threads`."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        max_episode_steps: int | None = MAX_MOVES,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        **options: Any,
    ) -> None:
        settings = Settings(game, **options)
        mode = one_of("autoreset_mode", autoreset_mode, [*AutoresetMode, *(mode.value for mode in AutoresetMode)])
        self._mode = AutoresetMode(mode)
        self._batch = Batch(settings, num_envs, max_episode_steps, threads)
        self._ruleset = ruleset = settings.ruleset
        self._renderer = Renderer(ruleset, settings.render_mode)
        self._everyone = np.ones(num_envs, np.bool_)
        self._is_dealt = False
        self.metadata = METADATA | {"autoreset_mode": self._mode}
        self.num_envs = self._batch.size
        self.render_mode = settings.render_mode
        self.single_observation_space = ruleset.observation_space()
        self.single_action_space = gym.spaces.Discrete(ruleset.action_count)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_parts = ruleset.observation_parts()
        self.action_names = ruleset.game.ACTIONS
        self.rules = dict(ruleset.options)

    @property
    def tables(self) -> np.ndarray:
        """A copy of the public positions."""
        return self._dealt().tables.copy()

    @property
    def packs(self) -> list[list[str]]:
        """The current deals, hidden cards included."""
        return [card_names(deck) for deck in self._dealt().decks]

    def action_masks(self) -> np.ndarray:
        return self._ruleset.masks(self._dealt().tables)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options = options or {}
        check_reset_options(options, "reset_mask")
        chosen = np.asarray(options.get("reset_mask", self._everyone))
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise ValueError(f"reset_mask must be {self.num_envs} bools, not {chosen.dtype} of shape {chosen.shape}")
        if not chosen.all():
            self._dealt()
        games = np.flatnonzero(chosen)
        decks = self._given_decks(options, games)
        super().reset(seed=None if seed is None else operator.index(seed))
        self._deal(games, decks)
        self._is_dealt = True
        if self.render_mode == "human":
            self.render()
        observations, masks = self._ruleset.show(self._batch.tables)
        placed = self._batch.tables["foundation_cards"].astype(np.int64)
        return observations, _info(masks, placed == self._ruleset.cards, placed, ~self._everyone, self._everyone)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        step = self._dealt().step(actions, restart=self._mode is AutoresetMode.NEXT_STEP)
        facts = (step.masks, step.won, step.foundation_cards, step.illegal)
        info = _info(*facts, self._everyone)
        if self._mode is AutoresetMode.SAME_STEP and (ended := step.terminated | step.truncated).any():
            games = np.flatnonzero(ended)
            final_observations = np.full(self.num_envs, None, object)
            for game in games:
                final_observations[game] = step.observations[game].copy()
            masks, won, placed, illegal = (fact.copy() for fact in facts)
            info |= {"final_obs": final_observations, "_final_obs": ended, "_final_info": ended.copy()}
            info["final_info"] = _info(masks, won, placed, illegal, ended)
            self._deal(games)
            tables = self._batch.tables[games]
            step.observations[games], step.masks[games] = self._ruleset.show(tables)
            step.won[games], step.foundation_cards[games], step.illegal[games] = (
                False,
                tables["foundation_cards"],
                False,
            )
        if self.render_mode == "human":
            self.render()
        return step.observations, step.rewards, step.terminated, step.truncated, info

    def render(self) -> Any:
        """One frame for each game. The window shows the first game."""
        frames = self._renderer.render(self._dealt().tables, self.metadata["render_fps"])
        return None if self.render_mode in (None, "human") else frames

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_renderer"):  # Gymnasium 1.2 also closes an env whose arguments were refused.
            self._renderer.close()

    def _given_decks(self, options: dict[str, Any], games: np.ndarray) -> np.ndarray | None:
        for name, read in (("deal", self._ruleset.numbered_deck), ("pack", self._ruleset.read_deck)):
            if name in options:
                given = options[name]
                if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != self.num_envs:
                    raise ValueError(f"give one {name} for each of the {self.num_envs} games")
                return np.array([read(given[game]) for game in games], np.int8).reshape(-1, self._ruleset.cards)
        return None

    def _deal(self, games: np.ndarray, decks: np.ndarray | None = None) -> None:
        # Drawn even when decks are given, because a game's later deals follow from this number.
        self._batch.slots["deal"][games] = numbers = random_train_deals(self.np_random, len(games))
        self._batch.deal(games, self._ruleset.numbered_decks(numbers) if decks is None else decks)

    def _dealt(self) -> Batch:
        if not self._is_dealt:
            raise gym.error.ResetNeeded("call reset() on every game first")
        return self._batch


def _info(
    masks: np.ndarray, won: np.ndarray, placed: np.ndarray, illegal: np.ndarray, present: np.ndarray
) -> dict[str, Any]:
    return {
        "action_mask": masks,
        "_action_mask": present.copy(),
        "is_success": won,
        "_is_success": present.copy(),
        "foundation_cards": placed,
        "_foundation_cards": present.copy(),
        "illegal_action": illegal,
        "_illegal_action": present.copy(),
    }

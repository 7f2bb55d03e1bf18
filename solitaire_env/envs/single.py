"""The Gymnasium env that `gym.make` returns."""

import operator
from collections.abc import Iterable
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
    """A solitaire card game as a Gymnasium env. Create one with `gym.make`.

    ## Description

    The player moves cards from the other piles to the piles called foundations, and wins by getting every card there.
    Some cards are face down, and no observation reveals them. The package has three games, and you can add your own.
    Their rules are in docs/eagle-wing.md, docs/windmill.md and docs/klondike.md.

    | Env id                   | Actions        | "standard" observation   | Rule options (defaults)                  |
    |--------------------------|----------------|--------------------------|------------------------------------------|
    | `Solitaire/EagleWing-v0` | `Discrete(6)`  | `Box(-1.0, 4.5, (198,))` | `refill="required"`, `redeals=2`         |
    | `Solitaire/Windmill-v0`  | `Discrete(19)` | `Box(0.0, 8.0, (263,))`  | `corner_runs=False`, `refill="optional"` |
    | `Solitaire/Klondike-v0`  | `Discrete(56)` | `Box(0.0, 2.0, (268,))`  | `draw=3`                                 |

    `copy.deepcopy` and `pickle` keep the hidden cards, so an agent that plans on a copy of the env is cheating. Plan
    with `solitaire_env.Simulator` instead.

    ## Action Space

    The action space is `Discrete(n)`, and `action_names[action]` says what an action does. Only some actions are legal
    in each position. Both `info["action_mask"]` and the method `action_masks()` say which. Use an algorithm that
    respects this mask, such as sb3-contrib's MaskablePPO.

    ## Observation Space

    An observation is a flat `float32` `Box`, and `observation_parts` is a dict that names its slices. The `observation`
    argument chooses among these:

    - `"standard"`: the position, encoded for an MLP.
    - `"features"` (Windmill and Klondike): the standard observation, followed by hand-engineered features.
    - `"cards"`: a row of eight numbers for each card, with no engineered features.
    - `"tops"` (Windmill): the position with only the top card of the waste pile, so that the agent must remember.
    - `"table"`: the bytes of the public game state, which is what PPO with sparse input features reads.

    ## Rewards

    - With `reward="cards"`: 1/52 for each card that a step adds to the foundations, plus 1 for the step that wins.
    - With `reward="win"`: 1 for the step that wins, and 0 for every other step.

    ## Starting State

    `reset` lays out a random deal, which is one shuffle of the cards. It never picks a deal that is reserved for
    validation or testing. To choose the start, pass `options={"deal": number}`, `{"pack": cards}` or
    `{"position": text}`. Add `"actions": [...]` to the options to start after those moves.

    ## Episode End

    - Termination: no move is legal. The episode is won if every card is on a foundation.
    - Truncation: the episode reaches 1,000 steps. No sequence of legal moves is that long, so this happens only to a
      policy that keeps choosing illegal actions. The env warns the first time.

    ## Info

    - `action_mask`: an `int8` array with 1 for each legal action. A finished episode allows only action 0, a no-op.
    - `is_success`: whether the episode has been won.
    - `foundation_cards`: how many cards are on the foundations.
    - `illegal_action`: whether the env ignored the action because it was illegal.

    ## Arguments

        gym.make("solitaire_env:Solitaire/Klondike-v0", observation="features", reward="win", draw=1)

    - `game`: the name of the module that defines the game. `gym.make` supplies it.
    - `observation`: which observation to return. The default is `"standard"`. See Observation Space.
    - `reward`: `"cards"` (the default) or `"win"`. See Rewards.
    - `on_illegal`: what an illegal action does. With `"ignore"` (the default), the position stays as it is, the reward
      is 0 and `info["illegal_action"]` is true. With `"raise"`, `step` raises a `ValueError` that lists the legal ones.
    - `skip_forced`: if `True`, a step keeps playing for as long as exactly one move is legal, and returns the sum of
      the rewards. A reset never skips a move. The default is `False`.
    - `deals`: a list of deal numbers, packs (lists of cards in dealing order) or positions, from which each episode's
      start is picked at random. The default, `None`, means all training deals.
    - `render_mode`: `None` (the default), `"ansi"` for text, `"rgb_array"` for an image, or `"human"` for a window.
    - Any other keyword sets one of the game's rule options. The `rules` attribute gives their values.

    ## Version History

    - v0: the first version of each game.
    """

    metadata = new_metadata()
    _illegal_actions = 0
    """How many actions the env has ignored in the current episode."""

    def __init__(
        self,
        game: str,
        *,
        observation: str = "standard",
        reward: str = "cards",
        on_illegal: str = "ignore",
        skip_forced: bool = False,
        deals: Iterable[Any] | None = None,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        self._settings = Settings(
            game,
            observation=observation,
            reward=reward,
            on_illegal=on_illegal,
            skip_forced=skip_forced,
            deals=deals,
            render_mode=render_mode,
            **rules,
        )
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
        """A copy of the table, which is the public game state, as a NumPy record."""
        return copy_of(self._dealt())[0]

    @property
    def pack(self) -> list[str]:
        """The current deal as a list of card names. It includes the hidden cards, so an agent must not read it."""
        self._dealt()
        return card_names(self._deck)

    def action_masks(self) -> np.ndarray:
        """Return a bool array that is True for each legal action. MaskablePPO calls this method."""
        return self._ruleset.masks(self._dealt())[0]

    def set_game(self, game: Games | None) -> list[int]:
        """Make the next reset start from `game`, a game state and its cards in dealing order.

        Return the actions played in the episode that the previous call requested. This is how `evaluate` controls the
        deals of a wrapped env. Other code should pass options to `reset` instead.
        """
        actions = self._recording.actions
        self._recording = Recording(game)
        return actions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a new episode.

        Args:
            seed: Seeds the generator that picks random deals, and that shuffles a position's hidden cards.
            options: May hold one of "deal" (a deal number), "pack" (the cards in dealing order) and "position" (a
                position as text, or a game state such as `env.unwrapped.table`). It may also hold "actions", a list of
                moves to play before the episode starts.

        Returns:
            The observation and the info.
        """
        options, ruleset, settings = options or {}, self._ruleset, self._settings
        start = settings.given_start(options)
        if self._illegal_actions:
            self._review_illegal_actions()
        super().reset(seed=None if seed is None else operator.index(seed))
        number = 0 if isinstance(start, int | bytes) else random_train_deals(self.np_random, 1)[0]
        tables, (deck,) = self._recording.begin() or settings.first_game(start, number, options)
        self._tables = copy_of(tables)
        self._deck = deck
        # Stepping with an action that is never legal observes the table without changing it, and saves compiling a
        # second kernel.
        observation, mask = np.empty(self._observation_size, _FLOAT32), np.empty(ruleset.action_count, _INT8)
        _, _, won, placed, _ = self._step(self._tables, deck, ruleset.action_count, False, 0.0, observation, mask)
        if settings.renderer.mode == "human":
            self.render()
        info = {"action_mask": mask, "is_success": won, "foundation_cards": placed, "illegal_action": False}
        return observation, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take one action.

        Args:
            action: The action's number. The `on_illegal` argument decides what happens if the action mask forbids it.

        Returns:
            The observation, the reward, `terminated`, `truncated` and the info.
        """
        ruleset, settings, tables = self._ruleset, self._settings, self._dealt()
        try:
            action = operator.index(action)
        except TypeError:
            raise InputError(f"an action must be one whole number, not {action!r}") from None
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
        """Return the position as a string ("ansi") or an RGB array ("rgb_array"), or show it in a window ("human")."""
        return self._settings.renderer.render(self._dealt(), self.metadata["render_fps"])[0]

    def close(self) -> None:
        """Close the window, if there is one."""
        self._settings.renderer.close()

    def _count_illegal_action(self) -> None:
        """Count an illegal action, and warn if the episode has now reached the default step limit."""
        self._illegal_actions += 1
        if self._illegal_actions + int(self._tables["moves"][0]) >= MAX_MOVES:
            self._warn_of_illegal_actions()

    def _review_illegal_actions(self) -> None:
        """At a reset, warn if the previous episode was left unfinished after many illegal actions.

        This detects a shorter step limit, which the env cannot see directly because TimeLimit wraps it.
        """
        count, self._illegal_actions = self._illegal_actions, 0
        if count >= MANY_ILLEGAL_ACTIONS and self._ruleset.legal(self._tables)[0]:
            self._warn_of_illegal_actions()

    def _dealt(self) -> np.ndarray:
        if not len(self._tables):
            raise gym.error.ResetNeeded("call reset() first")
        return self._tables

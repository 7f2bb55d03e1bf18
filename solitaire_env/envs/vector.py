"""The Gymnasium vector env that `gym.make_vec` returns."""

import operator
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from solitaire_env.core.cards import card_names
from solitaire_env.core.checks import one_of
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.jit import compiled
from solitaire_env.core.ruleset import copy_of
from solitaire_env.envs.batch import Batch, Facts
from solitaire_env.envs.settings import RESET_OPTIONS, Settings, WithSettings, new_metadata
from solitaire_env.envs.stepping import chain_deals


class SolitaireVectorEnv(WithSettings, VectorEnv):
    """A Gymnasium vector env that steps many episodes of one solitaire game at once. Create one with `gym.make_vec`.

    ## Description

    Each sub-env behaves like the env that `gym.make` returns, but one compiled call steps them all. The player wins by
    moving every card to the piles called foundations. Stable-Baselines3 does not accept Gymnasium's vector envs, so
    for SB3 use `solitaire_agents.make_sb3_vec_env` instead.

    | Env id                   | Actions        | "standard" observation   | Rule options (defaults)                  |
    |--------------------------|----------------|--------------------------|------------------------------------------|
    | `Solitaire/EagleWing-v0` | `Discrete(6)`  | `Box(-1.0, 4.5, (198,))` | `refill="required"`, `redeals=2`         |
    | `Solitaire/Windmill-v0`  | `Discrete(19)` | `Box(0.0, 8.0, (263,))`  | `corner_runs=False`, `refill="optional"` |
    | `Solitaire/Klondike-v0`  | `Discrete(56)` | `Box(0.0, 2.0, (268,))`  | `draw=3`                                 |

    ## Action Space

    `step` takes one integer per sub-env, and `action_names[action]` says what an action does. Only some actions are
    legal in each position. Both `infos["action_mask"]` and the method `action_masks()` say which, in a row per sub-env.

    ## Observation Space

    Observations are a `float32` array with a row per sub-env, and `observation_parts` is a dict that names the slices
    of a row. The `observation` argument may be `"standard"`, `"cards"`, `"table"`, `"features"` (Windmill and Klondike)
    or `"tops"` (Windmill). docs/environments.md describes each.

    ## Rewards

    - With `reward="cards"`: 1/52 for each card that a step adds to the foundations, plus 1 for the step that wins.
    - With `reward="win"`: 1 for the step that wins, and 0 for every other step.

    ## Starting State

    Each sub-env starts from its own random training deal, which is one shuffle of the cards. `reset` takes one seed, or
    a list with a seed per sub-env. The reset options `"deal"`, `"pack"`, `"position"` and `"actions"` choose the start,
    and each holds either one value for all sub-envs or a list with a value per sub-env. The option `"reset_mask"`
    resets only some of the sub-envs.

    ## Episode End

    - Termination: no move is legal. `infos["is_success"]` says whether the episode was won.
    - Truncation: the episode reaches `max_episode_steps`. At the default limit, this happens only to a policy that
      keeps choosing illegal actions. The env warns the first time that illegal actions cause a truncation.

    ## Arguments

        gym.make_vec("solitaire_env:Solitaire/Klondike-v0", 1024, observation="features", draw=1)

    - `game`: the name of the module that defines the game. `gym.make_vec` supplies it.
    - `num_envs`: the number of sub-envs.
    - `max_episode_steps`: the step limit of an episode, or `None` for no limit. The default is 1,000.
    - `autoreset_mode`: any `gym.vector.AutoresetMode`. The default is `NEXT_STEP`.
    - `threads`: how many threads share the work of a step. It never changes the results. The default is 1.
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

    metadata = new_metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        max_episode_steps: int | None = MAX_MOVES,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        *,
        observation: str = "standard",
        reward: str = "cards",
        on_illegal: str = "ignore",
        skip_forced: bool = False,
        deals: Iterable[Any] | None = None,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        self._settings = settings = Settings(
            game,
            observation=observation,
            reward=reward,
            on_illegal=on_illegal,
            skip_forced=skip_forced,
            deals=deals,
            render_mode=render_mode,
            **rules,
        )
        mode = one_of("autoreset_mode", autoreset_mode, [*AutoresetMode, *(mode.value for mode in AutoresetMode)])
        self.autoreset_mode = AutoresetMode(mode)
        self._batch = Batch(settings, num_envs, max_episode_steps, threads)
        self._everyone = np.ones(num_envs, np.bool_)
        self._own_rngs: dict[int, np.random.Generator] = {}  # For the sub-envs that were seeded from a list of seeds.
        self._is_dealt = False
        self.metadata = new_metadata() | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = self._batch.size
        self.single_observation_space = settings.observer.space()
        self.single_action_space = gym.spaces.Discrete(settings.ruleset.action_count)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_parts = settings.observer.parts()
        self.action_names = settings.ruleset.game.ACTIONS

    @property
    def tables(self) -> np.ndarray:
        """A copy of each sub-env's table, which is its public game state, as an array of NumPy records."""
        return copy_of(self._dealt().tables)

    @property
    def packs(self) -> list[list[str]]:
        """Each sub-env's deal as a list of card names. It includes the hidden cards, so an agent must not read it."""
        return [card_names(deck) for deck in self._dealt().decks]

    def action_masks(self) -> np.ndarray:
        """Return a bool array with a row per sub-env, which is True for each legal action."""
        return self._batch.ruleset.masks(self._dealt().tables)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return each sub-env's value of the attribute `name`.

        If the attribute is a method, return the results of calling it.
        """
        batch = self._dealt() if name in ("table", "pack", "action_masks", "render") else self._batch
        values = (batch.attribute(name, game) for game in range(self.num_envs))
        return tuple(value(*args, **kwargs) if callable(value) else value for value in values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return each sub-env's value of the attribute `name`, such as "table" or "rules"."""
        return self.call(name)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a new episode in every sub-env, or in the chosen ones.

        Args:
            seed: One seed for the whole vector env, or a list with one per sub-env. With a list, each sub-env gets the
                deals that a single env would get from that seed.
            options: The single env's reset options, each with one value for all sub-envs or a list with one value per
                sub-env. "reset_mask" may hold a bool array that chooses which sub-envs to reset.

        Returns:
            The observations and the infos.
        """
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", self._everyone))
        if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
            raise InputError(f"reset_mask must be {self.num_envs} bools, not {chosen.dtype} of shape {chosen.shape}")
        if not chosen.all():
            self._dealt()
        games = np.flatnonzero(chosen)
        columns = {name: self._for_each_game(name, value) for name, value in options.items()}
        own_options = [{name: column[game] for name, column in columns.items()} for game in games] if options else []
        self._seed(seed, games)
        # With a single seed, a sub-env's deal must not depend on which other sub-envs are reset with it.
        numbers = random_train_deals(self.np_random, self.num_envs) if _is_one_seed(seed) else None
        self._deal(games, own_options, numbers)
        self._is_dealt = True
        if self.render_mode == "human":
            self.render()
        observations, facts = self._batch.look(np.arange(self.num_envs))
        return observations, _info(facts, chosen)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Take one action in each sub-env.

        Args:
            actions: One integer per sub-env.

        Returns:
            The observations, the rewards, the terminations, the truncations and the infos.
        """
        batch, mode = self._dealt(), self.autoreset_mode
        if mode is AutoresetMode.DISABLED and batch.slots["ended"].any():
            warnings.warn(
                "a sub-env was stepped although its episode has ended and autoreset is disabled: reset it with "
                "options={'reset_mask': ...}",
                stacklevel=2,
            )
        if mode is AutoresetMode.NEXT_STEP and self._own_rngs:
            self._draw_own_deals(batch.slots["next_deal"], np.flatnonzero(batch.slots["ended"]))
        step = batch.step(actions, restart=mode is AutoresetMode.NEXT_STEP)
        info = _info(step.facts, self._everyone)
        if mode is AutoresetMode.SAME_STEP and (ended := step.terminated | step.truncated).any():
            games = np.flatnonzero(ended)
            final_observations = np.full(self.num_envs, None, object)
            for game in games:
                final_observations[game] = step.observations[game].copy()
            info |= {"final_obs": final_observations, "_final_obs": ended, "_final_info": ended.copy()}
            info["final_info"] = _info(Facts(*(fact.copy() for fact in step.facts)), ended)
            self._deal(games)
            step.observations[games], first_facts = batch.look(games)
            for fact, first in zip(step.facts, first_facts, strict=True):
                fact[games] = first
        if self.render_mode == "human":
            self.render()
        return step.observations, step.rewards, step.terminated, step.truncated, info

    def render(self) -> Any:
        """Return a tuple with one frame per sub-env. In "human" mode, show the first sub-env in a window instead."""
        frames = self._settings.renderer.render(self._dealt().tables, self.metadata["render_fps"])
        return None if self.render_mode in (None, "human") else frames

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_batch"):  # Gymnasium 1.2 calls this even if the constructor raised an error.
            self._settings.renderer.close()

    def _for_each_game(self, name: str, value: Any) -> Any:
        """Expand a reset option to one value per sub-env, unless it already has that form."""
        one_of("a reset option", name, [*RESET_OPTIONS, "reset_mask"])
        if not _is_list(value):
            return [value] * self.num_envs
        is_one_pack = name == "pack" and all(isinstance(card, str) and len(card.strip()) <= 4 for card in value)
        if is_one_pack or (name == "actions" and not any(map(_is_list, value))):
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise InputError(
                f"the reset option {name!r} has {len(value)} values: give one for all the sub-envs, or one for each of "
                f"the {self.num_envs}"
            )
        return value

    def _seed(self, seed: Any, games: np.ndarray) -> None:
        if seed is None:
            return
        if _is_one_seed(seed):
            super().reset(seed=operator.index(seed))
            for game in games.tolist():
                self._own_rngs.pop(game, None)
            return
        if len(seed) != self.num_envs:
            raise InputError(f"got {len(seed)} seeds: give one seed, or one for each of the {self.num_envs} sub-envs")
        for game in games.tolist():
            if seed[game] is not None:
                self._own_rngs[game] = gym.utils.seeding.np_random(operator.index(seed[game]))[0]

    def _draw_own_deals(self, numbers: np.ndarray, games: np.ndarray) -> None:
        """Give each chosen sub-env that has its own seed the deal number that a single env would draw next."""
        for game in self._own_rngs.keys() & games.tolist():
            numbers[game] = random_train_deals(self._own_rngs[game], 1)[0]

    def _deal(self, games: np.ndarray, options: Sequence[dict[str, Any]] = (), numbers: Any = None) -> None:
        # Draw numbers even if the options give decks, because a sub-env's later deals are derived from its number.
        if numbers is None:
            numbers = np.zeros(self.num_envs, np.uint64)
            numbers[games] = random_train_deals(self.np_random, len(games))
        if not (options and options[0].keys() & {"deal", "pack"}):
            self._draw_own_deals(numbers, games)
        self._batch.deal(games, numbers[games], options)
        compiled(chain_deals)(numbers[games], following := np.empty(len(games), np.uint64))
        self._batch.slots["next_deal"][games] = following

    def _dealt(self) -> Batch:
        if not self._is_dealt:
            raise gym.error.ResetNeeded("call reset() on all the sub-envs first")
        return self._batch


def _is_list(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _is_one_seed(seed: Any) -> bool:
    return seed is not None and not _is_list(seed)


def _info(facts: Facts, present: np.ndarray) -> dict[str, Any]:
    masks, won, placed, illegal = facts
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

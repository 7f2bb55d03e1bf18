"""Our compiled vector env, with the interface of a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_agents.core.observing import Reward, RewardedBatch, observation_space, observe
from solitaire_env.core.checks import one_of
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import copy_of
from solitaire_env.envs.batch import Batch, Facts, Step
from solitaire_env.envs.recording import Recording
from solitaire_env.envs.settings import Settings, new_metadata
from solitaire_env.rendering import Renderer
from solitaire_env.starts import Games


class SolitaireVecEnv(VecEnv):
    """An SB3 `VecEnv` that steps all its envs in one compiled call. `make_sb3_vec_env` returns it.

    All the envs draw their deals from one random stream, so that runs with neighbouring seeds share no deals.
    """

    def __init__(
        self,
        settings: Settings,
        n_envs: int,
        seed: int | None,
        step_limit: int | None = MAX_MOVES,
        own_observation: Callable[[np.ndarray], Any] | None = None,
        own_reward: Reward | None = None,
    ) -> None:
        self.ruleset = settings.ruleset
        batch = Batch(settings, n_envs, step_limit)
        self.batch = batch if own_reward is None else RewardedBatch(own_reward, batch)
        self.render_mode = one_of("a VecEnv's render_mode", settings.renderer.mode, [None, "rgb_array"])
        self.own_observation = own_observation
        space = observation_space(own_observation or settings.observation, self.ruleset)
        super().__init__(n_envs, space, gym.spaces.Discrete(self.ruleset.action_count))
        self.metadata = new_metadata()
        self._renderer = Renderer(self.ruleset, "rgb_array")
        self._rng = np.random.default_rng(seed)
        self._returns = np.zeros(n_envs)
        self._started = time.time()
        self._actions: Any = None
        self._is_dealt = False
        self._recordings: dict[int, Recording] = {}

    @property
    def tables(self) -> np.ndarray:
        """A copy of each env's table, which is its public game state."""
        return copy_of(self.batch.tables)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._rng = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        everyone = np.arange(self.num_envs)
        self._deal(everyone, self._options)
        self._reset_options()
        for game, recording in self._recordings.items():
            if begun := recording.begin():
                self.batch.start(np.array([game]), *begun)
        self._is_dealt = True
        return self._first_look(everyone)

    def step_async(self, actions: np.ndarray) -> None:
        if not self._is_dealt:
            raise gym.error.ResetNeeded("call reset() first")
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self._step()
        if self.own_observation:
            step = step._replace(observations=self._observe(self.batch.tables))
        self._returns += step.rewards
        dones = step.terminated | step.truncated
        ended = np.flatnonzero(dones)
        infos = self._infos(step, ended)
        for game, recording in self._recordings.items():
            if recording.is_on:
                recording.actions.append(int(self._actions[game]))
                recording.is_on = not dones[game]
        if len(ended):
            self._restart(ended)
            step.observations[ended] = self._first_look(ended)
        return step.observations, step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        return self.ruleset.masks(self.batch.tables)

    def get_images(self) -> list[np.ndarray | None]:
        return list(self._renderer.render(self.batch.tables))

    def close(self) -> None:
        self._renderer.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        try:
            return [self.batch.attribute(attr_name, game) for game in self._games(indices)]
        except AttributeError:
            return [getattr(self, attr_name) for _ in self._games(indices)]

    def has_attr(self, attr_name: str) -> bool:
        """Return whether the envs have this attribute. For speed, only the first is asked, since all are alike."""
        try:
            return bool(self.get_attr(attr_name, 0))
        except AttributeError:
            return False

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError(
            "set_attr is not supported, because the envs are rows of arrays, not separate objects"
        )

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        games = self._games(indices)
        if method_name == "action_masks":  # In one call, since MaskablePPO asks at every step.
            return list(self.action_masks()[games])
        if method_name == "set_game":
            return [self._set_game(game, *args) for game in games]
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], games)
        return [self.batch.attribute(method_name, game)(*args, **kwargs) for game in games]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # This env reports episodes as a Monitor does. SB3's evaluation warns unless it is told so.
        return [wrapper_class.__name__ == "Monitor" for _ in self._games(indices)]

    def _games(self, indices: VecEnvIndices) -> list[int]:
        if indices is None:
            return list(range(self.num_envs))
        return [game % self.num_envs for game in np.atleast_1d(indices).tolist()]  # type: ignore[arg-type]

    def _set_game(self, game: int, begun: Games | None) -> list[int]:
        """Make `begun` the deal that one env plays at its next reset, and return the actions recorded since the last
        call.

        This is `SolitaireEnv.set_game` for the env at index `game`. If `begun` is None, recording stops.
        """
        actions = self._recordings.pop(game, Recording()).actions
        if begun:
            self._recordings[game] = Recording(begun)
        return actions

    def _step(self) -> Step:
        return self.batch.step(self._actions, restart=False)

    def _deal(self, games: np.ndarray, options: Sequence[Mapping[str, Any]] = ()) -> None:
        self.batch.deal(games, random_train_deals(self._rng, len(games)), options)

    def _restart(self, games: np.ndarray) -> None:
        self._deal(games)

    def _observe(self, tables: np.ndarray) -> np.ndarray:
        return observe(self.own_observation or self.batch.settings.observation, tables, self.observation_space.shape)

    def _first_look(self, games: np.ndarray) -> np.ndarray:
        """Reset the statistics of these envs, whose episodes have just started, and return their observations."""
        observations, facts = self.batch.look(games)
        self._returns[games] = 0
        for game, info in zip(games.tolist(), as_infos(facts), strict=True):
            self.reset_infos[game] = info
        return self._observe(self.batch.tables.take(games)) if self.own_observation else observations

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        infos = as_infos(step.facts)
        for info, truncated in zip(infos, (step.truncated & ~step.terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = truncated
        for game in ended:
            steps = int(self.batch.slots["steps"][game])
            seconds = time.time() - self._started
            infos[game]["episode"] = {"r": float(self._returns[game]), "l": steps, "t": seconds}
            infos[game]["terminal_observation"] = step.observations[game].copy()
        return infos


def as_infos(facts: Facts) -> list[dict[str, Any]]:
    return [
        {"action_mask": mask, "is_success": won, "foundation_cards": cards, "illegal_action": illegal}
        for mask, won, cards, illegal in zip(facts.action_mask, *(fact.tolist() for fact in facts[1:]), strict=True)
    ]

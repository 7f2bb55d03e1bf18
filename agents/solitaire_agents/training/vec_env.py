"""The native batch as a Stable-Baselines3 VecEnv."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_env.batch import Batch, Step
from solitaire_env.checks import one_of
from solitaire_env.deals import random_train_deals
from solitaire_env.rendering import Renderer
from solitaire_env.settings import METADATA, Settings, check_reset_options


class SolitaireVecEnv(VecEnv):
    """All games draw their deals from one stream, so that neighbouring seeds share none."""

    def __init__(self, settings: Settings, n_envs: int, seed: int | None) -> None:
        self.batch, self.ruleset = Batch(settings, n_envs), settings.ruleset
        self.render_mode = one_of("a VecEnv's render_mode", settings.render_mode, [None, "rgb_array"])
        super().__init__(n_envs, self.ruleset.observation_space(), gym.spaces.Discrete(self.ruleset.action_count))
        self.metadata = dict(METADATA)
        self._renderer = Renderer(self.ruleset, "rgb_array")
        self._rng = np.random.default_rng(seed)
        self._returns = np.zeros(n_envs)
        self._started = time.time()
        self._actions: Any = None
        self._is_dealt = False

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._rng = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        decks = self._new_decks(self.num_envs)
        for game, options in enumerate(self._options):
            check_reset_options(options)
            if "pack" in options:
                decks[game] = self.ruleset.read_deck(options["pack"])
            elif "deal" in options:
                decks[game] = self.ruleset.numbered_deck(options["deal"])
        self._reset_options()
        self._is_dealt = True
        self.batch.deal(np.arange(self.num_envs), decks)
        self._returns[:] = 0
        return self.ruleset.show(self.batch.tables)[0]

    def step_async(self, actions: np.ndarray) -> None:
        if not self._is_dealt:
            raise gym.error.ResetNeeded("call reset() first")
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self._step()
        self._returns += step.rewards
        dones = step.terminated | step.truncated
        ended = np.flatnonzero(dones)
        infos = self._infos(step, ended)
        if len(ended):
            self._restart(ended)
            self._returns[ended] = 0
            step.observations[ended] = self.ruleset.show(self.batch.tables.take(ended))[0]
        return step.observations, step.rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        return self.ruleset.masks(self.batch.tables)

    def get_images(self) -> list[np.ndarray | None]:
        return list(self._renderer.render(self.batch.tables))

    def close(self) -> None:
        self._renderer.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("the games of a native batch have no attributes of their own")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games of a native batch have action_masks, but no method {method_name!r}")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # It reports episodes as a Monitor does, and SB3's evaluation warns unless it is told so.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def _step(self) -> Step:
        return self.batch.step(self._actions, restart=False)

    def _new_decks(self, count: int) -> np.ndarray:
        return self.ruleset.numbered_decks(random_train_deals(self._rng, count))

    def _restart(self, games: np.ndarray) -> None:
        self.batch.deal(games, self._new_decks(len(games)))

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        facts = (step.won, step.foundation_cards, step.illegal, step.truncated)
        infos = [
            {"action_mask": mask, "is_success": won, "foundation_cards": cards, "illegal_action": illegal}
            | {"TimeLimit.truncated": truncated}
            for mask, won, cards, illegal, truncated in zip(step.masks, *(fact.tolist() for fact in facts), strict=True)
        ]
        for game in ended:
            steps, seconds = int(self.batch.slots["steps"][game]), time.time() - self._started
            infos[game]["episode"] = {"r": float(self._returns[game]), "l": steps, "t": seconds}
            infos[game]["terminal_observation"] = step.observations[game].copy()
        return infos

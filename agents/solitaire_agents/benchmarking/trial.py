"""What an entrant's function is handed: envs that share one budget, and give only train deals."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.benchmarking.budget import Budget, check_reset
from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import Reward, RewardedBatch, rewards_by
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import copy_of
from solitaire_env.envs.settings import Settings
from solitaire_env.envs.single import SolitaireEnv
from solitaire_env.envs.vector import SolitaireVectorEnv

_FREE_OPTIONS = ("reward", "on_illegal", "render_mode", "max_episode_steps", "autoreset_mode", "threads")


class Trial:
    """One seed of a benchmark. Its envs have the track's rules, observation and `skip_forced`, and come seeded.

    Their `options` may be any others of `gym.make` and `gym.make_vec`, but not `deals`. `reward` may also be a function
    of the tables before and after a step, as for `train`. Their infos hold masks as `int8`, but a policy that is
    being scored is given `bool` ones: `masks.astype(bool)` serves both.
    """

    track: str
    env_id: str
    seed: int

    def __init__(self, track: Track, seed: int, on_steps: Callable[[int], Any]) -> None:
        self.track, self.env_id = track.name, track.env_id
        self.seed = seed
        self._budget = Budget(track, on_steps)
        self._track = track
        self._deals_rng = np.random.default_rng([seed, 2])
        self._spaces_rng = np.random.default_rng([seed, 3])

    @property
    def steps(self) -> int:
        """Those used so far. A batch's step counts once for each of its games."""
        return self._budget.used

    @property
    def steps_left(self) -> int:
        """Past these, a step of `make_vec` raises an `InputError`.

        The envs that SB3 takes stand still instead, with no reward and as truncated, so that `learn` can end its
        rollout. From then on no step is left.
        """
        return self._budget.left

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """A single env."""
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        env = self._adopt(_Env(reward, **self._arguments(options)))
        env.np_random = self._deals_rng.spawn(1)[0]
        return env if limit in (None, -1) else gym.wrappers.TimeLimit(env, limit)

    def make_vec(self, num_envs: int, **options: Any) -> gym.vector.VectorEnv:
        """A Gymnasium vector env."""
        reward = _own_reward(options)
        envs = self._adopt(_VectorEnv(reward, num_envs=num_envs, **self._arguments(options)))
        envs.np_random = self._deals_rng.spawn(1)[0]
        return envs

    def make_sb3_vec_env(self, n_envs: int, seed: int | None = None, **options: Any) -> Any:
        """A Stable-Baselines3 `VecEnv`."""
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        settings = Settings(**self._arguments(options))
        seed = int(self._deals_rng.integers(2**63)) if seed is None else seed
        with extra("train"):
            from solitaire_agents.benchmarking.sb3_env import TrialVecEnv
        return self._adopt(TrialVecEnv(settings, n_envs, seed, limit, own_reward=reward))

    def _arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        ruleset = self._track.ruleset()
        fixed = {"observation": self._track.observation, "skip_forced": self._track.skip_forced, **ruleset.options}
        for name, value in options.items():
            if name not in _FREE_OPTIONS and (name not in fixed or fixed[name] != value):
                raise InputError(f"{self.track} does not let you set {name}, only {', '.join(_FREE_OPTIONS)}")
        return {"game": ruleset.game.__name__, **options, **fixed}

    def _adopt(self, env: Any) -> Any:
        env.budget = self._budget
        for name in ("action_space", "observation_space", "single_action_space", "single_observation_space"):
            if hasattr(env, name):
                getattr(env, name).seed(int(self._spaces_rng.integers(2**31)))
        return env


def _own_reward(options: dict[str, Any]) -> Reward | None:
    """Take a function out of the options."""
    return options.pop("reward") if callable(options.get("reward")) else None


class _Env(SolitaireEnv):
    budget: Budget

    def __init__(self, own_reward: Reward | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._reward = own_reward

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        check_reset(options)
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self.budget.idle_if_spent(1):
            info = {
                "action_mask": self.action_masks().astype(np.int8),
                "is_success": False,
                "foundation_cards": int(self.table["foundation_cards"]),
                "illegal_action": False,
            }
            return self._settings.observer(self._tables)[0], 0.0, False, True, info
        if self._reward is None:
            return self.budget.spend(1, super().step, action)
        before = copy_of(self._dealt())
        observation, _, *rest = self.budget.spend(1, super().step, action)
        return observation, float(rewards_by(self._reward, before, self._tables)[0]), *rest


class _VectorEnv(SolitaireVectorEnv):
    budget: Budget

    def __init__(self, own_reward: Reward | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        if own_reward:
            self._batch = RewardedBatch(own_reward, self._batch)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        check_reset(options)
        return super().reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        return self.budget.spend(self.num_envs, super().step, actions)

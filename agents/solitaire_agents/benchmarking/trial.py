"""What an entrant's function is handed: envs that share one budget, and give only train deals."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from solitaire_agents.benchmarking.sb3_stop import LearnStopper
from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.core.libraries import require_training
from solitaire_agents.core.rewards import Reward, RewardedBatch, rewards_by
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.envs.settings import Settings
from solitaire_env.envs.single import SolitaireEnv
from solitaire_env.envs.vector import SolitaireVectorEnv

_FREE_OPTIONS = ("reward", "on_illegal", "render_mode", "max_episode_steps", "autoreset_mode", "threads")
_ONE_PROCESS = "a trial's envs cannot go to another process, whose steps would not count: use a batch"


class Trial:
    """One seed of a benchmark. Its envs have the track's rules and observation, skip forced moves, and come seeded.

    Their `options` may be any others of `gym.make` and `gym.make_vec`, but not `deals`. `reward` may also be a function
    of the tables before and after a step, as for `train`. Their infos hold masks as `int8`, but a policy that is
    being scored is given `bool` ones: `masks.astype(bool)` serves both.
    """

    track: str
    env_id: str
    seed: int
    steps: int
    """Those used so far. A batch's step counts once for each of its games."""

    def __init__(self, track: Track, seed: int, on_steps: Callable[[int], Any]) -> None:
        self.track, self.env_id = track.name, track.env_id
        self.seed = seed
        self.steps = 0
        self._track = track
        self._on_steps = on_steps
        self._deals_rng = np.random.default_rng([seed, 2])
        self._spaces_rng = np.random.default_rng([seed, 3])
        self._process = os.getpid()
        self._counting = threading.Lock()
        self._learn_stopper = LearnStopper()

    @property
    def steps_left(self) -> int:
        """A step that would take more raises an `InputError`. SB3's `learn` is stopped there instead."""
        return self._track.steps - self.steps

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """A single env."""
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        env = self._adopt(_Env(**self._arguments(options)))
        env._reward = reward
        env.np_random = self._deals_rng.spawn(1)[0]
        return env if limit in (None, -1) else gym.wrappers.TimeLimit(env, limit)

    def make_vec(self, num_envs: int, **options: Any) -> gym.vector.VectorEnv:
        """A Gymnasium vector env."""
        reward = _own_reward(options)
        envs = self._adopt(_VectorEnv(num_envs=num_envs, **self._arguments(options)))
        if reward:
            envs._batch = RewardedBatch(reward, envs._batch)
        envs.np_random = self._deals_rng.spawn(1)[0]
        return envs

    def make_sb3_vec_env(self, n_envs: int, seed: int | None = None, **options: Any) -> Any:
        """A Stable-Baselines3 `VecEnv`."""
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        settings = Settings(**self._arguments(options))
        seed = int(self._deals_rng.integers(2**63)) if seed is None else seed
        kind = require_training(f"{__package__}.sb3_env").TrialVecEnv
        return self._adopt(kind(settings, n_envs, seed, limit, own_reward=reward))

    def __deepcopy__(self, memo: Any) -> "Trial":
        return self  # A copy of an env draws on the same budget.

    def __reduce__(self) -> NoReturn:
        raise InputError(_ONE_PROCESS)

    def _arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        ruleset = self._track.ruleset()
        fixed = {"observation": self._track.observation, "skip_forced": True, **ruleset.options}
        for name, value in options.items():
            if name not in _FREE_OPTIONS and (name not in fixed or fixed[name] != value):
                raise InputError(f"{self.track} does not let you set {name}, only {', '.join(_FREE_OPTIONS)}")
        return {"game": ruleset.game.__name__, **options, **fixed}

    def _adopt(self, env: Any) -> Any:
        env._trial = self
        for name in ("action_space", "observation_space", "single_action_space", "single_observation_space"):
            if hasattr(env, name):
                getattr(env, name).seed(int(self._spaces_rng.integers(2**31)))
        return env

    def _ends_sb3s_learning(self, steps: int) -> bool:
        """If so, the env must stand still for this step, which SB3 will drop."""
        return steps > self.steps_left and self._learn_stopper.stops()

    def _spending(self, steps: int, take: Callable[..., Any] = lambda: None, *arguments: Any) -> Any:
        """Take the steps, if the budget has them. Those that are refused for another cause cost nothing."""
        if os.getpid() != self._process:  # A forked one, which has a copy of the count.
            raise InputError(_ONE_PROCESS)
        with self._counting:
            if steps > self.steps_left:
                raise InputError(
                    f"{self.track} allows {self._track.steps:,} steps a seed, and {self.steps_left:,} are left, "
                    f"not {steps:,}: stop by trial.steps_left"
                )
            result = take(*arguments)
            self.steps += steps
        self._on_steps(steps)
        return result


def check_reset(options: Mapping[str, Any] | None) -> None:
    for name in options or ():
        if name != "reset_mask":
            raise InputError(f"a track's envs draw their own train deals, so reset takes no {name!r}")


def _own_reward(options: dict[str, Any]) -> Reward | None:
    """Take a function out of the options."""
    return options.pop("reward") if callable(options.get("reward")) else None


class _Env(SolitaireEnv):
    _trial: Trial
    _reward: Reward | None

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        check_reset(options)
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self._trial._ends_sb3s_learning(1):
            info = {
                "action_mask": self.action_masks().astype(np.int8),
                "is_success": False,
                "foundation_cards": int(self.table["foundation_cards"]),
                "illegal_action": False,
            }
            return self._settings.observer(self._tables)[0], 0.0, False, False, info
        if self._reward is None:
            return self._trial._spending(1, super().step, action)
        before = self._dealt().copy()
        observation, _, *rest = self._trial._spending(1, super().step, action)
        return observation, float(rewards_by(self._reward, before, self._tables)[0]), *rest


class _VectorEnv(SolitaireVectorEnv):
    _trial: Trial

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        check_reset(options)
        return super().reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        return self._trial._spending(self.num_envs, super().step, actions)

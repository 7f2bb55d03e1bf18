"""`Trial`, which gives a user's training function its envs, and counts their steps against the benchmark's budget."""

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
    """The training of one seed in the benchmark. `benchmark` passes a `Trial` to your training function.

    Make all your envs with the trial's `make`, `make_vec` and `make_sb3_vec_env`. These envs use the track's game,
    rules, observation and `skip_forced` setting. They are already seeded, they draw only training deals, and they
    share one budget of steps.

    The envs give `info["action_mask"]` as `int8`, but a policy receives `bool` masks when it is scored. Code that
    calls `masks.astype(bool)` works with both.
    """

    track: str
    """The name of the track (the benchmark task), such as "klondike-cards-4M"."""
    env_id: str
    """The Gymnasium id of the track's game, such as "Solitaire/Klondike-v0"."""
    seed: int
    """This trial's training seed. Use it for any random generator that you create."""

    def __init__(self, track: Track, seed: int, on_steps: Callable[[int], Any]) -> None:
        self.track, self.env_id = track.name, track.env_id
        self.seed = seed
        self._budget = Budget(track, on_steps)
        self._track = track
        self._deals_rng = np.random.default_rng([seed, 2])
        self._spaces_rng = np.random.default_rng([seed, 3])

    @property
    def steps(self) -> int:
        """The number of steps that this trial's envs have taken. One step of a vector env with n envs counts as n."""
        return self._budget.used

    @property
    def steps_left(self) -> int:
        """The number of steps that remain in the budget.

        If a step would exceed the budget, an env from `make_vec` raises `InputError`. An env from `make` or
        `make_sb3_vec_env` stops making moves instead, so that SB3's `learn` can finish its rollout: each step returns
        the same observation, a reward of 0 and a truncated episode. From then on, `steps_left` is 0.
        """
        return self._budget.left

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """Create a single Gymnasium env whose steps count against this trial's budget.

        Args:
            options: any of `reward`, `on_illegal`, `render_mode` and `max_episode_steps`, as for `gym.make`. `reward`
                may also be a function `(tables_before, tables_after) -> rewards`, as for `train`.

        Returns:
            The env.
        """
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        env = self._adopt(_Env(reward, **self._arguments(options)))
        env.np_random = self._deals_rng.spawn(1)[0]
        return env if limit in (None, -1) else gym.wrappers.TimeLimit(env, limit)

    def make_vec(self, num_envs: int, **options: Any) -> gym.vector.VectorEnv:
        """Create a Gymnasium vector env whose steps count against this trial's budget.

        Args:
            num_envs: the number of envs that step together. Each step of the vector env costs this many steps.
            options: the options that `make` accepts, and also `autoreset_mode` and `threads`, as for `gym.make_vec`.

        Returns:
            The vector env.
        """
        reward = _own_reward(options)
        envs = self._adopt(_VectorEnv(reward, num_envs=num_envs, **self._arguments(options)))
        envs.np_random = self._deals_rng.spawn(1)[0]
        return envs

    def make_sb3_vec_env(self, n_envs: int, seed: int | None = None, **options: Any) -> Any:
        """Create a Stable-Baselines3 `VecEnv` whose steps count against this trial's budget.

        Args:
            n_envs: the number of envs that step together. Each step of the `VecEnv` costs this many steps.
            seed: the seed from which the envs draw their deals. By default, it is derived from the trial's seed.
            options: the options that `make` accepts.

        Returns:
            The `VecEnv`. It provides action masks, so MaskablePPO needs no wrapper.
        """
        limit = options.pop("max_episode_steps", MAX_MOVES)
        reward = _own_reward(options)
        settings = Settings(**self._arguments(options))
        seed = int(self._deals_rng.integers(2**63)) if seed is None else seed
        with extra("train"):
            from solitaire_agents.benchmarking.sb3_env import TrialVecEnv
        return self._adopt(TrialVecEnv(settings, n_envs, seed, limit, own_reward=reward))

    def _arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Combine the user's env options with the track's, and reject any that the track fixes."""
        ruleset = self._track.ruleset()
        fixed = {"observation": self._track.observation, "skip_forced": self._track.skip_forced, **ruleset.options}
        for name, value in options.items():
            if name not in _FREE_OPTIONS and (name not in fixed or fixed[name] != value):
                raise InputError(
                    f"the track {self.track} does not let you set {name}. "
                    f"The env options that you may set are {', '.join(_FREE_OPTIONS)}."
                )
        return {"game": ruleset.game.__name__, **options, **fixed}

    def _adopt(self, env: Any) -> Any:
        """Connect a new env to this trial's budget, and seed its spaces."""
        env.budget = self._budget
        for name in ("action_space", "observation_space", "single_action_space", "single_observation_space"):
            if hasattr(env, name):
                getattr(env, name).seed(int(self._spaces_rng.integers(2**31)))
        return env


def _own_reward(options: dict[str, Any]) -> Reward | None:
    """If the `reward` option is a function, remove it from `options` and return it."""
    return options.pop("reward") if callable(options.get("reward")) else None


class _Env(SolitaireEnv):
    """A single env that charges its steps to a trial's budget.

    Once the budget is spent, `step` makes no move, and returns the same observation with a reward of 0. That lets SB3
    finish its rollout.
    """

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
    """A vector env that charges its steps to a trial's budget, and raises `InputError` once the budget is spent."""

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

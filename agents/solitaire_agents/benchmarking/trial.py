"""What an entrant's function is handed: envs that share one budget, and give only train deals."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from solitaire_agents.benchmarking.tracks import Track
from solitaire_agents.core.libraries import require_training
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.envs.settings import Settings
from solitaire_env.envs.single import SolitaireEnv
from solitaire_env.envs.vector import SolitaireVectorEnv

_FREE_OPTIONS = ("reward", "on_illegal", "render_mode", "max_episode_steps", "autoreset_mode", "threads")


class Trial:
    """One seed of a benchmark. Its envs have the track's rules and observation, skip forced moves, and come seeded.

    Their `options` may be any others of `gym.make` and `gym.make_vec`, such as `reward`, but not `deals`.
    """

    seed: int
    steps: int
    """Those used so far. A batch's step counts once for each of its games."""

    def __init__(self, track: Track, seed: int, on_steps: Callable[[int], Any]) -> None:
        self._track, self._on_steps, self._rng = track, on_steps, np.random.default_rng([seed, 2])
        self.seed, self.steps = seed, 0

    @property
    def steps_left(self) -> int:
        """A step that would take more raises an `InputError`."""
        return self._track.steps - self.steps

    def make(self, **options: Any) -> gym.Env[Any, Any]:
        """A single env."""
        limit = options.pop("max_episode_steps", MAX_MOVES)
        env = _Env(**self._arguments(options))
        env._trial, env.np_random = self, self._rng.spawn(1)[0]
        return env if limit in (None, -1) else gym.wrappers.TimeLimit(env, limit)

    def make_vec(self, num_envs: int, **options: Any) -> gym.vector.VectorEnv:
        """A Gymnasium vector env."""
        envs = _VectorEnv(num_envs=num_envs, **self._arguments(options))
        envs._trial, envs.np_random = self, self._rng.spawn(1)[0]
        return envs

    def make_sb3_vec_env(self, n_envs: int, seed: int | None = None, **options: Any) -> Any:
        """A Stable-Baselines3 `VecEnv`."""
        limit, seed = (
            options.pop("max_episode_steps", MAX_MOVES),
            int(self._rng.integers(2**63)) if seed is None else seed,
        )
        envs = require_training(f"{__package__}.sb3_env").TrialVecEnv(
            Settings(**self._arguments(options)), n_envs, seed, limit
        )
        envs._trial = self
        return envs

    def __deepcopy__(self, memo: Any) -> "Trial":
        return self  # A copy of an env draws on the same budget.

    def __reduce__(self) -> NoReturn:
        raise InputError("a trial's envs cannot go to another process, whose steps would not count: use a batch")

    def _arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        ruleset = self._track.ruleset()
        fixed = {"observation": self._track.observation, "skip_forced": True, **ruleset.options}
        for name, value in options.items():
            if name not in _FREE_OPTIONS and (name not in fixed or fixed[name] != value):
                raise InputError(f"{self._track.name} does not let you set {name}, only {', '.join(_FREE_OPTIONS)}")
        return {"game": ruleset.game.__name__, **options, **fixed}

    def _spending(self, steps: int, take: Callable[..., Any], *arguments: Any) -> Any:
        """Take the steps, if the budget has them. Those that are refused for another cause cost nothing."""
        if steps > self.steps_left:
            raise InputError(
                f"{self._track.name} allows {self._track.steps:,} steps a seed, and {self.steps_left:,} are left, "
                f"not {steps:,}: stop by trial.steps_left"
            )
        result = take(*arguments)
        self.steps += steps
        self._on_steps(steps)
        return result


def check_reset(options: Mapping[str, Any] | None) -> None:
    if chosen := [name for name in options or () if name != "reset_mask"]:
        raise InputError(f"a track's envs draw their own train deals, so reset takes no {chosen[0]!r}")


class _Counted:
    _trial: Trial

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        check_reset(options)
        return super().reset(seed=seed, options=options)  # type: ignore[misc]

    def step(self, actions: Any) -> Any:
        return self._trial._spending(getattr(self, "num_envs", 1), super().step, actions)  # type: ignore[misc]


class _Env(_Counted, SolitaireEnv):
    pass


class _VectorEnv(_Counted, SolitaireVectorEnv):
    pass

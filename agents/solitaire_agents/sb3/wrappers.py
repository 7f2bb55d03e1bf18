"""Inspects the wrappers of a model's env, without stepping, resetting or copying the env."""

import re
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_env.envs.single import SolitaireEnv
from solitaire_env.wrappers import MaskObservation

_KNOWN: tuple[type, ...] = (
    Monitor,
    vec_env.VecCheckNan,
    vec_env.VecMonitor,
    vec_env.VecVideoRecorder,
    gym.wrappers.HumanRendering,
    gym.wrappers.NormalizeReward,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.RecordVideo,
    gym.wrappers.RenderCollection,
    gym.wrappers.TimeLimit,
    # These two do change observations, but `ModelAgent` reproduces their changes.
    vec_env.VecNormalize,
    MaskObservation,
)


def unknown_wrapper(envs: Any) -> str | None:
    """Return the name of a wrapper in a VecEnv that may change observations or actions, or None if there is none."""
    unknown = [type(layer).__name__ for layer in layers(envs) if not _leaves_play_alone(type(layer))]
    base = envs.unwrapped
    if type(base) is vec_env.DummyVecEnv:
        for env in base.envs:
            while isinstance(env, gym.Wrapper) and _leaves_play_alone(type(env)):
                env = env.env
            unknown += [] if isinstance(env, SolitaireEnv) else [type(env).__name__]
    elif type(base) is vec_env.SubprocVecEnv:
        # From a subprocess we can get only the wrappers' names, as in <Monitor<TimeLimit<SolitaireEnv<ID>>>>.
        nested = "" if base.closed else " ".join(base.env_method("__str__"))
        known = {kind.__name__ for kind in (*_KNOWN, *_subclasses(gym.RewardWrapper)) if _leaves_play_alone(kind)}
        unknown += [name for name in re.findall(r"<(\w+)(?=[< ])", nested) if name not in {*known, "SolitaireEnv"}]
    elif not isinstance(base, SolitaireVecEnv):
        unknown.append(type(base).__name__)
    return next(iter(unknown), None)


def layers(envs: Any) -> Iterator[Any]:
    """Yield the `VecEnvWrapper`s around a VecEnv, from the outermost inwards."""
    while isinstance(envs, vec_env.VecEnvWrapper):
        yield envs
        envs = envs.venv


def _leaves_play_alone(kind: type) -> bool:
    if issubclass(kind, gym.RewardWrapper):
        is_plain = kind.step is gym.RewardWrapper.step and kind.reset is gym.Wrapper.reset
        return is_plain and not hasattr(kind, "action_masks")
    return kind in _KNOWN or (kind.__module__.startswith("minari.") and kind.__name__ == "DataCollector")


def _subclasses(kind: Any) -> Iterator[type]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)

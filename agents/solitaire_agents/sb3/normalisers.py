"""Checks the normalisers in an env that is passed to `evaluate` as `env=`, and stops their statistics from updating."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from solitaire_agents.sb3.live_model import was_normalised
from solitaire_agents.sb3.wrappers import layers
from solitaire_env.core.errors import InputError

_ADVICE = "give the env that it was trained in, or env=VecNormalize.load(FILE, envs)"


def check_normalisers(model: Any, envs: Any) -> None:
    """Raise `InputError` if `envs` does not normalise observations as the model's training env did."""
    given = _statistics(next((layer for layer in layers(envs) if isinstance(layer, VecNormalize)), None))
    normaliser = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    own = _statistics(normaliser)
    is_trained = getattr(model, "num_timesteps", 0) > 0
    if not given and (own or (normaliser is None and _has_lost_its_statistics(model, envs))):
        raise InputError(
            f"the model was trained under VecNormalize, but env does not normalise observations: {_ADVICE}"
        )
    if given and is_trained and getattr(model, "_last_original_obs", True) is None:
        raise InputError("env has a VecNormalize, but the model was trained without one: leave it out of env")
    if own and not all(map(_are_alike, own, given)):
        raise InputError(f"the VecNormalize of env has different statistics from the model's: {_ADVICE}")
    inner = envs.unwrapped.get_attr("obs_rms") if envs.unwrapped.has_attr("obs_rms") else []
    if is_trained and any(statistics.count < 1 for statistics in (*given, *inner)):
        raise InputError(f"the normaliser of env is new, so it lacks the statistics from training: {_ADVICE}")


def _has_lost_its_statistics(model: Any, envs: Any) -> bool:
    """Return whether a model that has no `VecNormalize` attached was trained on normalised observations.

    A model that was loaded with an env no longer shows whether its observations or only its rewards were normalised. In
    that case, a `VecNormalize` in `envs` is trusted to be the right one.
    """
    is_told = getattr(model, "_last_obs", None) is None and any(isinstance(one, VecNormalize) for one in layers(envs))
    return was_normalised(model) and not is_told


def _statistics(normaliser: Any) -> list[Any]:
    """Return a list of a `VecNormalize`'s observation statistics. A Dict space has one entry for each key."""
    if normaliser is None or not normaliser.norm_obs:
        return []
    return list(normaliser.obs_rms.values()) if isinstance(normaliser.obs_rms, dict) else [normaliser.obs_rms]


def _are_alike(one: Any, other: Any) -> bool:
    return np.array_equal(one.mean, other.mean) and np.array_equal(one.var, other.var)


class _FixedStatistics(RunningMeanStd):
    def __init__(self, statistics: RunningMeanStd) -> None:
        self.mean, self.var, self.count = statistics.mean, statistics.var, statistics.count

    def update(self, x: Any) -> None:
        pass


@contextmanager
def frozen(envs: Any) -> Iterator[None]:
    """Stop the env's normalisers from updating their statistics, for the length of a `with` block."""
    games = envs.unwrapped
    with ExitStack() as thaw:
        for layer in layers(envs):
            if isinstance(layer, VecNormalize) and layer.training:
                layer.training = False
                thaw.callback(setattr, layer, "training", True)
        # Gymnasium's NormalizeObservation and NormalizeReward both call their switch `update_running_mean`, so in
        # a subprocess only the outer wrapper's can be set. Replace their statistics with fixed copies instead.
        for name in filter(games.has_attr, ("obs_rms", "return_rms")):
            for game, statistics in enumerate(games.get_attr(name)):
                games.env_method("set_wrapper_attr", name, _FixedStatistics(statistics), indices=game)
                thaw.callback(games.env_method, "set_wrapper_attr", name, statistics, indices=game)
        yield

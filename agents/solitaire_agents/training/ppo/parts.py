"""The user's own parts of a PPO run. Each is tried before any work, and refused by name if it cannot serve."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback, EvalCallback

from solitaire_agents.core.observing import describe_observation, observation_space, probe_reward
from solitaire_agents.core.parts import name_of
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.training.encoder_check import check_encoder
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.layers_check import try_own_layers
from solitaire_env.core.errors import InputError, blaming


def try_parts(config: PPOConfig, parts: dict[str, Any]) -> dict[str, Any]:
    """Return what weight files record, which tells a function from another of the same name."""
    ruleset = config.ruleset()
    for key in ("observation", "reward"):
        if key in parts and not callable(parts[key]):
            raise InputError(f"the {key} {name_of(parts[key])} must be a name or a function")
    observation = parts.get("observation", config.observation)
    with Randomness(0).in_force():
        observed = describe_observation(observation, ruleset)
        about: dict[str, Any] = {"observation": observed.layout}
        if "observation" in parts:
            about["observation_probe"] = observed.probe
        if "reward" in parts:
            about["reward_probe"] = probe_reward(parts["reward"], ruleset)
        if "network" in parts or "features_extractor" in parts:
            try_own_layers(config, parts)
        _check_eval_envs(as_callback(parts.get("callback", [])).callbacks, config, observation)
    if config.sparse:
        encoder = encoder_of(kit_for(ruleset), config.encoder)
        check_encoder(ruleset, encoder, reads_any_position=True)
        about["inputs"] = str(encoder)
    return about


def _check_eval_envs(callbacks: list[Any], config: PPOConfig, observation: Any) -> None:
    shape = observation_space(table_bytes if config.sparse else observation, config.ruleset()).shape
    for callback in callbacks:
        if isinstance(callback, CallbackList):
            _check_eval_envs(callback.callbacks, config, observation)
        elif isinstance(callback, EvalCallback) and callback.eval_env.observation_space.shape != shape:
            name = "table" if config.sparse else observation
            written = repr(name) if isinstance(name, str) else "YOUR_FUNCTION"
            raise InputError(
                f"{type(callback).__name__}'s env does not show what this network reads: "
                f"make it with make_sb3_vec_env({config.game!r}, n_envs, observation={written})"
            )


def as_callback(given: Any) -> CallbackList:
    """SB3 takes a callback, a list of them or a function. A config can also name a callback's class."""
    callbacks = []
    for one in given if isinstance(given, list | tuple) else [given]:
        if isinstance(one, type) and issubclass(one, BaseCallback):
            with blaming("the callback"):
                one = one()
        if not (isinstance(one, BaseCallback) or callable(one)):
            raise InputError(f"the callback {name_of(one)} is not an SB3 callback")
        callbacks.append(one if isinstance(one, BaseCallback) else ConvertCallback(one))
    return CallbackList(callbacks)

"""Tries the user's custom components of a PPO run before any work starts, and rejects a faulty one by name."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback, EvalCallback

from solitaire_agents.core.components import name_of
from solitaire_agents.core.observing import describe_observation, observation_space, probe_reward
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.training.encoder_check import check_encoder
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.layers_check import check_own_layers
from solitaire_env.core.errors import InputError, blaming


def try_components(config: PPOConfig, components: dict[str, Any]) -> dict[str, Any]:
    """Test the custom components. Return the facts that a weight file stores to detect a change in their code."""
    ruleset = config.ruleset()
    for key in ("observation", "reward"):
        if key in components and not callable(components[key]):
            raise InputError(f"the {key} {name_of(components[key])} must be a name or a function")
    observation = components.get("observation", config.observation)
    with Randomness(0).in_force():
        observed = describe_observation(observation, ruleset)
        about: dict[str, Any] = {"observation": observed.layout}
        if "observation" in components:
            about["observation_probe"] = observed.probe
        if "reward" in components:
            about["reward_probe"] = probe_reward(components["reward"], ruleset)
        if config.network or config.features_extractor:
            check_own_layers(config, components)
        shape = observation_space("table" if config.sparse else observation, ruleset).shape
        _check_eval_envs(as_callback(components.get("callback", [])).callbacks, config, shape)
    if config.sparse:
        encoder = encoder_of(kit_for(ruleset), config.encoder)
        check_encoder(ruleset, encoder, reads_any_position=True)
        about["inputs"] = str(encoder)
    return about


def _check_eval_envs(callbacks: list[Any], config: PPOConfig, shape: tuple[int, ...]) -> None:
    for callback in callbacks:
        if isinstance(callback, CallbackList):
            _check_eval_envs(callback.callbacks, config, shape)
        elif isinstance(callback, EvalCallback) and callback.eval_env.observation_space.shape != shape:
            raise InputError(
                f"{type(callback).__name__}'s env does not give the observation that this network reads: "
                f"make it with make_sb3_vec_env({config.game!r}, n_envs, observation={config.observation_argument()})"
            )


def as_callback(given: Any) -> CallbackList:
    """Return a `CallbackList` made from an SB3 callback, a callback's class, a function, or a list of those."""
    callbacks = []
    for one in given if isinstance(given, list | tuple) else [given]:
        if isinstance(one, type) and issubclass(one, BaseCallback):
            with blaming("the callback"):
                one = one()
        if not (isinstance(one, BaseCallback) or callable(one)):
            raise InputError(f"the callback {name_of(one)} is not an SB3 callback: give a BaseCallback or a function")
        callbacks.append(one if isinstance(one, BaseCallback) else ConvertCallback(one))
    return CallbackList(callbacks)

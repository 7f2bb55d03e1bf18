"""The user's own parts of a PPO run. Each is tried before any work, and refused by name if it cannot serve."""

from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback, EvalCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.core.observing import describe_observation, observation_space, observe, probe_reward, probe_steps
from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import encoder_of
from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.training.encoder_check import check_encoder
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_env.core.errors import BadOutputError, InputError, blaming

TRIED_POSITIONS = 67
"""More than a game can have actions, so that the two axes cannot be mistaken for each other."""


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
            tables, _ = probe_steps(ruleset)
            tables = tables.take(np.linspace(0, len(tables) - 1, TRIED_POSITIONS, dtype=int))
            observations = torch.from_numpy(observe(observation, tables))
        if "network" in parts:
            _try_network(parts["network"], config, observations.flatten(1), torch.from_numpy(ruleset.masks(tables)))
        if "features_extractor" in parts:
            _try_extractor(parts["features_extractor"], config, observation_space(observation, ruleset), observations)
        _check_eval_envs(as_callback(parts.get("callback", [])).callbacks, config, observation)
    if config.sparse:
        encoder = encoder_of(kit_for(ruleset), config.encoder)
        check_encoder(ruleset, encoder, reads_any_position=True)
        about["inputs"] = str(encoder)
    return about


def _try_network(network: Any, config: PPOConfig, observations: Tensor, masks: Tensor) -> None:
    part = f"the network {name_of(network)}"
    if not (isinstance(network, type) and issubclass(network, nn.Module)):
        raise InputError(f"{part} must be a subclass of torch.nn.Module: give the class itself")
    with blaming(part), torch.no_grad():
        tried = cast(Any, network)(observations.shape[1], masks.shape[1], **config.network_kwargs).eval()
        output = tried(observations, masks)
    if not (isinstance(output, tuple | list) and len(output) == 2 and all(map(torch.is_tensor, output))):
        raise BadOutputError(f"{part} must return two tensors: (logits, values)")
    logits, values = (tensor.detach().float().numpy() for tensor in output)
    checked_output(f"{part}, for its logits,", logits, len(masks), (masks.shape[1],))
    checked_output(f"{part}, for its values,", values, len(masks), ())


def _try_extractor(extractor: Any, config: PPOConfig, space: Any, observations: Tensor) -> None:
    part = f"the features extractor {name_of(extractor)}"
    if not (isinstance(extractor, type) and issubclass(extractor, BaseFeaturesExtractor)):
        raise InputError(f"{part} must be a subclass of SB3's BaseFeaturesExtractor: give the class itself")
    with blaming(part), torch.no_grad():
        tried = cast(Any, extractor)(space, **config.features_extractor_kwargs).eval()
        features = tried(observations)
    checked_output(
        part, features.numpy() if isinstance(features, Tensor) else features, len(observations), (tried.features_dim,)
    )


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

"""Tries a custom network or features extractor, so that one that cannot be trained or stored is rejected at once."""

from typing import Any, NamedTuple

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.core.components import checked_output, name_of
from solitaire_agents.networks.fingerprint import Fingerprint
from solitaire_agents.networks.in_torch.arrays import check_storable, export_arrays, import_arrays
from solitaire_agents.networks.in_torch.building import Blueprint, Spaces, blueprint_for, spaces_of
from solitaire_agents.networks.in_torch.fingerprinting import Probe, fingerprint_of, fingerprint_of_method
from solitaire_agents.networks.in_torch.memory import forward_takes
from solitaire_agents.networks.in_torch.own_layers import fused_attention
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.replay_check import check_replay
from solitaire_env.core.errors import BadOutputError, InputError, blaming

STEPS, ENVS = 7, 5
"""The numbers of steps and envs in the test batch. They differ, so that swapped axes show in the outputs' shapes."""


class _Subject(NamedTuple):
    """The class under test, and what it takes to build and to call it."""

    name: str
    blueprint: Blueprint
    spaces: Spaces
    probe: Probe

    def build(self, seed: int = 0) -> Any:
        with blaming(self.name):
            return self.blueprint.build(self.spaces, seed)


def check_own_layers(config: PPOConfig, components: dict[str, Any]) -> None:
    """Reject a custom network or features extractor whose outputs are malformed, or that cannot be saved and loaded."""
    subject = _subject(config, components)
    check_storable(subject.build().own_layers, subject.name)
    _check_outputs(subject.build().eval(), subject.probe, subject.name, is_network=bool(config.network))
    _check_reloads(_without_zero_weights(subject.build()), subject.build(seed=1), subject.probe, subject.name)


def check_consistency(config: PPOConfig, components: dict[str, Any], will_train: bool) -> None:
    """Reject a custom network or features extractor whose output for one sample depends on the rest of the batch.

    `will_train` says whether our PPO is about to train it, in which case training mode is checked too.
    """
    subject = _subject(config, components)
    check_replay(config, components, _without_zero_weights(subject.build()), subject.name, will_train)


def method_of(config: PPOConfig, components: dict[str, Any]) -> Fingerprint:
    """Return a fingerprint of the custom network: numbers that change if its code plays or learns differently."""
    name, blueprint, spaces, probe = _subject(config, components)
    with blaming(name):
        return fingerprint_of_method(blueprint, spaces, probe, config.n_steps)


def _subject(config: PPOConfig, components: dict[str, Any]) -> _Subject:
    key = "network" if config.network else "features_extractor"
    name = f"the {key.replace('_', ' ')} {name_of(components[key])}"
    base = nn.Module if config.network else BaseFeaturesExtractor
    if not (isinstance(components[key], type) and issubclass(components[key], base)):
        kind = "torch.nn.Module" if config.network else "SB3's BaseFeaturesExtractor"
        raise InputError(f"{name} must be a subclass of {kind}: give the class itself, not an instance or a function")
    observation = components.get("observation", config.observation)
    spaces = spaces_of(config.ruleset(), observation)
    with blaming(name):
        blueprint = blueprint_for(config.shape(), spaces, components[key])
    return _Subject(name, blueprint, spaces, Probe(config.ruleset(), observation))


@torch.no_grad()
def _without_zero_weights(policy: nn.Module) -> nn.Module:
    """Give random values to each all-zero weight tensor, which would hide faults in earlier layers. Return `policy`."""
    generator = torch.Generator().manual_seed(0)
    for weight in policy.parameters():
        if not weight.any():
            weight.copy_(0.1 * torch.randn(weight.shape, generator=generator))
    return policy


def _check_reloads(policy: Any, twin: Any, probe: Probe, name: str) -> None:
    with blaming(name):
        import_arrays(twin, export_arrays(policy))
        is_same = fingerprint_of(policy, probe).matches(fingerprint_of(twin, probe))
    if not is_same:
        raise InputError(
            f"{name} could not be loaded again: a new instance that is given its state_dict computes other outputs. "
            "Keep each random tensor in an nn.Parameter or a persistent nn.Buffer, and keep layers in an nn.ModuleList"
        )


@torch.no_grad()
@fused_attention(False)
def _check_outputs(policy: Any, probe: Probe, name: str, is_network: bool) -> None:
    tables = probe.episodes.tables
    observations, masks = probe.inputs(tables.take(range(STEPS * ENVS), mode="wrap"))
    if policy.state_size:
        _check_recurrent(policy.network, observations.reshape(STEPS, ENVS, -1), masks.view(STEPS, ENVS, -1), name)
    elif is_network:
        _check_feed_forward(policy.network, observations.flatten(1), masks, name)
    else:
        for rows in (len(observations), 1):
            with blaming(name):
                features = policy.features_extractor(observations[:rows].clone())
            checked_output(name, features, rows, (policy.features_extractor.features_dim,))


def _check_feed_forward(network: nn.Module, observations: Tensor, masks: Tensor, name: str) -> None:
    if forward_takes(network, 4) and not forward_takes(network, 2):
        raise InputError(f"{name} takes a hidden state, so it needs the attribute state_size")
    output = _call(network, name, observations, masks)
    if len(output) != 2:
        raise BadOutputError(f"{name} must return two tensors: (logits, values)")
    logits, values = output
    _check_results(name, logits, values, masks)
    _call(network, f"{name}, given one observation", observations[:1], masks[:1])


def _check_recurrent(network: Any, observations: Tensor, masks: Tensor, name: str) -> None:
    starts = torch.ones(STEPS, ENVS, dtype=torch.bool)
    state = torch.zeros(ENVS, network.state_size)
    output = _call(network, name, observations, masks, starts, state)
    if len(output) != 3:
        raise BadOutputError(f"{name} is recurrent, so it must return three tensors: (logits, values, state)")
    logits, values, after = output
    _check_results(name, logits, values, masks)
    checked_output(f"{name}, for its state,", after.float(), ENVS, (network.state_size,))
    _call(network, f"{name}, given one observation", observations[:1, :1], masks[:1, :1], starts[:1, :1], state[:1])


def _call(network: nn.Module, name: str, *inputs: Tensor) -> list[Tensor]:
    """Call the network and return its output tensors, or an empty list if it did not return a tuple of tensors."""
    with blaming(name):
        output = network(*(tensor.clone() for tensor in inputs))
    return list(output) if isinstance(output, tuple | list) and all(map(torch.is_tensor, output)) else []


def _check_results(name: str, logits: Tensor, values: Tensor, masks: Tensor) -> None:
    logits = logits.where(masks, 0) if logits.shape == masks.shape else logits
    checked_output(f"{name}, for its logits,", logits.float(), len(masks), tuple(masks.shape[1:]))
    checked_output(f"{name}, for its values,", values.float(), len(masks), tuple(masks.shape[1:-1]))

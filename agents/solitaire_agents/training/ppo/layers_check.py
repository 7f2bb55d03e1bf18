"""Tries a user's network or features extractor, so that one that cannot train or be stored is refused at once."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.networks.in_torch.arrays import check_storable, export_arrays, import_arrays
from solitaire_agents.networks.in_torch.building import blueprint_for, spaces_of
from solitaire_agents.networks.in_torch.memory import MemoryPolicy, envs_a_minibatch, forward_takes
from solitaire_agents.networks.in_torch.probing import GAMES, STEPS, Probe, gradients_of, probe_for, record_of
from solitaire_agents.networks.record import Record
from solitaire_agents.training.ppo.memory_check import check_memory
from solitaire_env.core.errors import BadOutputError, InputError, blaming


@torch.no_grad()
def try_own_layers(config: Any, parts: dict[str, Any]) -> tuple[Any, Probe]:
    """Return a policy whose first weights are always the same, and the positions that it was tried on."""
    key = "network" if config.network else "features_extractor"
    part = f"the {key.replace('_', ' ')} {name_of(parts[key])}"
    base = nn.Module if config.network else BaseFeaturesExtractor
    if not (isinstance(parts[key], type) and issubclass(parts[key], base)):
        kind = "torch.nn.Module" if config.network else "SB3's BaseFeaturesExtractor"
        raise InputError(f"{part} must be a subclass of {kind}: give the class itself")
    observation = parts.get("observation", config.observation)
    spaces = spaces_of(config.ruleset(), observation)
    probe = probe_for(config.ruleset(), observation)
    with blaming(part):
        blueprint = blueprint_for(config.shape(), spaces, parts[key])
        policy, twin = (blueprint.build(spaces, seed).eval() for seed in (0, 1))
    check_storable(policy.own_layers, part)

    if isinstance(policy, MemoryPolicy):
        _try_memory(policy.network, probe, part)
    elif config.network:
        _try_network(policy.network, probe, part)
    else:
        _try_extractor(policy.features_extractor, probe, part)

    _stir(policy)
    with blaming(part):
        import_arrays(twin, export_arrays(policy))
        record, again = record_of(policy, probe), record_of(twin, probe)
    if not record.matches(again):
        raise InputError(
            f"{part} could not be loaded again: made anew and given its own state_dict, it gives other outputs. "
            "Keep each random tensor in an nn.Parameter or a persistent nn.Buffer, and layers in an nn.ModuleList"
        )
    if isinstance(policy, MemoryPolicy):
        check_memory(policy, probe, part)
        envs_a_minibatch(config.batch_size, config.n_steps)
    return policy, probe


def record_of_code(config: Any, parts: dict[str, Any]) -> Record:
    """It tells a class from any other that plays or learns differently, whatever a run's seed."""
    policy, probe = try_own_layers(config, parts)
    with blaming("the network"):
        return record_of(policy, probe)._replace(gradients=gradients_of(policy, probe))


def _stir(policy: nn.Module) -> None:
    """A weight that starts at 0 would hide all that comes before it."""
    rng = np.random.default_rng(0)
    for weight in policy.parameters():
        if not weight.any():
            weight.copy_(torch.tensor(rng.normal(scale=0.1, size=tuple(weight.shape))))


def _try_extractor(extractor: BaseFeaturesExtractor, probe: Probe, part: str) -> None:
    for rows in (len(probe.observations), 1):
        with blaming(part):
            features = extractor(probe.observations[:rows].clone())
        checked_output(part, features, rows, (extractor.features_dim,))


def _try_network(network: nn.Module, probe: Probe, part: str) -> None:
    observations, masks = probe.observations.flatten(1), probe.masks
    if forward_takes(network, 4) and not forward_takes(network, 2):
        raise InputError(f"{part} takes a state, so it needs the attribute state_size")
    output = _call(network, part, observations, masks)
    if len(output) != 2:
        raise BadOutputError(f"{part} must return two tensors: (logits, values)")
    logits, values = output
    _check_results(part, logits, values, masks)
    _call(network, f"{part}, given one game", observations[:1], masks[:1])


def _try_memory(network: Any, probe: Probe, part: str) -> None:
    observations, masks = (tensor.reshape(STEPS, GAMES, -1) for tensor in (probe.observations, probe.masks))
    starts = torch.ones(STEPS, GAMES, dtype=torch.bool)
    state = torch.zeros(GAMES, network.state_size)
    output = _call(network, part, observations, masks, starts, state)
    if len(output) != 3:
        raise BadOutputError(f"{part} has a memory, so it must return three tensors: (logits, values, state)")
    logits, values, after = output
    _check_results(part, logits, values, masks)
    checked_output(f"{part}, for its state,", after.float(), GAMES, (network.state_size,))
    _call(network, f"{part}, given one game", observations[:1, :1], masks[:1, :1], starts[:1, :1], state[:1])


def _call(network: nn.Module, part: str, *inputs: Tensor) -> list[Tensor]:
    """Nothing, unless it returns several tensors."""
    with blaming(part):
        output = network(*(tensor.clone() for tensor in inputs))
    return list(output) if isinstance(output, tuple | list) and all(map(torch.is_tensor, output)) else []


def _check_results(part: str, logits: Tensor, values: Tensor, masks: Tensor) -> None:
    logits = logits.where(masks, 0) if logits.shape == masks.shape else logits
    checked_output(f"{part}, for its logits,", logits.float(), len(masks), tuple(masks.shape[1:]))
    checked_output(f"{part}, for its values,", values.float(), len(masks), tuple(masks.shape[1:-1]))

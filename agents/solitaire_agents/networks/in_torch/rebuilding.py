"""The one place that rebuilds a user's layers from a weight file. It refuses any but the network that was stored."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from solitaire_agents.core.observing import ObservationChoice, observe_as
from solitaire_agents.core.parts import MisfitError, name_of
from solitaire_agents.networks.in_torch.arrays import import_arrays, without_optimiser
from solitaire_agents.networks.in_torch.building import blueprint_for, spaces_of
from solitaire_agents.networks.in_torch.memory import MemoryPolicy
from solitaire_agents.networks.in_torch.probing import probe_for, record_of
from solitaire_agents.networks.memory import MemoryNetwork
from solitaire_agents.networks.policy import ModuleNetwork
from solitaire_agents.networks.spec import PolicyShape, PolicySpec
from solitaire_env.core.errors import InputError, blaming

Arrays = Mapping[str, np.ndarray]


def rebuild(spec: PolicySpec, arrays: Arrays, observation: ObservationChoice, own_layers: Any) -> Any:
    """A policy on the CPU, in eval mode. A `MisfitError` says how it differs from the stored one."""
    if not (isinstance(own_layers, type) and issubclass(own_layers, nn.Module)):
        raise InputError(f"{spec.shape.network or spec.shape.features_extractor} is not a class of torch modules")
    _check_arguments(spec.shape, own_layers)
    spaces = spaces_of(spec.ruleset, observation)
    with blaming(f"building {name_of(own_layers)}"):
        policy = blueprint_for(spec.shape, spaces, own_layers).build(spaces)
    import_arrays(policy, without_optimiser(arrays))
    policy.set_training_mode(False)
    if spec.record:
        with blaming(f"the network {name_of(own_layers)}"):
            record = record_of(policy, probe_for(spec.ruleset, observation))
        if not spec.record.matches(record):
            raise MisfitError("it gives other outputs on the same positions")
    return policy


def torch_network(
    spec: PolicySpec, arrays: Arrays, observation: ObservationChoice, own_layers: Any
) -> "TorchNetwork | TorchMemory":
    try:
        policy = rebuild(spec, arrays, observation, own_layers)
    except MisfitError as error:
        raise MisfitError(_misfit(spec, own_layers, error)) from error
    return (TorchMemory if isinstance(policy, MemoryPolicy) else TorchNetwork)(spec, observation, policy)


def _check_arguments(shape: PolicyShape, own_layers: type) -> None:
    first = ("inputs", "actions") if shape.network else ("observation_space",)
    try:
        inspect.signature(own_layers).bind(*first, **shape.network_kwargs, **shape.features_extractor_kwargs)
    except TypeError as error:
        raise MisfitError(f"it does not take the arguments that are stored ({error})") from None


def _misfit(spec: PolicySpec, own_layers: type, how: MisfitError) -> str:
    flags = f"--module {own_layers.__module__} --module old_net".removeprefix("--module __main__ ")
    return (
        f"the weights of {spec.source} do not fit {name_of(own_layers)}, which is not the network that was trained: "
        f"{how}. Its code or its arguments have changed, or it is another class of that name, or it keeps something "
        "outside its state_dict. To play the weights, or compare them with a newer run, copy the class's file to "
        f"old_net.py, undo the change there, and give {flags} (in Python, give load_agent "
        f"network=old_net.{own_layers.__name__}). To resume, undo the change. To train on with new code, use start_from"
    )


class _InTorch:
    thread_safe = False

    def __init__(self, spec: PolicySpec, observation: ObservationChoice, policy: Any) -> None:
        self.spec = spec
        self.ruleset = spec.ruleset
        self.observation = observation
        self.policy = policy

    def _observations(self, tables: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(observe_as(self.ruleset, self.observation, tables))


class TorchNetwork(_InTorch, ModuleNetwork):
    """Has a `network` or a `features_extractor`, so it cannot run in NumPy."""

    def logits(self, tables: np.ndarray) -> np.ndarray:
        return self._ask(tables)[1].T.numpy()

    def values(self, tables: np.ndarray) -> np.ndarray:
        return self._ask(tables)[0][:, 0].numpy()

    @torch.no_grad()
    def _ask(self, tables: np.ndarray) -> Any:
        return self.policy.values_and_log_probs(self._observations(tables), self.ruleset.masks(tables))


class TorchMemory(_InTorch, MemoryNetwork):
    @property
    def state_size(self) -> int:
        return int(self.policy.state_size)

    @torch.no_grad()
    def step(self, tables: np.ndarray, starts: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sequences = self.policy.one_step(self._observations(tables), starts, state)
        _, log_probs, after = self.policy.run(sequences, self.ruleset.masks(tables))
        return log_probs.T.numpy(), after.numpy()

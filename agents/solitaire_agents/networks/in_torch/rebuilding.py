"""Rebuilds a user's module from a weight file, checks that it still gives the stored outputs, and plays it."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from solitaire_agents.core.components import MisfitError, name_of
from solitaire_agents.core.observing import ObservationChoice, observe_as
from solitaire_agents.networks.in_torch.arrays import import_arrays, without_optimiser
from solitaire_agents.networks.in_torch.building import blueprint_for, policy_around, spaces_of
from solitaire_agents.networks.in_torch.fingerprinting import Probe, has_fingerprint
from solitaire_agents.networks.in_torch.own_layers import borrowed
from solitaire_agents.networks.memory import MemoryNetwork
from solitaire_agents.networks.policy import ModuleNetwork
from solitaire_agents.networks.spec import PolicyShape, PolicySpec
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.ruleset import Ruleset

Arrays = Mapping[str, np.ndarray]


def rebuild(spec: PolicySpec, arrays: Arrays, observation: ObservationChoice, own_layers: Any) -> Any:
    """Build a policy around the user's class `own_layers`, load `arrays`, and return it on the CPU in eval mode.

    Raise `MisfitError` if the class does not fit the stored arguments and weights, or no longer gives the stored
    outputs.
    """
    if not (isinstance(own_layers, type) and issubclass(own_layers, nn.Module)):
        raise InputError(f"{spec.shape.network or spec.shape.features_extractor} is not a subclass of torch.nn.Module")
    _check_arguments(spec.shape, own_layers)
    spaces = spaces_of(spec.ruleset, observation)
    with blaming(f"building {name_of(own_layers)}"):
        policy = blueprint_for(spec.shape, spaces, own_layers).build(spaces)
    import_arrays(policy, without_optimiser(arrays))
    policy.set_training_mode(False)
    if spec.fingerprint:
        with blaming(f"the network {name_of(own_layers)}"):
            is_same = has_fingerprint(policy, Probe(spec.ruleset, observation), spec.fingerprint)
        if not is_same:
            raise MisfitError("it gives other outputs on the same positions")
    return policy


def torch_network(
    spec: PolicySpec, arrays: Arrays, observation: ObservationChoice, own_layers: Any
) -> "TorchNetwork | TorchMemory":
    try:
        policy = rebuild(spec, arrays, observation, own_layers)
    except MisfitError as error:
        raise MisfitError(_misfit(spec, own_layers, error)) from error
    network = _player_for(spec.ruleset, observation, policy)
    network.spec = spec
    return network


@contextmanager
def live_network(
    module: nn.Module, ruleset: Ruleset, observation: ObservationChoice
) -> Iterator["TorchNetwork | TorchMemory"]:
    """Yield a network object through which an agent can play with a module that the user is still training.

    The module is in eval mode during the block, and unchanged afterwards.
    """
    with borrowed(module):
        yield _player_for(ruleset, observation, policy_around(module, spaces_of(ruleset, observation)))


def _player_for(ruleset: Ruleset, observation: ObservationChoice, policy: Any) -> "TorchNetwork | TorchMemory":
    return (TorchMemory if policy.state_size else TorchNetwork)(ruleset, observation, policy)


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
        f"{how}. Either the class has been edited, or it is another class of the same name, or it keeps something "
        "outside its state_dict. To play the weights, or compare them with a newer run, copy the class's file to "
        f"old_net.py, undo the change there, and give {flags} (in Python, give load_agent "
        f"network=old_net.{own_layers.__name__}). To resume the run, undo the change. To continue training with the "
        "new code, begin a new run with start_from"
    )


class _InTorch:
    thread_safe = False
    spec: PolicySpec
    """The description of the weight file. A live module has none."""

    def __init__(self, ruleset: Ruleset, observation: ObservationChoice, policy: Any) -> None:
        self.ruleset = ruleset
        self.observation = observation
        self.policy = policy

    def _observations(self, tables: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(observe_as(self.ruleset, self.observation, tables)).to(self.policy.device)


class TorchNetwork(_InTorch, ModuleNetwork):
    """A feed-forward network with a custom module, which needs torch to play."""

    def logits(self, tables: np.ndarray) -> np.ndarray:
        return self._ask(tables).log_probs.T.cpu().numpy()

    def values(self, tables: np.ndarray) -> np.ndarray:
        return self._ask(tables).values.cpu().numpy()

    @torch.no_grad()
    def _ask(self, tables: np.ndarray) -> Any:
        return self.policy.run(self._observations(tables), self.ruleset.masks(tables))


class TorchMemory(_InTorch, MemoryNetwork):
    @property
    def state_size(self) -> int:
        return int(self.policy.state_size)

    @torch.no_grad()
    def step(self, tables: np.ndarray, starts: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.policy.run_one_step(self._observations(tables), self.ruleset.masks(tables), state, starts)
        return outputs.log_probs.T.cpu().numpy(), outputs.state.cpu().numpy()

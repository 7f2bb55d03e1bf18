"""Our policy networks in torch: the layers that a shape gives, and their weights as plain arrays and back."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.core.observing import ObservationChoice, observation_space, observe_as
from solitaire_agents.core.parts import name_of
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.in_torch.lean import LeanPolicy, SharedLayers
from solitaire_agents.networks.in_torch.module import ModulePolicy
from solitaire_agents.networks.in_torch.sparse import MovesPolicy, SparseLayers
from solitaire_agents.networks.policy import PolicyNetwork
from solitaire_agents.networks.reading import Reader
from solitaire_agents.networks.spec import PolicyShape, PolicySpec
from solitaire_env.core.errors import InputError, blaming


class TorchNetwork(PolicyNetwork):
    """Has a `network` or a `features_extractor`, so it cannot run in NumPy."""

    thread_safe = False

    def __init__(
        self, spec: PolicySpec, arrays: Mapping[str, np.ndarray], observation: ObservationChoice, own_layers: Any
    ) -> None:
        if not (isinstance(own_layers, type) and issubclass(own_layers, nn.Module)):
            raise InputError(f"{spec.shape.network or spec.shape.features_extractor} is not a class of torch modules")
        self._ruleset = spec.ruleset
        self._observation = observation
        observations = observation_space(observation, spec.ruleset)
        actions = gym.spaces.Discrete(spec.ruleset.action_count)
        kind, arguments = policy_for(spec.shape, own_layers)
        # The first weights are thrown away, and must not use up the caller's draws.
        with Randomness(0).in_force(), blaming(f"building {name_of(own_layers)}"):
            self._policy = kind(observations, actions, float, **arguments)
        import_arrays(self._policy, without_optimiser(arrays), spec.source)
        self._policy.set_training_mode(False)

    @torch.no_grad()
    def logits(self, tables: np.ndarray) -> np.ndarray:
        observations = torch.from_numpy(observe_as(self._ruleset, self._observation, tables))
        return self._policy.values_and_log_probs(observations, self._ruleset.masks(tables))[1].T.numpy()


def policy_for(shape: PolicyShape, own_layers: Any = None, reader: Reader | None = None) -> tuple[Any, dict[str, Any]]:
    """SB3's policy class and `policy_kwargs`. `own_layers` is the class of its network or features extractor."""
    if shape.network:
        return ModulePolicy, {"network_class": own_layers, "network_kwargs": shape.network_kwargs}
    arguments: dict[str, Any] = {"widths": tuple(shape.shared_layers)}
    if reader:
        own_layers = SparseLayers
        arguments["reader"] = reader
    elif own_layers:
        arguments = shape.features_extractor_kwargs
    return MovesPolicy if shape.sparse == "moves" else LeanPolicy, {
        "features_extractor_class": own_layers or SharedLayers,
        "features_extractor_kwargs": arguments,
        "net_arch": {"pi": list(shape.policy_layers), "vf": list(shape.value_layers)},
        "activation_fn": nn.ReLU,
    }


def export_arrays(policy: Any, with_optimiser: bool = False) -> dict[str, np.ndarray]:
    tensors = _parameters(policy)
    if with_optimiser:
        state = policy.optimizer.state
        tensors |= {
            f"adam/{name}/{key}": value for name, p in tensors.items() for key, value in state.get(p, {}).items()
        }
    return as_arrays(tensors)


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def module_tensors(network: nn.Module) -> dict[str, Tensor]:
    """Its parameters and buffers, by the names in our files."""
    return network.state_dict(prefix="network.", keep_vars=True)


def import_arrays(policy: Any, arrays: Mapping[str, np.ndarray], source: object = "the run") -> None:
    parameters = _parameters(policy)
    stored = {name: array.shape for name, array in without_optimiser(arrays).items()}
    built = {name: tuple(parameter.shape) for name, parameter in parameters.items()}
    for name in built | stored:
        if stored.get(name) != built.get(name):
            raise InputError(
                f"the weights of {source} do not fit the network, whose code or arguments are not those that made "
                f"them: {name} is {stored.get(name, 'missing')} in the weights, "
                f"and {built.get(name, 'missing')} in the network"
            )
    for name, array in arrays.items():
        tensor = torch.tensor(array, device=policy.device)
        if name in parameters:
            parameters[name].data.copy_(tensor)
        else:
            _, parameter, key = name.split("/")
            policy.optimizer.state[parameters[parameter]][key] = tensor


def without_optimiser(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array for name, array in arrays.items() if not name.startswith("adam/")}


def _parameters(policy: Any) -> dict[str, Tensor]:
    """The parameters by the names in our files, which do not follow SB3's, and a user's extractor's buffers too."""
    if isinstance(policy, ModulePolicy):
        return module_tensors(policy.network)
    extractor = policy.features_extractor
    is_ours = type(extractor) in (SharedLayers, SparseLayers)
    parts: dict[str, list[nn.Module]] = {
        "shared": [extractor] if is_ours else [],
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "value": [policy.mlp_extractor.value_net, policy.value_net],
    }
    others = {} if is_ours else extractor.state_dict(prefix="extractor.", keep_vars=True)
    if isinstance(extractor, SparseLayers):
        others = {"sparse.rows": extractor.rows}
    return {
        f"{part}.{i}.{name}": parameter
        for part, modules in parts.items()
        for i, layer in enumerate(m for module in modules for m in module.modules() if isinstance(m, nn.Linear))
        for name, parameter in layer.named_parameters()
    } | others

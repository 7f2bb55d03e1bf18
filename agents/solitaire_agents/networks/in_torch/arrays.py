"""Converts a policy's weights and its optimiser's state to and from the named arrays of our weight files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from solitaire_agents.core.components import MisfitError
from solitaire_agents.networks.in_torch.module import ModulePolicy
from solitaire_agents.networks.in_torch.own_layers import OwnLayersPolicy, borrowed
from solitaire_agents.networks.in_torch.sparse import SparseLayers
from solitaire_env.core.errors import InputError

OPTIMISER = "adam/"
EXTRA_STATE = "_extra_state"
"""The suffix of the state_dict key for what `get_extra_state` returns. Such a tensor may change its shape."""


def export_arrays(policy: Any, with_optimiser: bool = False) -> dict[str, np.ndarray]:
    """Return copies of the policy's weights, and optionally its optimiser's state, as NumPy arrays keyed by name.

    The weights are read in training mode, because some modules merge their weights in eval mode.
    """
    with borrowed(policy, training=True):
        tensors = _our_tensors(policy) | _own_tensors(policy)
        if with_optimiser:
            state = policy.optimizer.state
            tensors |= {
                f"{OPTIMISER}{name}/{key}": value
                for name, tensor in tensors.items()
                for key, value in state.get(tensor, {}).items()
            }
        return {name: tensor.detach().cpu().resolve_conj().numpy().copy() for name, tensor in tensors.items()}


def import_arrays(policy: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Load the arrays that `export_arrays` gave. This leaves the policy in training mode."""
    policy.set_training_mode(True)
    ours, own = _our_tensors(policy), _own_tensors(policy)
    tensors = ours | own
    _check_shapes(without_optimiser(arrays), tensors)
    for name, tensor in ours.items():
        tensor.data.copy_(torch.tensor(arrays[name]))
    if isinstance(policy, OwnLayersPolicy):
        state = policy.own_layers.state_dict()  # This carries the layers' version numbers, which loading reads.
        state.update({name.partition(".")[2]: torch.tensor(arrays[name]) for name in own})
        policy.own_layers.load_state_dict(state)
    for name, array in arrays.items():
        if name.startswith(OPTIMISER):
            owner, _, key = name.removeprefix(OPTIMISER).rpartition("/")
            weight = tensors[owner]
            # Fused Adam pairs a weight with its averages by their order in memory, which `empty_like` keeps.
            tensor = weight.new_empty((), dtype=torch.float32) if key == "step" else torch.empty_like(weight)
            policy.optimizer.state[weight][key] = tensor.copy_(torch.tensor(array))


def without_optimiser(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array for name, array in arrays.items() if not name.startswith(OPTIMISER)}


def check_storable(module: nn.Module, module_name: str) -> None:
    """Reject a module whose state_dict does not fit into a weight file, which holds only NumPy arrays."""
    for name, value in module.state_dict().items():
        if not isinstance(value, Tensor):
            raise InputError(
                f"{module_name} has a {type(value).__name__} as {name}, but its extra state must be one tensor: "
                "make get_extra_state return a single tensor"
            )
        if is_lazy(value):
            raise InputError(f"{module_name} has the lazy weight {name}, which its forward never uses: remove it")
        if value.dtype == torch.bfloat16:
            raise InputError(
                f"{module_name} keeps {name} in bfloat16: keep it in float32, and train with bfloat16 = true"
            )
        if value.dtype == torch.complex128:
            raise InputError(f"{module_name} keeps {name} in complex128, which cannot be stored: use complex64")


def _check_shapes(arrays: Mapping[str, np.ndarray], tensors: Mapping[str, Tensor]) -> None:
    stored = {name: array.shape for name, array in arrays.items()}
    built = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    for name in built | stored:
        may_differ = name.endswith(EXTRA_STATE) and name in stored and name in built
        if stored.get(name) != built.get(name) and not may_differ:
            shapes = f"{stored.get(name, 'missing')} in the weights, and {built.get(name, 'missing')} in the network"
            raise MisfitError(f"{name} is {shapes}")


def _own_tensors(policy: Any) -> dict[str, Tensor]:
    """Return the tensors of the user's module, if there is one."""
    if not isinstance(policy, OwnLayersPolicy):
        return {}
    prefix = "network." if isinstance(policy, ModulePolicy) else "extractor."
    return policy.own_layers.state_dict(prefix=prefix, keep_vars=True)


def _our_tensors(policy: Any) -> dict[str, Tensor]:
    """Return the tensors that are not in a user's module, under their names in weight files (which are not SB3's)."""
    if isinstance(policy, ModulePolicy):
        return {}
    extractor = policy.features_extractor
    sections: dict[str, list[nn.Module]] = {
        "shared": [] if isinstance(policy, OwnLayersPolicy) else [extractor],
        "policy": [policy.mlp_extractor.policy_net, policy.action_net],
        "value": [policy.mlp_extractor.value_net, policy.value_net],
    }
    tensors: dict[str, Tensor] = {"sparse.rows": extractor.rows} if isinstance(extractor, SparseLayers) else {}
    for section, modules in sections.items():
        layers = [layer for module in modules for layer in module.modules() if isinstance(layer, nn.Linear)]
        for number, layer in enumerate(layers):
            tensors |= {f"{section}.{number}.{name}": parameter for name, parameter in layer.named_parameters()}
    return tensors

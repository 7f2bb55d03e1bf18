"""`start_from`: finds the weights that a new run starts from, and fits the run's config and network to them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from solitaire_agents.assembly import check_fits, network_of
from solitaire_agents.catalogue import find_weights
from solitaire_agents.core.components import MisfitError
from solitaire_agents.networks.in_torch.arrays import export_arrays, import_arrays, without_optimiser
from solitaire_agents.networks.in_torch.building import blueprint_for, spaces_of
from solitaire_agents.networks.in_torch.fingerprinting import Probe
from solitaire_agents.networks.memory import MemoryNetwork
from solitaire_agents.networks.spec import PolicySpec, read_spec
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import make_config
from solitaire_agents.training.learner import RunConfig
from solitaire_env.core.errors import InputError, blaming

FindComponents = Callable[[RunConfig], dict[str, Any]]


def find_start(config: RunConfig) -> Weights | None:
    return find_weights(config.start_from, config.ruleset(), config.reads()) if config.start_from else None


def config_for_start(
    start: Weights, config: RunConfig, chosen: Mapping[str, Any], find_components: FindComponents
) -> RunConfig:
    """Return `config` with its network settings replaced by those of `start`, the weights to be fine-tuned.

    `chosen` holds the keys that the user set explicitly. Of the keys that define a network, only `network` (such as an
    edited copy of the class) and `network_kwargs` may differ from those of `start`.
    """
    spec = read_spec(start, config.start_from)
    config.check_can_start_from(spec)
    recipes = config.as_json()
    values = dict(recipes)
    for key, value in config.network_from(spec).items():
        may_differ = key in ("network", "network_kwargs") and start.config["network"] and values["network"]
        if key not in chosen:
            values[key] = value
        elif values[key] != value and not may_differ:
            raise InputError(f"a run that starts from {config.start_from} keeps its {key}: do not set another")
    if not (isinstance(spec, PolicySpec) and spec.shape.network):
        return make_config(config.start_from, values)

    def with_arguments(arguments: Mapping[str, Any]) -> RunConfig:
        return make_config(config.start_from, values | {"network_kwargs": dict(arguments)})

    # Each of the recipe's arguments, such as a loss's weight, applies if it is for this class and the weights fit.
    wanted = recipes["network_kwargs"]
    arguments = spec.shape.network_kwargs | {key: wanted[key] for key in chosen.get("network_kwargs", {})}
    for key, value in wanted.items() if values["network"] == recipes["network"] else ():
        if key not in arguments or arguments[key] != value:
            with suppress(MisfitError):
                candidate = with_arguments(arguments | {key: value})
                fitted_start(start, candidate, find_components(candidate))
                arguments[key] = value
    config = with_arguments(arguments)

    # A hidden state means something else if the network is suddenly shown more steps, or fewer.
    components = find_components(config)
    fitted = fitted_start(start, config, components)
    is_recurrent = isinstance(network_of(read_spec(fitted, config.start_from), fitted, components), MemoryNetwork)
    if is_recurrent and "skip_forced" not in chosen:
        return make_config(config.start_from, config.as_json() | {"skip_forced": spec.skip_forced})
    return config


def fitted_start(start: Weights, config: Any, components: dict[str, Any]) -> Weights:
    """Return the weights `start`, prepared for loading into the config's network. Raise `MisfitError` on a mismatch.

    The network's class may have been edited since `start` was trained, as long as the weights still fit.
    """
    arrays = start.arrays
    about: dict[str, Any] = start.about | {"record": None}
    if "network" in components:
        about["config"] = about["config"] | {"network_kwargs": config.network_kwargs}
        arrays = _with_new_heads(arrays, config, components)
    fitted = Weights(arrays, about)
    check_fits(fitted, config.start_from, components)
    return fitted


@torch.no_grad()
def _with_new_heads(arrays: dict[str, np.ndarray], config: Any, components: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return `arrays` plus initial values for any weights that it lacks, provided that `forward` uses none of those.

    This lets a fine-tuned network gain layers that only training uses, such as the output layer of an auxiliary loss.
    """
    observation = components.get("observation", config.observation)
    spaces = spaces_of(config.ruleset(), observation)
    with blaming("the network"):
        policy = blueprint_for(config.shape(), spaces, components["network"]).build(spaces)
    new = {name: array for name, array in export_arrays(policy).items() if name not in arrays}
    if not new:
        return arrays

    # If `forward` reads a new weight, then a NaN in that weight reaches the outputs.
    poisoned = {name: array * np.nan if array.dtype.kind in "fc" else array for name, array in new.items()}
    with suppress(MisfitError):  # The caller reports it, with the file's name.
        import_arrays(policy, without_optimiser(arrays) | poisoned)
        probe = Probe(config.ruleset(), observation)
        with blaming("the network"):
            outputs = policy.eval().run_first_step(*probe.inputs(probe.episodes.tables))
        if not any(tensor.isnan().any() for tensor in outputs if torch.is_tensor(tensor)):
            return arrays | new
    return arrays

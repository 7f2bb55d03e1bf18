"""Builds a network from its spec and its arrays, after checking that the game still gives the same inputs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.core.components import MisfitError, first_that_fits, imported_component, name_of, parse_reference
from solitaire_agents.core.extras import extra
from solitaire_agents.core.observing import ObservationChoice, describe_observation
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.memory import MemoryNetwork
from solitaire_agents.networks.policy import DenseNetwork, PolicyNetwork, SparseMovesNetwork, SparsePositionNetwork
from solitaire_agents.networks.reading import reader_for
from solitaire_agents.networks.spec import NetworkSpec, PolicySpec, ValueSpec
from solitaire_agents.networks.value import ValueNetwork, read_parameters
from solitaire_env.core.errors import InputError

Network: TypeAlias = ValueNetwork | PolicyNetwork | MemoryNetwork


def make_network(
    spec: NetworkSpec,
    arrays: Mapping[str, np.ndarray],
    encoders: Sequence[Encoder],
    turns: Any,
    components: dict[str, Any],
) -> Network:
    """Build the network that `spec` describes, with `arrays` as its weights.

    `encoders` and `turns` are the fields of those names in the game's `Kit`. `components` holds any of the user's
    classes or functions that the caller already has, so that they need not be found by name.
    """
    if isinstance(spec, ValueSpec):
        return ValueNetwork(_encoder(spec, spec.encoder, encoders), read_parameters(arrays))

    assert isinstance(spec, PolicySpec)
    shape = spec.shape
    observation = _observation(spec, components)
    if shape.sparse:
        reader = reader_for(shape, spec.ruleset, _encoder(spec, shape.encoder, encoders), turns)
        return SparseMovesNetwork(arrays, reader) if shape.sparse == "moves" else SparsePositionNetwork(arrays, reader)
    if shape.network or shape.features_extractor:
        return _in_torch(spec, arrays, observation, components)
    return DenseNetwork(arrays, spec.ruleset, observation)


def _in_torch(
    spec: PolicySpec, arrays: Mapping[str, np.ndarray], observation: ObservationChoice, components: dict[str, Any]
) -> Network:
    with extra("train"):
        from solitaire_agents.networks.in_torch.rebuilding import torch_network
    build = partial(torch_network, spec, arrays, observation)
    key = "network" if spec.shape.network else "features_extractor"
    if key in components:
        return build(components[key])
    reference = parse_reference(getattr(spec.shape, key))
    assert reference  # A built-in network is always among the components.
    # Only a fingerprint can tell one class from another of the same name.
    return first_that_fits(reference, build) if spec.fingerprint else build(imported_component(reference))


def _encoder(spec: ValueSpec | PolicySpec, version: int, encoders: Sequence[Encoder]) -> Encoder:
    if version > len(encoders) or str(encoders[version - 1]) != spec.inputs:
        raise InputError(
            f"{spec.source} was trained on other features than {spec.ruleset.env_id} has now. "
            f"Restore version {version} of the game's encoder as it was in training, or train the network again"
        )
    return encoders[version - 1]


def _observation(spec: PolicySpec, components: dict[str, Any]) -> ObservationChoice:
    reference = parse_reference(spec.shape.observation)
    if "observation" in components or not reference:
        return _checked_observation(spec, components.get("observation", spec.shape.observation))
    return first_that_fits(reference, partial(_checked_observation, spec))


def _checked_observation(spec: PolicySpec, observation: ObservationChoice) -> ObservationChoice:
    if not describe_observation(observation, spec.ruleset).matches(spec.observed):
        name = observation if isinstance(observation, str) else name_of(observation)
        raise MisfitError(
            f"{spec.source} was trained for another observation than {name} gives now on {spec.ruleset.env_id}. "
            "Restore the observation as it was in training, or train the network again"
        )
    return observation

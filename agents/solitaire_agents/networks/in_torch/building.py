"""Chooses the SB3 policy class and its arguments for the architecture settings in a `PolicyShape`."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
from torch import nn

from solitaire_agents.core.observing import ObservationChoice, observation_space
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.networks.in_torch.lean import LeanPolicy, SharedLayers
from solitaire_agents.networks.in_torch.memory import MemoryPolicy, is_recurrent
from solitaire_agents.networks.in_torch.module import ModulePolicy
from solitaire_agents.networks.in_torch.own_layers import ExtractorPolicy
from solitaire_agents.networks.in_torch.sparse import MovesPolicy, SparseLayers
from solitaire_agents.networks.reading import Reader
from solitaire_agents.networks.spec import PolicyShape
from solitaire_env.core.checks import whole_number
from solitaire_env.core.ruleset import Ruleset

MAX_STATE_SIZE = 2**20


class Spaces(NamedTuple):
    observations: Any
    actions: Any


class Blueprint(NamedTuple):
    """The class and the arguments from which SB3 builds a policy."""

    policy_class: Any
    policy_kwargs: dict[str, Any]

    def build(self, spaces: Spaces, seed: int = 0) -> Any:
        """Return a new policy, without creating an SB3 algorithm. The global random state is left as it was."""
        with Randomness(seed).in_force():
            return self.policy_class(*spaces, float, **self.policy_kwargs)


def spaces_of(ruleset: Ruleset, observation: ObservationChoice) -> Spaces:
    return Spaces(observation_space(observation, ruleset), gym.spaces.Discrete(ruleset.action_count))


def blueprint_for(
    shape: PolicyShape, spaces: Spaces, own_layers: Any = None, reader: Reader | None = None
) -> Blueprint:
    """Return the SB3 policy class and arguments for the architecture that `shape` describes.

    `own_layers` is the class of the custom network or features extractor, if `shape` names one. `reader` computes the
    sparse input features, if the policy uses them.
    """
    if shape.network:
        return _module_blueprint(own_layers, shape.network_kwargs, spaces)
    widths = {"widths": tuple(shape.shared_layers)}
    policy_class: Any
    if own_layers:
        policy_class, extractor, arguments = ExtractorPolicy, own_layers, shape.features_extractor_kwargs
    elif reader:
        policy_class = MovesPolicy if shape.sparse == "moves" else LeanPolicy
        extractor, arguments = SparseLayers, widths | {"reader": reader}
    else:
        policy_class, extractor, arguments = LeanPolicy, SharedLayers, widths
    return Blueprint(
        policy_class,
        {
            "features_extractor_class": extractor,
            "features_extractor_kwargs": arguments,
            "net_arch": {"pi": list(shape.policy_layers), "vf": list(shape.value_layers)},
            "activation_fn": nn.ReLU,
        },
    )


def policy_around(network: nn.Module, spaces: Spaces) -> Any:
    """Return an SB3 policy that wraps an existing torch module, without copying the module."""
    return _module_blueprint(lambda *_: network, {}, spaces).build(spaces)


def _module_blueprint(network_class: Any, network_kwargs: dict[str, Any], spaces: Spaces) -> Blueprint:
    """Return the policy class and arguments for a user's module. One instance is built, to see if it is recurrent."""
    sizes = math.prod(spaces.observations.shape), int(spaces.actions.n)
    arguments = {"network_class": network_class, "network_kwargs": network_kwargs}
    with Randomness(0).in_force():
        network = network_class(*sizes, **network_kwargs)
        if not is_recurrent(network, *sizes):
            return Blueprint(ModulePolicy, arguments)
    whole_number("state_size", network.state_size, 1, MAX_STATE_SIZE)
    return Blueprint(MemoryPolicy, arguments)

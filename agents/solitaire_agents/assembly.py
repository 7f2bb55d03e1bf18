"""Makes an agent from a network or from a user's value function, adding the game-specific code in the game's `Kit`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.core.agent import Agent
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import Kit, endgames_of, own_network
from solitaire_agents.networks.loader import Network, make_network
from solitaire_agents.networks.memory import MemoryAgent, MemoryNetwork
from solitaire_agents.networks.policy import PolicyAgent, PolicyNetwork
from solitaire_agents.networks.spec import NetworkSpec, PolicySpec, read_spec
from solitaire_agents.search.agent import SearchAgent
from solitaire_agents.search.batched_lister import BatchedLister
from solitaire_agents.search.compiled_lister import CompiledLister
from solitaire_agents.search.effort import Effort
from solitaire_agents.search.ending_tree import Scorer
from solitaire_agents.search.endings import Breadth
from solitaire_agents.search.expectimax import Expectimax
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset


def network_agent(
    weights: Weights,
    source: object,
    ruleset: Ruleset | None = None,
    components: dict[str, Any] | None = None,
    effort: Effort = Effort(),
) -> Agent:
    """Return the agent that plays by these weights, after checking that they fit the game.

    source: what error messages call the weights.
    ruleset: the game to play. By default, it is the game that the weights were trained on.
    components: any custom components that the network needs, if the caller has them.
    effort: how hard the agent searches, if the weights are those of a value network.
    """
    spec = read_spec(weights, source)
    spec.check_game(ruleset or spec.ruleset)
    network = network_of(spec, weights, components or {})

    agent: Agent
    if isinstance(network, PolicyNetwork):
        agent = PolicyAgent(network)
    elif isinstance(network, MemoryNetwork):
        assert isinstance(spec, PolicySpec)
        agent = MemoryAgent(network, spec.skip_forced)
    else:
        agent = SearchAgent(partial(_compiled_search, kit_for(spec.ruleset), network, effort.later_turns), effort)
        agent.thread_safe = True
    agent.env_id = spec.ruleset.env_id
    agent.trained_rules = spec.ruleset.options
    return agent


def check_fits(weights: Weights, source: object, components: dict[str, Any]) -> None:
    """Raise an error if the weights no longer fit the game or the custom components."""
    network_of(read_spec(weights, source), weights, components)


def with_class(weights: Weights, source: object, network: type | None) -> dict[str, Any]:
    """Return the `components` dict that loads the weights into the class `network`, instead of the class they name.

    The dict is empty if `network` is None.
    """
    keys = [key for key in ("network", "features_extractor") if weights.config.get(key)]
    if network and not keys:
        raise InputError(
            f"{source} was not trained with a custom torch module, so it takes no network=: leave that out"
        )
    return dict.fromkeys(keys, network) if network else {}


def network_of(spec: NetworkSpec, weights: Weights, components: dict[str, Any]) -> Network:
    kit = kit_for(spec.ruleset)
    ours = own_network(kit, spec.shape.network) if isinstance(spec, PolicySpec) else {}
    return make_network(spec, weights.arrays, kit.encoders, kit.turns, ours | components)


def value_function_agent(value: Callable[[np.ndarray], np.ndarray], effort: Effort) -> Agent:
    """Return an agent that searches with this value function, in whichever game it is asked to play."""
    return SearchAgent(partial(_batched_search, value, effort.later_turns), effort)


def _compiled_search(kit: Kit, network: Scorer, later_turns: Breadth, ruleset: Ruleset) -> Expectimax:
    assert kit.turns is not None
    lister = CompiledLister(ruleset, kit.turns, kit.hints, network)
    return Expectimax(ruleset, lister, endgames_of(kit, ruleset), later_turns)


def _batched_search(value: Callable[[np.ndarray], np.ndarray], later_turns: Breadth, ruleset: Ruleset) -> Expectimax:
    kit = kit_for(ruleset)
    return Expectimax(ruleset, BatchedLister(ruleset, kit.hints, value), endgames_of(kit, ruleset), later_turns)

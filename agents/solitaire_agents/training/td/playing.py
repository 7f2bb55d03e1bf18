"""How the value learner's weights are played."""

from typing import Any

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.weights import Weights
from solitaire_agents.games.value_agents import value_agent
from solitaire_env.core.ruleset import Ruleset


def agent_for(weights: Weights, source: object, ruleset: Ruleset, parts: dict[str, Any]) -> Agent:
    """They read no observation, so they fit every env with their game's rules."""
    return value_agent(weights, source)

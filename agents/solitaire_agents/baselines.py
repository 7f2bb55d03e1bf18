"""The simple policies that others are measured against."""

from collections.abc import Callable

import numpy as np

from solitaire_agents.agent import Agent, CompiledAgent
from solitaire_agents.heuristics import eagle_wing, windmill
from solitaire_env.bits import below, lowest
from solitaire_env.engine import greedy
from solitaire_env.game import Table
from solitaire_env.jit import jitable
from solitaire_env.ruleset import Ruleset


@jitable
def random(table: Table, legal: int, noise: np.uint64) -> int:
    count, rest = 0, legal
    while rest:
        count, rest = count + 1, rest & (rest - 1)
    for _ in range(below(noise, count)):
        legal &= legal - 1
    return lowest(legal)


_HEURISTICS = {"Solitaire/EagleWing-v0": eagle_wing.heuristic, "Solitaire/Windmill-v0": windmill.heuristic}


def heuristic_for(ruleset: Ruleset) -> Callable[..., int]:
    """A game of the user's may define its own `heuristic`; without one it is greedy."""
    return _HEURISTICS.get(ruleset.env_id) or getattr(ruleset.game, "heuristic", greedy)


def baseline_agents(ruleset: Ruleset) -> dict[str, Agent]:
    policies = {"random": random, "greedy": greedy, "heuristic": heuristic_for(ruleset)}
    return {name: CompiledAgent(policy) for name, policy in policies.items()}

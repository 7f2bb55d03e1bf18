"""The names that a game's kit is written with: what it gives the agents, the solver and the value learner."""

from solitaire_agents.games.kit import Kit
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.value_network import Features

__all__ = ["Features", "Kit", "Solver"]

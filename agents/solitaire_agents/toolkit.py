"""The names that a game's kit is written with: what it gives the agents, the solver and the learners."""

from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.turn import Hints, Turns
from solitaire_agents.values import value_expert

__all__ = ["LOST", "UNKNOWN", "WON", "Encoder", "Hints", "Kit", "Model", "Solver", "Turns", "value_expert"]

"""The classes and constants for writing a *kit*, which adds a heuristic, a solver or trained agents to your game."""

from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_agents.search.solver import Solver
from solitaire_agents.search.turn import Hints, Turns
from solitaire_agents.values import value_expert

__all__ = ["LOST", "UNKNOWN", "WON", "Encoder", "Hints", "Kit", "Model", "Solver", "Turns", "value_expert"]

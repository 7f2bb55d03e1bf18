"""Klondike's kit."""

from solitaire_agents.games.kit import Kit
from solitaire_agents.games.klondike.features import FEATURES
from solitaire_agents.games.klondike.heuristic import heuristic
from solitaire_agents.games.klondike.pruning import prune
from solitaire_agents.games.klondike.solver import KlondikeSolver

KIT = Kit(heuristic=heuristic, prune=prune, solver=KlondikeSolver, features=FEATURES)

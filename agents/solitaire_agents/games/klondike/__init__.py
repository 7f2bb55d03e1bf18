"""Klondike's kit."""

from pathlib import Path

from solitaire_agents.core.weights import Weights, read_shipped
from solitaire_agents.games.kit import Kit
from solitaire_agents.games.klondike.features import FEATURES
from solitaire_agents.games.klondike.heuristic import heuristic
from solitaire_agents.games.klondike.pruning import prune
from solitaire_agents.games.klondike.solver import KlondikeSolver
from solitaire_agents.search.lookahead import Breadth
from solitaire_agents.search.value_agent import ValueExpert

PRETRAINED = Path(__file__).with_name("pretrained")
EDGE = 0.0149
"""From benchmarks/calibration.py, on validation deals."""


class KlondikeExpert(ValueExpert):
    """A turn has many more positions than in Windmill, and a game far fewer turns."""

    this_turn = Breadth(positions=1024, search_margin=1.5, kept=6, keep_margin=0.5)
    later_turns = Breadth(positions=192, search_margin=1.0, kept=1, keep_margin=0.0)
    second_doubt = 1.0  # Never: on validation deals a second look gained no more than a wider first one.
    last_cards = 2


def make_expert(weights: Weights) -> ValueExpert:
    return KlondikeExpert(weights, FEATURES, EDGE)


KIT = Kit(
    heuristic=heuristic,
    prune=prune,
    solver=KlondikeSolver,
    experts={"expert-v0": lambda: make_expert(read_shipped(PRETRAINED / "value-v0.safetensors"))},
    features=FEATURES,
    pretrained=PRETRAINED,
)

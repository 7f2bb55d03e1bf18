"""Windmill's kit."""

from solitaire_agents.core.weights import Weights, read_shipped
from solitaire_agents.games.kit import Kit
from solitaire_agents.games.windmill.expert_v0 import FirstExpert
from solitaire_agents.games.windmill.features import FEATURES
from solitaire_agents.games.windmill.heuristic import heuristic
from solitaire_agents.games.windmill.solver import PRETRAINED, WindmillSolver
from solitaire_agents.search.value_agent import ValueExpert

EDGE = 0.0075
"""From benchmarks/calibration.py, on validation deals."""


def make_expert(weights: Weights) -> ValueExpert:
    return ValueExpert(weights, FEATURES, EDGE)


KIT = Kit(
    heuristic=heuristic,
    solver=WindmillSolver,
    experts={
        "expert-v0": lambda: FirstExpert(read_shipped(PRETRAINED / "expert-v0.safetensors")),
        "expert-v1": lambda: make_expert(read_shipped(PRETRAINED / "value-v1.safetensors")),
    },
    features=FEATURES,
    pretrained=PRETRAINED,
)

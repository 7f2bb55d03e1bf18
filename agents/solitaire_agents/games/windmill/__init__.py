"""Windmill's kit."""

from solitaire_agents.core.weights import read_shipped
from solitaire_agents.games.kit import Kit
from solitaire_agents.games.windmill.expert_v0 import FirstExpert
from solitaire_agents.games.windmill.features import FEATURES
from solitaire_agents.games.windmill.heuristic import heuristic
from solitaire_agents.games.windmill.solver import PRETRAINED, WindmillSolver
from solitaire_agents.search.value_agent import ValueExpert

EDGE = 0.0
"""From benchmarks/calibration.py, on validation deals."""

KIT = Kit(
    heuristic=heuristic,
    solver=WindmillSolver,
    experts={
        "expert-v0": lambda: FirstExpert(read_shipped(PRETRAINED / "expert-v0.safetensors")),
        "expert-v1": lambda: ValueExpert(read_shipped(PRETRAINED / "value-v1.safetensors"), FEATURES, EDGE),
    },
    features=FEATURES,
    pretrained=PRETRAINED,
)

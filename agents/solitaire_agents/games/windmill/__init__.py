"""Windmill's kit."""

from solitaire_agents.core.weights import read_shipped
from solitaire_agents.games.kit import Kit
from solitaire_agents.games.value_agents import ShippedExpert
from solitaire_agents.games.windmill import encoder_v1, encoder_v2
from solitaire_agents.games.windmill.frozen.expert_v0 import FirstExpert
from solitaire_agents.games.windmill.heuristic import heuristic
from solitaire_agents.games.windmill.solver import PRETRAINED, WindmillSolver
from solitaire_agents.games.windmill.turns import HINTS, TURNS
from solitaire_agents.search.value_agent import Effort

# The edge is from benchmarks/calibration.py, for expert-v1 on validation deals.
KIT = Kit(
    heuristic=heuristic,
    solver=WindmillSolver,
    experts={
        "expert-v0": lambda: FirstExpert(read_shipped(PRETRAINED / "expert-v0.safetensors")),
        "expert-v1": ShippedExpert(PRETRAINED / "value-v1.safetensors", Effort(edge=0.0075)),
        "expert-v2": ShippedExpert(PRETRAINED / "value-v2.safetensors", Effort(edge=0.0075)),
    },
    turns=TURNS,
    encoders=(encoder_v1.ENCODER, encoder_v2.ENCODER),
    hints=HINTS,
    pretrained=PRETRAINED,
)

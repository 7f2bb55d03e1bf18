"""Windmill's kit."""

from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.games.windmill import encoder_v1, encoder_v2
from solitaire_agents.games.windmill.heuristic import heuristic
from solitaire_agents.games.windmill.solver import PRETRAINED, WindmillSolver
from solitaire_agents.games.windmill.turns import HINTS, TURNS
from solitaire_agents.search.effort import EXPERT

EFFORT = EXPERT._replace(edge=0.0075)  # From benchmarks/calibration.py, for expert-v1 on validation deals.

KIT = Kit(
    heuristic=heuristic,
    solver=WindmillSolver,
    turns=TURNS,
    encoders=(encoder_v1.ENCODER, encoder_v2.ENCODER),
    hints=HINTS,
    pretrained=PRETRAINED,
    models=(
        Model("ppo-v0", "ppo", "ppo-v0"),
        Model("ppo-v1", "ppo", "ppo-v1"),
        Model("ppo-v2", "ppo", "ppo-v2"),
        Model("value-v1", "value", "value-v1"),
        Model("value-v2", "value", "value-v2"),
        Model("expert-v1", "expert", "value-v1", effort=EFFORT),
        Model("expert-v2", "expert", "value-v2", effort=EFFORT),
    ),
)

"""Windmill's kit: everything that the agents, the solver and the learners know about this game."""

from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.games.windmill import encoder_v1, encoder_v2
from solitaire_agents.games.windmill.heuristic import heuristic
from solitaire_agents.games.windmill.solver import PRETRAINED, WindmillSolver
from solitaire_agents.games.windmill.turns import HINTS, TURNS
from solitaire_agents.search.effort import EXPERT

AUTO, RUNS = {"refill": "auto"}, {"corner_runs": True}

KIT = Kit(
    heuristic=heuristic,
    solver=WindmillSolver,
    turns=TURNS,
    encoders=(encoder_v1.ENCODER, encoder_v2.ENCODER),
    hints=HINTS,
    networks={
        "cardnet": f"{__name__}.cardnet:CardNet",
        "memorynet": f"{__name__}.memorynet:MemoryNet",
        "topsnet": f"{__name__}.memorynet:TopsNet",
    },
    pretrained=PRETRAINED,
    # Each expert's `edge` was fitted by benchmarks/calibration.py, on validation deals.
    models=(
        Model("ppo-v0", "ppo", "ppo-v0"),
        Model("ppo-v1", "ppo", "ppo-v1"),
        Model("ppo-v2", "ppo", "ppo-v2"),
        Model("value-v1", "value", "value-v1"),
        Model("value-v2", "value", "value-v2"),
        Model("value-auto-v0", "value", "value-auto-v0", rules=AUTO),
        Model("value-runs-v0", "value", "value-runs-v0", rules=RUNS),
        Model("value-auto-runs-v0", "value", "value-auto-runs-v0", rules=AUTO | RUNS),
        Model("expert-v1", "expert", "value-v1", effort=EXPERT._replace(edge=0.0075)),
        Model("expert-v2", "expert", "value-v2", effort=EXPERT._replace(edge=0.006)),
        Model("expert-auto-v0", "expert", "value-auto-v0", rules=AUTO, effort=EXPERT._replace(edge=0.0034)),
        Model("expert-runs-v0", "expert", "value-runs-v0", rules=RUNS, effort=EXPERT._replace(edge=0.0076)),
        Model("expert-auto-runs-v0", "expert", "value-auto-runs-v0", AUTO | RUNS, EXPERT._replace(edge=0.0039)),
        Model("cardnet-v0", "cardnet", "cardnet-v0"),
        Model("cardnet-v1", "cardnet", "cardnet-v1"),
        Model("memorynet-v0", "memorynet", "memorynet-v0"),
    ),
)

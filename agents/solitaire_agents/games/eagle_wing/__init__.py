"""Eagle Wing's kit: its heuristic, solver and shipped agents."""

from pathlib import Path

from solitaire_agents.games.eagle_wing.expert import EagleWingExpert
from solitaire_agents.games.eagle_wing.heuristic import heuristic
from solitaire_agents.games.eagle_wing.solver import EagleWingSolver
from solitaire_agents.games.kit import Kit, Model

KIT = Kit(
    heuristic=heuristic,
    solver=EagleWingSolver,
    experts={"expert-v0": EagleWingExpert},
    pretrained=Path(__file__).with_name("pretrained"),
    models=(Model("ppo-v0", "ppo", "ppo-v0"),),
)

"""Klondike's kit: its heuristic, solver, encoders and shipped agents."""

from pathlib import Path

from solitaire_agents.games.kit import Kit, Model
from solitaire_agents.games.klondike import encoder_v1, encoder_v2, encoder_v3
from solitaire_agents.games.klondike.heuristic import heuristic
from solitaire_agents.games.klondike.pruning import moves_that_matter
from solitaire_agents.games.klondike.solver import KlondikeSolver
from solitaire_agents.games.klondike.turns import HINTS, TURNS
from solitaire_agents.search.effort import EXPERT, ROOMY
from solitaire_agents.search.endings import Breadth

PRETRAINED = Path(__file__).with_name("pretrained")

# Klondike searches each turn more widely than Windmill, because its turns are much larger and it has far fewer of them.
EFFORT = EXPERT._replace(
    this_turn=Breadth(positions=1024, kept=6, keep_margin=0.5, search_margin=1.5, room=ROOMY),
    later_turns=Breadth(positions=192),
    looks=EXPERT.looks[:1],  # On validation deals, a second round of lookahead gained no more than a wider first.
    last_cards=2,
)

KIT = Kit(
    heuristic=heuristic,
    prune=moves_that_matter,
    solver=KlondikeSolver,
    turns=TURNS,
    encoders=(encoder_v1.ENCODER, encoder_v2.ENCODER, encoder_v3.ENCODER),
    hints=HINTS,
    networks={"cardnet": f"{__name__}.cardnet:CardNet"},
    pretrained=PRETRAINED,
    # benchmarks/calibration.py fitted each `edge` on validation deals. The fit is accurate to about 0.01.
    models=(
        Model("ppo-v0", "ppo", "ppo-v0"),
        Model("ppo-v1", "ppo", "ppo-v1"),
        Model("value-v0", "value", "value-v0"),
        Model("value-v1", "value", "value-v1"),
        Model("value-draw1-v0", "value", "value-draw1-v0", rules={"draw": 1}),
        Model("value-draw1-v1", "value", "value-draw1-v1", rules={"draw": 1}),
        Model("expert-v0", "expert", "value-v0", effort=EFFORT._replace(edge=0.0149)),
        Model("expert-v1", "expert", "value-v1", effort=EFFORT._replace(edge=0.01)),
        Model("expert-draw1-v0", "expert", "value-draw1-v0", rules={"draw": 1}, effort=EFFORT),
        Model("expert-draw1-v1", "expert", "value-draw1-v1", rules={"draw": 1}, effort=EFFORT._replace(edge=0.0022)),
        Model("cardnet-v0", "cardnet", "cardnet-v0"),
    ),
)

"""Klondike's kit."""

from pathlib import Path

from solitaire_agents.games.kit import Kit
from solitaire_agents.games.klondike import encoder_v1, encoder_v2, encoder_v3
from solitaire_agents.games.klondike.heuristic import heuristic
from solitaire_agents.games.klondike.pruning import moves_that_matter
from solitaire_agents.games.klondike.solver import KlondikeSolver
from solitaire_agents.games.klondike.turns import HINTS, TURNS
from solitaire_agents.games.value_agents import ShippedExpert
from solitaire_agents.search.endings import Breadth
from solitaire_agents.search.value_agent import LATER_ROOM, ROOM, Effort

PRETRAINED = Path(__file__).with_name("pretrained")

# A turn has many more positions than in Windmill, and a game far fewer turns.
# Each edge is from benchmarks/calibration.py, on validation deals, where it is good to about 0.01.
EFFORT = Effort(
    this_turn=Breadth(positions=1024, search_margin=1.5, kept=6, keep_margin=0.5, room=ROOM),
    later_turns=Breadth(positions=192, search_margin=1.0, room=LATER_ROOM),
    second_doubt=1.0,  # Never: on validation deals a second look gained no more than a wider first one.
    last_cards=2,
    edge=0.0149,
)

KIT = Kit(
    heuristic=heuristic,
    prune=moves_that_matter,
    solver=KlondikeSolver,
    experts={
        "expert-v0": ShippedExpert(PRETRAINED / "value-v0.safetensors", EFFORT),
        "expert-v1": ShippedExpert(PRETRAINED / "value-v1.safetensors", EFFORT._replace(edge=0.01)),
        "expert-draw1-v0": ShippedExpert(PRETRAINED / "value-draw1-v0.safetensors", EFFORT._replace(edge=0.0)),
    },
    turns=TURNS,
    encoders=(encoder_v1.ENCODER, encoder_v2.ENCODER, encoder_v3.ENCODER),
    hints=HINTS,
    pretrained=PRETRAINED,
)

"""Everything that you need to import to write a new game. docs/adding-a-game.md is the guide."""

from solitaire_env.conformance import check_game
from solitaire_env.core.bits import has, highest, lowest, only, splitmix
from solitaire_env.core.cards import (
    ACE,
    KING,
    NO_CARD,
    card_label,
    card_of,
    find,
    is_card,
    is_pile,
    pop,
    push,
    rank_of,
    suit_of,
)  # fmt: skip
from solitaire_env.core.game import (
    FACE_DOWN,
    Game,
    Layout,
    Observation,
    Option,
    Spot,
    Table,
    allow,
    observation_dtype,
    pile_key,
    table_dtype,
    turn_up,
)  # fmt: skip
from solitaire_env.core.jit import jitable
from solitaire_env.core.registry import register_game
from solitaire_env.core.sheet import Notation, Sheet

__all__ = [
    "ACE", "FACE_DOWN", "KING", "NO_CARD", "Game", "Layout", "Notation", "Observation", "Option", "Sheet", "Spot",
    "Table", "allow", "card_label", "card_of", "check_game", "find", "has", "highest", "is_card", "is_pile",
    "jitable", "lowest", "observation_dtype", "only", "pile_key", "pop", "push", "rank_of", "register_game",
    "splitmix", "suit_of", "table_dtype", "turn_up",
]  # fmt: skip

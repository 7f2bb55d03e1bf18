"""Tells the search which Windmill moves reveal a card, and how to recognise endgames and lost positions."""

from typing import Any

import numpy as np

from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.bits import only
from solitaire_env.core.cards import ACE, KING, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill import rules
from solitaire_env.games.windmill.counting import BOTH_PACKS, SAILS, held, one
from solitaire_env.games.windmill.rules import AUTO, CARDS, DRAW


@jitable
def turns_up(table: Table, legal: int) -> int:
    """Return the legal moves that reveal a card: a draw, and any reserve play whose gap is refilled from the stock."""
    refills_from_stock = table.refill == AUTO and table.waste_size == 0 and table.stock_size > 0
    return legal & (only(DRAW) | (FROM_RESERVE if refills_from_stock else 0))


FROM_RESERVE = only(rules.RESERVE_TO_CENTRE) | rules.reserve_to_corner(sum(map(only, range(ACE, KING + 1))))


@jitable
def begin_move(table: Table, deck: np.ndarray, action: int) -> None:
    """Play a revealing move up to the point where its card is revealed.

    A reserve play is made with its gap left open, because refilling the gap from the stock is much like a draw.
    """
    if action != DRAW:
        table.refill = rules.OPTIONAL
        rules.apply(table, deck, action)


@jitable
def is_jammed(unused: Any, table: Table) -> bool:
    """Return True if, with the stock empty, digging out the waste would need more than the reserve's eight places."""
    free, free_count = BOTH_PACKS, CARDS
    for depth in range(table.waste_size - 1, -1, -1):
        free, free_count = free - one(rank_of(table.waste[depth])), free_count - 1
        if held(free, free_count, table.centre_size) > SAILS:
            return True
    return False


def one_rank_is_left(tables: np.ndarray) -> np.ndarray:
    return np.count_nonzero(tables["unseen_ranks"], axis=1) <= 1


TURNS = Turns(turns_up, begin_move)
HINTS = Hints(is_dead=is_jammed, leaves_no_doubt=one_rank_is_left)

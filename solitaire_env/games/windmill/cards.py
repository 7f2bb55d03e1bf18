"""Windmill's "cards" observation: a row for each card, with nothing worked out. docs/windmill.md explains it."""

from typing import Any

from solitaire_env.core.cards import ACE, KING, rank_of
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import count_in, one
from solitaire_env.games.windmill.rules import CARDS, CORNERS, GAP, SAILS

COPIES = 8
RANK, IN_CENTRE, IN_CORNER, IN_RESERVE, IN_WASTE, IN_STOCK, NEARNESS, RESTRICTS = COLUMNS = range(8)


@jitable
def observe(table: Table, out: Any) -> None:
    """Suits play no part, so a rank's eight rows go to its cards in the order in which they are listed here."""
    listed = 0
    for height in range(table.centre_size):
        depth = table.centre_size - 1 - height
        if depth == 0:
            out.cards[next_row(listed, ACE + height % KING), RESTRICTS] = table.restricted
        listed = add_card(out, listed, ACE + height % KING, IN_CENTRE, depth)
    for rank in range(ACE, KING + 1):
        for depth in range(rank):  # Nearest the top first, so that the corners' order makes no difference.
            for corner in range(CORNERS):
                if table.corner_sizes[corner] == KING - rank + 1 + depth:
                    listed = add_card(out, listed, rank, IN_CORNER, depth)
    for sail in range(SAILS):
        if table.reserve[sail] != GAP:
            listed = add_card(out, listed, rank_of(table.reserve[sail]), IN_RESERVE, 0)
    for depth in range(table.waste_size):
        listed = add_card(out, listed, rank_of(table.waste[depth]), IN_WASTE, depth)
    for rank in range(ACE, KING + 1):
        for _ in range(table.unseen_ranks[rank]):
            listed = add_card(out, listed, rank, IN_STOCK, 0)


@jitable
def next_row(listed: int, rank: int) -> int:
    """`listed` is the tally of the cards that have their rows."""
    return COPIES * (rank - ACE) + count_in(listed, rank)


@jitable
def add_card(out: Any, listed: int, rank: int, pile: int, depth: int) -> int:
    row = out.cards[next_row(listed, rank)]
    row[RANK], row[pile], row[NEARNESS] = rank / KING, 1, 1 / (1 + depth) * (pile != IN_STOCK)
    return listed + one(rank)


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(COLUMNS))), (0.0, 1.0), observe)

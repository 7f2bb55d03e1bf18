"""Windmill's "cards" observation: one row per card, with no engineered features. See docs/windmill.md."""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, rank_of
from solitaire_env.core.game import Observation, Table, copy_rows, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import count_in, one
from solitaire_env.games.windmill.rules import CARDS, GAP, SAILS

COPIES = 8
RANK, IN_CENTRE, IN_CORNER, IN_RESERVE, IN_WASTE, IN_STOCK, NEARNESS, RESTRICTS = COLUMNS = range(8)

NEARNESS_AT = np.array([1 / (1 + depth) for depth in range(CARDS)], np.float32)
ALL_IN_THE_STOCK = np.zeros((CARDS, len(COLUMNS)), np.float32)
ALL_IN_THE_STOCK[:, RANK] = np.arange(ACE, KING + 1).repeat(COPIES) / KING
ALL_IN_THE_STOCK[:, IN_STOCK] = 1


@jitable
def observe(table: Table, out: Any) -> None:
    """Write the "cards" observation. Suits do not matter, so each card takes the next free row of its rank's eight."""
    copy_rows(ALL_IN_THE_STOCK, out.cards)
    listed = 0
    rank = KING
    for depth in range(table.centre_size - 1, -1, -1):
        rank = ACE if rank == KING else rank + 1
        listed = add_card(out, listed, rank, IN_CENTRE, depth)
    out.cards[next_row(listed, rank) - 1, RESTRICTS] = table.restricted
    for size in smallest_first(table.corner_sizes):  # Sorting makes the observation independent of the corners' order.
        for height in range(size):
            listed = add_card(out, listed, KING - height, IN_CORNER, size - 1 - height)
    for sail in range(SAILS):
        if table.reserve[sail] != GAP:
            listed = add_card(out, listed, rank_of(table.reserve[sail]), IN_RESERVE, 0)
    for depth in range(table.waste_size):
        listed = add_card(out, listed, rank_of(table.waste[depth]), IN_WASTE, depth)


@jitable
def smallest_first(four: np.ndarray) -> tuple[int, int, int, int]:
    """Sort four numbers without branching. Each line of this sorting network puts one pair in order."""
    a, b = min(four[0], four[1]), max(four[0], four[1])
    c, d = min(four[2], four[3]), max(four[2], four[3])
    a, c = min(a, c), max(a, c)
    b, d = min(b, d), max(b, d)
    return a, min(b, c), max(b, c), d


@jitable
def next_row(listed: int, rank: int) -> int:
    """Return the index of the next free row of the observation for a card of this rank.

    `listed` counts, by rank, the cards that already have rows. It is a tally (see counting.py).
    """
    return COPIES * (rank - ACE) + count_in(listed, rank)


@jitable
def add_card(out: Any, listed: int, rank: int, pile: int, depth: int) -> int:
    """Fill in the observation's next free row for this rank, and return the counts `listed` with the card added."""
    row = out.cards[np.uint8(next_row(listed, rank))]
    row[IN_STOCK] = 0
    row[pile] = 1
    row[NEARNESS] = NEARNESS_AT[np.uint8(depth)]
    return listed + one(rank)


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(COLUMNS))), (0.0, 1.0), observe)

"""Eagle Wing's "cards" observation: one row per card and one row of counts, flattened. See docs/eagle-wing.md."""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, NO_CARD, card_of, index_of
from solitaire_env.core.game import Observation, Table, copy_rows, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.rules import BODY, CARDS, GAP, OPTIONS, STOCK, is_first_pass

RANK, ON_FOUNDATION, ON_WING, IN_BODY, IN_WASTE, IN_STOCK, UNSEEN, NEARNESS = COLUMNS = range(8)
MOST_REDEALS = max(OPTIONS["redeals"].choices)

NEARNESS_AT = np.array([1 / (1 + depth) for depth in range(STOCK)], np.float32)
ALL_UNSEEN = np.zeros((CARDS, len(COLUMNS)), np.float32)
ALL_UNSEEN[:, RANK] = np.tile(np.arange(ACE, KING + 1), 4) / KING
ALL_UNSEEN[:, UNSEEN] = 1


@jitable
def observe(table: Table, out: Any) -> None:
    copy_rows(ALL_UNSEEN, out.cards)
    for suit in range(4):
        rank = int(table.base_rank)
        for depth in range(table.foundation_sizes[suit] - 1, -1, -1):
            place(out, card_of(rank, suit), ON_FOUNDATION, depth)
            rank = ACE if rank == KING else rank + 1
    for card in table.wings:
        if card != GAP:
            place(out, card, ON_WING, 0)
    if table.body_card != NO_CARD:
        place(out, table.body_card, IN_BODY, 0)
    for depth in range(table.waste_size):
        place(out, table.waste[depth], IN_WASTE, depth)
    for depth in range(0 if is_first_pass(table) else table.stock_size):
        place(out, table.stock[depth], IN_STOCK, depth)
    out.counts[0] = table.body_size / BODY
    out.counts[1] = table.stock_size / STOCK
    out.counts[2] = table.redeals_left / MOST_REDEALS


@jitable
def place(out: Any, card: int, pile: int, depth: int) -> None:
    """Mark a card's row as seen, and record which pile the card is in and how deep it lies."""
    row = out.cards[np.uint8(index_of(card))]
    row[UNSEEN] = 0
    row[pile] = 1
    row[NEARNESS] = NEARNESS_AT[np.uint8(depth)]


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(COLUMNS)), counts=len(COLUMNS)), (0.0, 1.0), observe)

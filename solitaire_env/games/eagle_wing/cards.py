"""Eagle Wing's "cards" observation: a row for each card, with nothing worked out. docs/eagle-wing.md explains it."""

from typing import Any

from solitaire_env.core.cards import ACE, KING, NO_CARD, PACK, card_of, index_of, rank_of
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.rules import BODY, CARDS, GAP, OPTIONS, STOCK

RANK, ON_FOUNDATION, ON_WING, IN_BODY, IN_WASTE, IN_STOCK, UNSEEN, NEARNESS = COLUMNS = range(8)
MOST_REDEALS = max(OPTIONS["redeals"].choices)


@jitable
def observe(table: Table, out: Any) -> None:
    for card in PACK:
        out.cards[index_of(card), RANK] = rank_of(card) / KING
        out.cards[index_of(card), UNSEEN] = table.unseen[card]
    for suit in range(4):
        for height in range(table.foundation_sizes[suit]):
            card = card_of((table.base_rank + height - ACE) % KING + ACE, suit)
            place(out, card, ON_FOUNDATION, table.foundation_sizes[suit] - 1 - height)
    for card in table.wings:
        if card != GAP:
            place(out, card, ON_WING, 0)
    if table.body_card != NO_CARD:
        place(out, table.body_card, IN_BODY, 0)
    for depth in range(STOCK):
        if table.waste[depth] != NO_CARD:
            place(out, table.waste[depth], IN_WASTE, depth)
        if table.stock[depth] != NO_CARD:
            place(out, table.stock[depth], IN_STOCK, depth)
    out.counts[0] = table.body_size / BODY
    out.counts[1] = table.stock_size / STOCK
    out.counts[2] = table.redeals_left / MOST_REDEALS


@jitable
def place(out: Any, card: int, pile: int, depth: int) -> None:
    out.cards[index_of(card), pile], out.cards[index_of(card), NEARNESS] = 1, 1 / (1 + depth)


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(COLUMNS)), counts=len(COLUMNS)), (0.0, 1.0), observe)

"""What an Eagle Wing player knows, as numbers. docs/eagle-wing.md explains each part.

A card is placed by its suit and its *wait*: how many cards its foundation takes before it.
"""

from typing import Any

import numpy as np

from solitaire_env.bits import BITS_OF_BYTE, size_of
from solitaire_env.cards import CARD_CODES, KING, NO_CARD, rank_of, suit_of
from solitaire_env.game import Table, observation_dtype
from solitaire_env.games.eagle_wing.rules import BODY, CARDS, STOCK, WINGS
from solitaire_env.jit import jitable

TOP_CARDS = 4

OBSERVATION = observation_dtype(
    face_up=CARDS,
    order=CARDS,
    unseen=CARDS,
    waste_tops=(TOP_CARDS, 4),
    stock_tops=(TOP_CARDS, 4),
    foundation_sizes=4,
    body_size=(),
    body_is_open=(),
    stock_size=(),
    waste_size=(),
    gaps=(),
    redeals_left=(),
)
OBSERVATION_RANGE = (-1.0, 4.5)

# PLACE[the card that a foundation needs, the rank of a card of its suit]
PLACE = np.array(
    [[KING * (need // 16) + (rank - need % 16) % KING for rank in range(16)] for need in range(CARD_CODES)], np.uint8
)
NONE_ONE_OR_MORE = np.array([min(cards, 2) / 2 for cards in range(KING)], np.float32)
FLAGS = BITS_OF_BYTE.astype(np.float32)
NEARNESS = np.array([1 - depth / STOCK for depth in range(STOCK)], np.float32)
SCALED_WAIT = np.array([(1 + place % KING) / 4 for place in range(CARDS)], np.float32)
EARLIER = np.array([(1 << place) - (1 << place - place % KING) for place in range(CARDS)], np.int64)


@jitable
def wait_of(table: Table, card: int) -> int:
    return int(np.int64(place_of(table, card))) - KING * suit_of(card)


@jitable
def place_of(table: Table, card: int) -> np.uint8:
    return PLACE[np.uint8(table.needs[suit_of(card) & 3]), rank_of(card)]


@jitable
def mark(table: Table, part: np.ndarray, card: int, value: float) -> int:
    """Return the card's place as a bit."""
    place = place_of(table, card)
    part[place] = value
    return 1 << int(place)


@jitable
def mark_pile(table: Table, part: np.ndarray, pile: np.ndarray, sign: np.float32) -> int:
    places = 0
    for depth in range(STOCK):
        if pile[depth] == NO_CARD:
            break
        places |= mark(table, part, pile[depth], sign * NEARNESS[depth])
    return places


@jitable
def describe_tops(table: Table, pile: np.ndarray, size: int, cards: int, others: int, out: np.ndarray) -> None:
    """For each top card: its wait, and the earlier cards of its suit beneath it, above it and in the other pile."""
    beneath = cards
    for depth in range(min(size, TOP_CARDS)):
        place = place_of(table, pile[depth])
        earlier, beneath = EARLIER[place], beneath ^ 1 << int(place)
        out[depth, 0] = SCALED_WAIT[place]
        out[depth, 1] = none_one_or_more(earlier & beneath)
        out[depth, 2] = none_one_or_more(earlier & (cards ^ beneath))
        out[depth, 3] = none_one_or_more(earlier & others)


@jitable
def none_one_or_more(cards: int) -> float:
    return NONE_ONE_OR_MORE[size_of(cards)]


@jitable
def observe(table: Table, out: Any) -> None:
    unseen = gaps = 0
    for suit in range(4):
        size = int(np.int64(table.foundation_sizes[suit]))
        out.foundation_sizes[suit] = size * (1 / KING)
        unseen |= (1 << KING) - 1 >> size << KING * suit
    for wing in range(WINGS):
        if table.wings[wing] == NO_CARD:
            gaps += 1
        else:
            unseen ^= mark(table, out.face_up, table.wings[wing], 1.0)
    if table.body_card != NO_CARD:
        unseen ^= mark(table, out.face_up, table.body_card, 0.5)

    waste = mark_pile(table, out.order, table.waste, np.float32(1))
    stock = mark_pile(table, out.order, table.stock, np.float32(-1))
    unseen ^= waste | stock
    for first in range(0, CARDS, 4):
        for bit in range(4):
            out.unseen[first + bit] = FLAGS[unseen >> first & 15, bit]
    describe_tops(table, table.waste, table.waste_size, waste, stock, out.waste_tops)
    describe_tops(table, table.stock, size_of(stock), stock, waste, out.stock_tops)

    out.body_size = table.body_size * (1 / BODY)
    out.body_is_open = table.body_size <= 1
    out.stock_size = table.stock_size * (1 / 10)
    out.waste_size = table.waste_size * (1 / 10)
    out.gaps = gaps * (1 / 2)
    out.redeals_left = table.redeals_left * (1 / 2)

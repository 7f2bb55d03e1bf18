"""What an Eagle Wing player knows, as numbers. docs/eagle-wing.md explains each part.

A card is placed by its suit and its *wait*: how many cards its foundation takes before it.
"""

from typing import Any

import numpy as np

from solitaire_env.cards import KING, NO_CARD, rank_of, suit_of
from solitaire_env.game import Table, observation_dtype
from solitaire_env.games.eagle_wing.rules import BODY, CARDS, STOCK, WINGS, is_first_pass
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

# WAIT[the rank that a foundation needs, a card's rank]
WAIT = np.array([[(rank - need) % KING for rank in range(16)] for need in range(16)], np.uint8)
TO_COME = np.array([[wait < KING - size for wait in range(KING)] for size in range(KING + 1)], np.float32)
NEARNESS = np.array([1 - depth / STOCK for depth in range(STOCK)], np.float32)
SCALED_WAIT = np.array([(1 + place % KING) / 4 for place in range(CARDS)], np.float32)
EARLIER = np.array([(1 << place) - (1 << place - place % KING) for place in range(CARDS)], np.int64)


@jitable
def wait_of(table: Table, card: int) -> int:
    return int(np.int64(WAIT[rank_of(table.needs[suit_of(card) & 3]), rank_of(card)]))


@jitable
def place_of(table: Table, card: int) -> np.uint8:
    return np.uint8(KING * suit_of(card) + wait_of(table, card))


@jitable
def mark(table: Table, out: Any, part: np.ndarray, card: int, value: float) -> int:
    """Return the card's place as a bit."""
    place = place_of(table, card)
    part[place] = value
    out.unseen[place] = 0
    return 1 << int(place)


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
    return (int(cards != 0) + int(cards & (cards - 1) != 0)) / 2


@jitable
def observe(table: Table, out: Any) -> None:
    for suit in range(4):
        size = np.uint8(table.foundation_sizes[suit])
        out.foundation_sizes[suit] = size * (1 / KING)
        for wait in range(KING):
            out.unseen[KING * suit + wait] = TO_COME[size, wait]

    gaps = 0
    for wing in range(WINGS):
        if table.wings[wing] == NO_CARD:
            gaps += 1
        else:
            mark(table, out, out.face_up, table.wings[wing], 1.0)
    if table.body_card != NO_CARD:
        mark(table, out, out.face_up, table.body_card, 0.5)

    seen_stock = 0 if is_first_pass(table) else table.stock_size
    waste = stock = 0
    for depth in range(table.waste_size):
        waste |= mark(table, out, out.order, table.waste[depth], NEARNESS[depth])
    for depth in range(seen_stock):
        stock |= mark(table, out, out.order, table.stock[depth], -NEARNESS[depth])
    describe_tops(table, table.waste, table.waste_size, waste, stock, out.waste_tops)
    describe_tops(table, table.stock, seen_stock, stock, waste, out.stock_tops)

    out.body_size = table.body_size * (1 / BODY)
    out.body_is_open = table.body_size <= 1
    out.stock_size = table.stock_size * (1 / 10)
    out.waste_size = table.waste_size * (1 / 10)
    out.gaps = gaps * (1 / 2)
    out.redeals_left = table.redeals_left * (1 / 2)

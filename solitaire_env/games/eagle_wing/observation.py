"""Eagle Wing's standard observation. docs/eagle-wing.md describes each slice.

A card's *wait* is the number of cards that its foundation must take before it. A card's *slot* in the observation is
13 * suit + wait. In this file, a set of cards is a bit set of their slots.
"""

from typing import Any

import numpy as np

from solitaire_env.core.bits import BITS_OF_BYTE, only, size_of
from solitaire_env.core.cards import CARD_CODES, KING, NO_CARD, rank_of, suit_of
from solitaire_env.core.game import Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.rules import BODY, CARDS, GAP, STOCK, WINGS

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

# These lookup tables save `observe` from dividing and branching.
# SLOT[need, rank]: the slot of a card of this rank, when its suit's foundation needs the card `need` next.
SLOT = np.array(
    [[KING * (need // 16) + (rank - need % 16) % KING for rank in range(16)] for need in range(CARD_CODES)], np.uint8
)
NONE_ONE_OR_MORE = np.array([min(cards, 2) / 2 for cards in range(KING)], np.float32)
FLAGS = BITS_OF_BYTE.astype(np.float32)
NEARNESS = np.array([1 - depth / STOCK for depth in range(STOCK)], np.float32)
SCALED_WAIT = np.array([(1 + slot % KING) / 4 for slot in range(CARDS)], np.float32)
# EARLIER[slot]: the cards of the same suit that must be played first.
EARLIER = np.array([sum(1 << other for other in range(slot - slot % KING, slot)) for slot in range(CARDS)], np.int64)
WHOLE_SUIT = (1 << KING) - 1


@jitable
def observe(table: Table, out: Any) -> None:
    face_up = mark_face_up(table, out)
    waste = mark_order(table, table.waste, np.float32(1), out)
    stock = mark_order(table, table.stock, np.float32(-1), out)
    mark_unseen(unplayed(table) ^ face_up ^ waste ^ stock, out)
    describe_tops(table, table.waste, waste, stock, out.waste_tops)
    describe_tops(table, table.stock, stock, waste, out.stock_tops)
    write_sizes(table, out)


@jitable
def slot_of(table: Table, card: int) -> np.uint8:
    return SLOT[np.uint8(table.needs[suit_of(card) & 3]), rank_of(card)]


@jitable
def wait_of(table: Table, card: int) -> int:
    return int(np.int64(slot_of(table, card))) - KING * suit_of(card)


@jitable
def unplayed(table: Table) -> int:
    """Return the cards that are not on a foundation, as a bit set of their indices in the observation.

    If a suit has n cards played, the rest take that suit's first 13 - n indices.
    """
    cards = 0
    for suit in range(4):
        waits = WHOLE_SUIT >> int(np.int64(table.foundation_sizes[suit]))
        cards |= waits << KING * suit
    return cards


@jitable
def mark(table: Table, section: np.ndarray, card: int, value: float) -> int:
    """Write `value` at the card's index in `section`, a slice of the observation. Return that index as a bit set."""
    slot = slot_of(table, card)
    section[slot] = value
    return only(slot)


@jitable
def mark_face_up(table: Table, out: Any) -> int:
    """Write the observation's `face_up` and `gaps` slices, and return the set of cards marked in `face_up`.

    Those are the cards on the wings (the eight face-up places), and the last card of the body (the pile that refills
    the wings) once it is face up.
    """
    cards = gaps = 0
    for wing in range(WINGS):
        if table.wings[wing] == GAP:
            gaps += 1
        else:
            cards |= mark(table, out.face_up, table.wings[wing], 1.0)
    if table.body_card != NO_CARD:
        cards |= mark(table, out.face_up, table.body_card, 0.5)
    out.gaps = gaps * (1 / 2)
    return cards


@jitable
def mark_order(table: Table, pile: np.ndarray, sign: np.float32, out: Any) -> int:
    """Write how near each card of a pile is to the top, multiplied by `sign`. Return the set of the pile's cards."""
    cards = 0
    for depth in range(STOCK):
        if pile[depth] == NO_CARD:
            break
        cards |= mark(table, out.order, pile[depth], sign * NEARNESS[depth])
    return cards


@jitable
def mark_unseen(cards: int, out: Any) -> None:
    for first in range(0, CARDS, 4):  # One lookup gives four flags.
        for bit in range(4):
            out.unseen[first + bit] = FLAGS[cards >> first & 15, bit]


@jitable
def describe_tops(table: Table, pile: np.ndarray, cards: int, other_pile: int, out: np.ndarray) -> None:
    """Write four scaled numbers to the observation for each of a pile's top cards.

    The first says how many cards the card's foundation must take before it. The other three say how many of those cards
    lie beneath it, above it, and in `other_pile`.
    """
    beneath = cards
    for depth in range(min(size_of(cards), TOP_CARDS)):
        slot = slot_of(table, pile[depth])
        beneath ^= only(slot)
        earlier, above = EARLIER[slot], cards ^ beneath
        out[depth, 0] = SCALED_WAIT[slot]
        out[depth, 1] = NONE_ONE_OR_MORE[size_of(earlier & beneath)]
        out[depth, 2] = NONE_ONE_OR_MORE[size_of(earlier & above)]
        out[depth, 3] = NONE_ONE_OR_MORE[size_of(earlier & other_pile)]


@jitable
def write_sizes(table: Table, out: Any) -> None:
    for suit in range(4):
        out.foundation_sizes[suit] = table.foundation_sizes[suit] * (1 / KING)
    out.body_size = table.body_size * (1 / BODY)
    out.body_is_open = table.body_size <= 1
    out.stock_size = table.stock_size * (1 / 10)
    out.waste_size = table.waste_size * (1 / 10)
    out.redeals_left = table.redeals_left * (1 / 2)

"""Klondike's standard observation. docs/klondike.md describes each slice.

Most slices have one number per card, in the same order as the actions: AC, 2C, ... KS.
"""

from typing import Any

import numpy as np

from solitaire_env.core.bits import BITS_OF_BYTE, has, size_of
from solitaire_env.core.cards import CARD_CODES, KING, index_of, is_card
from solitaire_env.core.game import Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import EVERY_CARD, as_indices
from solitaire_env.games.klondike.rules import (
    CARDS,
    COLUMNS,
    DEALT_FACE_DOWN,
    STOCK,
    base_of,
    hidden_cards,
    places_within_reach,
    played_cards,
)

OBSERVATION = observation_dtype(
    hidden=CARDS,
    face_up=CARDS,
    lies_on=CARDS,
    stock_order=CARDS,
    within_reach=CARDS,
    foundation_sizes=4,
    face_down=(),
    stock_size=(),
    turned=(),
    empty_columns=(),
)
OBSERVATION_RANGE = (0.0, 2.0)

# These lookup tables save `observe` from converting types, and from branches that the CPU would often mispredict.
FLAGS = BITS_OF_BYTE.astype(np.float32)
INDEX = np.array([index_of(card) if is_card(card) else 0 for card in range(CARD_CODES)], np.uint8)
ORDER = np.array([(1 + place) * (1 / STOCK) for place in range(STOCK)], np.float32)
HALF, QUARTER = np.float32(1 / 2), np.float32(1 / 4)
HALF_FLAGS = HALF * FLAGS


@jitable
def observe(table: Table, out: Any) -> None:
    hidden = hidden_cards(table)
    mark(out.hidden, hidden, FLAGS)
    mark(out.face_up, EVERY_CARD & ~(hidden | played_cards(table)), HALF_FLAGS)
    describe_stock(table, out)
    describe_columns(table, out)
    for suit in range(4):
        out.foundation_sizes[suit] = table.foundation_sizes[suit] * (1 / KING)
    out.face_down = size_of(hidden) * (1 / DEALT_FACE_DOWN)
    out.stock_size, out.turned = table.stock_size * (1 / STOCK), table.turned * (1 / STOCK)


@jitable
def mark(section: np.ndarray, cards: int, flags: np.ndarray) -> None:
    indices = as_indices(cards)
    for first in range(0, CARDS, 4):  # One lookup gives four flags.
        for bit in range(4):
            section[first + bit] = flags[indices >> first & 15, bit]


@jitable
def describe_stock(table: Table, out: Any) -> None:
    """Write the slices for the stock and the waste, and remove their cards from the `face_up` slice."""
    reach = places_within_reach(table)
    for place in range(table.stock_size):
        index = INDEX[np.uint8(table.stock[place])]
        out.face_up[index], out.stock_order[index] = 0, ORDER[place]
        out.within_reach[index] = FLAGS[has(reach, place), 0]


@jitable
def describe_columns(table: Table, out: Any) -> None:
    """Write the slices for the columns. This adds to `face_up`, so that slice must be written first."""
    empty = 0
    for column in range(COLUMNS):
        # To avoid a branch, an empty column adds 0 to an arbitrary slot.
        is_filled = np.float32(table.run_sizes[column] > 0)
        out.face_up[INDEX[np.uint8(table.runs[column, 0])]] += HALF * is_filled
        out.lies_on[INDEX[np.uint8(base_of(table, column))]] += (
            np.float32(1 + table.face_down[column]) * QUARTER * is_filled
        )
        empty += table.run_sizes[column] == 0
    out.empty_columns = empty * QUARTER

"""Klondike's standard observation. docs/klondike.md explains each part.

Most parts have a number for each card, in the order of the actions: AC, 2C, ... KS.
"""

from typing import Any

import numpy as np

from solitaire_env.core.bits import BITS_OF_BYTE, has, size_of
from solitaire_env.core.cards import KING, NO_CARD, index_of
from solitaire_env.core.game import Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import as_indices
from solitaire_env.games.klondike.rules import (
    CARDS,
    COLUMNS,
    DEALT_FACE_DOWN,
    STOCK,
    base_of,
    hidden_cards,
    places_within_reach,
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

FLAGS = BITS_OF_BYTE.astype(np.float32)


@jitable
def observe(table: Table, out: Any) -> None:
    hidden = hidden_cards(table)
    mark(out.hidden, hidden)
    describe_columns(table, out)
    describe_stock(table, out)
    for suit in range(4):
        out.foundation_sizes[suit] = table.foundation_sizes[suit] * (1 / KING)
    out.face_down = size_of(hidden) * (1 / DEALT_FACE_DOWN)


@jitable
def mark(part: np.ndarray, cards: int) -> None:
    indices = as_indices(cards)
    for first in range(0, CARDS, 4):  # Four flags from one lookup.
        for bit in range(4):
            part[first + bit] = FLAGS[indices >> first & 15, bit]


@jitable
def describe_columns(table: Table, out: Any) -> None:
    for column in range(COLUMNS):
        if table.runs[column, 0] == NO_CARD:
            out.empty_columns += 1 / 4
            continue
        out.face_up[index_of(table.runs[column, 0])] = 1
        for depth in range(1, table.run_sizes[column]):
            out.face_up[index_of(table.runs[column, depth])] = 1 / 2
        out.lies_on[index_of(base_of(table, column))] = (1 + table.face_down[column]) * (1 / 4)


@jitable
def describe_stock(table: Table, out: Any) -> None:
    reach = places_within_reach(table)
    for place in range(table.stock_size):
        index = np.uint8(index_of(table.stock[place]))
        out.stock_order[index], out.within_reach[index] = (1 + place) * (1 / STOCK), has(reach, place)
    out.stock_size, out.turned = table.stock_size * (1 / STOCK), table.turned * (1 / STOCK)

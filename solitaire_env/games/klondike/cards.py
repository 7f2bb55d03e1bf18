"""Klondike's "cards" observation: one row per card, with no engineered features. See docs/klondike.md."""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, card_of
from solitaire_env.core.game import Observation, Table, copy_rows, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.observation import INDEX
from solitaire_env.games.klondike.rules import CARDS, COLUMNS, STOCK

RANK, ON_FOUNDATION, IN_COLUMN, IN_WASTE, IN_STOCK, UNSEEN, COLUMN, HEIGHT = FIELDS = range(8)
TALLEST = COLUMNS - 1 + KING

# Looking these up is faster than dividing.
SHARE_OF_COLUMN, SHARE_OF_STOCK, SHARE_FACE_DOWN = (
    (np.arange(most + 1) / most).astype(np.float32) for most in (TALLEST, STOCK, COLUMNS - 1)
)
ALL_UNSEEN = np.zeros((CARDS, len(FIELDS)), np.float32)
ALL_UNSEEN[:, RANK] = np.tile(np.arange(ACE, KING + 1), 4) / KING
ALL_UNSEEN[:, UNSEEN] = 1


@jitable
def observe(table: Table, out: Any) -> None:
    copy_rows(ALL_UNSEEN, out.cards)
    for suit in range(4):
        for rank in range(ACE, table.foundation_sizes[suit] + 1):
            place(out, card_of(rank, suit), ON_FOUNDATION, np.float32(0))
    for column in range(COLUMNS):
        face_down, size = table.face_down[column], table.run_sizes[column]
        out.face_down[column] = SHARE_FACE_DOWN[np.uint8(face_down)]
        for depth in range(size):
            card = table.runs[column, depth]
            place(out, card, IN_COLUMN, SHARE_OF_COLUMN[np.uint8(face_down + size - depth)])
            out.cards[INDEX[np.uint8(card)], COLUMN] = (1 + column) / COLUMNS
    for number in range(table.stock_size):
        place(out, table.stock[number], IN_WASTE if number < table.turned else IN_STOCK, SHARE_OF_STOCK[1 + number])


@jitable
def place(out: Any, card: int, pile: int, height: np.float32) -> None:
    """Mark a card's row as seen, and record which pile the card is in and its position there."""
    row = out.cards[INDEX[np.uint8(card)]]
    row[UNSEEN] = 0
    row[pile] = 1
    row[HEIGHT] = height


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(FIELDS)), face_down=len(FIELDS)), (0.0, 1.0), observe)

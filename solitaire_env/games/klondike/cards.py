"""Klondike's "cards" observation: a row for each card, with nothing worked out. docs/klondike.md explains it."""

from typing import Any

from solitaire_env.core.cards import KING, PACK, index_of, rank_of, suit_of
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.rules import CARDS, COLUMNS, STOCK

RANK, ON_FOUNDATION, IN_COLUMN, IN_WASTE, IN_STOCK, UNSEEN, COLUMN, HEIGHT = FIELDS = range(8)
TALLEST = COLUMNS - 1 + KING


@jitable
def observe(table: Table, out: Any) -> None:
    for card in PACK:
        row = out.cards[index_of(card)]
        row[RANK], row[UNSEEN] = rank_of(card) / KING, table.unseen[card]
        row[ON_FOUNDATION] = rank_of(card) <= table.foundation_sizes[suit_of(card)]
    for column in range(COLUMNS):
        face_down, size = table.face_down[column], table.run_sizes[column]
        out.face_down[column] = face_down / (COLUMNS - 1)
        for depth in range(size):
            row = out.cards[index_of(table.runs[column, depth])]
            row[IN_COLUMN], row[COLUMN], row[HEIGHT] = 1, (1 + column) / COLUMNS, (face_down + size - depth) / TALLEST
    for place in range(table.stock_size):
        row = out.cards[index_of(table.stock[place])]
        row[IN_WASTE if place < table.turned else IN_STOCK], row[HEIGHT] = 1, (1 + place) / STOCK


CARD_ROWS = Observation(observation_dtype(cards=(CARDS, len(FIELDS)), face_down=len(FIELDS)), (0.0, 1.0), observe)

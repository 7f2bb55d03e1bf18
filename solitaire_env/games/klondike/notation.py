"""A position of Klondike as text, also as PySolFC and Freecell Solver write it. docs/positions.md explains it."""

from itertools import pairwise
from typing import Any

from solitaire_env.core.bits import has
from solitaire_env.core.cards import ACE, KING, card_name, card_of
from solitaire_env.core.game import FACE_DOWN, Table
from solitaire_env.core.sheet import Notation, Sheet, deepest_first, fill
from solitaire_env.games.klondike.card_sets import TAKES
from solitaire_env.games.klondike.rules import COLUMNS, DEALT_FROM, DEALT_TO, STOCK

FOUNDATIONS, WASTE, UNTURNED = "Foundations", "Waste", "Stock"
COLUMN_LABELS = [f"Column {column + 1}" for column in range(COLUMNS)]


def write(table: Table) -> list[Any]:
    tops = [card_of(size, suit) for suit, size in enumerate(table.foundation_sizes.tolist()) if size]
    columns = ([FACE_DOWN] * count + deepest_first(run) for count, run in zip(table.face_down, table.runs, strict=True))
    return [tops, table.stock[: table.turned], table.stock[table.turned : table.stock_size], *columns]


def read(sheet: Sheet, table: Table) -> None:
    table.foundation_sizes = sizes = sheet.foundations(FOUNDATIONS, ACE)
    table.foundation_cards = sum(sizes)
    unseen_stock = sheet.fault(
        UNTURNED,
        "write every card of it, in the order of turning. Looking through the stock is free, so it is no secret",
    )
    if sheet.face_down(UNTURNED):
        raise unseen_stock
    waste = sheet.pile(WASTE, STOCK, has_face_down=True, default="")
    stock = waste + sheet.pile(UNTURNED, STOCK - len(waste), has_face_down=True, default="")
    for column, label in enumerate(COLUMN_LABELS):
        _read_column(sheet, table, column, label)
    if FACE_DOWN in stock or (len(stock) == len(waste) and len(sheet.unseen()) > table.face_down.sum() + 1):
        raise unseen_stock
    table.stock[: len(stock)], table.stock_size, table.turned = stock, len(stock), len(waste)
    sheet.check_unseen(UNTURNED if sheet.words(UNTURNED, "") else WASTE, int(table.face_down.sum()))


def _read_column(sheet: Sheet, table: Table, column: int, label: str) -> None:
    cards = sheet.pile(label, COLUMNS + KING, has_face_down=True)
    face_down = cards.count(FACE_DOWN)
    if face_down > column:
        raise sheet.fault(label, f"it has too many face-down cards: {face_down}, where the deal gives it {column}")
    if FACE_DOWN in (run := cards[face_down:]) or (face_down and not run):
        raise sheet.fault(label, "write its face-down cards first, and then at least one that is face up")
    for beneath, card in pairwise(run):
        if not has(TAKES[beneath], card):
            is_reversed = has(TAKES[card], beneath)
            advice = (
                "the run is upside down: start with its deepest card"
                if is_reversed
                else "runs go down in alternating colours"
            )
            raise sheet.fault(label, f"{card_name(card)} cannot lie on {card_name(beneath)}; {advice}")
    table.face_down[column], table.run_sizes[column] = face_down, fill(table.runs[column], run)


def from_pysol(cards: list[int]) -> list[int]:
    """It deals the face-down rows and then the face-up cards, each from right to left."""
    face_down = [(row, column) for row in range(COLUMNS) for column in range(COLUMNS - 1, row, -1)]
    face_up = [(column, column) for column in reversed(range(COLUMNS))]
    pack = cards.copy()
    for place, card in zip([*face_down, *face_up], cards[: len(DEALT_TO)], strict=True):
        pack[DEALT_FROM[place]] = card
    return pack


OTHER_LABELS = {"Talon": UNTURNED, "Founds": FOUNDATIONS} | {label[-1]: label for label in COLUMN_LABELS}
NOTATION = Notation(
    [FOUNDATIONS, WASTE, UNTURNED, *COLUMN_LABELS], write, read, OTHER_LABELS, COLUMN_LABELS, from_pysol=from_pysol
)

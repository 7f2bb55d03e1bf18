"""Reads and writes Klondike positions as text, and reads those of Freecell Solver and pysol_cards too.

docs/positions.md describes the format.
"""

import re
from itertools import pairwise
from typing import Any

from solitaire_env.core.bits import has
from solitaire_env.core.cards import ACE, KING, card_name, card_of
from solitaire_env.core.game import FACE_DOWN, Table
from solitaire_env.core.sheet import Notation, Sheet, deepest_first, fill
from solitaire_env.games.klondike.card_sets import TAKES
from solitaire_env.games.klondike.rules import COLUMNS, DEALT_FROM, DEALT_TO, STOCK

FOUNDATIONS, WASTE, UNTURNED = "Foundations", "Waste", "Stock"
TALON = "Talon"
"""The label under which Freecell Solver and pysol_cards write the waste and the stock on one line."""
COLUMN_LABELS = [f"Column {column + 1}" for column in range(COLUMNS)]


def write(table: Table) -> list[Any]:
    tops = [card_of(size, suit) for suit, size in enumerate(table.foundation_sizes.tolist()) if size]
    columns = ([FACE_DOWN] * count + deepest_first(run) for count, run in zip(table.face_down, table.runs, strict=True))
    return [tops, table.stock[: table.turned], table.stock[table.turned : table.stock_size], *columns]


def read(sheet: Sheet, table: Table) -> None:
    table.foundation_sizes = sizes = sheet.foundations(FOUNDATIONS, ACE)
    table.foundation_cards = sum(sizes)
    stock_label = TALON if TALON in sheet else UNTURNED
    unseen_stock = sheet.fault(
        stock_label,
        "write every card of the stock, in the order in which they are turned. Looking through the stock is free, so "
        "none of its cards is hidden",
    )
    waste_words, stock_words = (
        _split_talon(sheet) if TALON in sheet else (sheet.words(WASTE), sheet.words(UNTURNED, ""))
    )
    if stock_words == sheet.words(stock_label, "") and sheet.face_down(stock_label):
        raise unseen_stock
    waste = sheet.part_of_pile(WASTE if WASTE in sheet else TALON, waste_words, STOCK, has_face_down=True)
    stock = waste + sheet.part_of_pile(stock_label, stock_words, STOCK - len(waste), has_face_down=True)
    for column, label in enumerate(COLUMN_LABELS):
        _read_column(sheet, table, column, label)
    if FACE_DOWN in stock or (len(stock) == len(waste) and len(sheet.unseen()) > table.face_down.sum() + 1):
        raise unseen_stock
    table.stock[: len(stock)], table.stock_size, table.turned = stock, len(stock), len(waste)
    sheet.check_unseen(stock_label if sheet.words(stock_label, "") else WASTE, int(table.face_down.sum()))


def _split_talon(sheet: Sheet) -> tuple[list[str], list[str]]:
    """Split the line labelled Talon into the words for the waste, deepest card first, and the words for the stock.

    Other solitaire programs write both piles on this line. Once play has begun, it has the form `WASTE ==> STOCK <==`,
    with the waste's top card first.
    """
    if UNTURNED in sheet:
        raise sheet.fault(TALON, f"{TALON} is another name for {UNTURNED}, and the text has both: remove one of them")
    words = sheet.words(TALON)
    if not any("=" in word for word in words):
        return sheet.words(WASTE, ""), words
    piles = re.fullmatch(r"([^=]*)==>([^=]*)<==", " ".join(words))
    if not piles or WASTE in sheet:
        raise sheet.fault(
            TALON,
            f"write the waste (top card first), then ==>, the stock and <==, and leave out the {WASTE} line",
        )
    return piles[1].split()[::-1], piles[2].split()


def _read_column(sheet: Sheet, table: Table, column: int, label: str) -> None:
    cards = sheet.pile(label, COLUMNS + KING, has_face_down=True)
    face_down = cards.count(FACE_DOWN)
    if face_down > column:
        raise sheet.fault(label, f"the column has too many face-down cards: {face_down}, but it is dealt only {column}")
    if FACE_DOWN in (run := cards[face_down:]) or (face_down and not run):
        raise sheet.fault(label, "write the column's face-down cards first, and then at least one face-up card")
    for beneath, card in pairwise(run):
        if not has(TAKES[beneath], card):
            is_reversed = has(TAKES[card], beneath)
            advice = (
                "the run is upside down: list the column's face-up cards from the deepest to the top"
                if is_reversed
                else "each face-up card must be one rank below the card beneath it, and of the other colour"
            )
            raise sheet.fault(label, f"{card_name(card)} cannot lie on {card_name(beneath)}; {advice}")
    table.face_down[column], table.run_sizes[column] = face_down, fill(table.runs[column], run)


def from_pysol(cards: list[int]) -> list[int]:
    """Reorder a deal's cards from the dealing order of the program PySolFC to this package's order.

    PySolFC deals the face-down rows and then the face-up cards, each from right to left.
    """
    face_down = [(row, column) for row in range(COLUMNS) for column in range(COLUMNS - 1, row, -1)]
    face_up = [(column, column) for column in reversed(range(COLUMNS))]
    pack = cards.copy()
    for place, card in zip([*face_down, *face_up], cards[: len(DEALT_TO)], strict=True):
        pack[DEALT_FROM[place]] = card
    return pack


OTHER_LABELS = {TALON: TALON, "Founds": FOUNDATIONS} | {label[-1]: label for label in COLUMN_LABELS}
NOTATION = Notation(
    [FOUNDATIONS, WASTE, UNTURNED, *COLUMN_LABELS],
    write,
    read,
    OTHER_LABELS,
    COLUMN_LABELS,
    from_pysol=from_pysol,
    must_state=["draw"],
)

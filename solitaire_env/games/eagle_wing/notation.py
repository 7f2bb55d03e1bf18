"""Reads and writes Eagle Wing positions as text. docs/positions.md describes the format."""

from typing import Any

from solitaire_env.core.cards import ACE, KING, NO_CARD, RANKS, card_of
from solitaire_env.core.game import FACE_DOWN, Table
from solitaire_env.core.sheet import Notation, Sheet, deepest_first, fill
from solitaire_env.games.eagle_wing.rules import BODY, STOCK, WINGS, is_first_pass

LABELS = BASE, FOUNDATIONS, WING_CARDS, BODY_CARDS, WASTE, STOCK_CARDS, REDEALS = (
    "Base rank", "Foundations", "Wings", "Body", "Waste", "Stock", "Redeals left"
)  # fmt: skip


def _card_at(table: Table, height: int, suit: int) -> int:
    return card_of((int(table.base_rank) + height - ACE) % KING + ACE, suit)


def write(table: Table) -> list[Any]:
    tops = [_card_at(table, size - 1, suit) for suit, size in enumerate(table.foundation_sizes.tolist()) if size]
    body = [table.body_card] if table.body_size == 1 else [FACE_DOWN] * table.body_size
    stock = int(table.stock_size) if is_first_pass(table) else table.stock[: table.stock_size]
    return [
        RANKS[table.base_rank - ACE],
        tops,
        table.wings,
        body,
        deepest_first(table.waste),
        stock,
        int(table.redeals_left),
    ]


def read(sheet: Sheet, table: Table) -> None:
    table.base_rank = sheet.rank(BASE)
    table.foundation_sizes = sizes = sheet.foundations(FOUNDATIONS, int(table.base_rank))
    if not any(sizes):
        raise sheet.fault(
            FOUNDATIONS, "write the top card of each foundation; there is always at least one, from the deal"
        )
    table.foundation_cards, table.needs = sum(sizes), [_card_at(table, size, suit) for suit, size in enumerate(sizes)]
    table.wings = sheet.places(WING_CARDS, WINGS)
    table.waste_size = fill(table.waste, sheet.pile(WASTE, STOCK))
    table.redeals_left = sheet.number(REDEALS, 0, int(table.redeals), default=int(table.redeals))
    in_body = _read_body(sheet, table)
    _read_stock(sheet, table, in_body)


def _read_body(sheet: Sheet, table: Table) -> int:
    """Parse the body (the pile that refills the face-up cards) into `table`. Return how many cards are face down."""
    sheet.words(BODY_CARDS)
    face_down = sheet.face_down(BODY_CARDS)
    if face_down is None:
        table.body_card, table.body_size = sheet.pile(BODY_CARDS, 1)[0], 1
        return 0
    if face_down == 1 or face_down > BODY:
        raise sheet.fault(
            BODY_CARDS,
            f"this pile can have 2 to {BODY} face-down cards, not {face_down}. Its last card lies face up, so if one "
            "card is left, write that card's name",
        )
    if face_down and NO_CARD in table.wings:
        raise sheet.fault(
            WING_CARDS, "there can be no gap (-) while the line 'Body' has face-down cards: write all 8 cards"
        )
    table.body_size = face_down
    return face_down


def _read_stock(sheet: Sheet, table: Table, in_body: int) -> None:
    face_down = sheet.face_down(STOCK_CARDS)
    if is_first_pass(table):
        if face_down is None:
            raise sheet.fault(
                STOCK_CARDS,
                "the stock is face down until the first redeal: write how many cards it has, or correct the line "
                "'Redeals left'",
            )
        table.stock_size = face_down if sheet.words(STOCK_CARDS, "") else max(len(sheet.unseen()) - in_body, 0)
        sheet.check_unseen(STOCK_CARDS, in_body + int(table.stock_size))
    else:
        if face_down:
            raise sheet.fault(
                STOCK_CARDS,
                "the stock has been redealt, so its order has been seen: write its cards, starting with the next to "
                "be drawn",
            )
        table.stock_size = fill(table.stock, sheet.pile(STOCK_CARDS, STOCK, default="")[::-1])
        sheet.check_unseen(STOCK_CARDS, in_body)
    if table.stock_size + table.waste_size > STOCK:
        raise sheet.fault(BODY_CARDS, f"a card is missing: the stock and the waste never have more than {STOCK} cards")


def from_pysol(cards: list[int]) -> list[int]:
    """Reorder a deal's cards from the dealing order of the program PySolFC to this package's order.

    PySolFC deals the first foundation card, the body (the face-down pile), the wings (the eight face-up cards) from
    right to left, and then the stock.
    """
    body, wings, stock = cards[1 : 1 + BODY], cards[1 + BODY : 1 + BODY + WINGS], cards[1 + BODY + WINGS :]
    return [*body, *wings[::-1], cards[0], *stock]


NOTATION = Notation(LABELS, write, read, {"Base": BASE, "Talon": STOCK_CARDS}, from_pysol=from_pysol)

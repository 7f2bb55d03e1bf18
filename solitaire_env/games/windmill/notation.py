"""Reads and writes Windmill positions as text. docs/positions.md describes the format."""

from typing import Any

from solitaire_env.core.cards import ACE, KING, NO_CARD, card_of, rank_of, suit_of
from solitaire_env.core.game import Table
from solitaire_env.core.sheet import Notation, Sheet, deepest_first, fill
from solitaire_env.games.windmill.rules import AUTO, CORNERS, SAILS, STOCK

LABELS = CENTRE, ROUND, FROM_A_CORNER, CORNER_TOPS, RESERVE, WASTE, STOCK_SIZE = (
    "Centre", "Round", "From a corner", "Corners", "Sails", "Waste", "Stock"
)  # fmt: skip


def write(table: Table) -> list[Any]:
    rounds, top = divmod(int(table.centre_size) - 1, KING)
    corners = [
        cards[size - 1] if size else NO_CARD for cards, size in zip(table.corners, table.corner_sizes, strict=True)
    ]
    centre = [[card_of(ACE + top, suit_of(table.centre_top) % 4)], rounds + 1, "yes" if table.restricted else "no"]
    return [*centre, corners, table.reserve, deepest_first(table.waste), int(table.stock_size)]


def read(sheet: Sheet, table: Table) -> None:
    table.reserve = sheet.places(RESERVE, SAILS)
    table.waste_size = fill(table.waste, sheet.pile(WASTE, STOCK))
    _read_foundations(sheet, table)
    unseen = sheet.unseen()
    if sheet.words(STOCK_SIZE, ""):
        if (size := sheet.face_down(STOCK_SIZE)) is None:
            raise sheet.fault(STOCK_SIZE, "the stock is face down: write how many cards it has, or leave the line out")
        sheet.check_unseen(STOCK_SIZE, size)
    if len(unseen) + table.waste_size > STOCK:
        raise sheet.fault(RESERVE, f"a card is missing: the stock and the waste never have more than {STOCK} cards")
    if table.refill == AUTO and NO_CARD in table.reserve and (unseen or table.waste_size):
        raise sheet.fault(
            RESERVE, "with refill=auto, a gap is filled at once, so no place can be empty: write all 8 cards"
        )
    table.stock_size = len(unseen)
    for card in unseen:
        table.unseen_ranks[rank_of(card)] += 1


def _read_foundations(sheet: Sheet, table: Table) -> None:
    """Parse the centre and corner foundations into `table`. The text gives only their top cards."""
    tops, rank = sheet.places(CORNER_TOPS, CORNERS), sheet.rank(CENTRE)
    (table.centre_top,) = sheet.pile(CENTRE, 1)
    table.centre_size = table.foundation_cards = KING * (sheet.number(ROUND, 1, 4) - 1) + rank
    for height in range(table.centre_size - 1):
        sheet.count(CENTRE, card_of(ACE + height % KING, 0))
    for corner, top in enumerate(tops):
        if top:
            cards = [*(sheet.count(CORNER_TOPS, card_of(rank, 0)) for rank in range(KING, rank_of(top), -1)), top]
            table.corners[corner, : len(cards)], table.corner_sizes[corner] = cards, len(cards)
            table.foundation_cards += len(cards)
    if (answer := sheet.words(FROM_A_CORNER, "no")) not in (["YES"], ["NO"]):
        raise sheet.fault(FROM_A_CORNER, "write yes or no, to say whether the centre's top card came from a corner")
    table.restricted = answer == ["YES"] and not table.corner_runs


def from_pysol(cards: list[int]) -> list[int]:
    """Return a deal's cards unchanged, because the program PySolFC deals Windmill in the same order as we do."""
    return cards


OTHER_LABELS = {"Center": CENTRE, "Reserve": RESERVE, "Talon": STOCK_SIZE}
NOTATION = Notation(LABELS, write, read, OTHER_LABELS, suits_matter=False, from_pysol=from_pysol)

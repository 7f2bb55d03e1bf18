"""Klondike as a player sees and says it."""

from solitaire_env.core.bits import members
from solitaire_env.core.cards import KING, NO_CARD, card_label, card_of, rank_of
from solitaire_env.core.game import FACE_DOWN, Layout, Spot, Table
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.rules import COLUMNS, NO_COLUMN, PLAY


def layout(table: Table) -> Layout:
    foundations = [
        Spot("foundation", 3 + suit, 0, card_of(size, suit) if size else NO_CARD)
        for suit, size in enumerate(table.foundation_sizes.tolist())
    ]
    columns = [Spot("column", column, 1, fan=_fan(table, column)) for column in range(COLUMNS)]
    spots = [*foundations, *columns]
    landed = next((spot for spot in spots if table.moves and table.last_card in (spot.card, *spot.fan)), None)
    reach = [table.stock[place] for place in members(rules.places_within_reach(table))]
    return Layout(spots, f"In the waste: the first {table.turned}", landed, {"stock": table.stock}, reach)


def _fan(table: Table, column: int) -> list[int]:
    cards = [FACE_DOWN] * table.face_down[column] + table.runs[column, : table.run_sizes[column]].tolist()[::-1]
    return cards + [NO_CARD] * (column + KING - len(cards))


def describe(table: Table, action: int) -> str:
    card = rules.card_for(table, action)
    column = rules.column_of(table, card)
    source = "the stock" if column == NO_COLUMN else f"column {column + 1}"
    if action < PLAY:
        return f"{card_label(card)} from {source} to column {rules.first_column_that_takes(table, card) + 1}"
    words = f"{card_label(card)} from {source} to its foundation"
    if column == NO_COLUMN or table.runs[column, 0] == card:
        return words
    above = int(table.runs[column, rank_of(card) - rank_of(table.runs[column, 0]) - 1])
    return f"{card_label(above)} to column {rules.first_column_that_takes(table, above) + 1}, and {words}"

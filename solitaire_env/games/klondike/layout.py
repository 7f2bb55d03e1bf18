"""Klondike as a player sees and says it."""

import math

from solitaire_env.core.bits import members
from solitaire_env.core.cards import KING, NO_CARD, card_label, card_of, find, rank_of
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
    column, target = rules.column_of(table, card), _target(table, action)
    if column == NO_COLUMN:
        return f"{_turning(table, find(table.stock, card) + 1)}{card_label(card)} from the waste to {target}"
    words = f"{card_label(card)} from column {column + 1} to {target}"
    if action < PLAY or table.runs[column, 0] == card:
        return words
    above = int(table.runs[column, rank_of(card) - rank_of(table.runs[column, 0]) - 1])
    return f"{card_label(above)} to column {rules.first_column_that_takes(table, above) + 1}, and {words}"


def describe_briefly(table: Table, action: int) -> str:
    return f"{card_label(rules.card_for(table, action))} to {_target(table, action).removeprefix('its ')}"


def _target(table: Table, action: int) -> str:
    if action >= PLAY:
        return "its foundation"
    return f"column {rules.first_column_that_takes(table, rules.card_for(table, action)) + 1}"


def _turning(table: Table, number: int) -> str:
    """How a player with real cards brings the stock's card of that number, counted from 1, to the top of the waste."""
    draw, turned = rules.OPTIONS["draw"].choices[table.draw], int(table.turned)
    is_in_this_pass = number >= turned and ((number - turned) % draw == 0 or number == table.stock_size)
    turns = math.ceil((number - turned * is_in_this_pass) / draw)
    times = "once" if turns == 1 else f"{turns} times"
    if is_in_this_pass:
        return f"turn the stock {times}, then " if turns else ""
    return f"start the stock again and turn it {times}, then "

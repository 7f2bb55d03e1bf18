"""How Klondike's positions are drawn, and how its moves are described in words."""

import math

from solitaire_env.core.bits import members
from solitaire_env.core.cards import KING, NO_CARD, card_label, card_of, find, rank_of
from solitaire_env.core.game import FACE_DOWN, Layout, Spot, Table
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.rules import COLUMNS, NO_COLUMN, PLAY, STOCK

STOCK_SPOT, WASTE_SPOT, FOUNDATION_SPOTS, COLUMN_SPOTS = 0, 1, 2, 6


def layout(table: Table) -> Layout:
    waste = table.stock[: table.turned].tolist()[::-1]
    stock = table.stock[table.turned : table.stock_size].tolist()
    spots = [Spot("stock", 0, 0, NO_CARD, len(stock)), Spot("waste", 1, 0, waste[0] if waste else NO_CARD, len(waste))]
    for suit, size in enumerate(table.foundation_sizes.tolist()):
        spots.append(Spot("foundation", 3 + suit, 0, card_of(size, suit) if size else NO_CARD))
    for column in range(COLUMNS):
        spots.append(Spot("column", column, 1.35, fan=_fan(table, column), heading=str(column + 1)))
    landed = next((spot for spot in spots if table.moves and table.last_card in (spot.card, *spot.fan)), None)
    piles = {"waste": _padded(waste, STOCK), "stock": _padded(stock, STOCK)}
    reach = [table.stock[place] for place in members(rules.places_within_reach(table))]
    return Layout(spots, landed=landed, piles=piles, playable=reach)


def route(table: Table, action: int) -> tuple[int, int, int]:
    """Return the card that a move takes, and where it goes from and to.

    The two places are indices into `layout(table).spots`.
    """
    card = rules.card_for(table, action)
    column = rules.column_of(table, card)
    if column == NO_COLUMN:
        source = WASTE_SPOT if find(table.stock, card) < table.turned else STOCK_SPOT
    else:
        source = COLUMN_SPOTS + column
    if action >= PLAY:
        return card, source, FOUNDATION_SPOTS + action - PLAY
    return card, source, COLUMN_SPOTS + rules.first_column_that_takes(table, card)


def _fan(table: Table, column: int) -> list[int]:
    cards = [FACE_DOWN] * table.face_down[column] + table.runs[column, : table.run_sizes[column]].tolist()[::-1]
    return _padded(cards, column + KING)


def _padded(cards: list[int], length: int) -> list[int]:
    return cards + [NO_CARD] * (length - len(cards))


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
    """Describe how to turn a real stock so that its card `number`, counted from 1, ends up on top of the waste."""
    draw, turned = rules.OPTIONS["draw"].choices[table.draw], int(table.turned)
    is_in_this_pass = number >= turned and ((number - turned) % draw == 0 or number == table.stock_size)
    turns = math.ceil((number - turned * is_in_this_pass) / draw)
    times = "once" if turns == 1 else f"{turns} times"
    if is_in_this_pass:
        return f"turn the stock {times}, then " if turns else ""
    return f"start the stock again and turn it {times}, then "

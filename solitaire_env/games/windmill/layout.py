"""Windmill as a player sees and says it."""

from solitaire_env.core.cards import NO_CARD, rank_label
from solitaire_env.core.game import Layout, Spot, Table
from solitaire_env.games.windmill import rules

SAIL_PLACES = ((2, 0), (2, 1), (3, 2), (4, 2), (2, 3), (2, 4), (0, 2), (1, 2))
CORNER_PLACES = ((0.7, 0.7), (3.3, 0.7), (0.7, 3.3), (3.3, 3.3))


def layout(table: Table) -> Layout:
    centre = Spot("centre", 2, 2, table.centre_top, table.centre_size)
    sails = [Spot("sail", x, y, card) for (x, y), card in zip(SAIL_PLACES, table.reserve, strict=True)]
    corners = [
        Spot("corner", x, y, cards[size - 1] if size else NO_CARD, size)
        for (x, y), cards, size in zip(CORNER_PLACES, table.corners, table.corner_sizes, strict=True)
    ]
    stock = Spot("stock", 5.5, 1.25, NO_CARD, table.stock_size)
    waste = Spot("waste", 5.5, 2.75, table.waste[0], table.waste_size)

    if table.last_action >= rules.CORNER_TO_CENTRE:
        targets = [centre]
    else:
        targets = {rules.DRAW: [waste], rules.PARK: sails}.get(table.last_action, corners)
    landed = next((spot for spot in targets if spot.card == table.last_card != NO_CARD), None)
    note = "One in a row: no corner card next" if table.restricted else ""
    return Layout([centre, *sails, *corners, stock, waste], note, landed, {"waste": table.waste})


def describe(table: Table, action: int) -> str:
    """By rank alone: suits play no part, and those of a position that was typed without them are made up."""
    if action == rules.DRAW:
        return "draw a card"
    target = "the centre" if action >= rules.CORNER_TO_CENTRE else "a gap" if action == rules.PARK else "a corner"
    rank = rules.centre_needs(table) if action >= rules.CORNER_TO_CENTRE else action - rules.WASTE_TO_CORNER
    if action in (rules.PARK, rules.WASTE_TO_CORNER, rules.WASTE_TO_CENTRE):
        return f"{rank_label(table.waste[0])} from the waste to {target}"
    return f"{rank_label(rank)} from {'a corner' if action == rules.CORNER_TO_CENTRE else 'a sail'} to {target}"

"""How Windmill's positions are drawn, and how its moves are described in words."""

from solitaire_env.core.cards import KING, NO_CARD, find, rank_label, rank_of
from solitaire_env.core.game import Layout, Spot, Table
from solitaire_env.games.windmill import rules

SAIL_PLACES = ((2, 0), (2, 1), (3, 2), (4, 2), (2, 3), (2, 4), (0, 2), (1, 2))
CORNER_PLACES = ((0.7, 0.7), (3.3, 0.7), (0.7, 3.3), (3.3, 3.3))
CENTRE_SPOT, SAIL_SPOTS, CORNER_SPOTS, STOCK_SPOT, WASTE_SPOT = 0, 1, 9, 13, 14
FROM_THE_WASTE = rules.PARK, rules.WASTE_TO_CORNER, rules.WASTE_TO_CENTRE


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
    holders = [spot for spot in targets if spot.card == table.last_card != NO_CARD]
    # If two identical cards are on show, the table does not record which of them moved last.
    landed = holders[0] if len(holders) == 1 else None
    note = "One in a row: no corner card next" if table.restricted else ""
    return Layout([centre, *sails, *corners, stock, waste], note, landed, {"waste": table.waste})


def route(table: Table, action: int) -> tuple[int, int, int]:
    """Return the card that a move takes (NO_CARD for a draw), and where it goes from and to.

    The two places are indices into `layout(table).spots`.
    """
    if action == rules.DRAW:
        return NO_CARD, STOCK_SPOT, WASTE_SPOT
    rank = _rank_moved(table, action)
    if action in FROM_THE_WASTE:
        source = WASTE_SPOT
    elif action == rules.CORNER_TO_CENTRE:
        source = CORNER_SPOTS + find(table.corner_sizes, KING - rank + 1)
    else:
        source = SAIL_SPOTS + rules.sail_with(table, rank)
    if action == rules.PARK:
        target = SAIL_SPOTS + find(table.reserve, NO_CARD)
    elif action < rules.CORNER_TO_CENTRE:
        target = CORNER_SPOTS + find(table.corner_sizes, KING - rank)
    else:
        target = CENTRE_SPOT
    return layout(table).spots[source].card, source, target


def describe(table: Table, action: int) -> str:
    """Describe a move in words, such as "7 from the waste to a corner".

    The card's suit is left out, because suits do not matter, and a position typed without suits has made-up suits.
    """
    if action == rules.DRAW:
        return "draw a card"
    target = "the centre" if action >= rules.CORNER_TO_CENTRE else "a gap" if action == rules.PARK else "a corner"
    source = "the waste" if action in FROM_THE_WASTE else "a corner" if action == rules.CORNER_TO_CENTRE else "a sail"
    return f"{rank_label(_rank_moved(table, action))} from {source} to {target}"


def _rank_moved(table: Table, action: int) -> int:
    if action in FROM_THE_WASTE:
        return rank_of(table.waste[0])
    return rules.centre_needs(table) if action >= rules.CORNER_TO_CENTRE else action - rules.WASTE_TO_CORNER

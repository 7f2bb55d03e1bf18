"""How Eagle Wing's positions are drawn, and how its moves are described in words."""

from solitaire_env.core.cards import KING, NO_CARD, card_label, card_of, find, rank_label
from solitaire_env.core.game import Layout, Spot, Table
from solitaire_env.games.eagle_wing import rules

WING_PLACES = ((0, 0.9), (1, 1.1), (2, 1.3), (3, 1.45), (5, 1.45), (6, 1.3), (7, 1.1), (8, 0.9))
FOUNDATION_SPOTS, WING_SPOTS, BODY_SPOT, STOCK_SPOT, WASTE_SPOT = 0, 4, 12, 13, 14


def layout(table: Table) -> Layout:
    foundations = [
        Spot(
            "foundation",
            2.5 + suit,
            0,
            card_of((table.base_rank + size - 2) % KING + 1, suit) if size else NO_CARD,
            size,
        )
        for suit, size in enumerate(table.foundation_sizes.tolist())
    ]
    wings = [Spot("wing", x, y, card) for (x, y), card in zip(WING_PLACES, table.wings, strict=True)]
    body = Spot("body", 4, 1.6, table.body_card, table.body_size)
    stock = Spot("stock", 3.5, 2.8, NO_CARD, table.stock_size)
    waste = Spot("waste", 4.5, 2.8, table.waste[0], table.waste_size)
    spots = [*foundations, *wings, body, stock, waste]
    landed = next((spot for spot in spots if spot.card == table.last_card != NO_CARD), None)
    note = f"Base rank {rank_label(table.base_rank)}, redeals left: {table.redeals_left}"
    return Layout(spots, note, landed, {"waste": table.waste, "stock": table.stock})


def route(table: Table, action: int) -> tuple[int, int, int]:
    """Return the card that a move takes (NO_CARD for a draw or a redeal), and where it goes from and to.

    The two places are indices into `layout(table).spots`.
    """
    gap = WING_SPOTS + find(table.wings, NO_CARD)
    if action == rules.PARK:
        return table.waste[0], WASTE_SPOT, gap
    if action == rules.DRAW:
        if table.stock_size == 0:
            return NO_CARD, WASTE_SPOT, STOCK_SPOT
        return NO_CARD, STOCK_SPOT, gap if rules.must_fill_gap(table) else WASTE_SPOT
    suit = action - rules.PLAY
    card = table.needs[suit]
    source = [spot.card for spot in layout(table).spots].index(card)
    return card, source, FOUNDATION_SPOTS + suit


def describe(table: Table, action: int) -> str:
    if action == rules.PARK:
        return f"{card_label(table.waste[0])} from the waste to a gap"
    if action == rules.DRAW:
        if table.stock_size == 0:
            return "turn the waste over"
        return "draw a card into a gap" if rules.must_fill_gap(table) else "draw a card"
    card = table.needs[action - rules.PLAY]
    source = "the waste" if card == table.waste[0] else "the body" if card == table.body_card else "a wing"
    return f"{card_label(card)} from {source} to its foundation"

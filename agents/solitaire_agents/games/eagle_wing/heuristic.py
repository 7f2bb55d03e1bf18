"""A way to play Eagle Wing that a person can follow.

1. Play the waste's top and the body's last card whenever you can, and the wings while the body refills them.
2. After that a gap would swallow the next card drawn, so hold the wings' plays back, and draw.
3. Spend a play, and park the waste's top in its gap, only if
   - the top has at most one card to wait for; or
   - it has at most three, and covers no earlier card of its suit, and the stock's next card is not known to have two
     or fewer; or
   - late in the last pass, the stock's next card would cover an earlier one of its suit.
"""

import numpy as np

from solitaire_env.core.bits import has, highest
from solitaire_env.core.cards import NO_CARD, suit_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.observation import wait_of
from solitaire_env.games.eagle_wing.rules import DRAW, PARK, PLAY

VERY_SOON, SOON, FAIRLY_SOON = 1, 2, 3
LATE = 15  # Cards left in the stock.


@jitable
def heuristic(table: Table, legal: int, noise: np.uint64) -> int:
    if table.body_size > 1:
        return highest(legal)
    if is_playable(table, table.waste[0]):
        return PLAY + suit_of(table.waste[0])
    if is_playable(table, table.body_card):
        return PLAY + suit_of(table.body_card)
    if highest(legal) >= PARK and table.waste_size > 0 and is_worth_a_gap(table):
        return PARK if has(legal, PARK) else highest(legal)
    return DRAW if has(legal, DRAW) else highest(legal)


@jitable
def is_playable(table: Table, card: int) -> bool:
    return card == table.needs[suit_of(card)]


@jitable
def is_worth_a_gap(table: Table) -> bool:
    top, coming = table.waste[0], table.stock[0]
    if wait_of(table, top) <= VERY_SOON:
        return True
    if coming != NO_CARD:
        if table.redeals_left == 0 and table.stock_size <= LATE and covers_an_earlier_card(table, coming):
            return True
        if wait_of(table, coming) <= SOON:
            return False
    return wait_of(table, top) <= FAIRLY_SOON and not covers_an_earlier_card(table, top)


@jitable
def covers_an_earlier_card(table: Table, card: int) -> bool:
    """Whether the waste holds a card that this one's foundation takes before it."""
    for depth in range(table.waste_size):
        other = table.waste[depth]
        if suit_of(other) == suit_of(card) and wait_of(table, other) < wait_of(table, card):
            return True
    return False

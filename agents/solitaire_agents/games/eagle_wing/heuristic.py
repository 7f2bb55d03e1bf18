"""A hand-written Eagle Wing strategy that a person could follow.

The *wings* are eight places for one face-up card each, and the *body* is the face-down pile that refills them. A card's
*wait* is the number of cards that its foundation must take before it.

1. Always play the top card of the waste and the last card of the body to a foundation if you can. Play from the wings
   too, for as long as the body refills the gaps.
2. Once the body no longer refills them, the next card drawn would have to fill a gap. So hold back the plays from the
   wings, and draw.
3. Play a wing card, and move the top card of the waste into its gap, only in one of these cases:
   - The top card's wait is at most one.
   - The top card's wait is at most three, it covers no card that its foundation needs earlier, and the next card of the
     stock is not known to have a wait of two or less.
   - It is late in the last pass, and the next card of the stock would cover a card that its foundation needs earlier.
"""

import numpy as np

from solitaire_env.core.bits import has, highest
from solitaire_env.core.cards import NO_CARD, suit_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.observation import wait_of
from solitaire_env.games.eagle_wing.rules import DRAW, PARK, PLAY

VERY_SOON, SOON, FAIRLY_SOON = 1, 2, 3
LATE = 15  # It is late in a pass when the stock has at most this many cards.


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
    """Return whether to move the waste's top card to a wing, one of the eight places for a face-up card.

    This is rule 3 in the module's docstring.
    """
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
    """Return whether the waste holds a card of the same suit that the foundation needs before `card`."""
    for depth in range(table.waste_size):
        other = table.waste[depth]
        if suit_of(other) == suit_of(card) and wait_of(table, other) < wait_of(table, card):
            return True
    return False

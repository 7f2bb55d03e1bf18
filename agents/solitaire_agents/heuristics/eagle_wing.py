"""A way to play Eagle Wing that a person can follow.

1. Play to the foundations whenever you can: the waste's top first, then the body's last card, then the suit of the
   waste's top.
2. Fill a gap from the waste if its top will be needed soon, or buries a playable card or an earlier one of its suit.
3. Draw.
"""

import numpy as np

from solitaire_env.bits import has, highest
from solitaire_env.cards import NO_CARD, suit_of
from solitaire_env.game import Table
from solitaire_env.games.eagle_wing.observation import wait_of
from solitaire_env.games.eagle_wing.rules import DRAW, PARK, PLAY
from solitaire_env.jit import jitable

SOON = 3


@jitable
def heuristic(table: Table, legal: int, noise: np.uint64) -> int:
    top = table.waste[0]
    if legal >> PLAY:
        if top != table.needs[suit_of(top)] and table.body_card == table.needs[suit_of(table.body_card)]:
            return PLAY + suit_of(table.body_card)
        return PLAY + suit_of(top) if top != NO_CARD and has(legal, PLAY + suit_of(top)) else highest(legal)
    if has(legal, PARK) and has(legal, DRAW):
        return PARK if wait_of(table, top) <= SOON or buries_a_needed_card(table) else DRAW
    return highest(legal)


@jitable
def buries_a_needed_card(table: Table) -> bool:
    top = table.waste[0]
    for depth in range(1, table.waste_size):
        card = table.waste[depth]
        if wait_of(table, card) < (wait_of(table, top) if suit_of(card) == suit_of(top) else 1):
            return True
    return False

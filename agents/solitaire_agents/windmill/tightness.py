"""How hard the waste will be to clear, with the stock's order known. For the solver alone.

When a waste card is uncovered, every other card drawn by then, but for those beneath it, is on a foundation or in the
reserve. So count what cannot fit on the foundations: if that is over eight at every later moment, the game is lost.
The cards come off in order, so the moments must too. The cheapest schedule also tells how tight the game is.
"""

from typing import NamedTuple

import numpy as np

from solitaire_agents.windmill.counting import most_placed, tally_of
from solitaire_env.bits import splitmix
from solitaire_env.cards import rank_of
from solitaire_env.game import Table
from solitaire_env.games.windmill.rules import CARDS, SAILS, STOCK
from solitaire_env.jit import jitable

IMPOSSIBLE = 30_000
HOLDING_COST = np.array([0, 0, 0, 1, 2, 4, 8, 16, 32] + [IMPOSSIBLE] * (CARDS - SAILS), np.int32)
SLOTS = 2**13


class Schedules(NamedTuple):
    """A memo for one deal: for a waste, the cost of clearing it by the number of cards in the stock."""

    keys: np.ndarray
    costs: np.ndarray
    drawn: np.ndarray
    """The tally of the cards that are out, by the number in the stock."""
    waste_keys: np.ndarray


def new_schedules(deck: np.ndarray) -> Schedules:
    drawn = np.cumsum([*map(tally_of, deck)])[::-1][: STOCK + 1].copy()
    return Schedules(
        np.zeros(SLOTS, np.uint64), np.zeros((SLOTS + 1, STOCK + 1), np.int16), drawn, np.zeros(STOCK + 1, np.uint64)
    )


@jitable
def clearing_cost(memo: Schedules, table: Table) -> int:
    """IMPOSSIBLE only if the game is lost."""
    keys, costs, drawn, waste_keys = memo
    size, last = int(table.waste_size), np.uint64(SLOTS - 1)
    for height in range(1, size + 1):
        waste_keys[height] = splitmix(waste_keys[height - 1], rank_of(table.waste[size - height]))
    known = size
    while known and keys[waste_keys[known] & last] != waste_keys[known]:
        known -= 1
    row = int(np.int64(waste_keys[known] & last)) if known else SLOTS  # The last row is the empty waste's: all zeros.
    if known < size:
        waste = 0
        for height in range(1, size + 1):
            waste += tally_of(table.waste[size - height])
            if height > known:
                beneath, row = row, int(np.int64(waste_keys[height] & last))
                keys[row], best = waste_keys[height], IMPOSSIBLE
                for stock in range(STOCK + 1):
                    if costs[beneath, stock] < best and holds_all(drawn[stock], waste):
                        held = CARDS - stock - height - most_placed(drawn[stock] - waste, 0)
                        best = min(best, costs[beneath, stock] + HOLDING_COST[held])
                    costs[row, stock] = best
    return int(costs[row, table.stock_size])


@jitable
def holds_all(tally: int, part: int) -> bool:
    """Whether no rank's subtraction borrows from the next."""
    return (tally ^ part ^ (tally - part)) & 0x1111111111111110 == 0

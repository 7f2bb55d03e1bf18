"""How hard the waste will be to clear, with the stock's order known. For the solver alone.

Each waste card must come to the top at some *moment*, which is told by the number of cards then in the stock. At that
moment, the card and all beneath it are in the waste. Every other card drawn by then is on a foundation or in the
reserve, so at most eight of them may be held (see solitaire_env.games.windmill.counting). Cards come off the waste
from the top, so each one's moment must be no later than that of the card beneath it.

For example, let a Queen lie on a 5. If the 5 can only be reached while the stock has 30 cards or more, and the Queen
only once it has 20 or fewer, then there is no such schedule, and the game is lost.

Where there are schedules, each moment costs more the more cards it holds. The cheapest one tells how tight the game is.
"""

from typing import NamedTuple

import numpy as np

from solitaire_env.core.bits import splitmix
from solitaire_env.core.cards import rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import contains, held, one
from solitaire_env.games.windmill.rules import CARDS, SAILS, STOCK

IMPOSSIBLE = 30_000
HOLDING_COST = np.array([0, 0, 0, 1, 2, 4, 8, 16, 32] + [IMPOSSIBLE] * (CARDS - SAILS), np.int32)
ROWS = 2**13
EMPTY_WASTE = ROWS  # An extra row, which stays all zeros.


class Schedules(NamedTuple):
    """A memo for one deal. Positions of a search share the lower parts of their wastes."""

    keys: np.ndarray
    """The hash of the waste that each row is for."""
    costs: np.ndarray
    """For each row and each moment, the cost of clearing that waste from then on."""
    drawn: np.ndarray
    """For each moment, the tally of the cards that have been drawn."""
    section_keys: np.ndarray
    """Scratch space: for each height, the hash of the waste up to there."""


def new_schedules(deck: np.ndarray) -> Schedules:
    drawn = np.cumsum([one(rank_of(card)) for card in deck])[::-1][: STOCK + 1].copy()
    costs = np.zeros((ROWS + 1, STOCK + 1), np.int16)
    return Schedules(np.zeros(ROWS, np.uint64), costs, drawn, np.zeros(STOCK + 1, np.uint64))


@jitable
def clearing_cost(memo: Schedules, table: Table) -> int:
    """IMPOSSIBLE only if the game is lost."""
    size = int(table.waste_size)
    known = highest_known_section(memo, table)
    row = row_of(memo.section_keys[known]) if known else EMPTY_WASTE
    if known < size:
        waste = 0
        for height in range(1, size + 1):
            waste += one(rank_of(table.waste[size - height]))
            if height > known:
                beneath, row = row, row_of(memo.section_keys[height])
                memo.keys[row] = memo.section_keys[height]
                schedule_top_card(memo, waste, height, beneath, row)
    return int(memo.costs[row, table.stock_size])


@jitable
def row_of(key: np.uint64) -> int:
    return int(np.int64(key % np.uint64(ROWS)))


@jitable
def highest_known_section(memo: Schedules, table: Table) -> int:
    """Hash each lower part of the waste, and return the height of the highest that the memo holds."""
    size = int(table.waste_size)
    section_keys = memo.section_keys
    for height in range(1, size + 1):
        section_keys[height] = splitmix(section_keys[height - 1], rank_of(table.waste[size - height]))
    height = size
    while height and memo.keys[row_of(section_keys[height])] != section_keys[height]:
        height -= 1
    return height


@jitable
def schedule_top_card(memo: Schedules, waste: int, height: int, beneath: int, row: int) -> None:
    """Fill a waste's row from that of the waste beneath its top card, going back in time from the empty stock."""
    costs, drawn, best = memo.costs, memo.drawn, IMPOSSIBLE
    for stock in range(STOCK + 1):
        if costs[beneath, stock] < best and contains(drawn[stock], waste):
            jam = held(drawn[stock] - waste, CARDS - stock - height, 0)
            best = min(best, costs[beneath, stock] + HOLDING_COST[jam])
        costs[row, stock] = best

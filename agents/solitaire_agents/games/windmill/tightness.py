"""Measures how hard Windmill's waste will be to clear. Only the solver uses this, as it reads the stock's order.

To win, every waste card must come to the top at some *moment*, identified here by the number of cards left in the
stock. At that moment, the card and all the cards beneath it are in the waste. Every other card drawn so far is on a
foundation or in the reserve, so the foundations must be able to take all but eight of those cards (see
solitaire_env.games.windmill.counting). Cards leave the waste from the top, so a card's moment cannot come after that of
the card beneath it. A *schedule* gives each waste card a moment that meets these conditions.

For example, suppose that a Queen lies on a 5. If the 5 can be on top only while the stock has 30 cards or more, and the
Queen only once the stock has 20 or fewer, then no schedule exists and the game is lost.

When schedules do exist, each moment has a cost that rises with the number of cards that the reserve must hold. The cost
of the cheapest schedule measures how tight the position is.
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
    """A cache of schedule costs for one deal. It helps because a search's positions share the bottom of the waste."""

    keys: np.ndarray
    """For each row, the hash of the waste that the row describes."""
    costs: np.ndarray
    """For each row and each moment, the lowest cost of clearing that waste from that moment on."""
    drawn: np.ndarray
    """For each moment, the tally (the count per rank) of the cards that have been drawn."""
    section_keys: np.ndarray
    """Working memory: for each height, the hash of the bottom section of the waste up to that height."""


def new_schedules(deck: np.ndarray) -> Schedules:
    drawn = np.cumsum([one(rank_of(card)) for card in deck])[::-1][: STOCK + 1].copy()
    costs = np.zeros((ROWS + 1, STOCK + 1), np.int16)
    return Schedules(np.zeros(ROWS, np.uint64), costs, drawn, np.zeros(STOCK + 1, np.uint64))


@jitable
def clearing_cost(memo: Schedules, table: Table) -> int:
    """Return how hard the waste is to clear, as a cost that rises with the number of cards the reserve must hold.

    A cost of IMPOSSIBLE or more proves that the game is lost.
    """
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
    """Hash each bottom section of the waste, and return the height of the tallest section that is in the cache."""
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
    """Compute a waste's row of costs from the row `beneath`, which is for the same waste without its top card.

    The loop goes backwards in time, starting from the empty stock.
    """
    costs, drawn, best = memo.costs, memo.drawn, IMPOSSIBLE
    for stock in range(STOCK + 1):
        if costs[beneath, stock] < best and contains(drawn[stock], waste):
            jam = held(drawn[stock] - waste, CARDS - stock - height, 0)
            best = min(best, costs[beneath, stock] + HOLDING_COST[jam])
        costs[row, stock] = best

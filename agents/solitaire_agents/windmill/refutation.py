"""Proves a Windmill deal lost by counting, with the stock's order known. For the solver alone.

A card that is out and not in the waste is on a foundation or in the reserve. So a waste can *stand* at some moment
only if at most eight of the other cards that are out fit on no foundation, however freely they are arranged.
In a won game some waste stands at every moment. Each of its lower parts stood when the next card was drawn onto it,
and stands again later, in the reverse order. If for some moment no such waste exists, the deal is lost.
A *moment* is the number of cards that are out.
"""

from typing import NamedTuple

import numpy as np

from solitaire_agents.windmill.counting import most_placed, tally_of
from solitaire_env.bits import splitmix
from solitaire_env.games.windmill.rules import CARDS, SAILS, STOCK
from solitaire_env.jit import jitable

WASTE = np.dtype(
    (
        np.record,
        [
            ("tally", np.int64),
            ("next_card", np.int64),  # The first place of the deck that has not been tried on top of it.
            ("tried", np.int64),  # A tally. Of two cards of a rank, the earlier leaves more to choose from.
            ("deadline", np.int64),  # The last moment at which it can stand again.
        ],
    )
)
MEMO_SIZE = 2**14


class Workspace(NamedTuple):
    out: np.ndarray
    """The tally of the cards that are out at each moment."""
    parts: np.ndarray
    """The waste that is being built, by height."""
    memo: np.ndarray


def new_workspace(deck: np.ndarray) -> Workspace:
    out = np.cumsum([0, *map(tally_of, deck)])
    return Workspace(out, np.zeros(STOCK + 2, WASTE), np.zeros(MEMO_SIZE, WASTE))


def is_refuted(space: Workspace, deck: np.ndarray, budget: int) -> tuple[bool, int]:
    """Return whether the deal is proved lost, and what is left of the budget."""
    for moment in range(CARDS - STOCK, CARDS + 1):
        if not stands(space.out, 0, 0, moment):
            may_exist, budget = find_waste(space, deck, moment, budget)
            if not may_exist:
                return True, budget
    return False, budget


@jitable
def stands(out: np.ndarray, waste: int, height: int, moment: int) -> bool:
    return moment - height - most_placed(out[moment] - waste, 0) <= SAILS


@jitable
def find_waste(space: Workspace, deck: np.ndarray, moment: int, budget: int) -> tuple[bool, int]:
    """Build wastes from the bottom up. Return False only if none can stand at `moment` and then be cleared."""
    out, parts, memo = space
    for slot in range(len(memo)):
        memo[slot].tally = 0
    height = 0
    parts[0].tally, parts[0].next_card, parts[0].tried, parts[0].deadline = 0, CARDS - STOCK, 0, CARDS
    while height >= 0:
        part, place = parts[height], parts[height].next_card
        if place >= moment:
            height -= 1
            continue
        part.next_card += 1
        card = tally_of(deck[place])
        if part.tried & card or not stands(out, part.tally, height, place):
            continue
        part.tried |= card
        waste, deadline = part.tally + card, part.deadline
        known = memo[splitmix(waste, 0) & np.uint64(MEMO_SIZE - 1)]
        if known.tally == waste and known.next_card <= place and known.deadline >= deadline:
            continue
        known.tally, known.next_card, known.deadline = waste, place, deadline
        if budget == 0:
            return True, 0
        budget -= 1
        while deadline >= moment and not stands(out, waste, height + 1, deadline):
            deadline -= 1
        if deadline >= moment:
            height += 1
            if stands(out, waste, height, moment):
                return True, budget
            part = parts[height]
            part.tally, part.next_card, part.tried, part.deadline = waste, place + 1, 0, deadline
    return False, budget

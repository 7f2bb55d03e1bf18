"""Proves a Windmill deal lost by counting, with the stock's order known. For the solver alone.

A *moment* here is the number of cards that have been dealt or drawn. Each of them is in the waste, on a foundation or
in the reserve. So a waste can *stand* at some moment only if at most eight of the other cards are held (see
solitaire_env.games.windmill.counting).

In a won game, some waste stands at every moment. Take any lower section of it. That section stood when the next card was
drawn onto it. It also stands again later, when that card has left, and the higher sections do so before the lower ones.
So if at some moment no waste can be both built up and taken apart in this way, the deal is lost.

For example, if no King or 2 comes among the first 40 cards, nothing can be played, and 31 of them must be in the waste.
If each choice of 31 buries so many of one rank that more than eight cards would still be held whenever it is dug into,
no play wins.
"""

from typing import Any, NamedTuple

import numpy as np

from solitaire_env.core.bits import splitmix
from solitaire_env.core.cards import rank_of
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import held, one
from solitaire_env.games.windmill.rules import CARDS, SAILS, STOCK

FIRST_DRAW = CARDS - STOCK
SECTION = np.dtype(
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


class Scratch(NamedTuple):
    drawn: np.ndarray
    """For each moment, the tally of the cards that have been dealt or drawn."""
    sections: np.ndarray
    """The waste that is being built, by height."""
    memo: np.ndarray
    """Parts that have been tried."""


def new_scratch(deck: np.ndarray) -> Scratch:
    drawn = np.cumsum([0, *(one(rank_of(card)) for card in deck)])
    return Scratch(drawn, np.zeros(STOCK + 2, SECTION), np.zeros(MEMO_SIZE, SECTION))


def is_refuted(scratch: Scratch, deck: np.ndarray, budget: int) -> tuple[bool, int]:
    """Return whether the deal is proved lost, and what is left of the budget."""
    for moment in range(FIRST_DRAW, CARDS + 1):
        if not stands(scratch.drawn, 0, 0, moment):
            may_exist, budget = find_waste(scratch, deck, moment, budget)
            if not may_exist:
                return True, budget
    return False, budget


@jitable
def stands(drawn: np.ndarray, waste: int, height: int, moment: int) -> bool:
    return held(drawn[moment] - waste, moment - height, 0) <= SAILS


@jitable
def find_waste(scratch: Scratch, deck: np.ndarray, moment: int, budget: int) -> tuple[bool, int]:
    """Build wastes from the bottom up, depth first. Return False only if none can stand at `moment` and be cleared."""
    drawn, sections, memo = scratch
    for slot in range(len(memo)):
        memo[slot].tally = 0
    height = 0
    begin_section(sections[0], 0, FIRST_DRAW, CARDS)
    while height >= 0:
        section, place = sections[height], sections[height].next_card
        if place >= moment:
            height -= 1
            continue
        section.next_card += 1
        card = one(rank_of(deck[place]))
        if section.tried & card or not stands(drawn, section.tally, height, place):
            continue
        section.tried |= card
        waste = section.tally + card
        if was_tried(memo, waste, place, section.deadline):
            continue
        if budget == 0:
            return True, 0
        budget -= 1
        deadline = last_stand(drawn, waste, height + 1, moment, section.deadline)
        if deadline >= moment:
            height += 1
            if stands(drawn, waste, height, moment):
                return True, budget
            begin_section(sections[height], waste, place + 1, deadline)
    return False, budget


@jitable
def begin_section(section: Any, tally: int, next_card: int, deadline: int) -> None:
    section.tally, section.next_card, section.tried, section.deadline = tally, next_card, 0, deadline


@jitable
def was_tried(memo: np.ndarray, waste: int, place: int, deadline: int) -> bool:
    """Whether the same cards have been tried with as early a start and as late a deadline. If not, note these."""
    known = memo[splitmix(waste, 0) % np.uint64(MEMO_SIZE)]
    if known.tally == waste and known.next_card <= place and known.deadline >= deadline:
        return True
    known.tally, known.next_card, known.deadline = waste, place, deadline
    return False


@jitable
def last_stand(drawn: np.ndarray, waste: int, height: int, earliest: int, latest: int) -> int:
    """The last moment from `earliest` to `latest` at which the waste can stand, or else the one before them."""
    while latest >= earliest and not stands(drawn, waste, height, latest):
        latest -= 1
    return latest

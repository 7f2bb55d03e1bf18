"""Proves that a Windmill deal is lost by a counting argument. Only the solver uses this, as it reads the stock's order.

A *moment* here is the number of cards that have been dealt or drawn so far. Each of those cards is in the waste, on a
foundation or in the reserve, and the reserve has eight places. So a given waste is possible at a given moment only if
the foundations could take all but eight of the other cards. We then say that the waste *stands* at that moment.
solitaire_env.games.windmill.counting does this count, and defines a *tally*.

In a won game, the actual waste stands at every moment. Now consider a bottom *section* of that waste, such as its
lowest five cards. The section was the whole waste just before the next card was drawn onto it, so it stood then. It is
the whole waste again later, once the cards above it have been removed, so it must stand then too. Taller sections reach
that second moment before shorter ones. If there is a moment at which no waste could have been built up and can be taken
down in this way, the deal is lost.

For example, suppose that the first 40 cards include no King and no 2. Nothing can be played, so 31 of those cards must
be in the waste. If every choice of 31 cards buries so many cards of one rank that digging them out would always need
more than eight places in the reserve, the deal cannot be won.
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
            ("next_card", np.int64),  # The deck index of the next card to try on top of this section.
            ("tried", np.int64),  # A tally of the ranks tried. The earliest card of a rank is always the best choice.
            ("deadline", np.int64),  # The last moment at which this section can be the whole waste again.
        ],
    )
)
MEMO_SIZE = 2**14


class Scratch(NamedTuple):
    drawn: np.ndarray
    """For each moment, the tally of the cards that have been dealt or drawn."""
    sections: np.ndarray
    """The bottom sections of the waste that is being built, indexed by height."""
    memo: np.ndarray
    """A hash table of the sections that have already been tried."""


def new_scratch(deck: np.ndarray) -> Scratch:
    drawn = np.cumsum([0, *(one(rank_of(card)) for card in deck)])
    return Scratch(drawn, np.zeros(STOCK + 2, SECTION), np.zeros(MEMO_SIZE, SECTION))


def is_refuted(scratch: Scratch, deck: np.ndarray, budget: int) -> tuple[bool, int]:
    """Return whether the deal is proved lost, and the remaining budget."""
    for moment in range(FIRST_DRAW, CARDS + 1):
        if not stands(scratch.drawn, 0, 0, moment):
            may_exist, budget = find_waste(scratch, deck, moment, budget)
            if not may_exist:
                return True, budget
    return False, budget


@jitable
def stands(drawn: np.ndarray, waste: int, height: int, moment: int) -> bool:
    """Return whether the reserve could hold every card that fits neither in this waste nor on a foundation."""
    return held(drawn[moment] - waste, moment - height, 0) <= SAILS


@jitable
def find_waste(scratch: Scratch, deck: np.ndarray, moment: int, budget: int) -> tuple[bool, int]:
    """Search for a waste pile that is possible after `moment` cards have been dealt or drawn, and can be cleared later.

    Return whether such a waste may exist, and the remaining budget. False is a proof that none exists. True is also
    returned when the budget runs out.
    """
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
    """Return whether a section with the same cards was already tried under conditions at least as favourable.

    That means with a start at least as early, and a deadline at least as late. If not, record this section.
    """
    known = memo[splitmix(waste, 0) % np.uint64(MEMO_SIZE)]
    if known.tally == waste and known.next_card <= place and known.deadline >= deadline:
        return True
    known.tally, known.next_card, known.deadline = waste, place, deadline
    return False


@jitable
def last_stand(drawn: np.ndarray, waste: int, height: int, earliest: int, latest: int) -> int:
    """Return the last moment from `earliest` to `latest` at which `stands` is true, or else `earliest - 1`."""
    while latest >= earliest and not stands(drawn, waste, height, latest):
        latest -= 1
    return latest

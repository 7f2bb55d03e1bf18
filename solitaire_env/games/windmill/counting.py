"""Counts how many cards would have nowhere to go, which is how a strong Windmill player judges a position.

The foundations are the *centre*, which goes from Ace to King four times, and four *corners*, which go from King to Ace.
Take any set of cards, and play them to the foundations in the best possible order. The cards that still fit nowhere
must be *held* in the reserve, which has only eight places. For example, if six Queens are buried in the waste, the
other two cannot serve the centre and all four corners, so dozens of lower and higher cards are held up.

The *jam* of a waste card is the number of cards held when that card comes to the top of the waste, with it and all the
cards beneath it still unplayed. There are two versions:

- The *final jam* assumes that the whole stock has been drawn. If it is above eight, the card must be played, or moved
  to the reserve, before the stock runs out.
- The *jam now* assumes that no more cards are drawn. While it is above eight, the card cannot be uncovered.

These counts assume that cards can move freely from the corners to the centre, so they never overstate the difficulty.
In real play, cards leave the corners only slowly. A *firm* jam assumes that the corners keep their cards, so that the
centre cannot use them.

A *tally* is an integer that stores a count of cards for each rank, in four bits per rank.
"""

import numpy as np

from solitaire_env.core.bits import lowest
from solitaire_env.core.cards import ACE, KING
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable

SAILS, CORNERS, FULL_CENTRE = 8, 4, 52
ONE_OF_EACH = sum(1 << 4 * rank for rank in range(ACE, KING + 1))
BOTH_PACKS = 8 * ONE_OF_EACH
TOP_BITS = 8 * ONE_OF_EACH
"""The highest of each rank's four bits in a tally, which is an integer that holds a count for each rank."""
BORROW_BITS = 16 * ONE_OF_EACH
"""For each rank, the bit that a subtraction borrows from if that rank's count would go below 0."""

# IN_CENTRE[rank, size]: how many cards of that rank a centre of that size holds. Each row is padded to 64 entries to
# suit the CPU's vector instructions. The padding is 9, more than a rank has, so those sizes are never reachable.
IN_CENTRE = np.array(
    [[(size - rank) // KING + 1 for size in range(53)] + [9] * 11 for rank in range(KING + 1)], np.int8
)
SIZES = np.arange(64, dtype=np.int8)
CORNER_TALLY = np.cumsum([0, *(1 << 4 * rank for rank in range(KING, 0, -1))])  # Indexed by the corner's size.
CENTRE_TALLY = np.cumsum([0, *(1 << 4 * rank for rank in [*range(ACE, KING + 1)] * 4)])


@jitable
def one(rank: int) -> int:
    """Return the tally of a single card of this rank.

    A tally is an integer that holds a count for each rank, in four bits. Tallies can be added and subtracted.
    """
    return 1 << 4 * rank


@jitable
def count_in(tally: int, rank: int) -> int:
    """Return the count for this rank in a tally, which is an integer that holds a count of cards for each rank."""
    return tally >> 4 * rank & 15


@jitable
def lowest_rank_in(tally: int) -> int:
    return lowest(tally) // 4


@jitable
def contains(tally: int, wanted: int) -> bool:
    """Return whether `tally` has at least as many cards of every rank as `wanted`. Both are counts by rank."""
    borrows = tally ^ wanted ^ (tally - wanted)
    return borrows & BORROW_BITS == 0


@jitable
def unseen_tally(table: Table) -> int:
    tally = 0
    for rank in range(ACE, KING + 1):
        tally += int(table.unseen_ranks[rank]) * one(rank)
    return tally


@jitable
def corner_tally(table: Table) -> int:
    tally = 0
    for corner in range(CORNERS):
        tally += CORNER_TALLY[np.uint8(table.corner_sizes[corner])]
    return tally


@jitable
def centre_limit(tally: int, rank: int) -> int:
    """Return how many cards the centre foundation can take from `tally` (counts by rank) before this rank runs out."""
    return KING * count_in(tally, rank) + rank - ACE


@jitable
def first_rank_short_of(tally: int, copies: int) -> int:
    """Return the lowest rank of which the tally has fewer than `copies` cards, or KING + 1 if there is none.

    Adding 8 - copies to every count sets the top bit of exactly those counts that are at least `copies`. This compares
    all the ranks at once.
    """
    short_ranks = ~(tally + (8 - copies) * ONE_OF_EACH) & TOP_BITS
    return lowest_rank_in(short_ranks | one(KING + 1))


@jitable
def largest_centre(tally: int) -> int:
    """Return the size of the largest centre foundation that can be built from `tally`, a count of cards by rank.

    The centre runs from Ace to King four times, and stops at the first rank that has no copy left.
    """
    size = FULL_CENTRE
    for lap in range(3, -1, -1):
        rank = first_rank_short_of(tally, lap + 1)
        size = KING * lap + rank - ACE if rank <= KING else size
    return size


@jitable
def placed_with(tally: int, size: int) -> np.int8:
    """Return how many cards of `tally` (counts by rank) fit on the foundations if the centre takes exactly `size`.

    The four corner foundations take all that they can of the rest. The result is 0 if the tally cannot build such a
    centre. The arithmetic is all int8, so that the CPU can process many sizes in one instruction.
    """
    open_corners, placed = np.int8(CORNERS), SIZES[size]
    for rank in range(KING, 0, -1):
        spare = np.int8(np.int8(count_in(tally, rank)) - IN_CENTRE[rank, size])
        open_corners = min(open_corners, spare)  # A corner that lacks this rank goes no further.
        placed = np.int8(placed + open_corners)
    return placed if open_corners >= 0 else np.int8(0)


@jitable
def held(tally: int, count: int, least_centre: int) -> int:
    """Return how many of the `count` cards in `tally` (counts by rank) fit on no foundation.

    The centre foundation is given whichever size is best, from `least_centre` up.
    """
    most = np.int8(0)
    for size in range(len(SIZES)):
        placed = placed_with(tally, size)
        most = max(most, placed if SIZES[size] >= np.int8(least_centre) else np.int8(0))
    return count - int(np.int64(most))


@jitable
def jams(tally: int, count: int, least_centre: int, firm_limit: int) -> tuple[int, int, int]:
    """Return three measures of how many of the `count` cards in `tally` (counts by rank) fit on no foundation.

    The first, the *jam*, is that number when the centre foundation has its best size from `least_centre` up. The
    second, the *firm jam*, also limits the centre to `firm_limit` cards. The third is how many centre sizes within
    those limits leave at most eight cards over, which is what the reserve can hold.
    """
    most = firm_most = ways = np.int8(0)
    for size in range(len(SIZES)):
        placed = placed_with(tally, size)
        placed = placed if SIZES[size] >= np.int8(least_centre) else np.int8(0)
        firmly_placed = placed if SIZES[size] <= np.int8(firm_limit) else np.int8(0)
        most, firm_most = max(most, placed), max(firm_most, firmly_placed)
        ways = np.int8(ways + np.int8(firmly_placed >= np.int8(max(count - SAILS, 1))))
    return count - int(np.int64(most)), count - int(np.int64(firm_most)), int(np.int64(ways))

"""What a strong Windmill player counts: how many cards would be left with nowhere to go.

Take any set of cards, and let them reach the foundations in whatever order suits. Those that still fit nowhere must be
*held* in the reserve, which has eight places. Bury six Queens in the waste, for example, and the other two must serve
the centre and all four corners, so dozens of cards are held up behind them.

A waste card's *jam* is the number held at the moment when that card comes to the top, with it and all beneath it still
in the waste. Its *final jam* supposes that the whole stock has been drawn, and its *jam now* that no more of it has.
A card whose final jam is above eight must be dug out before the stock ends, and while its jam now is above eight, it
cannot be.

That count lets the corners be taken apart at will, so it never overstates the trouble. But in play, cards leave the
corners only slowly. A *firm* jam supposes that they stay, so that the centre has to do without them.

A *tally* is an integer that holds how many cards there are of each rank, in four bits a rank.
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
"""The highest of each rank's four bits in a tally."""
BORROW_BITS = 16 * ONE_OF_EACH
"""For each rank, the bit that a subtraction borrows from if that rank's count would go below 0."""

# IN_CENTRE[rank, size]: how many cards of that rank a centre of that size holds. Rows are padded to a vector's width,
# with more cards than there are.
IN_CENTRE = np.array(
    [[(size - rank) // KING + 1 for size in range(53)] + [9] * 11 for rank in range(KING + 1)], np.int8
)
SIZES = np.arange(64, dtype=np.int8)
CORNER_TALLY = np.cumsum([0, *(1 << 4 * rank for rank in range(KING, 0, -1))])  # By the corner's size.
CENTRE_TALLY = np.cumsum([0, *(1 << 4 * rank for rank in [*range(ACE, KING + 1)] * 4)])


@jitable
def one(rank: int) -> int:
    """The tally of a single card. Tallies are added and subtracted as the numbers that they are."""
    return 1 << 4 * rank


@jitable
def count_in(tally: int, rank: int) -> int:
    return tally >> 4 * rank & 15


@jitable
def lowest_rank_in(tally: int) -> int:
    return lowest(tally) // 4


@jitable
def contains(tally: int, wanted: int) -> bool:
    """Return whether `tally` has at least as many cards of every rank as the tally `wanted`."""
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
    """The size at which a centre made of these cards would run out of that rank."""
    return KING * count_in(tally, rank) + rank - ACE


@jitable
def first_rank_short_of(tally: int, copies: int) -> int:
    """The lowest rank of which the tally has fewer than `copies`, or else one past the King.

    Adding 8 - copies to every count sets the top bit of just those that reach `copies`, so all are compared at once.
    """
    short_ranks = ~(tally + (8 - copies) * ONE_OF_EACH) & TOP_BITS
    return lowest_rank_in(short_ranks | one(KING + 1))


@jitable
def largest_centre(tally: int) -> int:
    """The centre stops in the first lap for which some rank has no copy left."""
    size = FULL_CENTRE
    for lap in range(3, -1, -1):
        rank = first_rank_short_of(tally, lap + 1)
        size = KING * lap + rank - ACE if rank <= KING else size
    return size


@jitable
def placed_with(tally: int, size: int) -> np.int8:
    """How many of these cards are placed if the centre gets that size, and the corners take what they can of the rest.

    It is 0 if there are not the cards for such a centre. All is in int8, so that one instruction serves many sizes.
    """
    open_corners, placed = np.int8(CORNERS), SIZES[size]
    for rank in range(KING, 0, -1):
        spare = np.int8(np.int8(count_in(tally, rank)) - IN_CENTRE[rank, size])
        open_corners = min(open_corners, spare)  # A corner that lacks this rank goes no further.
        placed = np.int8(placed + open_corners)
    return placed if open_corners >= 0 else np.int8(0)


@jitable
def held(tally: int, count: int, least_centre: int) -> int:
    """How many of a tally's `count` cards fit on no foundation, with the best size of centre from `least_centre` up."""
    most = np.int8(0)
    for size in range(len(SIZES)):
        placed = placed_with(tally, size)
        most = max(most, placed if SIZES[size] >= np.int8(least_centre) else np.int8(0))
    return count - int(np.int64(most))


@jitable
def jams(tally: int, count: int, least_centre: int, firm_limit: int) -> tuple[int, int, int]:
    """As `held`; then the same with a centre of at most `firm_limit`; and how many such sizes hold eight or fewer."""
    most = firm_most = ways = np.int8(0)
    for size in range(len(SIZES)):
        placed = placed_with(tally, size)
        placed = placed if SIZES[size] >= np.int8(least_centre) else np.int8(0)
        firmly_placed = placed if SIZES[size] <= np.int8(firm_limit) else np.int8(0)
        most, firm_most = max(most, placed), max(firm_most, firmly_placed)
        ways = np.int8(ways + np.int8(firmly_placed >= np.int8(max(count - SAILS, 1))))
    return count - int(np.int64(most)), count - int(np.int64(firm_most)), int(np.int64(ways))

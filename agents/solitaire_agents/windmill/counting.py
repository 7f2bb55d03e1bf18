"""A counting argument: how many of a set of cards fit on the foundations, in whatever order they come.

A *tally* is an integer that holds how many cards there are of each rank, in four bits a rank.
"""

import numpy as np

from solitaire_env.cards import ACE, KING, rank_of
from solitaire_env.jit import jitable

BOTH_PACKS = sum(8 << 4 * rank for rank in range(ACE, KING + 1))

# IN_CENTRE[rank, size]: how many cards of that rank a centre of that size holds. Rows are padded to a vector's width.
IN_CENTRE = np.array(
    [[(size - rank) // KING + 1 for size in range(53)] + [9] * 11 for rank in range(KING + 1)], np.int8
)
SIZES = np.arange(64, dtype=np.int8)


@jitable
def tally_of(card: int) -> int:
    return 1 << 4 * rank_of(card)


@jitable
def most_placed(tally: int, least_centre: int) -> int:
    """Try every size of centre from `least_centre` up; the corners then take what they can of the rest."""
    most = np.int8(0)
    for size in range(len(SIZES)):  # In int8 throughout, so that one instruction serves many sizes.
        open_corners, placed = np.int8(4), SIZES[size]
        for rank in range(KING, 0, -1):
            open_corners = min(open_corners, np.int8(np.int8(tally >> 4 * rank & 15) - IN_CENTRE[rank, size]))
            placed = np.int8(placed + open_corners)
        is_possible = (open_corners >= 0) & (SIZES[size] >= np.int8(least_centre))
        most = max(most, placed if is_possible else np.int8(0))
    return int(np.int64(most))

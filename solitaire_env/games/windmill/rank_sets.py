"""Operations on Windmill's sets of ranks. A set is an integer in which bit n is 1 if n is a member.

Several functions renumber a set, so that member n means "the rank n places on from some starting rank". Questions such
as "how many cards in a row can the reserve supply?" then become questions about a set's lowest members.
"""

import numpy as np

from solitaire_env.core.bits import lowest, size_of
from solitaire_env.core.cards import ACE, KING
from solitaire_env.core.jit import jitable


@jitable
def one_rank_higher(ranks: int) -> int:
    return ranks << 1


@jitable
def counted_from(members: int, first: int) -> int:
    """Drop the members below `first`, and renumber the rest so that `first` becomes 0."""
    return members >> first


@jitable
def in_centre_order(ranks: int, centre_size: int) -> int:
    """Renumber a set of ranks in the order in which the centre foundation takes them: 0 is the rank needed next."""
    from_ace = counted_from(ranks, ACE)
    two_rounds = from_ace | from_ace << KING  # After a King, the centre starts again with an Ace.
    return counted_from(two_rounds, centre_size % KING)


@jitable
def members_below(members: int, limit: int) -> int:
    return members & (1 << limit) - 1


@jitable
def lowest_or(members: int, limit: int) -> int:
    """Return the lowest member, or `limit` if no member is below `limit`."""
    return lowest(members | 1 << limit)


@jitable
def run_length(members: int) -> int:
    """Return how many of the numbers 0, 1, 2, ... are members, up to the first that is not."""
    return lowest(~members)


@jitable
def missing_among_first(members: int, count: int) -> int:
    """Return how many of the numbers from 0 to `count` - 1 are not members."""
    return size_of(members_below(~members, int(np.int64(count))))

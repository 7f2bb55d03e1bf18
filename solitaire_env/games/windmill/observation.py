"""Windmill's standard observation. docs/windmill.md describes each slice.

In the slices named `..._ahead`, index 0 is the rank that the centre needs next, index 1 the rank after that, and so on.
"""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.core.game import Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.rank_sets import counted_from, lowest_or, members_below
from solitaire_env.games.windmill.rules import CORNERS, GAP, SAILS, STOCK, corner_needs

TOP_CARDS, NEAR_CARDS, LONG_WAIT = 3, 10, 5

OBSERVATION = observation_dtype(
    waste=STOCK + 1,
    waste_top=KING,
    centre_needs=KING,
    corners_need=KING,
    reserve=KING,
    reserve_ahead=KING,
    corner_tops_ahead=KING,
    unseen_ahead=KING,
    waste_tops_ahead=(TOP_CARDS, KING),
    waste_nearness_ahead=KING,
    waste_corner_nearness=TOP_CARDS,
    waste_reserve_copies=TOP_CARDS,
    waste_runs=(TOP_CARDS, 2),
    reserve_corner_waits=LONG_WAIT + 1,
    centre_size=(),
    corner_cards=(),
    stock_size=(),
    waste_size=(),
    gaps=(),
    restricted=(),
)
OBSERVATION_RANGE = (0.0, 8.0)

# AHEAD[centre_size, rank]: how many cards the centre takes before it needs that rank.
AHEAD = np.array([[(rank - ACE - size) % KING for rank in range(16)] for size in range(53)], np.uint8)
NEARNESS = np.array([1 / (1 + wait) for wait in range(KING)] + [0], np.float32)
# These lookup tables save `observe` from converting types, and from branches that the CPU would often mispredict.
INDEX = np.array([max(rank - ACE, 0) for rank in range(16)], np.uint8)
IS_CARD = np.array([ACE <= rank <= KING for rank in range(16)], np.float32)
CAPPED_WAIT = np.array([lowest_or(needs, LONG_WAIT) for needs in range(1 << LONG_WAIT)], np.uint8)
DEPTH_NEARNESS = np.array([1 - depth * (1 / NEAR_CARDS) for depth in range(NEAR_CARDS)], np.float32)
# RUNS[rank, beneath]: whether the rank `beneath` follows `rank` in the centre (upwards), and in a corner (downwards).
RUNS = np.array([[(b == a % KING + 1, b == a - 1 != NO_CARD) for b in range(16)] for a in range(16)], np.float32)


@jitable
def corner_wait(needs: int, rank: int) -> int:
    """Return the fewest cards that any corner foundation must take before it needs `rank`.

    `needs` is the set of ranks that the corners need now. The result is KING if every corner is past `rank`.
    """
    return lowest_or(counted_from(needs, rank), KING)


@jitable
def observe(table: Table, out: Any) -> None:
    ahead, needs = AHEAD[np.uint8(table.centre_size)], corner_needs(table)
    describe_foundations(table, ahead, out)
    describe_reserve(table, ahead, needs, out)
    describe_waste(table, ahead, out)
    describe_waste_tops(table, ahead, needs, out)
    for rank in range(ACE, KING + 1):
        out.unseen_ahead[ahead[rank]] = np.float32(table.unseen_ranks[rank]) * np.float32(1 / 4)
    out.centre_size = table.centre_size * (1 / 26)
    out.corner_cards = (table.foundation_cards - table.centre_size) * (1 / 26)
    out.stock_size = table.stock_size * (1 / 48)
    out.waste_size = table.waste_size * (1 / 16)
    out.restricted = table.restricted


@jitable
def describe_foundations(table: Table, ahead: np.ndarray, out: Any) -> None:
    out.centre_needs[np.uint8(table.centre_size) % np.uint8(KING)] = 1
    for corner in range(CORNERS):
        need = rank_of(KING - int(table.corner_sizes[corner]))  # rank_of shows the compiler that it is not negative.
        out.corners_need[INDEX[need]] += IS_CARD[need]
        out.corner_tops_ahead[ahead[need + 1]] += IS_CARD[need + 1]


@jitable
def describe_reserve(table: Table, ahead: np.ndarray, needs: int, out: Any) -> None:
    gaps = 0
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        count = IS_CARD[rank]  # To avoid a branch, an empty sail adds 0 to an arbitrary slot.
        out.reserve[INDEX[rank]] += count
        out.reserve_ahead[ahead[rank]] += count
        short_waits = members_below(counted_from(needs, rank), LONG_WAIT)
        out.reserve_corner_waits[CAPPED_WAIT[short_waits]] += count * np.float32(1 / 2)
        gaps += rank == GAP
    out.gaps = gaps * (1 / 2)


@jitable
def describe_waste(table: Table, ahead: np.ndarray, out: Any) -> None:
    for depth in range(STOCK + 1):
        out.waste[depth] = np.float32(np.int8(rank_of(table.waste[depth]))) * np.float32(1 / KING)
    for depth in range(NEAR_CARDS - 1, -1, -1):  # Go upwards, so that each rank's topmost card is written last.
        rank = rank_of(table.waste[depth])
        out.waste_nearness_ahead[ahead[rank]] = DEPTH_NEARNESS[depth] * IS_CARD[rank]


@jitable
def describe_waste_tops(table: Table, ahead: np.ndarray, needs: int, out: Any) -> None:
    """Write the slices for the waste's top cards. This reads `out.reserve`, so that slice must be written first."""
    for depth in range(min(table.waste_size, TOP_CARDS)):
        rank, beneath = rank_of(table.waste[depth]), rank_of(table.waste[depth + 1])
        out.waste_tops_ahead[depth, ahead[rank]] = 1
        out.waste_corner_nearness[depth] = NEARNESS[corner_wait(needs, rank)]
        out.waste_reserve_copies[depth] = out.reserve[INDEX[rank]]
        out.waste_runs[depth, 0], out.waste_runs[depth, 1] = RUNS[rank, beneath, 0], RUNS[rank, beneath, 1]
    top = rank_of(table.waste[0])
    out.waste_top[INDEX[top]] = IS_CARD[top]

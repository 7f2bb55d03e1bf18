"""Windmill's "features" observation: the standard observation, followed by hand-engineered features.

docs/windmill.md describes each slice. A *jam* is a number of cards that fit on no foundation, and a *tally* is a count
of cards by rank. counting.py defines both in full, and every jam in this file is what it calls a firm jam. Networks
learn faster from threshold flags than from a bare number, so most counts are given in both forms.
"""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, rank_of
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill import observation as standard
from solitaire_env.games.windmill.counting import (
    CENTRE_TALLY,
    corner_tally,
    count_in,
    jams,
    largest_centre,
    one,
    unseen_tally,
)  # fmt: skip
from solitaire_env.games.windmill.rank_sets import counted_from, in_centre_order, missing_among_first, run_length
from solitaire_env.games.windmill.rules import CARDS, GAP, corner_needs, reserve_ranks, reserve_tally

TOP_CARDS, DIG_CARDS = 4, 3
DIRE = 13
"""The search of the waste for the worst jam (cards that fit on no foundation) stops at a jam above this size."""


def coding(*thresholds: int, scale: int) -> np.ndarray:
    """Return a lookup table that encodes counts.

    Row n holds a flag for each threshold that n exceeds, and then min(n / scale, 4).
    """
    rows = [[*(count > threshold for threshold in thresholds), min(count / scale, 4)] for count in range(CARDS + 1)]
    return np.array(rows, np.float32)


GAPS = coding(0, 1, 2, scale=4)
JAM = coding(4, 6, 8, 12, scale=8)
BRIEF_JAM = coding(6, 8, scale=8)
WORST_JAM = coding(3, 5, 6, 7, 8, 9, 11, DIRE, scale=16)
DEPTH = coding(0, 1, 3, 7, scale=8)
WAYS = coding(0, 2, 6, scale=10)
ROOM = coding(0, 2, 6, 12, 20, scale=20)
MISSING = np.array([[count <= 1, 1 / (1 + count)] for count in range(KING + 1)], np.float32)

OBSERVATION = observation_dtype(
    **{name: standard.OBSERVATION[name].shape for name in standard.OBSERVATION.names or ()},
    gap_count=GAPS.shape[1],
    unseen=KING,
    final_jams=(TOP_CARDS, JAM.shape[1]),
    ways=(TOP_CARDS, WAYS.shape[1]),
    centre_room=(2, ROOM.shape[1]),
    worst_jam=WORST_JAM.shape[1],
    worst_depth=DEPTH.shape[1],
    jams_now=(DIG_CARDS, BRIEF_JAM.shape[1]),
    centre_runs=2,
    missing=(2, 2, MISSING.shape[1]),
)


@jitable
def observe(table: Table, out: Any) -> None:
    standard.observe(table, out)
    corners, reserve, unseen = corner_tally(table), reserve_tally(table), unseen_tally(table)
    gaps = count_in(reserve, GAP)
    # `drawn` is the tally of the face-up cards that are not in the waste.
    drawn = CENTRE_TALLY[np.uint8(table.centre_size)] + corners + reserve - gaps * one(GAP)
    put(out.gap_count, GAPS, gaps)
    for rank in range(ACE, KING + 1):
        out.unseen[rank - ACE] = np.float32(table.unseen_ranks[rank]) * np.float32(1 / 4)
    describe_final_jams(table, drawn + unseen, corners, out)
    describe_jams_now(table, drawn, corners, out)
    describe_bridges(table, out)


@jitable
def put(section: np.ndarray, codes: np.ndarray, count: int) -> None:
    """Write the encoding of `count`, from a lookup table that `coding` made, to a section of the observation."""
    for i in range(codes.shape[1]):
        section[i] = codes[np.uint8(count), i]


@jitable
def describe_final_jams(table: Table, free: int, corners: int, out: Any) -> None:
    """Write the final jams of the waste's top cards, and the size and depth of the worst final jam in the waste.

    A waste card's *final jam* is how many cards would fit on no foundation if the whole stock were drawn while that
    card and those beneath it stayed in the waste. The search goes one step past the deepest card, where the waste is
    empty. `free` counts by rank all the cards that are not in the waste, and `corners` counts those on the corner
    foundations.
    """
    worst = worst_depth = ceiling = 0
    for depth in range(table.waste_size + 1):
        # Each extra free card adds at most 1 to a jam, so most deep cards can be ruled out without computing theirs.
        if depth < TOP_CARDS or ceiling > worst:
            limit = largest_centre(free - corners)
            _, ceiling, ways = jams(free, CARDS - table.waste_size + depth, table.centre_size, limit)
            if ceiling > worst:
                worst, worst_depth = ceiling, depth
            if depth < TOP_CARDS:
                put(out.final_jams[depth], JAM, ceiling)
                put(out.ways[depth], WAYS, ways)
            if depth < 2:
                put(out.centre_room[depth], ROOM, limit - table.centre_size)
        if worst > DIRE and depth + 1 >= TOP_CARDS:
            break
        free, ceiling = free + one(rank_of(table.waste[depth])), ceiling + 1
    put(out.worst_jam, WORST_JAM, worst)
    put(out.worst_depth, DEPTH, worst_depth)


@jitable
def describe_jams_now(table: Table, free: int, corners: int, out: Any) -> None:
    """Write, for the cards just beneath the waste's top card, how hard each is to uncover without another draw.

    The measure is the *jam*: how many of the cards that would be free by then fit on no foundation.
    """
    count = CARDS - table.stock_size - table.waste_size
    for depth in range(min(table.waste_size - 1, DIG_CARDS)):
        free, count = free + one(rank_of(table.waste[depth])), count + 1
        _, firm_jam, _ = jams(free, count, table.centre_size, largest_centre(free - corners))
        put(out.jams_now[depth], BRIEF_JAM, firm_jam)


@jitable
def describe_bridges(table: Table, out: Any) -> None:
    """Write how far the reserve can extend the centre foundation, and how nearly playable the top two waste cards are.

    The measure for a waste card is how many of the cards that must go first are not in the reserve.
    """
    reserve, needs = reserve_ranks(table), corner_needs(table)
    for_centre = in_centre_order(reserve, int(table.centre_size))
    run = run_length(for_centre)
    out.centre_runs[0] = run / 2
    out.centre_runs[1] = run_length(counted_from(for_centre, run + 1)) / 2
    for depth in range(min(table.waste_size, 2)):
        rank = rank_of(table.waste[depth])
        ahead, wait = standard.AHEAD[table.centre_size, rank], standard.corner_wait(needs, rank)
        put(out.missing[depth, 0], MISSING, missing_among_first(for_centre, ahead))
        for_corner = counted_from(reserve, rank + 1)
        put(out.missing[depth, 1], MISSING, missing_among_first(for_corner, wait) if wait < KING else KING)


FEATURES = Observation(OBSERVATION, standard.OBSERVATION_RANGE, observe)

"""What Windmill tells the value learner about a position in which the player is about to draw.

Each group of features is a small table, such as "a reserve card's kind", and a position has one entry of it for each
thing of that sort. Numbers are put in bands first. solitaire_env.games.windmill.counting says what jams are.
Shipped weights depend on all of this: a change needs a new version beside it.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from solitaire_agents.search.value_network import MEMO_SIZE, NO_FEATURE, Features, bands
from solitaire_env.core.bits import has, only
from solitaire_env.core.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill import rules
from solitaire_env.games.windmill.counting import (
    BOTH_PACKS,
    CORNERS,
    SAILS,
    centre_limit,
    corner_tally,
    count_in,
    held,
    jams,
    largest_centre,
    one,
    unseen_tally,
)  # fmt: skip
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import AUTO, CARDS, DRAW, GAP, STOCK, WASTE_TO_CORNER

JAM, JAMS = bands(0, 3, 5, 6, 7, 8, 9, 10, 11, 13, 15, 17, 20, 24, 30, 40)
WAIT, WAITS = bands(0, 1, 2, 3, 4, 6, KING)
SIZE, SIZES = bands(*range(12), *range(12, 96, 4))
STAGE, STAGES = bands(0, 2, 6, 12, 22, 40)  # By the cards in the stock.
DEPTH, DEPTHS = bands(0, 1, 2, 4, 8, 16)
LEVEL, LEVELS = bands(0, 2, 7)  # The top, the middle and the bottom of the waste.
NEAR, NEARS = bands(0, 1, 2, 3, 5, 9, STOCK)  # The last is for a rank that is not in the waste.
ROOM, ROOMS = bands(0, 1, 2, 3, 5, 8, 13, 20)
FEW, FEWS = bands(0, 1, 2, 4)
KINDS = KING * WAITS  # A card's kind is how far it is ahead of the centre, with how long it must wait for a corner.
TOP_CARDS, DIG_CARDS = 4, 7
STEP = np.array([[(below - above) % KING for below in range(16)] for above in range(16)], np.uint8)

GROUPS = {
    "centre_size": 53,
    "stock_size": SIZES,
    "waste_size": SIZES,
    "gaps": (SAILS + 1) * 2 * STAGES,
    "corner": (KING + 1) * KING,
    "reserve_kind": KINDS,
    "unseen": KING * 9 * 3,
    "unseen_ahead": KING * 9,
    "centre_supply": KING * 3 * 2 * NEARS,
    "corner_supply": WAITS * 3 * NEARS * FEWS,
    "top_kind": TOP_CARDS * KINDS,
    "top_rank": TOP_CARDS * KING * 3,
    "jam_now": DIG_CARDS * JAMS,
    "firm_jam_now": DIG_CARDS * JAMS,
    "worst_jam": STAGES * JAMS,
    "worst_depth": DEPTHS * JAMS,
    "worst_slack": DEPTHS * JAMS,
    "worst_now": DEPTHS * JAMS,
    "jam": STAGES * JAMS * LEVELS,
    "firm_jam": JAMS * JAMS,
    "ways": JAMS * ROOMS,
    "centre_room": KING * ROOMS,
    "copy": KING * 5 * LEVELS,
    "step": DEPTHS * KING,
    "skip": DEPTHS * KING,
}
AT: Any = namedtuple("Starts", GROUPS)(*np.cumsum([1, *GROUPS.values()])[:-1].tolist())
NOWHERE_NEAR = sum((NEARS - 1) * one(rank) for rank in range(KING + 1))
MEMO_SHIFT = np.uint64(64 - (MEMO_SIZE - 1).bit_length())


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    """The waste's cards come last, from the bottom up, so that a move leaves most features in their places."""
    ahead, needs, reserve = AHEAD[np.uint8(table.centre_size)], rules.corner_needs(table), rules.reserve_tally(table)
    count = add_sizes(table, ahead, reserve, out, 0)
    count = add_reserve(table, ahead, needs, out, count)
    count = add_supplies(table, ahead, needs, reserve, out, count)
    count = add_waste_tops(table, ahead, needs, reserve, out, count)
    count = add_jams_now(table, memo, out, count)
    return add_waste(table, memo, out, count)


@jitable
def add(out: np.ndarray, count: int, feature: int, applies: bool = True) -> int:
    out[np.uint64(count)] = feature if applies else NO_FEATURE
    return count + 1


@jitable
def band(table: np.ndarray, number: int) -> int:
    return int(np.int64(table[np.uint8(number)]))


@jitable
def kind_of(rank: int, ahead: np.ndarray, needs: int) -> int:
    return band(ahead, rank) * WAITS + band(WAIT, corner_wait(needs, rank))


@jitable
def add_sizes(table: Table, ahead: np.ndarray, reserve: int, out: np.ndarray, count: int) -> int:
    count = add(out, count, AT.centre_size + table.centre_size)
    count = add(out, count, AT.stock_size + band(SIZE, table.stock_size))
    count = add(out, count, AT.waste_size + band(SIZE, table.waste_size))
    gaps = 2 * count_in(reserve, GAP) + table.restricted
    count = add(out, count, AT.gaps + gaps * STAGES + band(STAGE, table.stock_size))
    for corner in range(CORNERS):
        count = add(out, count, AT.corner + table.corner_sizes[corner] * KING + band(ahead, ACE))
    return count


@jitable
def add_reserve(table: Table, ahead: np.ndarray, needs: int, out: np.ndarray, count: int) -> int:
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        count = add(out, count, AT.reserve_kind + kind_of(rank, ahead, needs), rank != GAP)
    return count


@jitable
def add_supplies(table: Table, ahead: np.ndarray, needs: int, reserve: int, out: np.ndarray, count: int) -> int:
    """For each rank: how soon it is needed, and where it can come from."""
    nearest = NOWHERE_NEAR  # Like a tally, but of how deep each rank's first card lies.
    for depth in range(table.waste_size - 1, -1, -1):
        rank = rank_of(table.waste[np.uint8(depth)])
        nearest += (band(NEAR, depth) - count_in(nearest, rank)) * one(rank)
    for rank in range(ACE, KING + 1):
        unseen, in_reserve, near = table.unseen_ranks[rank], min(count_in(reserve, rank), 2), count_in(nearest, rank)
        on_a_corner, wait = has(needs, rank - 1), band(WAIT, corner_wait(needs, rank))
        count = add(out, count, AT.unseen + ((rank - ACE) * 9 + unseen) * 3 + in_reserve)
        count = add(out, count, AT.unseen_ahead + band(ahead, rank) * 9 + unseen)
        count = add(
            out, count, AT.centre_supply + ((band(ahead, rank) * 3 + in_reserve) * 2 + on_a_corner) * NEARS + near
        )
        count = add(out, count, AT.corner_supply + ((wait * 3 + in_reserve) * NEARS + near) * FEWS + band(FEW, unseen))
    return count


@jitable
def add_waste_tops(table: Table, ahead: np.ndarray, needs: int, reserve: int, out: np.ndarray, count: int) -> int:
    for depth in range(TOP_CARDS):
        rank = rank_of(table.waste[depth])
        in_reserve = min(count_in(reserve, rank), 2)
        count = add(out, count, AT.top_kind + depth * KINDS + kind_of(rank, ahead, needs), rank != NO_CARD)
        count = add(out, count, AT.top_rank + (depth * KING + rank - ACE) * 3 + in_reserve, rank != NO_CARD)
    return count


@jitable
def add_jams_now(table: Table, memo: np.ndarray, out: np.ndarray, count: int) -> int:
    """Whether the waste could be dug into at once, down to each of its top cards."""
    free, free_count, corners = BOTH_PACKS - unseen_tally(table), CARDS - table.stock_size, corner_tally(table)
    for depth in range(DIG_CARDS, table.waste_size):
        free, free_count = free - one(rank_of(table.waste[depth])), free_count - 1
    limit = largest_centre(free - corners)
    for depth in range(DIG_CARDS - 1, -1, -1):
        rank, jam, firm_jam = rank_of(table.waste[depth]), 0, 0
        if rank != NO_CARD:
            free, free_count = free - one(rank), free_count - 1
            limit = min(limit, centre_limit(free - corners, rank))
            jam, firm_jam, _ = remembered_jams(memo, free, free_count, table.centre_size, limit)
        count = add(out, count, AT.jam_now + depth * JAMS + band(JAM, jam), rank != NO_CARD)
        count = add(out, count, AT.firm_jam_now + depth * JAMS + band(JAM, firm_jam), rank != NO_CARD)
    return count


@jitable
def add_waste(table: Table, memo: np.ndarray, out: np.ndarray, first: int) -> int:
    """Each card's final jams, and how it lies on the cards beneath it. The worst jam's features come before them."""
    corners, centre, stage = corner_tally(table), table.centre_size, band(STAGE, table.stock_size)
    free, free_count, limit = BOTH_PACKS, CARDS, largest_centre(BOTH_PACKS - corners)
    worst, worst_depth, worst_free = 0, 0, BOTH_PACKS
    count, beneath, second_beneath = first + 4, NO_CARD, NO_CARD
    for depth in range(table.waste_size - 1, -1, -1):
        rank, level, steps = rank_of(table.waste[np.uint8(depth)]), band(LEVEL, depth), band(DEPTH, depth) * KING
        copies_beneath = min(8 - count_in(free, rank), 4)
        free, free_count = free - one(rank), free_count - 1
        limit = min(limit, centre_limit(free - corners, rank))
        jam, firm_jam, ways = remembered_jams(memo, free, free_count, centre, limit)
        if jam > worst:
            worst, worst_depth, worst_free = jam, depth, free
        count = add(out, count, AT.jam + (stage * JAMS + band(JAM, jam)) * LEVELS + level)
        count = add(out, count, AT.firm_jam + band(JAM, jam) * JAMS + band(JAM, firm_jam), firm_jam != jam)
        count = add(out, count, AT.ways + band(JAM, firm_jam) * ROOMS + band(ROOM, ways))
        count = add(out, count, AT.centre_room + limit % KING * ROOMS + band(ROOM, limit - centre))
        count = add(out, count, AT.copy + ((rank - ACE) * 5 + copies_beneath) * LEVELS + level)
        count = add(out, count, AT.step + steps + band(STEP[rank], beneath), beneath != NO_CARD)
        count = add(out, count, AT.skip + steps + band(STEP[rank], second_beneath), second_beneath != NO_CARD)
        beneath, second_beneath = rank, beneath
    add_worst(table, memo, worst, worst_depth, worst_free, out, first)
    return count


@jitable
def add_worst(table: Table, memo: np.ndarray, jam: int, depth: int, free: int, out: np.ndarray, count: int) -> None:
    """A final jam above eight must be dug out: how long can that wait, and how near to possible is it now?"""
    stock, at_depth, is_blocked, jam_now = table.stock_size, band(DEPTH, depth) * JAMS, jam > SAILS, 0
    if is_blocked:
        drawn, drawn_count = free - unseen_tally(table), CARDS - stock - table.waste_size + depth
        limit = largest_centre(drawn - corner_tally(table))
        jam_now = remembered_jams(memo, drawn, drawn_count, table.centre_size, limit)[1]
    count = add(out, count, AT.worst_jam + band(STAGE, stock) * JAMS + band(JAM, jam))
    count = add(out, count, AT.worst_depth + at_depth + band(JAM, jam))
    count = add(out, count, AT.worst_slack + at_depth + band(JAM, max(0, stock + SAILS + 3 - jam)), is_blocked)
    add(out, count, AT.worst_now + at_depth + band(JAM, jam_now), is_blocked)


@jitable
def remembered_jams(memo: np.ndarray, tally: int, count: int, centre: int, limit: int) -> tuple[int, int, int]:
    """Most of the waste stays as it is from one position to the next, so its jams are looked up."""
    key = tally << 8 | centre << 6 | limit  # A tally's lowest four bits are 0, and both sizes are below 64.
    entry = memo[np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> MEMO_SHIFT]
    if entry[0] != key:
        entry[0] = key
        entry[1], entry[2], entry[3] = jams(tally, count, centre, limit)
    return entry[1], entry[2], entry[3]


@jitable
def turns_up(table: Table, legal: int) -> int:
    """A draw does. So does a play from the reserve, if its gap is refilled from the stock."""
    refills_from_stock = table.refill == AUTO and table.waste_size == 0 and table.stock_size > 0
    return legal & (only(DRAW) | (FROM_RESERVE if refills_from_stock else 0))


FROM_RESERVE = only(rules.RESERVE_TO_CENTRE) | sum(only(WASTE_TO_CORNER + rank) for rank in range(ACE, KING + 1))


@jitable
def begin_move(table: Table, deck: np.ndarray, action: int) -> None:
    """Such a play is much like leaving the gap open, and then drawing."""
    if action != DRAW:
        table.refill = rules.OPTIONAL
        rules.apply(table, deck, action)


@jitable
def is_jammed(unused: Any, table: Table) -> bool:
    """With the stock empty, a final jam above eight loses the game."""
    free, free_count = BOTH_PACKS, CARDS
    for depth in range(table.waste_size - 1, -1, -1):
        free, free_count = free - one(rank_of(table.waste[depth])), free_count - 1
        if held(free, free_count, table.centre_size) > SAILS:
            return True
    return False


FEATURES = Features(GROUPS, 128 + 7 * STOCK, write, turns_up, begin_move, is_jammed)

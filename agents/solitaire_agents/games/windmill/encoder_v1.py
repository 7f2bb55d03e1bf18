"""Version 1 of the sparse input features for Windmill's networks.

Each group of inputs is a lookup array of input numbers. A position activates one entry of a group for each item that
the group describes, such as one entry per reserve card. Counts are first grouped into ranges, called *bands*.

A waste card's *jam* is the number of cards that the reserve would have to hold when that card comes to the top of the
waste. The reserve has eight places, so a larger jam means trouble. solitaire_env.games.windmill.counting defines the
kinds of jam, and a *tally*.
"""

import numpy as np

from solitaire_agents.networks.encoder import MEMO_SIZE, Encoder, Numbering, add, bands
from solitaire_env.core.bits import has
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
    jams,
    largest_centre,
    one,
    unseen_tally,
)  # fmt: skip
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import CARDS, GAP, STOCK

JAM, JAMS = bands(0, 3, 5, 6, 7, 8, 9, 10, 11, 13, 15, 17, 20, 24, 30, 40)
WAIT, WAITS = bands(0, 1, 2, 3, 4, 6, KING)
SIZE, SIZES = bands(*range(12), *range(12, 96, 4))
STAGE, STAGES = bands(0, 2, 6, 12, 22, 40)  # The stage of the game, by the number of cards in the stock.
DEPTH, DEPTHS = bands(0, 1, 2, 4, 8, 16)
LEVEL, LEVELS = bands(0, 2, 7)  # The top, the middle and the bottom of the waste.
NEAR, NEARS = bands(0, 1, 2, 3, 5, 9, STOCK)  # The last band is for a rank that is not in the waste.
ROOM, ROOMS = bands(0, 1, 2, 3, 5, 8, 13, 20)
FEW, FEWS = bands(0, 1, 2, 4)
TOP_CARDS, DIG_CARDS = 4, 7
IN_RESERVE, UNSEEN_COUNTS = 3, 9  # A rank has 0, 1 or more cards in the reserve, and 0 to 8 in the stock.
RISE = np.array([[(below - above) % KING for below in range(16)] for above in range(16)], np.uint8)

# A card's *kind* combines two numbers: how many cards the centre needs before it (an axis of size KING), and how many
# the nearest corner needs before it (an axis of size WAITS).
INPUTS = Numbering()
CENTRE_SIZE = INPUTS.group("centre_size", 53)
STOCK_SIZE = INPUTS.group("stock_size", SIZES)
WASTE_SIZE = INPUTS.group("waste_size", SIZES)
GAPS = INPUTS.group("gaps", SAILS + 1, 2, STAGES)
CORNER = INPUTS.group("corner", KING + 1, KING)
RESERVE_KIND = INPUTS.group("reserve_kind", KING, WAITS)
UNSEEN = INPUTS.group("unseen", KING, UNSEEN_COUNTS, IN_RESERVE)
UNSEEN_AHEAD = INPUTS.group("unseen_ahead", KING, UNSEEN_COUNTS)
CENTRE_SUPPLY = INPUTS.group("centre_supply", KING, IN_RESERVE, 2, NEARS)
CORNER_SUPPLY = INPUTS.group("corner_supply", WAITS, IN_RESERVE, NEARS, FEWS)
TOP_KIND = INPUTS.group("top_kind", TOP_CARDS, KING, WAITS)
TOP_RANK = INPUTS.group("top_rank", TOP_CARDS, KING, IN_RESERVE)
JAM_NOW = INPUTS.group("jam_now", DIG_CARDS, JAMS)
FIRM_JAM_NOW = INPUTS.group("firm_jam_now", DIG_CARDS, JAMS)
WORST_JAM = INPUTS.group("worst_jam", STAGES, JAMS)
WORST_DEPTH = INPUTS.group("worst_depth", DEPTHS, JAMS)
WORST_SLACK = INPUTS.group("worst_slack", DEPTHS, JAMS)
WORST_NOW = INPUTS.group("worst_now", DEPTHS, JAMS)
FINAL_JAM = INPUTS.group("jam", STAGES, JAMS, LEVELS)
FIRM_JAM = INPUTS.group("firm_jam", JAMS, JAMS)
WAYS = INPUTS.group("ways", JAMS, ROOMS)
CENTRE_ROOM = INPUTS.group("centre_room", KING, ROOMS)
COPY = INPUTS.group("copy", KING, 5, LEVELS)
STEP = INPUTS.group("step", DEPTHS, KING)
SKIP = INPUTS.group("skip", DEPTHS, KING)

NOWHERE_NEAR = sum((NEARS - 1) * one(rank) for rank in range(KING + 1))
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier for Fibonacci hashing. The top bits of a key times this number give the key's row in the memo."""
MEMO_SHIFT = np.uint64(64 - (MEMO_SIZE - 1).bit_length())


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    """Write the numbers of the position's active inputs to `out`, and return the number of slots used.

    The waste's cards come last, from the bottom up, so that most inputs stay in the same slots after a move.
    """
    ahead = AHEAD[np.uint8(table.centre_size)]
    needs = rules.corner_needs(table)
    reserve = rules.reserve_tally(table)
    count = add_sizes(table, ahead, reserve, out, 0)
    count = add_reserve(table, ahead, needs, out, count)
    count = add_supplies(table, ahead, needs, reserve, out, count)
    count = add_waste_tops(table, ahead, needs, reserve, out, count)
    count = add_jams_now(table, memo, out, count)
    return add_waste(table, memo, out, count)


@jitable
def band(table: np.ndarray, number: int) -> np.uint8:
    return table[np.uint8(number)]


@jitable
def wait_band(needs: int, rank: int) -> np.uint8:
    return band(WAIT, corner_wait(needs, rank))


@jitable
def add_sizes(table: Table, ahead: np.ndarray, reserve: int, out: np.ndarray, count: int) -> int:
    count = add(out, count, CENTRE_SIZE[table.centre_size])
    count = add(out, count, STOCK_SIZE[band(SIZE, table.stock_size)])
    count = add(out, count, WASTE_SIZE[band(SIZE, table.waste_size)])
    count = add(out, count, GAPS[count_in(reserve, GAP), table.restricted, band(STAGE, table.stock_size)])
    for corner in range(CORNERS):
        count = add(out, count, CORNER[table.corner_sizes[corner], ahead[ACE]])
    return count


@jitable
def add_reserve(table: Table, ahead: np.ndarray, needs: int, out: np.ndarray, count: int) -> int:
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        count = add(out, count, RESERVE_KIND[ahead[rank], wait_band(needs, rank)], rank != GAP)
    return count


@jitable
def add_supplies(table: Table, ahead: np.ndarray, needs: int, reserve: int, out: np.ndarray, count: int) -> int:
    """Add inputs for each rank: how soon the foundations need it, and where its cards are."""
    nearest = NOWHERE_NEAR  # Packed like a tally: for each rank, the depth band of its topmost waste card.
    for depth in range(table.waste_size - 1, -1, -1):
        rank = rank_of(table.waste[np.uint8(depth)])
        nearest += (int(np.int64(band(NEAR, depth))) - count_in(nearest, rank)) * one(rank)
    for rank in range(ACE, KING + 1):
        unseen = table.unseen_ranks[rank]
        in_reserve = min(count_in(reserve, rank), 2)
        near = count_in(nearest, rank)
        count = add(out, count, UNSEEN[rank - ACE, unseen, in_reserve])
        count = add(out, count, UNSEEN_AHEAD[ahead[rank], unseen])
        count = add(out, count, CENTRE_SUPPLY[ahead[rank], in_reserve, has(needs, rank - 1), near])
        count = add(out, count, CORNER_SUPPLY[wait_band(needs, rank), in_reserve, near, band(FEW, unseen)])
    return count


@jitable
def add_waste_tops(table: Table, ahead: np.ndarray, needs: int, reserve: int, out: np.ndarray, count: int) -> int:
    for depth in range(TOP_CARDS):
        rank = rank_of(table.waste[depth])
        in_reserve = min(count_in(reserve, rank), 2)
        count = add(out, count, TOP_KIND[depth, ahead[rank], wait_band(needs, rank)], rank != NO_CARD)
        count = add(out, count, TOP_RANK[depth, rank - ACE, in_reserve], rank != NO_CARD)
    return count


@jitable
def add_jams_now(table: Table, memo: np.ndarray, out: np.ndarray, count: int) -> int:
    """Add inputs for each of the waste's top cards: its jam if the player dug down to it now, without drawing.

    A card's *jam* is the number of cards that the reserve must hold when that card is on top of the waste.
    """
    free = BOTH_PACKS - unseen_tally(table)
    free_count = CARDS - table.stock_size
    corners = corner_tally(table)
    for depth in range(DIG_CARDS, table.waste_size):
        free, free_count = free - one(rank_of(table.waste[depth])), free_count - 1
    limit = largest_centre(free - corners)
    for depth in range(DIG_CARDS - 1, -1, -1):
        rank = rank_of(table.waste[depth])
        jam = 0
        firm_jam = 0
        if rank != NO_CARD:
            free, free_count = free - one(rank), free_count - 1
            limit = min(limit, centre_limit(free - corners, rank))
            jam, firm_jam, _ = remembered_jams(memo, free, free_count, table.centre_size, limit)
        count = add(out, count, JAM_NOW[depth, band(JAM, jam)], rank != NO_CARD)
        count = add(out, count, FIRM_JAM_NOW[depth, band(JAM, firm_jam)], rank != NO_CARD)
    return count


@jitable
def add_waste(table: Table, memo: np.ndarray, out: np.ndarray, first: int) -> int:
    """Add inputs for every waste card, and return the new count.

    They give the card's rank relative to the cards below, and its *jam* once the whole stock is drawn: the number of
    cards that the reserve must hold when that card is on top of the waste.

    The first four slots, starting at `first`, are for the inputs that describe the worst jam.
    """
    corners = corner_tally(table)
    centre = table.centre_size
    stage = band(STAGE, table.stock_size)
    free = BOTH_PACKS
    free_count = CARDS
    limit = largest_centre(BOTH_PACKS - corners)
    worst, worst_depth, worst_free = 0, 0, BOTH_PACKS
    count = first + 4
    beneath = NO_CARD
    second_beneath = NO_CARD
    for depth in range(table.waste_size - 1, -1, -1):
        rank = rank_of(table.waste[np.uint8(depth)])
        level = band(LEVEL, depth)
        deep = band(DEPTH, depth)
        copies_beneath = min(8 - count_in(free, rank), 4)
        free, free_count = free - one(rank), free_count - 1
        limit = min(limit, centre_limit(free - corners, rank))
        jam, firm_jam, ways = remembered_jams(memo, free, free_count, centre, limit)
        if jam > worst:
            worst, worst_depth, worst_free = jam, depth, free
        count = add(out, count, FINAL_JAM[stage, band(JAM, jam), level])
        count = add(out, count, FIRM_JAM[band(JAM, jam), band(JAM, firm_jam)], firm_jam != jam)
        count = add(out, count, WAYS[band(JAM, firm_jam), band(ROOM, ways)])
        count = add(out, count, CENTRE_ROOM[limit % KING, band(ROOM, limit - centre)])
        count = add(out, count, COPY[rank - ACE, copies_beneath, level])
        count = add(out, count, STEP[deep, RISE[rank, beneath]], beneath != NO_CARD)
        count = add(out, count, SKIP[deep, RISE[rank, second_beneath]], second_beneath != NO_CARD)
        beneath, second_beneath = rank, beneath
    add_worst(table, memo, worst, worst_depth, worst_free, out, first)
    return count


@jitable
def add_worst(table: Table, memo: np.ndarray, jam: int, depth: int, free: int, out: np.ndarray, count: int) -> None:
    """Add the inputs for the waste card with the worst final jam.

    That is the card that needs the most places in the reserve to uncover, once the whole stock is drawn.

    If it needs more than eight, the card must be dug out before the stock runs out. Two of the inputs then say how long
    the digging can be postponed, and how close it is to being possible now.
    """
    stock = table.stock_size
    deep = band(DEPTH, depth)
    is_blocked = jam > SAILS
    jam_now = 0
    if is_blocked:
        drawn = free - unseen_tally(table)
        drawn_count = CARDS - stock - table.waste_size + depth
        limit = largest_centre(drawn - corner_tally(table))
        jam_now = remembered_jams(memo, drawn, drawn_count, table.centre_size, limit)[1]
    count = add(out, count, WORST_JAM[band(STAGE, stock), band(JAM, jam)])
    count = add(out, count, WORST_DEPTH[deep, band(JAM, jam)])
    count = add(out, count, WORST_SLACK[deep, band(JAM, max(0, stock + SAILS + 3 - jam))], is_blocked)
    add(out, count, WORST_NOW[deep, band(JAM, jam_now)], is_blocked)


@jitable
def remembered_jams(memo: np.ndarray, tally: int, count: int, centre: int, limit: int) -> tuple[int, int, int]:
    """Return `jams(...)`, cached in `memo`. Most of the waste is unchanged from one position to the next."""
    key = tally << 8 | int(centre) << 6 | int(limit)  # A tally's lowest four bits are 0, and both sizes are below 64.
    entry = memo[(np.uint64(key) * GOLDEN_RATIO) >> MEMO_SHIFT]
    if entry[0] != key:
        entry[0] = key
        entry[1], entry[2], entry[3] = jams(tally, count, centre, limit)
    return entry[1], entry[2], entry[3]


ENCODER = Encoder(INPUTS.groups, 128 + 7 * STOCK, write)

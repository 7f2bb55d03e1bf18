"""The value network of expert-v0: the chance of winning Windmill from a position in which the player is about to draw.

It is frozen, with its features and the order of its sums, so that expert-v0 keeps its moves.
The network is a plain MLP on counts of features, whose first layer adds up rows instead of multiplying.
"""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.core.weights import Weights
from solitaire_env.core.bits import has, only
from solitaire_env.core.cards import ACE, KING, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import BOTH_PACKS, count_in, held, one, unseen_tally
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import CARDS, CORNERS, GAP, SAILS, corner_needs, reserve_tally

WIDE, NARROW = 128, 32
TOP_CARDS, WAITS, BANDS, SIZES = 4, 7, 6, 24
MAX_ACTIVE = 640

# A card's kind is how far it is ahead of the centre, with how long it must wait for a corner.
KINDS = KING * WAITS
WAIT_CLASS = np.array([0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 5, 5, 5, 6], np.uint8)
DEPTH_BAND = np.array([0, 1, 2, 2, 3, 3, 3, 3] + [4] * 8 + [5] * 80, np.uint8)
STEP = np.array([[(below - above) % KING for below in range(16)] for above in range(16)], np.uint8)

# solitaire_env.games.windmill.counting says what a jam is.
JAMS = 16
JAM_CLASS = np.array(
    [0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 9, 10, 10, 11, 11, 11] + [12] * 4 + [13] * 6 + [14] * 10 + [15] * 65,
    np.uint8,
)
STOCK_BAND = np.array([0] * 2 + [1] * 4 + [2] * 6 + [3] * 10 + [4] * 18 + [5] * 56, np.uint8)
DIG_DEPTHS = 6

_GROUPS = {
    "centre": 53,
    "stock_size": SIZES,
    "waste_size": SIZES,
    "gaps": 2 * (SAILS + 1),
    "corner": (KING + 1) * KING,
    "unseen": KING * 9,
    "unseen_ahead": KING * 9,
    "reserve_kind": KINDS,
    "reserve_copy": KING * 3,
    "reserve_rank": KING,
    "top_kind": TOP_CARDS * KINDS,
    "top_rank": TOP_CARDS * KING,
    "shallowest": BANDS * KING,
    "waste_step": BANDS * KING,
    "waste_skip": BANDS * KING,
    "last_jam": BANDS * JAMS,
    "worst_jam": BANDS * JAMS,
    "worst_jam_depth": BANDS * JAMS,
    "worst_slack": BANDS * JAMS,
    "dig_jam": (DIG_DEPTHS + 1) * JAMS,
}
*_STARTS, FEATURES = np.cumsum([0, *_GROUPS.values()]).tolist()
AT: Any = namedtuple("Starts", _GROUPS)(*_STARTS)


class Network(NamedTuple):
    """Each matrix has a row for each input, then the bias, then zeros. The last three arrays are scratch space."""

    first: np.ndarray
    second: np.ndarray
    third: np.ndarray
    active: np.ndarray
    wide: np.ndarray
    narrow: np.ndarray

    def with_own_scratch(self) -> "Network":
        return self._replace(active=self.active.copy(), wide=self.wide.copy(), narrow=self.narrow.copy())


def new_network(weights: Weights) -> Network:
    padded = (np.vstack([weight.T, bias, 0 * bias]) for weight, bias in weights.layers("value"))
    first, second, third = (matrix.copy("C") for matrix in padded)
    scratch = np.zeros(MAX_ACTIVE, np.uint16), np.zeros(WIDE, np.float32), np.zeros(NARROW, np.float32)
    return Network(first, second, third, *scratch)


@jitable
def list_features(table: Table, active: np.ndarray) -> int:
    """Write the position's features to `active`, each as often as it occurs, and return how many there are."""
    ahead, needs = AHEAD[np.uint8(table.centre_size)], corner_needs(table)
    count = add_sizes(table, ahead, active, 0)
    count = add_unseen(table, ahead, active, count)
    count = add_reserve(table, ahead, needs, active, count)
    count = add_waste(table, ahead, needs, active, count)
    return add_jams(table, active, count)


@jitable
def add(active: np.ndarray, count: int, feature: int) -> int:
    active[count] = feature
    return count + 1


@jitable
def kind_of(rank: int, ahead: np.ndarray, needs: int) -> int:
    return int(ahead[rank]) * WAITS + int(WAIT_CLASS[corner_wait(needs, rank)])


@jitable
def add_sizes(table: Table, ahead: np.ndarray, active: np.ndarray, count: int) -> int:
    count = add(active, count, AT.centre + table.centre_size)
    count = add(active, count, AT.stock_size + table.stock_size // 4)
    count = add(active, count, AT.waste_size + min(table.waste_size, 9 + table.waste_size // 4, SIZES - 1))
    count = add(active, count, AT.gaps + 2 * count_in(reserve_tally(table), GAP) + table.restricted)
    for corner in range(CORNERS):
        count = add(active, count, AT.corner + int(table.corner_sizes[corner]) * KING + int(ahead[ACE]))
    return count


@jitable
def add_unseen(table: Table, ahead: np.ndarray, active: np.ndarray, count: int) -> int:
    for rank in range(ACE, KING + 1):
        count = add(active, count, AT.unseen + (rank - ACE) * 9 + table.unseen_ranks[rank])
        count = add(active, count, AT.unseen_ahead + int(ahead[rank]) * 9 + table.unseen_ranks[rank])
    return count


@jitable
def add_reserve(table: Table, ahead: np.ndarray, needs: int, active: np.ndarray, count: int) -> int:
    listed = 0
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        if rank != GAP:
            count = add(active, count, AT.reserve_kind + kind_of(rank, ahead, needs))
            count = add(active, count, AT.reserve_copy + int(ahead[rank]) * 3 + min(count_in(listed, rank), 2))
            count = add(active, count, AT.reserve_rank + rank - ACE)
            listed += one(rank)
    return count


@jitable
def add_waste(table: Table, ahead: np.ndarray, needs: int, active: np.ndarray, count: int) -> int:
    """The top cards; how deep each rank first lies; and the step in rank from each card to the two beneath it."""
    ranks_above = 0
    for depth in range(table.waste_size):
        rank, band = rank_of(table.waste[depth]), int(DEPTH_BAND[depth]) * KING
        if depth < TOP_CARDS:
            count = add(active, count, AT.top_kind + depth * KINDS + kind_of(rank, ahead, needs))
            count = add(active, count, AT.top_rank + depth * KING + rank - ACE)
        if not has(ranks_above, rank):
            count = add(active, count, AT.shallowest + band + int(ahead[rank]))
            ranks_above |= only(rank)
        if depth + 1 < table.waste_size:
            count = add(active, count, AT.waste_step + band + int(STEP[rank, rank_of(table.waste[depth + 1])]))
        if depth + 2 < table.waste_size:
            count = add(active, count, AT.waste_skip + band + int(STEP[rank, rank_of(table.waste[depth + 2])]))
    return count


@jitable
def add_jams(table: Table, active: np.ndarray, count: int) -> int:
    """Every waste card's final jam, the top few cards' jams now, and the worst final jam."""
    unseen, stock, centre = unseen_tally(table), table.stock_size, table.centre_size
    stock_band = int(STOCK_BAND[stock]) * JAMS
    free, free_count, worst, worst_depth = BOTH_PACKS, CARDS, 0, 0  # The cards not yet counted as buried.
    count = add(active, count, AT.dig_jam + int(JAM_CLASS[held(free - unseen, free_count - stock, centre)]))
    for depth in range(table.waste_size - 1, -1, -1):
        free, free_count = free - one(rank_of(table.waste[depth])), free_count - 1
        jam = held(free, free_count, centre)
        count = add(active, count, AT.last_jam + stock_band + int(JAM_CLASS[jam]))
        if jam > worst:
            worst, worst_depth = jam, depth
        if 0 < depth <= DIG_DEPTHS:
            jam_now = held(free - unseen, free_count - stock, centre)
            count = add(active, count, AT.dig_jam + depth * JAMS + int(JAM_CLASS[jam_now]))

    # Each card drawn adds at most one to a jam. So the slack is about how long the worst can wait to be dug out.
    slack = max(0, stock + SAILS + 3 - worst) if worst > SAILS else 0
    depth_band = int(DEPTH_BAND[worst_depth]) * JAMS
    count = add(active, count, AT.worst_jam + stock_band + int(JAM_CLASS[worst]))
    count = add(active, count, AT.worst_jam_depth + depth_band + int(JAM_CLASS[worst]))
    return add(active, count, AT.worst_slack + depth_band + int(JAM_CLASS[slack]))


@jitable
def win_chance(network: Network, table: Table) -> float:
    return 1 / (1 + math.exp(-log_odds(network, table)))


@jitable
def log_odds(network: Network, table: Table) -> float:
    """Sums are taken in a fixed order, so that every machine gets the same bits."""
    first, second, third, active, wide, narrow = network
    count = list_features(table, active)
    active[count] = FEATURES  # The bias, and then rows of zeros to fill the last group of four.
    for i in range(count + 1, count + 4):
        active[i] = FEATURES + 1
    for unit in range(len(wide)):
        wide[unit] = 0
    for i in range(0, count + 1, 4):
        a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
        for unit in range(len(wide)):
            wide[unit] += (first[a, unit] + first[b, unit]) + (first[c, unit] + first[d, unit])
    for unit in range(len(narrow)):
        narrow[unit] = second[WIDE, unit]
    for source in range(WIDE):
        strength = max(wide[source], np.float32(0))
        for unit in range(len(narrow)):
            narrow[unit] += strength * second[source, unit]
    logit = third[NARROW, 0]
    for source in range(NARROW):
        logit += max(narrow[source], np.float32(0)) * third[source, 0]
    return logit

"""The value network: the chance of winning Windmill from a position in which the player is about to draw.

It is a plain MLP on counts of features. Few are non-zero, so the first layer adds up rows instead of multiplying.
Shipped weights depend on these features: a change to them needs a new version beside this one.
"""

import math
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.weights import Weights
from solitaire_agents.windmill.counting import BOTH_PACKS, most_placed, tally_of
from solitaire_env.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.game import Table
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import CARDS, CORNERS, SAILS, corner_needs
from solitaire_env.jit import jitable

WIDE, NARROW = 128, 32
TOP_CARDS, WAITS, BANDS, SIZES = 4, 7, 6, 24
MAX_ACTIVE = 640

# A card's kind is how far it is ahead of the centre, with how long it must wait for a corner.
KINDS = KING * WAITS
WAIT_CLASS = np.array([0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 5, 5, 5, 6], np.uint8)
DEPTH_BAND = np.array([0, 1, 2, 2, 3, 3, 3, 3] + [4] * 8 + [5] * 80, np.uint8)
STEP = np.array([[(below - above) % KING for below in range(16)] for above in range(16)], np.uint8)

# How many cards would be left with nowhere to go, in classes; the reserve holds 8.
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

    def for_another_thread(self) -> "Network":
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
    active[0] = AT.centre + table.centre_size
    active[1] = AT.stock_size + (table.stock_size >> 2)
    active[2] = AT.waste_size + min(table.waste_size, 9 + (table.waste_size >> 2), SIZES - 1)
    count = 4
    for corner in range(CORNERS):
        active[count] = AT.corner + int(table.corner_sizes[corner]) * KING + int(ahead[ACE])
        count += 1
    for rank in range(ACE, KING + 1):
        active[count] = AT.unseen + (rank - ACE) * 9 + table.unseen_ranks[rank]
        active[count + 1] = AT.unseen_ahead + int(ahead[rank]) * 9 + table.unseen_ranks[rank]
        count += 2

    gaps = copies = 0
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        if rank == NO_CARD:
            gaps += 1
            continue
        active[count] = AT.reserve_kind + int(ahead[rank]) * WAITS + int(WAIT_CLASS[corner_wait(needs, rank)])
        active[count + 1] = AT.reserve_copy + int(ahead[rank]) * 3 + min(copies >> 4 * rank & 15, 2)
        active[count + 2] = AT.reserve_rank + rank - ACE
        copies += 1 << 4 * rank
        count += 3
    active[3] = AT.gaps + 2 * gaps + table.restricted

    ranks_above = 0
    for depth in range(table.waste_size):
        rank, band = rank_of(table.waste[depth]), int(DEPTH_BAND[depth]) * KING
        if depth < TOP_CARDS:
            kind = int(ahead[rank]) * WAITS + int(WAIT_CLASS[corner_wait(needs, rank)])
            active[count] = AT.top_kind + depth * KINDS + kind
            active[count + 1] = AT.top_rank + depth * KING + rank - ACE
            count += 2
        if not ranks_above >> rank & 1:
            active[count] = AT.shallowest + band + int(ahead[rank])
            ranks_above |= 1 << rank
            count += 1
        if depth + 1 < table.waste_size:
            active[count] = AT.waste_step + band + int(STEP[rank, rank_of(table.waste[depth + 1])])
            count += 1
        if depth + 2 < table.waste_size:
            active[count] = AT.waste_skip + band + int(STEP[rank, rank_of(table.waste[depth + 2])])
            count += 1
    return add_jams(table, active, count)


@jitable
def add_jams(table: Table, active: np.ndarray, count: int) -> int:
    """To uncover a waste card, all above it must be placed or held. How many must be held: at the end, and now?"""
    unseen = 0
    for rank in range(ACE, KING + 1):
        unseen += int(table.unseen_ranks[rank]) << 4 * rank
    stock_band = int(STOCK_BAND[table.stock_size]) * JAMS
    cards, size, worst, worst_depth = BOTH_PACKS, CARDS, 0, 0
    active[count] = AT.dig_jam + int(
        JAM_CLASS[size - table.stock_size - most_placed(cards - unseen, table.centre_size)]
    )
    count += 1
    for depth in range(table.waste_size - 1, -1, -1):
        cards, size = cards - tally_of(table.waste[depth]), size - 1
        jam = size - most_placed(cards, table.centre_size)
        active[count] = AT.last_jam + stock_band + int(JAM_CLASS[jam])
        count += 1
        if jam > worst:
            worst, worst_depth = jam, depth
        if 0 < depth <= DIG_DEPTHS:
            jam = size - table.stock_size - most_placed(cards - unseen, table.centre_size)
            active[count] = AT.dig_jam + depth * JAMS + int(JAM_CLASS[jam])
            count += 1
    depth_band = int(DEPTH_BAND[worst_depth]) * JAMS
    active[count] = AT.worst_jam + stock_band + int(JAM_CLASS[worst])
    active[count + 1] = AT.worst_jam_depth + depth_band + int(JAM_CLASS[worst])
    active[count + 2] = (
        AT.worst_slack + depth_band + int(JAM_CLASS[max(0, table.stock_size + SAILS + 3 - worst)]) * (worst > SAILS)
    )
    return count + 3


@jitable
def win_chance(network: Network, table: Table) -> float:
    return 1 / (1 + math.exp(-log_odds(network, table)))


@jitable
def log_odds(network: Network, table: Table) -> float:
    """Sums are taken in a fixed order, so that every machine gets the same bits."""
    first, second, third, active, wide, narrow = network
    count = list_features(table, active)
    active[count] = FEATURES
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

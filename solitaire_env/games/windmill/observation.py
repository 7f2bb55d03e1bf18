"""What a Windmill player knows, as numbers. docs/windmill.md explains each part.

Parts named `..._ahead` are indexed by how far a rank lies ahead of the one that the centre needs.
"""

from typing import Any

import numpy as np

from solitaire_env.bits import lowest
from solitaire_env.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.game import Table, observation_dtype
from solitaire_env.games.windmill.rules import CORNERS, SAILS, STOCK, corner_needs
from solitaire_env.jit import jitable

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


@jitable
def corner_wait(needs: int, rank: int) -> int:
    """How many cards a corner takes before one needs `rank`; KING if all have passed it."""
    return lowest(needs >> rank | 1 << KING)


@jitable
def observe(table: Table, out: Any) -> None:
    ahead, needs = AHEAD[np.uint8(table.centre_size)], corner_needs(table)
    out.centre_needs[np.uint8(table.centre_size) % np.uint8(KING)] = 1
    for rank in range(ACE, KING + 1):
        out.unseen_ahead[ahead[rank]] = np.float32(table.unseen_ranks[rank]) * np.float32(1 / 4)

    # An empty place adds 0 somewhere instead of being skipped: random play mispredicts branches.
    gaps = 0
    for sail in range(SAILS):
        rank = rank_of(table.reserve[sail])
        out.reserve[rank - ACE] += np.float32(rank != NO_CARD)
        out.reserve_ahead[ahead[rank]] += np.float32(rank != NO_CARD)
        out.reserve_corner_waits[min(corner_wait(needs, rank), LONG_WAIT)] += np.float32(rank != NO_CARD) / 2
        gaps += rank == NO_CARD
    for corner in range(CORNERS):
        need = KING - int(table.corner_sizes[corner]) & 15
        out.corners_need[need - ACE] += np.float32(need != NO_CARD)
        out.corner_tops_ahead[ahead[need + 1]] += np.float32(need != KING)

    for depth in range(STOCK + 1):
        out.waste[depth] = np.float32(np.int8(rank_of(table.waste[depth]))) * np.float32(1 / KING)
    for depth in range(min(table.waste_size, NEAR_CARDS) - 1, -1, -1):
        out.waste_nearness_ahead[ahead[rank_of(table.waste[depth])]] = 1 - depth * (1 / NEAR_CARDS)
    for depth in range(min(table.waste_size, TOP_CARDS)):
        rank = rank_of(table.waste[depth])
        out.waste_tops_ahead[depth, ahead[rank]] = 1
        out.waste_corner_nearness[depth] = NEARNESS[corner_wait(needs, rank)]
        out.waste_reserve_copies[depth] = out.reserve[rank - ACE]
        beneath = rank_of(table.waste[depth + 1])
        out.waste_runs[depth, 0] = beneath == (ACE if rank == KING else rank + 1)
        out.waste_runs[depth, 1] = beneath == rank - 1 != NO_CARD
    out.waste_top[rank_of(table.waste[0]) - ACE] = table.waste_size > 0

    out.centre_size = table.centre_size * (1 / 26)
    out.corner_cards = (table.foundation_cards - table.centre_size) * (1 / 26)
    out.stock_size = table.stock_size * (1 / 48)
    out.waste_size = table.waste_size * (1 / 16)
    out.gaps = gaps * (1 / 2)
    out.restricted = table.restricted

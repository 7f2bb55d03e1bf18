"""Windmill's "tops" observation, which shows only the waste's top card, as a person would see it.

The agent has to remember the cards beneath. docs/windmill.md describes each slice.
"""

from typing import Any

import numpy as np

from solitaire_env.core.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.core.game import FleetingObservation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import FULL_CENTRE, IN_CENTRE
from solitaire_env.games.windmill.observation import INDEX, IS_CARD
from solitaire_env.games.windmill.rules import ACTIONS, CORNERS, SAILS

OBSERVATION = observation_dtype(
    centre_top=KING,
    centre=KING,
    corner_tops=KING,
    corners=KING,
    reserve=KING,
    waste_top=KING,
    last_card=KING,
    last_action=len(ACTIONS),
    stock_size=(),
    waste_size=(),
    restricted=(),
)

# For each size of the centre and of a corner: how many cards of each rank the pile holds, divided by 4.
CENTRE_COUNTS = np.ascontiguousarray(IN_CENTRE[ACE : KING + 1, : FULL_CENTRE + 1].T / 4, np.float32)
CORNER_COUNTS = np.array(
    [[rank > KING - size for rank in range(ACE, KING + 1)] for size in range(KING + 1)], np.float32
)
CORNER_COUNTS /= 4


@jitable
def observe(table: Table, out: Any) -> None:
    add_card(out.centre_top, rank_of(table.centre_top))
    add_counts(out.centre, CENTRE_COUNTS[np.uint8(table.centre_size)])
    for corner in range(CORNERS):
        size = int(table.corner_sizes[corner])
        add_card(out.corner_tops, KING + 1 - size)
        add_counts(out.corners, CORNER_COUNTS[np.uint8(size)])
    for sail in range(SAILS):
        add_card(out.reserve, rank_of(table.reserve[sail]))
    add_card(out.waste_top, rank_of(table.waste[0]))
    add_card(out.last_card, rank_of(table.last_card))
    out.last_action[np.uint8(table.last_action)] = table.last_card != NO_CARD
    out.stock_size = table.stock_size * (1 / 48)
    out.waste_size = table.waste_size * (1 / 16)
    out.restricted = table.restricted


@jitable
def add_card(section: np.ndarray, rank: int) -> None:
    """Add 1 to a rank's entry in a slice of the observation. A value that is not a rank, such as NO_CARD, adds 0."""
    section[min(INDEX[rank], KING - 1)] += IS_CARD[rank]


@jitable
def add_counts(section: np.ndarray, counts: np.ndarray) -> None:
    for index in range(KING):
        section[index] += counts[index]


TOPS = FleetingObservation(OBSERVATION, (0.0, 8.0), observe)

"""Klondike's "features" observation: the standard observation, followed by hand-engineered features.

Many of the features describe what each legal move would achieve. docs/klondike.md describes them all.
"""

from typing import Any

import numpy as np

from solitaire_env.core.bits import has, lowest, size_of, without
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike import observation as standard
from solitaire_env.games.klondike.card_sets import ACES, KINGS, hosts_of
from solitaire_env.games.klondike.counting import (
    Survey,
    bridges,
    is_unwanted,
    most_face_down,
    movable_blockers,
    playable_from_stock,
    survey,
    survey_after,
    useful_from_stock,
)
from solitaire_env.games.klondike.rules import ACTIONS, CARDS, STOCK, legal, next_card

LIMIT = 2.0
NEARNESS = np.array([[1 / 2, 1 / 4, 1] * (STOCK // 3), [1] * STOCK], np.float32)
"""NEARNESS[table.draw, index] is how close the stock card at that index is to being within reach.

When drawing three, every third card is within reach, and playing an earlier card moves a card one index forward.
"""

OBSERVATION = observation_dtype(
    **{name: standard.OBSERVATION[name].shape for name in standard.OBSERVATION.names or ()},
    nearness=CARDS,
    digs=len(ACTIONS),
    useful_gain=len(ACTIONS),
    playable_gain=len(ACTIONS),
    unwanted=4,
    needed_in_stock=4,
    counts=13,
)


@jitable
def observe(table: Table, out: Any) -> None:
    # Call both before writing any output, so that the compiler can share the work that they have in common.
    seen, moves = survey(table), legal(table)
    standard.observe(table, out)
    nearness = NEARNESS[np.uint8(table.draw)]
    for place in range(table.stock_size):
        out.nearness[standard.INDEX[np.uint8(table.stock[place])]] = nearness[place]
    for suit in range(4):
        out.unwanted[suit] = is_unwanted(table, next_card(table, suit))
        out.needed_in_stock[suit] = has(seen.stock, next_card(table, suit))
    describe_moves(table, seen, moves, out)
    write_counts(seen, out.counts)


@jitable
def scaled(count: int, unit: float) -> float:
    return min(max(count * unit, -LIMIT), LIMIT)


@jitable
def describe_moves(table: Table, now: Survey, untried: int, out: Any) -> None:
    movable, useful, playable = movable_blockers(now), useful_from_stock(now), playable_from_stock(now)
    while untried:
        action = lowest(untried)
        after, untried = survey_after(table, now, action), without(untried, action)
        moved, freed = now.blockers & ~after.blockers, movable_blockers(after) & ~movable
        if moved | freed:
            out.digs[action] = (6 + most_face_down(table, moved or freed)) * (1 / 6 if moved else 1 / 12)
        left = after.stock  # This leaves out the card being played, which counts as neither a gain nor a loss.
        out.useful_gain[action] = scaled(size_of(useful_from_stock(after)) - size_of(useful & left), 1)
        out.playable_gain[action] = scaled(size_of(playable_from_stock(after)) - size_of(playable & left), 1 / 2)


@jitable
def write_counts(seen: Survey, out: np.ndarray) -> None:
    has_a_place = seen.taken | seen.needed
    stuck = seen.blockers & ~has_a_place
    groups = (
        seen.blockers,
        movable_blockers(seen),
        stuck & KINGS,
        hosts_of(stuck) & seen.hidden,
        bridges(seen),
        bridges(seen) & seen.taken,
        useful_from_stock(seen),
        playable_from_stock(seen),
        seen.stock & has_a_place,
        seen.stock & ACES,
        seen.hidden & has_a_place,
        seen.hidden & seen.needed,
        seen.bottoms & has_a_place,
    )
    for i in range(len(groups)):
        out[i] = scaled(size_of(groups[i]), 1 / 4)


FEATURES = Observation(OBSERVATION, (-LIMIT, LIMIT), observe)

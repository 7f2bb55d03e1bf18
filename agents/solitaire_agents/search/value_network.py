"""A network that tells the chance of winning from a sparse list of features, for any game.

Its first layer is the sum of one row for each feature. Positions that are looked at one after another share most of
their features, so the sum is kept, and only the rows that differ are exchanged, as chess programs' NNUE networks do.
Sums are taken in a fixed order, so that every machine gets the same bits.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.depth_first import never_dead, prune_nothing
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable

NO_FEATURE = 0
NARROW = 32
"""The width of the second layer."""
MEMO_SIZE = 2**10


def bands(*starts: int) -> tuple[np.ndarray, int]:
    """A lookup table from a number to its band, and how many bands there are."""
    return (np.searchsorted(starts, np.arange(256), "right") - 1).astype(np.uint8), len(starts)


@jitable
def nothing_moves(table: Table, deck: np.ndarray, action: int) -> None:
    pass


class Features(NamedTuple):
    """What a game supplies to the value learner and its search. The functions are jitable."""

    groups: Mapping[str, int]
    """How many features each group has. They are numbered from 1, in this order."""
    slots: int
    """The most that one position can have."""
    write: Callable[[Table, np.ndarray, np.ndarray], int]
    """`(table, memo, out) -> count` lists the features of a position in which a card is about to be turned up.

    It is fastest if a feature keeps its place in `out` from move to move, with NO_FEATURE in the places not needed.
    `memo` is MEMO_SIZE rows of four integers, all 0 at first, for results that the game wants to keep between calls,
    or as scratch space.
    """
    turns_up: Callable[[Table, int], int]
    """`(table, legal) -> actions`: those of the legal moves that turn up a card. None may turn up two."""
    begin_move: Callable[[Table, np.ndarray, int], None] = nothing_moves
    """`(table, deck, action)` makes the part of such a move that comes before its card is turned up."""
    is_dead: Callable[[Any, Table], bool] = never_dead
    """`(unused, table)`, once no card is hidden: true only if the game cannot be won. It speeds up the endgame."""
    prune: Callable[[Table, int], int] = prune_nothing
    """`(table, legal) -> actions`: some of the legal moves, among which is a best one for any hidden cards."""
    never_delays: bool = False
    """Whether a move that turns up a card is as good now as after other moves, which could as well follow it."""

    @property
    def rows(self) -> int:
        return 1 + sum(self.groups.values())

    def __str__(self) -> str:
        return " ".join(f"{name}:{size}" for name, size in self.groups.items())


class Layers(NamedTuple):
    """Each matrix has a row for each of its inputs. The first one's row NO_FEATURE stays 0."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    third: np.ndarray
    third_bias: np.ndarray


class Sums(NamedTuple):
    """One thread's scratch space."""

    wanted: np.ndarray
    """The features of the position in question."""
    summed: np.ndarray
    """Those that `wide` is the sum of."""
    summed_count: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    wide: np.ndarray
    firing: np.ndarray
    narrow: np.ndarray
    memo: np.ndarray


def aligned(array: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, which makes adding its rows much faster."""
    room = np.empty(array.size + 16, np.float32)
    start = -room.ctypes.data % 64 // room.itemsize
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def read_layers(arrays: Mapping[str, np.ndarray]) -> Layers:
    return Layers(*(aligned(arrays[name]) for name in Layers._fields))


def new_sums(layers: Layers, features: Features) -> Sums:
    wanted, summed, added, removed = np.zeros((4, features.slots + 1), np.uint16)
    firing, memo = np.zeros(len(layers.first_bias) + 4, np.uint16), np.zeros((MEMO_SIZE, 4), np.int64)
    wide, narrow = aligned(layers.first_bias), aligned(layers.second_bias)
    return Sums(wanted, summed, np.zeros(1, np.int64), added, removed, wide, firing, narrow, memo)


@jitable
def start_afresh(layers: Layers, sums: Sums) -> None:
    """Empty the sum, so that its rounding does not depend on what was looked at before."""
    for unit in range(len(sums.wide)):
        sums.wide[unit] = layers.first_bias[unit]
    for slot in range(sums.summed_count[0]):
        sums.summed[slot] = NO_FEATURE
    sums.summed_count[0] = 0


@jitable
def log_odds(layers: Layers, sums: Sums, count: int) -> float:
    """The log odds of winning from the position whose `count` features are in `sums.wanted`."""
    exchange_rows(layers.first, sums, list_changes(sums, count))
    second_layer(layers, sums)
    total = layers.third_bias[0]
    for unit in range(NARROW):
        total += max(sums.narrow[unit], np.float32(0)) * layers.third[unit]
    return total


@jitable
def list_changes(sums: Sums, count: int) -> int:
    wanted, summed, changes = sums.wanted, sums.summed, np.uint64(0)
    for slot in range(count, sums.summed_count[0]):
        wanted[slot] = NO_FEATURE
    for slot in range(max(count, sums.summed_count[0])):
        # Always written, and kept only if they differ: a branch here would be mispredicted.
        sums.added[changes], sums.removed[changes] = wanted[slot], summed[slot]
        changes += np.uint64(wanted[slot] != summed[slot])
        summed[slot] = wanted[slot]
    sums.added[changes] = sums.removed[changes] = NO_FEATURE
    sums.summed_count[0] = count
    return int(np.int64(changes))


@jitable
def exchange_rows(rows: np.ndarray, sums: Sums, changes: int) -> None:
    wide, added, removed = sums.wide, sums.added, sums.removed
    for i in range(0, changes, 2):  # Two at a time, so that the sum is read and written half as often.
        a, b, c, d = rows[added[i]], rows[removed[i]], rows[added[i + 1]], rows[removed[i + 1]]
        for unit in range(len(wide)):
            wide[unit] += (a[unit] - b[unit]) + (c[unit] - d[unit])


@jitable
def second_layer(layers: Layers, sums: Sums) -> None:
    """Most of the first layer's units are below 0 and pass nothing on, so only the others' rows are added."""
    wide, firing, narrow, rows, count = sums.wide, sums.firing, sums.narrow, layers.second, 0
    for unit in range(len(wide)):
        firing[np.uint64(count)] = unit
        count += wide[unit] > 0
    for unit in range(len(narrow)):
        narrow[unit] = layers.second_bias[unit]
    for i in range(0, count, 4):  # Four at a time, of which the last few may count for nothing.
        a, b, c, d = rows[firing[i]], rows[firing[i + 1]], rows[firing[i + 2]], rows[firing[i + 3]]
        x, y = wide[firing[i]], wide[firing[i + 1]] * np.float32(i + 1 < count)
        z, w = wide[firing[i + 2]] * np.float32(i + 2 < count), wide[firing[i + 3]] * np.float32(i + 3 < count)
        for unit in range(len(narrow)):
            narrow[unit] += (x * a[unit] + y * b[unit]) + (z * c[unit] + w * d[unit])

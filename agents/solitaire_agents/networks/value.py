"""The value network: the chance of winning from a position in which a card is about to be turned up, for any game.

Its first layer is sparse. Positions that are looked at one after another share most of their inputs, so the sum is
kept, and only the rows that differ are exchanged, as chess programs' NNUE networks do.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.encoder import NO_INPUT, Encoder, new_memo
from solitaire_agents.networks.sparse import aligned
from solitaire_env.core.game import Table
from solitaire_env.core.jit import UNBOUND, generic, jitable

write_inputs: Any = UNBOUND

NARROW = 32
"""The width of the second layer."""


class Layers(NamedTuple):
    """Each matrix has a row for each of its inputs. The first one's row NO_INPUT stays 0."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    third: np.ndarray
    third_bias: np.ndarray


class Sums(NamedTuple):
    """One thread's scratch space."""

    layers: Layers
    wanted: np.ndarray
    """The inputs of the position in question."""
    summed: np.ndarray
    """Those that `wide` is the sum of."""
    summed_count: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    wide: np.ndarray
    firing: np.ndarray
    narrow: np.ndarray
    memo: np.ndarray


def read_layers(arrays: Mapping[str, np.ndarray]) -> Layers:
    return Layers(*(aligned(arrays[name]) for name in Layers._fields))


class ValueNetwork(NamedTuple):
    """A scorer for the search."""

    encoder: Encoder
    layers: Layers

    def bindings(self) -> dict[str, Any]:
        return {"score": log_odds, "start_afresh": start_afresh, "write_inputs": self.encoder.write}

    def new_scratch(self) -> Sums:
        layers = self.layers
        wanted, summed, added, removed = np.zeros((4, self.encoder.slots + 1), np.uint16)
        wide, firing = aligned(layers.first_bias), np.zeros(len(layers.first_bias) + 4, np.uint16)
        changing = summed, np.zeros(1, np.int64), added, removed, wide, firing, aligned(layers.second_bias)
        return Sums(layers, wanted, *changing, new_memo())


@jitable
def start_afresh(sums: Sums) -> None:
    """Empty the sum, so that its rounding does not depend on what was looked at before."""
    for unit in range(len(sums.wide)):
        sums.wide[unit] = sums.layers.first_bias[unit]
    for slot in range(sums.summed_count[0]):
        sums.summed[slot] = NO_INPUT
    sums.summed_count[0] = 0


@generic
def log_odds(sums: Sums, table: Table) -> float:
    """The log odds of winning."""
    layers = sums.layers
    exchange_rows(layers.first, sums, list_changes(sums, write_inputs(table, sums.memo, sums.wanted)))
    second_layer(layers, sums)
    total = layers.third_bias[0]
    for unit in range(NARROW):
        total += max(sums.narrow[unit], np.float32(0)) * layers.third[unit]
    return total


@jitable
def list_changes(sums: Sums, count: int) -> int:
    wanted, summed, changes = sums.wanted, sums.summed, np.uint64(0)
    for slot in range(count, sums.summed_count[0]):
        wanted[slot] = NO_INPUT
    for slot in range(max(count, sums.summed_count[0])):
        # Always written, and kept only if they differ: a branch here would be mispredicted.
        sums.added[changes], sums.removed[changes] = wanted[slot], summed[slot]
        changes += np.uint64(wanted[slot] != summed[slot])
        summed[slot] = wanted[slot]
    sums.added[changes] = sums.removed[changes] = NO_INPUT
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

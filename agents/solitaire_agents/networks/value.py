"""The value network: an afterstate's win probability, for any game.

An *afterstate* is a position in which a card is about to be turned up. The first layer is sparse. Afterstates that are
scored one after another share most of their inputs, so an accumulator keeps that layer's sum, and only the rows that
differ are exchanged, as in chess programs' NNUE networks.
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


class Parameters(NamedTuple):
    """Named as in weight files. Each matrix has a row for each of its inputs. The first one's row NO_INPUT stays 0."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    third: np.ndarray
    third_bias: np.ndarray


class Accumulator(NamedTuple):
    """The first layer's sum for the last afterstate, with the rest of one thread's scratch space."""

    parameters: Parameters
    wanted: np.ndarray
    """The inputs of the afterstate in question."""
    summed: np.ndarray
    """Those that `wide` is the sum of."""
    summed_count: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    wide: np.ndarray
    """The first layer's units."""
    firing: np.ndarray
    """The numbers of those that are above 0."""
    narrow: np.ndarray
    """The second layer's units."""
    memo: np.ndarray
    """The encoder's."""


def read_parameters(arrays: Mapping[str, np.ndarray]) -> Parameters:
    return Parameters(*(aligned(arrays[name]) for name in Parameters._fields))


class ValueNetwork(NamedTuple):
    """A `Scorer` for the compiled search."""

    encoder: Encoder
    parameters: Parameters

    def bindings(self) -> dict[str, Any]:
        return {"score": log_odds, "start_afresh": start_afresh, "write_inputs": self.encoder.write}

    def new_scratch(self) -> Accumulator:
        parameters = self.parameters
        slots = self.encoder.slots + 1  # Rows are exchanged in pairs,
        units = len(parameters.first_bias) + 4  # and added in fours.
        return Accumulator(
            parameters,
            wanted=np.zeros(slots, np.uint16),
            summed=np.zeros(slots, np.uint16),
            summed_count=np.zeros(1, np.int64),
            added=np.zeros(slots, np.uint16),
            removed=np.zeros(slots, np.uint16),
            wide=aligned(parameters.first_bias),
            firing=np.zeros(units, np.uint16),
            narrow=aligned(parameters.second_bias),
            memo=new_memo(),
        )


@jitable
def start_afresh(accumulator: Accumulator) -> None:
    """Empty the sum, so that its rounding does not depend on what was scored before."""
    for unit in range(len(accumulator.wide)):
        accumulator.wide[unit] = accumulator.parameters.first_bias[unit]
    for slot in range(accumulator.summed_count[0]):
        accumulator.summed[slot] = NO_INPUT
    accumulator.summed_count[0] = 0


@generic
def log_odds(accumulator: Accumulator, afterstate: Table) -> float:
    """The log odds of winning."""
    parameters = accumulator.parameters
    inputs = write_inputs(afterstate, accumulator.memo, accumulator.wanted)
    changes = list_changes(accumulator, inputs)
    exchange_rows(parameters.first, accumulator, changes)
    second_layer(parameters, accumulator)
    total = parameters.third_bias[0]
    for unit in range(NARROW):
        total += max(accumulator.narrow[unit], np.float32(0)) * parameters.third[unit]
    return total


@jitable
def list_changes(accumulator: Accumulator, inputs: int) -> int:
    """List the slots in which the wanted inputs differ from the summed ones, and return how many do."""
    wanted = accumulator.wanted
    summed = accumulator.summed
    changes = np.uint64(0)  # An unsigned index spares Numba's check for a negative one.
    for slot in range(inputs, accumulator.summed_count[0]):
        wanted[slot] = NO_INPUT
    for slot in range(max(inputs, accumulator.summed_count[0])):
        # Always written, and kept only if they differ: a branch here would be mispredicted.
        accumulator.added[changes] = wanted[slot]
        accumulator.removed[changes] = summed[slot]
        changes += np.uint64(wanted[slot] != summed[slot])
        summed[slot] = wanted[slot]
    accumulator.added[changes] = accumulator.removed[changes] = NO_INPUT
    accumulator.summed_count[0] = inputs
    return int(np.int64(changes))


@jitable
def exchange_rows(rows: np.ndarray, accumulator: Accumulator, changes: int) -> None:
    wide = accumulator.wide
    for i in range(0, changes, 2):  # Two at a time, so that the sum is read and written half as often.
        new, old = rows[accumulator.added[i]], rows[accumulator.removed[i]]
        next_new, next_old = rows[accumulator.added[i + 1]], rows[accumulator.removed[i + 1]]
        for unit in range(len(wide)):
            wide[unit] += (new[unit] - old[unit]) + (next_new[unit] - next_old[unit])


@jitable
def second_layer(parameters: Parameters, accumulator: Accumulator) -> None:
    """Most of the first layer's units are below 0 and pass nothing on, so only the others' rows are added."""
    wide = accumulator.wide
    firing = accumulator.firing
    narrow = accumulator.narrow
    rows = parameters.second
    count = 0
    for unit in range(len(wide)):
        firing[np.uint64(count)] = unit
        count += wide[unit] > 0
    for unit in range(len(narrow)):
        narrow[unit] = parameters.second_bias[unit]
    for i in range(0, count, 4):  # Four at a time. Those past the count get no weight.
        row_a, row_b, row_c, row_d = rows[firing[i]], rows[firing[i + 1]], rows[firing[i + 2]], rows[firing[i + 3]]
        a = wide[firing[i]]
        b = wide[firing[i + 1]] * np.float32(i + 1 < count)
        c = wide[firing[i + 2]] * np.float32(i + 2 < count)
        d = wide[firing[i + 3]] * np.float32(i + 3 < count)
        for unit in range(len(narrow)):
            narrow[unit] += (a * row_a[unit] + b * row_b[unit]) + (c * row_c[unit] + d * row_d[unit])

"""The value network, which estimates an afterstate's win probability in any game.

An *afterstate* is a position in which a card is about to be turned up. The network's first layer is sparse: it sums one
row of weights for each active input. Afterstates that are scored one after another share most of their inputs. So an
accumulator keeps that sum, and only the rows that differ are added and subtracted, as in chess engines' NNUE networks.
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
"""The number of units in the second layer."""


class Parameters(NamedTuple):
    """The weights and biases of the three layers, under the names that weight files use.

    Each matrix has one row for each input of its layer. Row `NO_INPUT` of `first` is always 0.
    """

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    third: np.ndarray
    third_bias: np.ndarray


class Accumulator(NamedTuple):
    """One thread's working memory: the first layer's sum for the position last scored, and scratch arrays."""

    parameters: Parameters
    wanted: np.ndarray
    """The active inputs of the position that is being scored."""
    summed: np.ndarray
    """The inputs whose rows are currently summed in `wide`."""
    summed_count: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    wide: np.ndarray
    """The values of the first layer's units, before the ReLU."""
    firing: np.ndarray
    """The indices of the first layer's units that are above 0."""
    narrow: np.ndarray
    """The values of the second layer's units, before the ReLU."""
    memo: np.ndarray
    """The encoder's cache, which `Encoder.write` describes."""


def read_parameters(arrays: Mapping[str, np.ndarray]) -> Parameters:
    return Parameters(*(aligned(arrays[name]) for name in Parameters._fields))


class ValueNetwork(NamedTuple):
    """The value network in the form that the compiled search calls. It implements the `Scorer` protocol."""

    encoder: Encoder
    parameters: Parameters

    def bindings(self) -> dict[str, Any]:
        return {"score": log_odds, "start_afresh": start_afresh, "write_inputs": self.encoder.write}

    def new_scratch(self) -> Accumulator:
        parameters = self.parameters
        slots = self.encoder.slots + 1  # One spare slot, because rows are exchanged in pairs.
        units = len(parameters.first_bias) + 4  # Spare units, because their rows are added in fours.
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
    """Reset the accumulator's sum, so that rounding errors do not depend on which positions were scored earlier."""
    for unit in range(len(accumulator.wide)):
        accumulator.wide[unit] = accumulator.parameters.first_bias[unit]
    for slot in range(accumulator.summed_count[0]):
        accumulator.summed[slot] = NO_INPUT
    accumulator.summed_count[0] = 0


@generic
def log_odds(accumulator: Accumulator, afterstate: Table) -> float:
    """Return the network's estimate of the log odds of winning from a position just before a card is revealed."""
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
    """Fill `added` and `removed` with the inputs that changed since the last position, and return their number."""
    wanted = accumulator.wanted
    summed = accumulator.summed
    changes = np.uint64(0)  # With an unsigned index, Numba skips its check for negative indices.
    for slot in range(inputs, accumulator.summed_count[0]):
        wanted[slot] = NO_INPUT
    for slot in range(max(inputs, accumulator.summed_count[0])):
        # Write the pair every time, but advance only if it differs. An `if` here would often be mispredicted.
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
    for i in range(0, changes, 2):  # Exchange two at a time, so that the sum is read and written half as often.
        new, old = rows[accumulator.added[i]], rows[accumulator.removed[i]]
        next_new, next_old = rows[accumulator.added[i + 1]], rows[accumulator.removed[i + 1]]
        for unit in range(len(wide)):
            wide[unit] += (new[unit] - old[unit]) + (next_new[unit] - next_old[unit])


@jitable
def second_layer(parameters: Parameters, accumulator: Accumulator) -> None:
    """Compute the second layer. The ReLU zeroes most of the first layer's units, so their rows are skipped."""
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
    for i in range(0, count, 4):  # Add four rows at a time. Any rows beyond `count` are multiplied by 0.
        row_a, row_b, row_c, row_d = rows[firing[i]], rows[firing[i + 1]], rows[firing[i + 2]], rows[firing[i + 3]]
        a = wide[firing[i]]
        b = wide[firing[i + 1]] * np.float32(i + 1 < count)
        c = wide[firing[i + 2]] * np.float32(i + 2 < count)
        d = wide[firing[i + 3]] * np.float32(i + 3 < count)
        for unit in range(len(narrow)):
            narrow[unit] += (a * row_a[unit] + b * row_b[unit]) + (c * row_c[unit] + d * row_d[unit])

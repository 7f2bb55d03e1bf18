"""The sparse first layer of every network that reads an encoder's input features.

Like torch's `EmbeddingBag`, the layer has one row of weights for each input, and its output for a position is the sum
of the rows of the inputs that are active. The rows are added in a fixed order, so every machine gets identical results.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.encoder import NO_INPUT, Encoder, new_memo
from solitaire_env.core.game import Table
from solitaire_env.core.jit import UNBOUND, compiled, generic, jitable

write_inputs: Any = UNBOUND


class Bags(NamedTuple):
    """The active inputs of a batch of positions. One position's list of inputs is called its bag.

    Position i's bag is `numbers[starts[i] : ends[i]]`, padded with `NO_INPUT` to a multiple of four entries.
    """

    numbers: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def take(self, positions: np.ndarray) -> "Bags":
        return Bags(self.numbers, self.starts[positions], self.ends[positions])

    def first(self, count: int) -> "Bags":
        """Return the first `count` bags, in a copy that has no unused space."""
        return Bags(self.numbers[: self.ends[:count].max(initial=0)].copy(), self.starts[:count], self.ends[:count])

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """Run the layer forwards: for each position, return the sum of the weight rows of its active inputs."""
        sums = aligned_zeros((len(self.starts), rows.shape[1]))
        compiled(sum_rows)(self, rows, sums)
        return sums

    def spread(self, gradients: np.ndarray, row_gradients: np.ndarray) -> np.ndarray:
        """Run the layer backwards: add each position's gradient to `row_gradients` at each of its active inputs.

        Return the indices of the rows that received a gradient.
        """
        is_used = np.zeros(len(row_gradients), np.bool_)
        compiled(spread_to_rows)(self, gradients, row_gradients, is_used)
        return np.flatnonzero(is_used)


def new_bags(count: int, slots: int) -> Bags:
    """Allocate empty bags for `count` positions, each with up to `slots` active inputs."""
    return Bags(np.empty(count * (slots + 4), np.uint16), *np.zeros((2, count), np.int64))


def joined_bags(batches: Sequence[Bags]) -> Bags:
    numbers, starts, ends = map(np.concatenate, zip(*batches, strict=True))
    batch_offsets = np.cumsum([0, *(len(batch.numbers) for batch in batches[:-1])])
    offsets = batch_offsets.repeat([len(batch.starts) for batch in batches])
    return Bags(numbers, starts + offsets, ends + offsets)


def encode(encoder: Encoder, tables: np.ndarray) -> Bags:
    bags = new_bags(len(tables), encoder.slots)
    compiled(encode_tables, write_inputs=encoder.write)(tables, new_memo(), bags)
    return bags


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Return a float32 array of zeros that starts on a cache line, which makes adding its rows much faster."""
    size = int(np.prod(shape))
    room = np.zeros(size + 16, np.float32)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape)
    copy[...] = array
    return copy


@generic
def encode_tables(tables: np.ndarray, memo: np.ndarray, bags: Bags) -> None:
    for i in range(len(tables)):
        encode_table(tables[i], memo, bags, i, NO_INPUT)


@generic
def encode_table(table: Table, memo: np.ndarray, bags: Bags, position: int, extra: int) -> None:
    """Fill the bag at index `position` with a table's active inputs, and with `extra` unless it is `NO_INPUT`."""
    room = bags.numbers[bags.ends[position - 1] if position else 0 :]
    count = write_inputs(table, memo, room)
    room[count] = extra
    fill_bag(bags, position, room[: count + 1])


@jitable
def fill_bag(bags: Bags, position: int, slots: np.ndarray) -> None:
    """Copy the non-empty `slots` into the bag at index `position`. Bags must be filled in order of their index."""
    numbers = bags.numbers
    start = bags.ends[position - 1] if position else 0
    end = np.uint64(start)
    for number in slots:
        numbers[end] = number
        end += np.uint64(number != NO_INPUT)
    while end % np.uint64(4):
        numbers[end] = NO_INPUT
        end += np.uint64(1)
    bags.starts[position], bags.ends[position] = start, end


def sum_rows(bags: Bags, rows: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        own = bags.numbers[bags.starts[i] : bags.ends[i]]
        total = sums[i]
        for slot in range(0, len(own), 4):  # Add four rows at a time, so that the sum is read and written less often.
            a, b, c, d = rows[own[slot]], rows[own[slot + 1]], rows[own[slot + 2]], rows[own[slot + 3]]
            for unit in range(len(total)):
                total[unit] += (a[unit] + b[unit]) + (c[unit] + d[unit])


def spread_to_rows(bags: Bags, gradients: np.ndarray, row_gradients: np.ndarray, is_used: np.ndarray) -> None:
    for i in range(len(gradients)):
        gradient = gradients[i]
        for number in bags.numbers[bags.starts[i] : bags.ends[i]]:
            if number != NO_INPUT:
                is_used[number] = True
                row = row_gradients[number]
                for unit in range(len(gradient)):
                    row[unit] += gradient[unit]

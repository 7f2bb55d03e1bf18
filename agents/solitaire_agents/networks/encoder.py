"""Encoders, which turn a position into the sparse input features that a network reads.

An encoder has a numbered *input* for each fact that may be true of a position, such as "a reserve card is two ranks
above the centre". For a given position, it lists the inputs that are active (true). Trained weights depend on every
detail of their encoder, so never change an encoder: add a new version beside the old one.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable

NO_INPUT = 0
MAX_INPUTS = 2**16
MEMO_SIZE = 2**10


class Encoder(NamedTuple):
    """Turns a position into a list of active binary inputs, for the value network and for PPO with sparse features."""

    groups: Mapping[str, int]
    """The number of inputs in each named group. Inputs are numbered from 1, group by group in this order."""
    slots: int
    """The largest number of entries that `write` can produce for one position."""
    write: Callable[[Table, np.ndarray, np.ndarray], int]
    """A jitable `(table, memo, out) -> count` that writes a position's active inputs to `out[:count]`.

    The network is fastest if each input keeps its index in `out` from one move to the next, with 0 in unused entries.
    `memo` is an array of 1,024 rows of four integers, initially 0. Use it to cache results between calls, or as scratch
    space.
    """

    @property
    def rows(self) -> int:
        """The number of weight rows in a network's first layer: one for each input, and row 0 for "no input"."""
        return 1 + sum(self.groups.values())

    def __str__(self) -> str:
        return " ".join(f"{name}:{size}" for name, size in self.groups.items())


class Numbering:
    """Assigns consecutive numbers to an encoder's inputs, one named group at a time.

    Args:
        after: An earlier version of the encoder. Its groups keep their numbers, and new groups follow them.
    """

    def __init__(self, after: Encoder | None = None) -> None:
        self.groups = dict(after.groups) if after else {}
        """The size of each group declared so far, by name. Pass it to `Encoder` as `groups`."""

    def group(self, name: str, *shape: int) -> np.ndarray:
        """Declare the next group of inputs.

        Args:
            name: The group's name.
            *shape: The size of each of the group's dimensions. The group has one input for each combination.

        Returns:
            An array of that shape, which holds the number of each input.
        """
        first = 1 + sum(self.groups.values())
        self.groups[name] = size = math.prod(shape)
        return np.arange(first, first + size, dtype=np.uint16).reshape(shape)


def new_memo() -> np.ndarray:
    return np.zeros((MEMO_SIZE, 4), np.int64)


def bands(*starts: int) -> tuple[np.ndarray, int]:
    """Make a lookup table that sorts the numbers 0 to 255 into consecutive ranges, called bands.

    Args:
        *starts: The lowest number of each band, in increasing order.

    Returns:
        An array that maps each number to the index of its band, and the number of bands.
    """
    return (np.searchsorted(starts, np.arange(256), "right") - 1).astype(np.uint8), len(starts)


@jitable
def add(out: np.ndarray, count: int, number: int, holds: bool = True) -> int:
    """Append one input to an encoder's output. Call this from the encoder's `write` function.

    Args:
        out: The array of inputs that is being filled.
        count: How many entries of `out` are filled so far.
        number: The number of the input.
        holds: Whether the input is active. If not, 0 is written instead, so that later inputs keep their indices.

    Returns:
        The new count, which is `count + 1`.
    """
    out[np.uint64(count)] = number if holds else NO_INPUT
    return count + 1

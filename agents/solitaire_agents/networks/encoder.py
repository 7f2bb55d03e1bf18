"""What a sparse network reads of a position.

An encoder has a numbered *input* for each fact that may hold, such as "a reserve card lies two ahead of the centre",
and lists those that do. Weights depend on every detail of theirs, so a change is a new version beside the old.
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
    """Lists the numbers of the inputs that hold in a position, for the value learner and for sparse PPO."""

    groups: Mapping[str, int]
    """How many inputs each group has. They are numbered from 1, in this order."""
    slots: int
    """The most that one position can have."""
    write: Callable[[Table, np.ndarray, np.ndarray], int]
    """A jitable `(table, memo, out) -> count`, which writes a position's inputs to the start of `out`.

    It is fastest if an input keeps its place in `out` from move to move, with 0 in the places not needed.
    `memo` is 1,024 rows of four integers, all 0 at first, for results to keep between calls, or as scratch space.
    """

    @property
    def rows(self) -> int:
        """How many a network's first layer has: one for each input, and one for none."""
        return 1 + sum(self.groups.values())

    def __str__(self) -> str:
        return " ".join(f"{name}:{size}" for name, size in self.groups.items())


class Numbering:
    """Declares an encoder's groups in turn. A later version may go on `after` an earlier one's."""

    def __init__(self, after: Encoder | None = None) -> None:
        self.groups = dict(after.groups) if after else {}

    def group(self, name: str, *shape: int) -> np.ndarray:
        """A table of that shape, which holds the numbers of the group's inputs."""
        first = 1 + sum(self.groups.values())
        self.groups[name] = size = math.prod(shape)
        return np.arange(first, first + size, dtype=np.uint16).reshape(shape)


def new_memo() -> np.ndarray:
    return np.zeros((MEMO_SIZE, 4), np.int64)


def bands(*starts: int) -> tuple[np.ndarray, int]:
    """A lookup table from a number to its band, and how many bands there are."""
    return (np.searchsorted(starts, np.arange(256), "right") - 1).astype(np.uint8), len(starts)


@jitable
def add(out: np.ndarray, count: int, number: int, holds: bool = True) -> int:
    """Fill the next slot, and return how many are filled."""
    out[np.uint64(count)] = number if holds else NO_INPUT
    return count + 1

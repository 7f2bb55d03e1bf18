"""The "table" observation, which every game has: the bytes of the public game state, one number per byte."""

import functools
from typing import Any

import numpy as np

from solitaire_env.core.bits import byte_at
from solitaire_env.core.game import Observation, Table, observation_dtype
from solitaire_env.core.jit import jitable


@functools.cache
def table_observation(dtype: np.dtype) -> Observation:
    """Return the "table" observation, the raw bytes of the game state, for a game whose states have this dtype."""
    byte_masks = _byte_masks(dtype)

    @jitable
    def observe(table: Table, out: Any) -> None:
        for offset in range(len(byte_masks)):
            out.table[offset] = byte_at(table, offset) & byte_masks[offset]

    # The values lie from 0 to 255. But SB3 loads a saved model only into an env with an equal observation space, and
    # the models of earlier releases were saved with an unbounded one.
    return Observation(observation_dtype(table=dtype.itemsize), (-np.inf, np.inf), observe)


def _byte_masks(dtype: np.dtype) -> np.ndarray:
    """Return 255 for each byte of a record that belongs to a field, and 0 for each byte of padding between fields.

    When NumPy copies records field by field, the padding keeps whatever was in that memory, such as part of a deck.
    """
    masks = np.zeros(dtype.itemsize, np.uint8)
    for field, offset, *_ in (dtype.fields or {}).values():
        masks[offset : offset + field.itemsize] = 255
    return masks

"""A set of positions' keys with a fixed size. It may forget a key, which costs time but never a wrong answer."""

import numpy as np

from solitaire_env.core.jit import jitable


def new_transpositions(bits: int) -> np.ndarray:
    """Room for 2**bits keys. The last element is the salt that all are stored with."""
    return np.zeros(2**bits + 1, np.uint64)


@jitable
def forget_all(seen: np.ndarray) -> None:
    seen[-1] += np.uint64(1)


def forget(seen: np.ndarray, keys: np.ndarray) -> None:
    seen[keys & np.uint64(len(seen) - 2)] = 0


@jitable
def is_new(seen: np.ndarray, key: np.uint64) -> bool:
    """Add a key, and say whether it was missing."""
    slot = key & np.uint64(len(seen) - 2)
    salted = key + seen[-1]
    new = seen[slot] != salted
    seen[slot] = salted
    return new

"""A transposition table: a fixed-size set of the keys of visited positions.

A new key may overwrite an old one. The search then repeats some work, but its answer is still correct.
"""

import numpy as np

from solitaire_env.core.jit import jitable


def new_transpositions(bits: int) -> np.ndarray:
    """Return an empty set with 2**bits slots. The extra last element is a salt that is added to every stored key."""
    return np.zeros(2**bits + 1, np.uint64)


@jitable
def forget_all(seen: np.ndarray) -> None:
    """Empty the set in constant time, by changing the salt."""
    seen[-1] += np.uint64(1)


def forget(seen: np.ndarray, keys: np.ndarray) -> None:
    seen[keys & np.uint64(len(seen) - 2)] = 0


@jitable
def is_new(seen: np.ndarray, key: np.uint64) -> bool:
    """Add a key to the set, and return True if it was not already there."""
    slot = key & np.uint64(len(seen) - 2)
    salted = key + seen[-1]
    new = seen[slot] != salted
    seen[slot] = salted
    return new

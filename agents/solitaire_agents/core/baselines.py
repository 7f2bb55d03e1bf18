"""The simplest policies, which others are measured against."""

import numpy as np

from solitaire_env.core.bits import below, lowest, size_of, without
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable

__all__ = ["greedy", "random"]


@jitable
def random(table: Table, legal: int, noise: np.uint64) -> int:
    for _ in range(below(noise, size_of(legal))):
        legal = without(legal, lowest(legal))
    return lowest(legal)

"""Deal numbers, their train, validation and test splits, and the shuffle that turns a number into an order of cards.

The shuffle must never change, because a deal number has to mean the same cards in every release.
"""

from typing import Any

import numpy as np

from solitaire_env.core.bits import below, splitmix
from solitaire_env.core.checks import MAX_DEALS, one_of, whole_number
from solitaire_env.core.jit import jitable

LAST_DEAL = 2**64 - 1
FIRST_TRAIN_DEAL = 2**32
SPLITS = {"test": (0, 2**31), "validation": (2**31, FIRST_TRAIN_DEAL), "train": (FIRST_TRAIN_DEAL, LAST_DEAL + 1)}


def deal_numbers(split: str, count: int, start: int = 0) -> range:
    """List consecutive deal numbers from one split. Each number identifies one shuffle of the cards.

    Args:
        split: Which split to take the deals from: "train", "validation" or "test".
        count: How many deal numbers to return.
        start: How many of the split's first deals to skip.

    Returns:
        The deal numbers, for use in `gym.make(..., deals=...)` or `reset(options={"deal": ...})`.
    """
    first, end = SPLITS[one_of("split", split, SPLITS)]
    count = whole_number("the number of deals", count, 0, MAX_DEALS)
    start = whole_number("start", start, 0, end - first - count)
    return range(first + start, first + start + count)


@jitable
def shuffle(cards: np.ndarray, number: Any) -> None:
    """Shuffle the cards in place with Fisher-Yates, starting at the last card. `number` seeds the shuffle."""
    seed = splitmix(number, 0)
    for turn in range(len(cards) - 1):
        last = len(cards) - 1 - turn
        other = below(splitmix(seed, turn), last + 1)
        cards[last], cards[other] = cards[other], cards[last]


@jitable
def next_train_deal(number: np.uint64) -> np.uint64:
    """Return the pseudo-random training deal number that a sub-env of a vector env plays after deal `number`."""
    number = splitmix(number, 1)
    while number < np.uint64(FIRST_TRAIN_DEAL):
        number = splitmix(number, 1)
    return number


def random_train_deals(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(FIRST_TRAIN_DEAL, LAST_DEAL, count, dtype=np.uint64, endpoint=True)

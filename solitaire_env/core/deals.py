"""Deal numbers: their splits, and the shuffle that turns one into a pack. The shuffle must never change."""

from typing import Any

import numpy as np

from solitaire_env.core.bits import below, splitmix
from solitaire_env.core.checks import MAX_DEALS, one_of, whole_number
from solitaire_env.core.jit import jitable

LAST_DEAL = 2**64 - 1
FIRST_TRAIN_DEAL = 2**32
SPLITS = {"test": (0, 2**31), "validation": (2**31, FIRST_TRAIN_DEAL), "train": (FIRST_TRAIN_DEAL, LAST_DEAL + 1)}


def deal_numbers(split: str, count: int, start: int = 0) -> range:
    """List `count` deals of the "test", "validation" or "train" split, skipping its first `start`."""
    first, end = SPLITS[one_of("split", split, SPLITS)]
    count = whole_number("the number of deals", count, 0, MAX_DEALS)
    start = whole_number("start", start, 0, end - first - count)
    return range(first + start, first + start + count)


@jitable
def shuffle(cards: np.ndarray, number: Any) -> None:
    """Shuffle in place: Fisher-Yates from the last card down, on SplitMix64."""
    seed = splitmix(number, 0)
    for turn in range(len(cards) - 1):
        last = len(cards) - 1 - turn
        other = below(splitmix(seed, turn), last + 1)
        cards[last], cards[other] = cards[other], cards[last]


@jitable
def next_train_deal(number: np.uint64) -> np.uint64:
    """The deal that a game of a batch plays after `number`: the next random number that is in the train split."""
    number = splitmix(number, 1)
    while number < np.uint64(FIRST_TRAIN_DEAL):
        number = splitmix(number, 1)
    return number


def random_train_deals(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(FIRST_TRAIN_DEAL, LAST_DEAL, count, dtype=np.uint64, endpoint=True)

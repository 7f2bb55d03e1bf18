"""95% intervals. They take counts and scores, and know no game."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import stats

Interval: TypeAlias = tuple[float, float]

RESAMPLES = 2000
_POWER_FACTOR = (
    1.96 + 0.84
) / 1.96  # A difference must be this many margins for its interval to miss 0 in 80% of tries.


def wilson(wins: int, games: int) -> Interval:
    low, high = stats.binomtest(wins, games).proportion_ci(method="wilson")
    return float(low), float(high)


def paired_difference(both: int, only_this: int, only_other: int, games: int) -> Interval:
    """This win rate less the other's, on the same deals: method 10 of Newcombe, Statist. Med. 17 (1998), 2635-2650."""
    wins, other_wins, neither = both + only_this, both + only_other, games - both - only_this - only_other
    rate, other = wins / games, other_wins / games
    (low, high), (other_low, other_high) = wilson(wins, games), wilson(other_wins, games)

    agreement: float = both * neither - only_this * only_other
    if agreement > 0:
        agreement = max(agreement - games / 2, 0)
    margins = wins * (games - wins) * other_wins * (games - other_wins)
    correlation = agreement / math.sqrt(margins) if margins else 0

    def spread(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * correlation * a * b + b * b, 0))

    return rate - other - spread(rate - low, other_high - other), rate - other + spread(high - rate, other - other_low)


def deals_margins(block_wins: np.ndarray, block_sizes: np.ndarray) -> Interval:
    """How far below and above a mean win rate, or a difference of two, the luck of the deals reaches.

    It bootstraps blocks of deals in place of single ones, which gives the same spread in a time that does not grow.
    """
    games, margins = int(block_sizes.sum()), np.zeros(2)
    if len(block_sizes) > 1:
        ends = stats.bootstrap(
            (block_wins, block_sizes),
            lambda wins, sizes, axis: wins.sum(axis) / sizes.sum(axis),
            paired=True,
            n_resamples=RESAMPLES,
            method="percentile",
            random_state=0,
        ).confidence_interval
        margins = np.abs(np.array(ends) - block_wins.sum() / games)
    # Where nearly all deals went alike, no resample can show what a rare one would do.
    below, above = np.maximum(margins, wilson(0, games)[1])
    return float(below), float(above)


def seeds_margin(*groups: Sequence[float]) -> float:
    """How far the luck of the seeds reaches: Student's margin for each group's mean, added as squares.

    For two groups that is Banerjee's interval (1960). Welch's is too narrow where a group has two or three seeds.
    """
    return math.hypot(*(stats.t.ppf(0.975, len(rates) - 1) * stats.sem(rates) for rates in groups if len(rates) > 1))


def joint_interval(estimate: float, deals: Interval, seeds: float, least: float) -> Interval:
    """The two kinds of luck are independent, so their margins add as squares."""
    return max(estimate - math.hypot(deals[0], seeds), least), min(estimate + math.hypot(deals[1], seeds), 1)


def deals_needed(difference: float, interval: Interval, seeds: float, games: int) -> int | None:
    """About how many deals would show a true difference of this size four times in five. None if no number would."""
    room = (difference / _POWER_FACTOR) ** 2 - seeds**2
    if room <= 0:
        return None
    from_deals = ((interval[1] - interval[0]) / 2) ** 2 - seeds**2
    needed = max(math.ceil(games * from_deals / room), 2 * games)
    return round(needed, 2 - len(str(needed)))

"""95% intervals. They take counts and scores, and know no game."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import TypeAlias

from scipy import stats

Interval: TypeAlias = tuple[float, float]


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


def mean_interval(rates: Sequence[float]) -> Interval:
    """Student's interval for the mean of two or more win rates."""
    half = float(stats.t.ppf(0.975, len(rates) - 1)) * stdev(rates) / math.sqrt(len(rates))
    return max(fmean(rates) - half, 0), min(fmean(rates) + half, 1)

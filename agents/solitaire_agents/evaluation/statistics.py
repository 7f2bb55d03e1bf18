"""95% confidence intervals for win rates, and for differences between win rates.

An argument named `won` is a bool array with one row for each seed (training run) and one column for each deal. A
*margin* is the distance from an estimate to an end of its interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy  # This defers the slow import of scipy.stats until its first use.

Interval: TypeAlias = tuple[float, float]

RESAMPLES = 2000
BLOCKS = 997  # A prime, so that even a list of deals with a repeating pattern is spread evenly over the blocks.
POWER_FACTOR = (1.96 + 0.84) / 1.96
"""How many times its interval's half-width a true difference must be, to be significant in 80% of experiments."""


@dataclass(frozen=True)
class Comparison:
    """The difference between two win rates on the same deals. `Report.compare` returns it."""

    difference: float
    """The first win rate minus the second, as a fraction: 0.05 means five percentage points."""
    interval: Interval
    """The 95% confidence interval of the difference, as (low, high). It is significant if this excludes 0."""
    deals_needed: int | None
    """Roughly how many deals would make the difference significant, if the true difference is the one observed.

    It is None if the difference is significant already, or if more deals alone would not be enough.
    """

    def __str__(self) -> str:
        low, high = self.interval
        points = f"{100 * self.difference:+z.2f} points ({100 * low:+z.2f} to {100 * high:+z.2f})"
        return f"{points}: {doubt(self)}" if low <= 0 <= high else points


def doubt(comparison: Comparison) -> str:
    """Describe a comparison that is not significant, and say what it would take to make it so."""
    if comparison.deals_needed:
        return f"not significant; about {comparison.deals_needed:,} deals would settle it"
    if comparison.difference:
        return "not significant; it would take more runs, not only more deals"
    return "no difference seen"


def win_interval(won: np.ndarray) -> Interval:
    """Return the interval of the mean win rate, allowing for variation between deals and between any seeds."""
    seeds, deals = won.shape
    if seeds == 1:
        return wilson(int(np.count_nonzero(won)), deals)
    of_deals = _deals_margins(_block_wins(won), deals)
    return _joint_interval(float(won.mean()), of_deals, seeds_margin(won.mean(axis=1)), least=0)


def compare(won: np.ndarray, other: np.ndarray) -> Comparison:
    """Compare two mean win rates on the same deals, pairing the results deal by deal."""
    deals = won.shape[1]
    of_seeds = seeds_margin(won.mean(axis=1), other.mean(axis=1))
    if len(won) == len(other) == 1:
        only_this, only_other = won_alone(won, other)
        difference = (only_this - only_other) / deals
        interval = paired_difference(int(np.count_nonzero(won & other)), only_this, only_other, deals)
    else:
        difference = float(won.mean() - other.mean())
        of_deals = _deals_margins(_block_wins(won) - _block_wins(other), deals)
        interval = _joint_interval(difference, of_deals, of_seeds, least=-1)
    is_settled = not interval[0] <= 0 <= interval[1]
    return Comparison(
        difference, interval, None if is_settled else _deals_needed(difference, interval, of_seeds, deals)
    )


def won_alone(won: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    """Return the number of deals that only the first of two agents won, and the number that only the second won."""
    return int(np.count_nonzero(won > other)), int(np.count_nonzero(other > won))


def wilson(wins: int, games: int) -> Interval:
    low, high = scipy.stats.binomtest(wins, games).proportion_ci(method="wilson")
    return float(low), float(high)


def paired_difference(both: int, only_this: int, only_other: int, games: int) -> Interval:
    """Return the interval of one agent's win rate minus another's, when both played the same deals.

    This is method 10 of Newcombe, Statist. Med. 17 (1998), 2635-2650.
    """
    wins, other_wins = both + only_this, both + only_other
    neither = games - both - only_this - only_other
    rate, other = wins / games, other_wins / games
    low, high = wilson(wins, games)
    other_low, other_high = wilson(other_wins, games)

    agreement: float = both * neither - only_this * only_other
    if agreement > 0:
        agreement = max(agreement - games / 2, 0)
    margins = wins * (games - wins) * other_wins * (games - other_wins)
    correlation = agreement / math.sqrt(margins) if margins else 0

    def spread(a: float, b: float) -> float:
        return math.sqrt(max(a * a - 2 * correlation * a * b + b * b, 0))

    return rate - other - spread(rate - low, other_high - other), rate - other + spread(high - rate, other - other_low)


def seeds_margin(*groups: Sequence[float] | np.ndarray) -> float:
    """Return the interval half-width that is due to variation between seeds. Each group has one win rate per seed.

    Student's t margins of the groups' means are combined as the root of their summed squares. For two groups, that
    gives Banerjee's interval (1960). Welch's interval is too narrow when a group has only two or three seeds.
    """
    return math.hypot(
        *(scipy.stats.t.ppf(0.975, len(rates) - 1) * scipy.stats.sem(rates) for rates in groups if len(rates) > 1)
    )


def _block_wins(won: np.ndarray) -> np.ndarray:
    """Return the number of wins in each block of deals, averaged over the seeds. Deal n is in block n % BLOCKS."""
    blocks = range(min(won.shape[1], BLOCKS))
    return np.array([np.count_nonzero(won[:, block::BLOCKS]) for block in blocks]) / len(won)


def _deals_margins(block_wins: np.ndarray, deals: int) -> Interval:
    """Return the lower and upper margins that are due to the sample of deals, for a win rate or a difference.

    The bootstrap resamples blocks of deals instead of single deals. That gives the same spread, and its cost does not
    grow with the number of deals.
    """
    block_sizes = np.array([len(range(block, deals, BLOCKS)) for block in range(len(block_wins))])
    margins = np.zeros(2)
    if len(block_sizes) > 1:
        ends = scipy.stats.bootstrap(
            (block_wins, block_sizes),
            lambda wins, sizes, axis: wins.sum(axis) / sizes.sum(axis),
            paired=True,
            n_resamples=RESAMPLES,
            method="percentile",
            random_state=0,
        ).confidence_interval
        margins = np.abs(np.array(ends) - block_wins.sum() / deals)
    # If nearly all deals had the same result, resampling underestimates the margin. Use that of 0 wins as a floor.
    below, above = np.maximum(margins, wilson(0, deals)[1])
    return float(below), float(above)


def _joint_interval(estimate: float, of_deals: Interval, of_seeds: float, least: float) -> Interval:
    """Return the interval around `estimate`. The deals' and seeds' margins are independent, so their squares add."""
    below, above = (math.hypot(margin, of_seeds) for margin in of_deals)
    return max(estimate - below, least), min(estimate + above, 1)


def _deals_needed(difference: float, interval: Interval, of_seeds: float, deals: int) -> int | None:
    """Estimate how many deals would detect a true difference of this size with 80% power.

    Return None if the variation between seeds is too large for any number of deals to be enough.
    """
    room = (difference / POWER_FACTOR) ** 2 - of_seeds**2
    if room <= 0:
        return None
    from_deals = ((interval[1] - interval[0]) / 2) ** 2 - of_seeds**2
    needed = max(math.ceil(deals * from_deals / room), 2 * deals)
    return round(needed, 2 - len(str(needed)))

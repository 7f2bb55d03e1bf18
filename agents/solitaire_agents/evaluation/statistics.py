"""95% intervals. They take `won`, an array of bools with a row for each seed and a column for each deal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy  # It loads `stats`, which is slow, only when that is used.

Interval: TypeAlias = tuple[float, float]

RESAMPLES = 2000
BLOCKS = 997  # A prime, so that a list of deals with a pattern in it is still spread evenly.
POWER_FACTOR = (1.96 + 0.84) / 1.96
"""A difference must be this many margins for its interval to miss 0 in 80% of tries."""


@dataclass(frozen=True)
class Comparison:
    """Made by `Report.compare`: one win rate less another, as shares of 1."""

    difference: float
    interval: Interval
    deals_needed: int | None
    """If the interval holds 0: about how many deals would settle it, were the true difference the one seen.

    None if it is settled, or if more deals alone would not settle it.
    """

    def __str__(self) -> str:
        low, high = self.interval
        points = f"{100 * self.difference:+z.2f} points ({100 * low:+z.2f} to {100 * high:+z.2f})"
        return f"{points}: {doubt(self)}" if low <= 0 <= high else points


def doubt(comparison: Comparison) -> str:
    """In words, for one whose interval holds 0."""
    if comparison.deals_needed:
        return f"not significant; about {comparison.deals_needed:,} deals would settle it"
    if comparison.difference:
        return "not significant; it would take more runs, not only more deals"
    return "no difference seen"


def win_interval(won: np.ndarray) -> Interval:
    """Of the mean win rate. It counts the luck of the deals and, with more than one, of the seeds."""
    seeds, deals = won.shape
    if seeds == 1:
        return wilson(int(np.count_nonzero(won)), deals)
    of_deals = _deals_margins(_block_wins(won), deals)
    return _joint_interval(float(won.mean()), of_deals, seeds_margin(won.mean(axis=1)), least=0)


def compare(won: np.ndarray, other: np.ndarray) -> Comparison:
    """Deal by deal."""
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
    """How many deals each of two agents won, and the other did not."""
    return int(np.count_nonzero(won > other)), int(np.count_nonzero(other > won))


def wilson(wins: int, games: int) -> Interval:
    low, high = scipy.stats.binomtest(wins, games).proportion_ci(method="wilson")
    return float(low), float(high)


def paired_difference(both: int, only_this: int, only_other: int, games: int) -> Interval:
    """This win rate less the other's, on the same deals: method 10 of Newcombe, Statist. Med. 17 (1998), 2635-2650."""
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
    """How far the luck of the seeds reaches: Student's margin for each group's mean win rate, added as squares.

    For two groups that is Banerjee's interval (1960). Welch's is too narrow where a group has two or three seeds.
    """
    return math.hypot(
        *(scipy.stats.t.ppf(0.975, len(rates) - 1) * scipy.stats.sem(rates) for rates in groups if len(rates) > 1)
    )


def _block_wins(won: np.ndarray) -> np.ndarray:
    """The mean seed's wins in each block. Deal n is in block n % BLOCKS."""
    blocks = range(min(won.shape[1], BLOCKS))
    return np.array([np.count_nonzero(won[:, block::BLOCKS]) for block in blocks]) / len(won)


def _deals_margins(block_wins: np.ndarray, deals: int) -> Interval:
    """How far below and above a mean win rate, or a difference of two, the luck of the deals reaches.

    It bootstraps blocks of deals in place of single ones, which gives the same spread in a time that does not grow.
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
    # Where nearly all deals went alike, no resample can show what a rare one would do.
    below, above = np.maximum(margins, wilson(0, deals)[1])
    return float(below), float(above)


def _joint_interval(estimate: float, of_deals: Interval, of_seeds: float, least: float) -> Interval:
    """The two kinds of luck are independent, so their margins add as squares."""
    below, above = (math.hypot(margin, of_seeds) for margin in of_deals)
    return max(estimate - below, least), min(estimate + above, 1)


def _deals_needed(difference: float, interval: Interval, of_seeds: float, deals: int) -> int | None:
    """About how many deals would show a true difference of this size four times in five. None if no number would."""
    room = (difference / POWER_FACTOR) ** 2 - of_seeds**2
    if room <= 0:
        return None
    from_deals = ((interval[1] - interval[0]) / 2) ** 2 - of_seeds**2
    needed = max(math.ceil(deals * from_deals / room), 2 * deals)
    return round(needed, 2 - len(str(needed)))

"""How one agent did, and how two agents or groups of runs compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from solitaire_agents.evaluation import statistics
from solitaire_agents.evaluation.deal_set import DealSet
from solitaire_agents.evaluation.statistics import Interval
from solitaire_env.core.ruleset import Ruleset

BLOCKS = 997  # A prime, so that a list of deals with a pattern in it is still spread evenly.


class Result:
    """How one agent did."""

    def __init__(self, ruleset: Ruleset, games: int, agent: str, trained_rules: dict[str, Any] | None) -> None:
        self._won, self._trained_rules = DealSet(games), trained_rules
        self._cards = np.zeros(games, np.min_scalar_type(ruleset.cards))
        self._block_wins = np.zeros(min(games, BLOCKS), np.int64)  # Deal n is in block n % BLOCKS.
        self.agent, self.games = agent, games
        self.card_counts = np.zeros(ruleset.cards + 1, np.int64)
        """How many games ended with each number of cards on the foundations."""
        self.seconds = 0.0
        """Of one core, in all."""

    @property
    def won(self) -> np.ndarray:
        """One bool for each deal."""
        return self._won.flags()

    @property
    def cards(self) -> np.ndarray:
        """The cards placed in each deal."""
        return self._cards.astype(np.int64)

    @property
    def wins(self) -> int:
        """How many games were won."""
        return int(self.card_counts[-1])

    @property
    def win_rate(self) -> float:
        """The share of the games that were won."""
        return self.wins / self.games

    @property
    def interval(self) -> Interval:
        """Wilson's 95% interval of the win rate."""
        return statistics.wilson(self.wins, self.games)

    @property
    def mean_cards(self) -> float:
        """The mean number of cards on the foundations at the end."""
        return int(self.card_counts @ np.arange(len(self.card_counts))) / self.games

    def _add(self, start: int, placed: np.ndarray) -> None:
        won = placed == len(self.card_counts) - 1
        self._won.add(start, won)
        self._cards[start : start + len(placed)] = placed
        self._block_wins += np.bincount((start + np.flatnonzero(won)) % BLOCKS, minlength=len(self._block_wins))
        self.card_counts += np.bincount(placed, minlength=len(self.card_counts))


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
        points = f"{100 * self.difference:+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"
        return f"{points}: {self._doubt()}" if low <= 0 <= high else points

    def _doubt(self) -> str:
        if self.deals_needed:
            return f"not significant; about {self.deals_needed:,} deals would settle it"
        return (
            "not significant; it would take more runs, not only more deals" if self.difference else "no difference seen"
        )


def won_alone(this: Result, other: Result) -> tuple[int, int]:
    return this._won.count_outside(other._won), other._won.count_outside(this._won)


def group_interval(runs: Sequence[Result]) -> Interval:
    rates = [run.win_rate for run in runs]
    deals = statistics.deals_margins(_mean_block_wins(runs), _block_sizes(runs[0]))
    return statistics.joint_interval(fmean(rates), deals, statistics.seeds_margin(rates), least=0)


def compare(these: Sequence[Result], others: Sequence[Result]) -> Comparison:
    """Each side is one agent, or the runs of a group."""
    rates, other_rates, games = [run.win_rate for run in these], [run.win_rate for run in others], these[0].games
    difference, seeds = fmean(rates) - fmean(other_rates), statistics.seeds_margin(rates, other_rates)
    if len(these) == len(others) == 1:
        only_this, only_other = won_alone(these[0], others[0])
        difference = (only_this - only_other) / games
        interval = statistics.paired_difference(these[0].wins - only_this, only_this, only_other, games)
    else:
        deals = statistics.deals_margins(_mean_block_wins(these) - _mean_block_wins(others), _block_sizes(these[0]))
        interval = statistics.joint_interval(difference, deals, seeds, least=-1)
    is_settled = not interval[0] <= 0 <= interval[1]
    return Comparison(
        difference, interval, None if is_settled else statistics.deals_needed(difference, interval, seeds, games)
    )


def _mean_block_wins(runs: Sequence[Result]) -> np.ndarray:
    return np.mean([run._block_wins for run in runs], axis=0)


def _block_sizes(result: Result) -> np.ndarray:
    return (result.games - 1 - np.arange(len(result._block_wins))) // BLOCKS + 1

"""The figures of an evaluation."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_set import DealSet
from solitaire_agents.evaluation.deals import Deals
from solitaire_agents.evaluation.job import heading, json_heading
from solitaire_agents.evaluation.statistics import Interval, mean_interval, paired_difference, wilson
from solitaire_agents.evaluation.table import draw_table
from solitaire_agents.evaluation.winnability import Winnability
from solitaire_env.ruleset import Ruleset


class Result:
    """How one agent did."""

    def __init__(self, ruleset: Ruleset, games: int, agent: str, trained_rules: dict[str, Any] | None) -> None:
        self._won, self._trained_rules = DealSet(games), trained_rules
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
    def wins(self) -> int:
        return int(self.card_counts[-1])

    @property
    def win_rate(self) -> float:
        return self.wins / self.games

    @property
    def interval(self) -> Interval:
        """Wilson's 95% interval of the win rate."""
        return wilson(self.wins, self.games)

    @property
    def mean_cards(self) -> float:
        return int(self.card_counts @ np.arange(len(self.card_counts))) / self.games

    def _add(self, start: int, placed: np.ndarray) -> None:
        self._won.add(start, placed == len(self.card_counts) - 1)
        self.card_counts += np.bincount(placed, minlength=len(self.card_counts))

    def _against(self, other: "Result") -> dict[str, Any]:
        only_this, only_other = self._won.count_outside(other._won), other._won.count_outside(self._won)
        return {
            "difference": (only_this - only_other) / self.games,
            "interval": list(paired_difference(self.wins - only_this, only_this, only_other, self.games)),
            "only_this_won": only_this,
            "only_first_won": only_other,
        }


class Report(Mapping[str, Result]):
    """Made by `evaluate`: each agent's `Result` by name. `str` gives the table, and `as_json` every figure."""

    def __init__(
        self,
        ruleset: Ruleset,
        deals: Deals,
        seed: int,
        results: dict[str, Result],
        groups: dict[str, list[str]],
        bound: Winnability | None,
        wanted_bound: bool,
    ) -> None:
        self._ruleset, self._deals, self._seed = ruleset, deals, seed
        self._results, self._groups, self._wanted_bound = results, groups, wanted_bound
        self.bound = bound

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __str__(self) -> str:
        lines = [f"{heading(self._ruleset, self._deals)}, seed {self._seed}", draw_table(self.as_json())]
        if self.bound:
            lines.append(self.bound._summary())
        elif self._wanted_bound:
            lines.append(
                'No clairvoyant bound is stored for these rules and deals: ask with --bound solve (bound="solve").'
            )
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        return json_heading(self._ruleset, self._deals) | {
            "seed": self._seed,
            "agents": {name: self._figures(result) for name, result in self.items()},
            "groups": {name: self._group_figures(runs) for name, runs in self._groups.items()},
            "bound": self.bound and self.bound._figures(),
        }

    def _figures(self, result: Result) -> dict[str, Any]:
        first, share = next(iter(self.values())), self.bound and self.bound._share(result._won)
        return {
            "agent": result.agent,
            "trained_rules": result._trained_rules,
            "wins": result.wins,
            "win_rate": result.win_rate,
            "interval": list(result.interval),
            "mean_cards": result.mean_cards,
            "against_first": None if result is first else result._against(first),
            "share_of_winnable": share and list(share),
            "card_counts": result.card_counts.tolist(),
        }

    def _group_figures(self, runs: list[str]) -> dict[str, Any]:
        rates, cards = [self[run].win_rate for run in runs], [self[run].mean_cards for run in runs]
        return {
            "runs": runs,
            "win_rate": fmean(rates),
            "interval": list(mean_interval(rates)),
            "mean_cards": fmean(cards),
        }

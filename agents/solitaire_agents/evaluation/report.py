"""The figures of an evaluation."""

import dataclasses
import html
from collections.abc import Iterator, Mapping
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation import statistics, table
from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.job import heading, json_heading
from solitaire_agents.evaluation.statistics import Comparison, Interval, wilson
from solitaire_agents.evaluation.table import Cell
from solitaire_agents.evaluation.winnability import Winnability, bound_figures, bound_summary, share_of_winnable
from solitaire_env.core.checks import one_of
from solitaire_env.core.ruleset import Ruleset, describe_rules


class Result:
    """How one agent did. `won` and `cards` follow the list of deals. In all else, a repeated deal counts once."""

    def __init__(
        self, ruleset: Ruleset, deals: Deals, agent: str, trained_rules: Any, cards: np.ndarray, seconds: float
    ) -> None:
        self._all_cards = ruleset.cards
        self._cards = cards
        self.agent = agent
        self.trained_rules = trained_rules
        self.games = deals.counted
        self.card_counts = np.zeros(ruleset.cards + 1, np.int64)
        """How many games ended with each number of cards on the foundations."""
        np.add.at(self.card_counts, deals.once_each(cards), 1)  # `bincount` would widen up to 100 million numbers.
        self.seconds = seconds
        """Of one core, in all."""

    @property
    def won(self) -> np.ndarray:
        """One bool for each deal."""
        return self._cards == self._all_cards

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
        return wilson(self.wins, self.games)

    @property
    def mean_cards(self) -> float:
        """The mean number of cards on the foundations at the end."""
        return int(self.card_counts @ np.arange(len(self.card_counts))) / self.games


class Standing(NamedTuple):
    """An agent's figures, or a group's."""

    name: str
    label: str
    result: Result | None
    """None for a group."""
    win_rate: float
    interval: Interval
    mean_cards: float
    share_of_winnable: Interval | None
    against_first: Comparison | None
    won_alone: tuple[int, int] | None
    """How many deals this agent won and the first did not, and the other way round."""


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
        first = next(iter(results))
        self._first = next((group for group, runs in groups.items() if first in runs), first)
        """What all others are compared with: the first agent, or the mean of its group."""

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __str__(self) -> str:
        return f"{self._heading()}\n{table.render(self._rows(), 'text', self._notes())}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{table.render(self._rows(), 'html', self._notes())}"

    def compare(self, this: str, other: str) -> Comparison:
        """How much more often `this` won than `other`. Either may be a group, whose seeds' luck then counts too."""
        return statistics.compare(self._won(this), self._won(other))

    def as_table(self, kind: str) -> str:
        """The table as "csv", "md" (Markdown) or "tex" (LaTeX)."""
        return table.render(
            self._rows(), one_of("the kind of table", kind, table.KINDS), list(self._caveats().values())
        )

    def plot(self) -> Any:
        """A Matplotlib figure of the win rates and of the cards placed."""
        title = f"{self._ruleset.env_id}, {self._deals.counted:,} {self._deals.about.get('split', 'listed')} deals"
        with extra("plot"):
            from solitaire_agents.plots import draw_evaluation
        return draw_evaluation(title, self._standings, self.bound)

    def as_json(self) -> dict[str, Any]:
        """Every figure, as `--json` writes it."""
        return json_heading(self._ruleset, self._deals) | {
            "seed": self._seed,
            "first": self._first,
            "agents": {one.name: _as_json(one) for one in self._standings if one.result},
            "groups": {
                one.name: {"runs": list(self._groups[one.name])} | _as_json(one)
                for one in self._standings
                if not one.result
            },
            "bound": self.bound and bound_figures(self.bound),
        }

    @cached_property
    def _standings(self) -> list[Standing]:
        return [self._standing(name) for name in (*self, *self._groups)]

    def _standing(self, name: str) -> Standing:
        result = self.get(name)
        runs = self._runs(name)
        won, first = self._won(name), self._won(self._first)
        is_compared = runs[0] not in self._runs(self._first)
        if result is None:
            label = f"{name}: mean of {len(runs)} runs"
        else:
            label = name if result.agent == name else f"{name} ({result.agent})"
        return Standing(
            name=name,
            label=label,
            result=result,
            win_rate=fmean(run.win_rate for run in runs),
            interval=statistics.win_interval(won),
            mean_cards=fmean(run.mean_cards for run in runs),
            share_of_winnable=share_of_winnable(self.bound, self._deals, won[0]) if self.bound and result else None,
            against_first=statistics.compare(won, first) if is_compared else None,
            won_alone=statistics.won_alone(won, first) if is_compared and len(won) == len(first) == 1 else None,
        )

    def _runs(self, name: str) -> list[Result]:
        name = one_of("the name to compare", str(name), dict.fromkeys([*self, *self._groups]))
        return [self[run] for run in self._groups.get(name, [name])]

    def _won(self, name: str) -> np.ndarray:
        rows = [self._deals.once_each(run.won) for run in self._runs(name)]
        return rows[0][None] if len(rows) == 1 else np.stack(rows)  # One agent may have 100 million deals.

    def _heading(self) -> str:
        return f"{heading(self._ruleset, self._deals)}, seed {self._seed}"

    def _rows(self) -> list[list[Cell]]:
        caveats = self._caveats()
        return [
            [
                table.words_cell("agent", one.label),
                Cell(values={"deals": self._deals.counted}),
                *table.win_rate_cells(one.win_rate, one.interval),
                Cell("cards", f"{one.mean_cards:.1f}", {"mean_cards": one.mean_cards}),
                Cell("of winnable", table.percent_range(one.share_of_winnable or ())),
                table.difference_cell(self._first, one.against_first),
                Cell("won alone", "{:,} vs {:,}".format(*one.won_alone) if one.won_alone else ""),
                Cell(values={"note": caveats.get(one.name, "")} if caveats else {}),
            ]
            for one in self._standings
        ]

    def _caveats(self) -> dict[str, str]:
        """What a reader must know of an agent, whatever the kind of table."""
        return {
            name: f"{name} was trained on other rules: {describe_rules(result.trained_rules)}"
            for name, result in self.items()
            if result.trained_rules is not None and result.trained_rules != self._ruleset.options
        }

    def _notes(self) -> list[str]:
        notes = list(self._caveats().values())
        for one in self._standings:
            paired = one.against_first
            if paired and paired.difference and paired.interval[0] <= 0 <= paired.interval[1]:
                notes.append(f"Between {self._first} and {one.label}, the difference is {statistics.doubt(paired)}.")
        if self.bound:
            notes.append(bound_summary(self.bound))
        elif self._wanted_bound:
            notes.append(
                'No clairvoyant bound is stored for these rules and deals: ask with --bound solve (bound="solve").'
            )
        return notes


def _as_json(standing: Standing) -> dict[str, Any]:
    paired = None
    if standing.against_first:
        paired = dataclasses.asdict(standing.against_first) | {"interval": list(standing.against_first.interval)}
        if standing.won_alone:
            paired["only_this_won"], paired["only_first_won"] = standing.won_alone
    figures = {
        "win_rate": standing.win_rate,
        "interval": list(standing.interval),
        "mean_cards": standing.mean_cards,
        "against_first": paired,
    }
    result = standing.result
    if result is None:
        return figures
    return {
        "agent": result.agent,
        "trained_rules": result.trained_rules,
        "wins": result.wins,
        **figures,
        "share_of_winnable": standing.share_of_winnable and list(standing.share_of_winnable),
        "card_counts": result.card_counts.tolist(),
    }

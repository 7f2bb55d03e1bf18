"""`Report` and `Result`, which hold the results of `evaluate`."""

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
    """One agent's results in an evaluation. Get it from a `Report` by the agent's name.

    The arrays `won` and `cards` have one entry for each listed deal. Every other figure counts a repeated deal once.
    """

    def __init__(
        self, ruleset: Ruleset, deals: Deals, agent: str, trained_rules: Any, cards: np.ndarray, seconds: float
    ) -> None:
        self._all_cards = ruleset.cards
        self._cards = cards
        self.agent = agent
        """The exact name of the agent that played, such as "expert-v2"."""
        self.trained_rules = trained_rules
        """The rule options that the agent was trained with, or None if it has none."""
        self.games = deals.counted
        """The number of episodes that count towards the win rate."""
        self.card_counts = np.zeros(ruleset.cards + 1, np.int64)
        """A histogram: entry n is the number of episodes that ended with n cards on the foundations."""
        np.add.at(self.card_counts, deals.once_each(cards), 1)  # `bincount` would copy a huge array to int64.
        self.seconds = seconds
        """The CPU time that the agent's episodes took, in seconds, summed over all threads."""

    @property
    def won(self) -> np.ndarray:
        """A bool array that says whether the agent won each deal."""
        return self._cards == self._all_cards

    @property
    def cards(self) -> np.ndarray:
        """An integer array with the number of cards on the foundations at the end of each deal."""
        return self._cards.astype(np.int64)

    @property
    def wins(self) -> int:
        """The number of episodes that the agent won."""
        return int(self.card_counts[-1])

    @property
    def win_rate(self) -> float:
        """The share of episodes that the agent won, from 0 to 1."""
        return self.wins / self.games

    @property
    def interval(self) -> Interval:
        """The 95% confidence interval of the win rate, as (low, high), by Wilson's method."""
        return wilson(self.wins, self.games)

    @property
    def mean_cards(self) -> float:
        """The mean number of cards on the foundations at the end of an episode."""
        return int(self.card_counts @ np.arange(len(self.card_counts))) / self.games


class Standing(NamedTuple):
    """One row of a report: the figures of an agent, or of a group of runs."""

    name: str
    label: str
    result: Result | None
    """The agent's results, or None if the row is for a group."""
    win_rate: float
    interval: Interval
    mean_cards: float
    share_of_winnable: Interval | None
    against_first: Comparison | None
    won_alone: tuple[int, int] | None
    """The number of deals that only this agent won, and the number that only the report's first agent won."""


class Report(Mapping[str, Result]):
    """The results of `evaluate`: a read-only mapping from each agent's name to its `Result`.

    Print it to see the results table, or call `as_json` to get every figure.
    """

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
        """The solver's verdicts on the same deals, which give the upper bound, or None if they were not computed."""
        first = next(iter(results))
        self._first = next((group for group, runs in groups.items() if first in runs), first)
        """The name of the first agent, or of its group if it has one. Every other row is compared with this row."""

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
        """Compare two win rates, deal by deal.

        If either name is a group, its mean is used, and the interval also covers the variation between its seeds.

        Args:
            this: The name of an agent or group in the report.
            other: The name of the agent or group to compare it with.

        Returns:
            The win rate of `this` minus that of `other`, with a 95% confidence interval.
        """
        return statistics.compare(self._won(this), self._won(other))

    def as_table(self, kind: str) -> str:
        """Format the results table for a file.

        Args:
            kind: "csv", "md" (Markdown) or "tex" (LaTeX).

        Returns:
            The table as text.
        """
        return table.render(
            self._rows(), one_of("the kind of table", kind, table.KINDS), list(self._caveats().values())
        )

    def plot(self) -> Any:
        """Plot each agent's win rate, and how many cards it placed on the foundations. This needs the "plot" extra.

        Returns:
            A Matplotlib figure.
        """
        title = f"{self._ruleset.env_id}, {self._deals.counted:,} {self._deals.about.get('split', 'listed')} deals"
        with extra("plot"):
            from solitaire_agents.plots import draw_evaluation
        return draw_evaluation(title, self._standings, self.bound)

    def as_json(self) -> dict[str, Any]:
        """Collect every figure in the report.

        Returns:
            A dict that can be saved as JSON. It is what `solitaire-rl evaluate --json` writes.
        """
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
        return rows[0][None] if len(rows) == 1 else np.stack(rows)  # Avoid copying a row, which may be huge.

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
        """Return a note, by name, for each agent that was trained on other rule options than the evaluation's."""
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
                "No clairvoyant bound is stored for these rules and deals. To compute the share that is winnable "
                'with every card visible, add --bound solve (in Python, bound="solve").'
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

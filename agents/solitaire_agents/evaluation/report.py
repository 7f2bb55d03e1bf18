"""The figures of an evaluation."""

import dataclasses
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from solitaire_agents.core.libraries import require_plotting
from solitaire_agents.evaluation import table
from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.job import heading, json_heading
from solitaire_agents.evaluation.result import Comparison, Result, compare, group_interval, won_alone
from solitaire_agents.evaluation.winnability import Winnability
from solitaire_env.core.checks import one_of
from solitaire_env.core.ruleset import Ruleset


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
        figures = self.as_json()
        return "\n".join([self._heading(), table.as_text(figures), *self._notes(figures)])

    def _repr_html_(self) -> str:
        figures = self.as_json()
        return table.as_html(figures, self._heading(), self._notes(figures))

    def compare(self, this: str, other: str) -> Comparison:
        """How much more often `this` won than `other`. Either may be a group, whose seeds' luck then counts too."""
        return compare(self._runs(this), self._runs(other))

    def as_table(self, kind: str) -> str:
        """The table as "csv", "md" (Markdown) or "tex" (LaTeX)."""
        return table.exported(self.as_json(), one_of("the kind of table", kind, table.KINDS))

    def plot(self) -> Any:
        """A Matplotlib figure of the win rates and of the cards placed."""
        return require_plotting("solitaire_agents.evaluation.plots").draw_evaluation(self.as_json())

    def as_json(self) -> dict[str, Any]:
        """Every figure, as `--json` writes it."""
        return json_heading(self._ruleset, self._deals) | {
            "seed": self._seed,
            "first": self._first,
            "agents": {name: self._figures(result) for name, result in self.items()},
            "groups": {name: self._group_figures(runs) for name, runs in self._groups.items()},
            "bound": self.bound and self.bound._figures(),
        }

    def _runs(self, name: str) -> list[Result]:
        name = one_of("the name to compare", str(name), dict.fromkeys([*self, *self._groups]))
        return [self[run] for run in self._groups.get(name, [name])]

    def _heading(self) -> str:
        return f"{heading(self._ruleset, self._deals)}, seed {self._seed}"

    def _notes(self, figures: dict[str, Any]) -> list[str]:
        notes = table.notes(figures)
        if self.bound:
            return [*notes, self.bound._summary()]
        advice = 'No clairvoyant bound is stored for these rules and deals: ask with --bound solve (bound="solve").'
        return [*notes, advice] if self._wanted_bound else notes

    def _figures(self, result: Result) -> dict[str, Any]:
        share = self.bound and self.bound._share(result._won)
        return {
            "agent": result.agent,
            "trained_rules": result._trained_rules,
            "wins": result.wins,
            "win_rate": result.win_rate,
            "interval": list(result.interval),
            "mean_cards": result.mean_cards,
            "against_first": self._against_first([result]),
            "share_of_winnable": share and list(share),
            "card_counts": result.card_counts.tolist(),
        }

    def _group_figures(self, names: list[str]) -> dict[str, Any]:
        runs = [self[name] for name in names]
        return {
            "runs": names,
            "win_rate": fmean(run.win_rate for run in runs),
            "interval": list(group_interval(runs)),
            "mean_cards": fmean(run.mean_cards for run in runs),
            "against_first": self._against_first(runs),
        }

    def _against_first(self, runs: list[Result]) -> dict[str, Any] | None:
        firsts = self._runs(self._first)
        if runs[0] in firsts:
            return None
        comparison = compare(runs, firsts)
        figures = dataclasses.asdict(comparison) | {"interval": list(comparison.interval)}
        if len(runs) == len(firsts) == 1:
            figures["only_this_won"], figures["only_first_won"] = won_alone(runs[0], firsts[0])
        return figures

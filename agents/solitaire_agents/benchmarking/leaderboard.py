"""A track's entries side by side: the shipped ones and a user's."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_agents.benchmarking.entry import Entry, entry_of, shipped_entries
from solitaire_agents.benchmarking.tracks import find_track
from solitaire_agents.catalogue import shipped_agent
from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation import statistics, table
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.statistics import Comparison, Interval
from solitaire_agents.evaluation.table import Cell
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

REFERENCES = ("our PPO", "no memory")
"""A track ships one of these, and all other entries are compared with it. Among tries, the first takes its place."""


class Leaderboard:
    """Of test deals, or else of the user's tries on validation deals, beside which only the shipped curves stand."""

    def __init__(self, track: str, files: Sequence[PathLike]) -> None:
        self.track = find_track(track)
        own = {entry_of(self.track, path): path for path in files}
        self.split = _shared_split(own)
        self.deals = self.track.test_deals if self.split == "test" else min(entry.deals for entry in own)
        self._notes = []
        if any(entry.deals > self.deals for entry in own):
            self._notes.append(f"Every figure is for the first {self.deals:,} deals, which all the tries played.")
            own = {_on_first(self.deals, entry): path for entry, path in own.items()}
        if any(entry.deals < self.deals for entry in own):
            self._notes.append("The difference of an entry with fewer deals is for those deals alone.")
        ours = shipped_entries(self.track)
        shipped = ours if self.split == "test" else []
        self._only_drawn = [] if self.split == "test" else ours
        if self._only_drawn:
            ends = ", ".join(f"{entry.name} {_last_validation(entry):.1%}" for entry in ours)
            self._notes.append("The shipped entries played test deals, so they are not in this table.")
            self._notes.append(f"--plot draws their curves, on validation deals. Those end at: {ends}.")
        self.reference = next((entry for entry in shipped if entry.name in REFERENCES), None) or next(iter(own))
        self.entries = sorted([*shipped, *own], key=lambda entry: (not entry.is_official, -entry.win_rate))

        names = ["heuristic", "bound", *(entry.name for entry in (*ours, *own))]
        self._names = {entry: entry.name for entry in ours}
        for entry, path in own.items():
            is_taken = [_letters(name) for name in names].count(_letters(entry.name)) > 1
            self._names[entry] = f"{entry.name} (from {path})" if is_taken else entry.name

        # The heuristic reads the whole table, which a track that needs a memory does not show.
        self._heuristic = "heuristic" if self.track.skip_forced else "heuristic (sees the whole waste)"
        heuristic = {"heuristic": shipped_agent("heuristic", self.track.ruleset())}
        self.baselines = evaluate(self.track.env_id, heuristic, self.deals, self.split)

    def __str__(self) -> str:
        budgets = " or ".join(f"{budget:,}" for budget in sorted({entry.budget for entry in self.entries}))
        heading = f"{self.track.name}: {budgets} steps a seed, {self.deals:,} {self.split} deals"
        return f"{heading}\n{table.render(self._rows(), 'text', self._notes)}"

    def as_table(self, kind: str) -> str:
        return table.render(self._rows(), kind, self._notes)

    def plot(self) -> Any:
        drawn = [*self.entries, *self._only_drawn]
        groups = [(self._label(entry), [curve.T for curve in entry.curves]) for entry in drawn]
        baselines = {f"{self._heuristic}, on {self.split} deals": self.baselines["heuristic"].win_rate}
        with extra("plot"):
            from solitaire_agents.plots import draw_bands
        return draw_bands(f"{self.track.name}, on validation deals", groups, "steps", baselines)

    def _label(self, entry: Entry) -> str:
        sample = f"not official: {len(entry.seeds)} seed(s), {entry.deals:,} deals"
        return self._names[entry] if entry.is_official else f"{self._names[entry]} ({sample})"

    def _inputs(self, entry: Entry) -> str:
        """An entrant that adds nothing to "features" still reads engineered inputs, so it is not called raw."""
        adds_nothing = "the track's" if self.track.observation == "features" else "raw"
        return {False: adds_nothing, True: "engineered", None: "not stated"}[entry.engineered]

    def _rows(self) -> list[list[Cell]]:
        rows = []
        for entry in self.entries:
            comparison = None if entry is self.reference else entry.compare(self.reference)
            rows.append(self._row(self._label(entry), entry.win_rate, entry.interval, comparison, entry))
        heuristic = self.baselines["heuristic"]
        comparison = statistics.compare(heuristic.won[None], self.reference.won)
        rows.append(self._row(self._heuristic, heuristic.win_rate, heuristic.interval, comparison))
        bound = self.baselines.bound
        if bound:
            rows.append(self._row("bound", float(bound.won.mean()), bound.interval))
        return rows

    def _row(
        self,
        label: str,
        rate: float,
        interval: Interval,
        comparison: Comparison | None = None,
        entry: Entry | None = None,
    ) -> list[Cell]:
        """The cells that only an entry has are blank for the others."""
        rates = entry.won.mean(axis=1) if entry else np.empty(0)
        worst, best = (float(rates.min()), float(rates.max())) if entry else (None, None)
        steps = entry.steps if entry else None
        seconds = round(float(entry.cpu_seconds.mean())) if entry else None
        return [
            table.words_cell("entry", label),
            table.words_cell("inputs", self._inputs(entry) if entry else ""),
            *table.win_rate_cells(rate, interval),
            Cell(
                "worst and best seed",
                f"{worst:.2%}, {best:.2%}" if entry else "",
                {"worst_seed": worst, "best_seed": best},
            ),
            table.difference_cell(self._names[self.reference], comparison),
            Cell("steps", f"{steps:,}" if entry else "", {"steps": steps}),
            Cell("CPU s a seed", f"{seconds:,}" if entry else "", {"cpu_seconds": seconds}),
            table.words_cell("code", (entry.code or "") if entry else ""),
        ]


def _last_validation(entry: Entry) -> float:
    return float(np.mean([curve[-1, 1] for curve in entry.curves]))


def _on_first(deals: int, entry: Entry) -> Entry:
    return dataclasses.replace(entry, runs=[run._replace(won=run.won[:deals]) for run in entry.runs])


def _shared_split(own: dict[Entry, PathLike]) -> str:
    paths = {entry.split: path for entry, path in own.items()}
    if len(paths) > 1:
        raise InputError(
            f"{paths['validation']} played validation deals and {paths['test']} test deals, which do not compare: "
            "give the entries of one split"
        )
    return next(iter(paths), "test")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))

"""The leaderboard: a results table and a plot that compare a user's entries with a track's shipped entries."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_agents.benchmarking.entry import Entry, entry_of, merge_entries, shipped_entries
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
"""The names of the reference entries. Each track ships one, and every row shows its difference from that entry.

A table of validation entries has no shipped entries, so the user's first entry is the reference there.
"""

Sources = dict[Entry, PathLike]
"""A user's entries, each with the file that it came from. An entry merged from several files has the first of them."""


class Leaderboard:
    """Compares a track's entries with each other, with the heuristic agent and with the upper bound.

    Files that hold different seeds of one entry are merged into one row. If the user's entries were scored on
    validation deals, the shipped entries are left out of the results table, because they were scored on test deals.
    Their learning curves are still plotted.
    """

    def __init__(self, track: str, files: Sequence[PathLike]) -> None:
        self.track = find_track(track)
        self._notes: list[str] = []
        """Remarks that a reader of the results table needs. They are printed, and written to Markdown and LaTeX."""
        self._hints: list[str] = []
        """Remarks for the person at the terminal. They are printed only."""

        own = {entry_of(self.track, path): path for path in files}
        self.split = _shared_split(own)
        self.deals = self.track.test_deals if self.split == "test" else min(entry.deals for entry in own)
        own = self._merged(self._on_shared_deals(own))

        all_shipped = shipped_entries(self.track)
        shipped = all_shipped if self.split == "test" else []
        self._only_plotted = [] if self.split == "test" else all_shipped
        self.reference = next((entry for entry in shipped if entry.name in REFERENCES), None) or next(iter(own))
        self.entries = sorted([*shipped, *own], key=lambda entry: (not entry.is_official, -entry.win_rate))
        self._names = _distinct_names(all_shipped, own)
        self._note_unofficial_entries()
        if self._only_plotted:
            ends = ", ".join(f"{entry.name} {_last_validation(entry):.1%}" for entry in all_shipped)
            self._hints.append("The shipped entries played test deals, so they are not in this table.")
            self._hints.append(f"--plot draws their learning curves. Their final validation win rates are: {ends}.")

        # The heuristic reads the whole public game state, which the memory track's observation does not show.
        self._heuristic = "heuristic" if self.track.skip_forced else "heuristic (sees the whole waste)"
        heuristic = {"heuristic": shipped_agent("heuristic", self.track.ruleset())}
        self.baselines = evaluate(self.track.env_id, heuristic, self.deals, self.split)

    def __str__(self) -> str:
        budgets = " or ".join(f"{budget:,}" for budget in sorted({entry.budget for entry in self.entries}))
        heading = f"{self.track.name}: {budgets} steps per seed, {self.deals:,} {self.split} deals"
        return f"{heading}\n{table.render(self._rows(), 'text', [*self._notes, *self._hints])}"

    def as_table(self, kind: str) -> str:
        """Return the results table as the text of a "csv", "md" or "tex" file."""
        return table.render(self._rows(), kind, self._notes)

    def plot(self) -> Any:
        """Return a Matplotlib figure of the entries' learning curves."""
        plotted = [*self.entries, *self._only_plotted]
        groups = [
            (self._names[entry] + ("" if entry.is_official else "*"), [curve.T for curve in entry.curves])
            for entry in plotted
        ]
        footnote = "" if all(entry.is_official for entry in plotted) else " (* not official)"
        baselines = {f"{self._heuristic}, on {self.split} deals": self.baselines["heuristic"].win_rate}
        with extra("plot"):
            from solitaire_agents.plots import draw_bands
        return draw_bands(f"{self.track.name}, on validation deals{footnote}", groups, "steps", baselines)

    def _on_shared_deals(self, own: Sources) -> Sources:
        """Return the entries with their results limited to the first `self.deals` deals, which the leaderboard uses."""
        if any(entry.deals > self.deals for entry in own):
            self._notes.append(f"Every figure is for the first {self.deals:,} deals, which all the entries played.")
        if any(entry.deals < self.deals for entry in own):
            self._notes.append("If an entry played fewer deals, its difference is measured on those deals only.")
        return {_on_first(self.deals, entry): path for entry, path in own.items()}

    def _merged(self, own: Sources) -> Sources:
        """Merge the entries that are seeds of one method, so that a method is not compared with itself."""
        merged: Sources = {}
        for group in _same_method(_without_copies(list(own))):
            try:
                merged[merge_entries(group)] = own[group[0]]
            except InputError as error:
                merged |= {entry: own[entry] for entry in group}
                files = ", ".join(str(own[entry]) for entry in group)
                self._hints.append(f"{files} have the same name and settings, but are shown apart, because {error}")
        return merged

    def _note_unofficial_entries(self) -> None:
        unofficial = [self._names[entry] for entry in self.entries if not entry.is_official]
        if not unofficial:
            return
        track = self.track
        is_all = len(unofficial) == len(self.entries)
        which = (
            "These entries are not official" if is_all else f"Entries that are not official: {'; '.join(unofficial)}"
        )
        self._notes.append(
            f"{which}. An official entry trains seeds {track.seeds[0]} to {track.seeds[-1]} for {track.steps:,} steps "
            f"each, and is scored on {track.test_deals:,} test deals."
        )

    def _inputs(self, entry: Entry) -> str:
        """Return an entry's text in the "inputs" column, which says whether the method adds hand-engineered inputs.

        The "features" observation is itself engineered, so a method that reads it is never called raw.
        """
        adds_nothing = "the track's" if self.track.observation == "features" else "raw"
        return {False: adds_nothing, True: "engineered", None: "not stated"}[entry.engineered]

    def _rows(self) -> list[list[Cell]]:
        rows = []
        for entry in self.entries:
            comparison = None if entry is self.reference else entry.compare(self.reference)
            rows.append(self._row(self._names[entry], entry.win_rate, entry.interval, comparison, entry))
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
        """Return one row of the results table. The heuristic and the upper bound have no `entry`, so fewer figures."""
        rates = entry.won.mean(axis=1) if entry else np.empty(0)
        worst, best = (float(rates.min()), float(rates.max())) if entry else (None, None)
        steps = entry.steps if entry else None
        seconds = round(float(entry.cpu_seconds.mean())) if entry else None
        seeds = len(entry.seeds) if entry else None
        deals = entry.deals if entry else self.deals
        deals_differ = any(other.deals != self.deals for other in self.entries)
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
            Cell("seeds", str(seeds) if entry else ""),
            Cell("deals", f"{deals:,}" if deals_differ else ""),
            Cell("steps", f"{steps:,}" if entry else "", {"steps": steps}),
            Cell("CPU s per seed", f"{seconds:,}" if entry else "", {"cpu_seconds": seconds}),
            table.words_cell("code", (entry.code or "") if entry else ""),
            # A CSV file has no notes, so it needs a column that says which entries are official.
            Cell(values={"seeds": seeds, "deals": deals, "is_official": entry.is_official if entry else None}),
        ]


def _same_method(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group the entries that have the same name and settings."""
    groups: list[list[Entry]] = []
    for entry in entries:
        group = next((group for group in groups if _method(group[0]) == _method(entry)), None)
        if group is None:
            groups.append([entry])
        else:
            group.append(entry)
    return groups


def _method(entry: Entry) -> tuple[Any, ...]:
    return entry.name, entry.hyperparameters, entry.budget, entry.entrant


def _without_copies(entries: Sequence[Entry]) -> list[Entry]:
    """Drop each entry whose results are all in another, such as a seed's file that is given beside the merged file."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: -len(entry.seeds)):
        if not any(_method(entry) == _method(other) and _results(entry) <= _results(other) for other in kept):
            kept.append(entry)
    return [entry for entry in entries if entry in kept]


def _results(entry: Entry) -> set[tuple[Any, ...]]:
    return {(run.seed, tuple(run.curve), run.won.tobytes()) for run in entry.runs}


def _distinct_names(shipped: Sequence[Entry], own: Sources) -> dict[Entry, str]:
    """Label each entry. If a user's entry could be mistaken for another row, its label also names its file."""
    taken = [_letters(name) for name in ("heuristic", "bound", *(entry.name for entry in shipped))]
    own_names = [entry.name for entry in own]
    names = {entry: entry.name for entry in shipped}
    for entry, path in own.items():
        is_ambiguous = _letters(entry.name) in taken or own_names.count(entry.name) > 1
        names[entry] = f"{entry.name} (from {path})" if is_ambiguous else entry.name
    return names


def _last_validation(entry: Entry) -> float:
    return float(np.mean([curve[-1, 1] for curve in entry.curves]))


def _on_first(deals: int, entry: Entry) -> Entry:
    return dataclasses.replace(entry, runs=[run._replace(won=run.won[:deals]) for run in entry.runs])


def _shared_split(own: Sources) -> str:
    paths = {entry.split: path for entry, path in own.items()}
    if len(paths) > 1:
        raise InputError(
            f"{paths['validation']} was scored on validation deals and {paths['test']} on test deals, so they cannot "
            "be compared. Give only validation entries, or only test entries."
        )
    return next(iter(paths), "test")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))

"""A track's entries side by side: the shipped ones and a user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.benchmarking.entry import Entry, read_entry
from solitaire_agents.benchmarking.tracks import find_track
from solitaire_agents.core.libraries import require_plotting
from solitaire_agents.evaluation import table
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.result import Result, compare
from solitaire_agents.evaluation.winnability import percent_range
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

SHIPPED = Path(__file__).with_name("entries")
"""A folder for each track. Its ppo.json is the entry that all others are compared with."""


class Leaderboard:
    def __init__(self, track: str, files: Sequence[PathLike]) -> None:
        self.track = find_track(track)
        shipped = {path.stem: self._read(path) for path in sorted((SHIPPED / self.track.name).glob("*.json"))}
        self.reference, entries = shipped["ppo"], [*shipped.values(), *map(self._read, files)]
        self.entries = sorted(entries, key=lambda entry: (not entry.is_official, -entry.win_rate))
        self.baselines = evaluate(self.track.env_id, "heuristic", self.track.test_deals)

    def __str__(self) -> str:
        heading = f"{self.track.name}: {self.track.steps:,} steps a seed, {self.track.test_deals:,} test deals"
        return f"{heading}\n{table.draw([_cells(row) for row in self._rows()], 'simple')}"

    def as_table(self, kind: str) -> str:
        """CSV has plain numbers, as shares of 1."""
        return table.export([row if kind == "csv" else _cells(row) for row in self._rows()], kind)

    def plot(self) -> Any:
        groups = [
            (_label(entry), [list(zip(*run.curve, strict=True)) for run in entry._runs]) for entry in self.entries
        ]
        baselines = {"heuristic, on test deals": self.baselines["heuristic"].win_rate}
        curves = require_plotting("solitaire_agents.training.run.curves")
        return curves.draw_bands(f"{self.track.name}, on validation deals", groups, "steps", baselines)

    def _read(self, path: PathLike) -> Entry:
        entry = read_entry(path)
        if entry.track != self.track.name:
            raise InputError(f"{path} is an entry of the track {entry.track}, not of {self.track.name}")
        return entry

    def _rows(self) -> list[dict[str, Any]]:
        rows, heuristic, bound = [], self.baselines["heuristic"], self.baselines.bound
        for entry in self.entries:
            rates, runs = entry.won.mean(axis=1).tolist(), entry._runs
            rows.append(
                _row(_label(entry), entry.win_rate, entry.interval)
                | {"worst_seed": min(rates), "best_seed": max(rates), "steps": entry.steps}
                | {"cpu_seconds": round(sum(run.cpu_seconds for run in runs) / len(runs))}
                | ({} if entry is self.reference else self._difference(entry._results()))
            )
        rows.append(_row("heuristic", heuristic.win_rate, heuristic.interval) | self._difference([heuristic]))
        return [*rows, _row("bound", float(bound.won.mean()), bound.interval)] if bound else rows

    def _difference(self, results: list[Result]) -> dict[str, float]:
        found = compare(results, self.reference._results(results[0].games))
        return {
            "difference": found.difference,
            "difference_low": found.interval[0],
            "difference_high": found.interval[1],
        }


def _label(entry: Entry) -> str:
    sample = f"not official: {len(entry.seeds)} seed(s), {entry.won.shape[1]:,} deals"
    return entry.name if entry.is_official else f"{entry.name} ({sample})"


def _row(name: str, rate: float, interval: Sequence[float]) -> dict[str, Any]:
    blanks = "worst_seed", "best_seed", "difference", "difference_low", "difference_high", "steps", "cpu_seconds"
    return {"entry": name, "win_rate": rate, "low": interval[0], "high": interval[1]} | dict.fromkeys(blanks)


def _cells(row: dict[str, Any]) -> dict[str, str]:
    is_entry, interval = row["steps"] is not None, (row["difference_low"], row["difference_high"])
    return {
        "entry": row["entry"],
        "win rate": f"{row['win_rate']:.2%}",
        "95% interval": percent_range((row["low"], row["high"])),
        "worst and best seed": f"{row['worst_seed']:.2%}, {row['best_seed']:.2%}" if is_entry else "",
        "points over our PPO": "" if row["difference"] is None else table.points(row["difference"], interval),
        "steps": f"{row['steps']:,}" if is_entry else "",
        "CPU s a seed": f"{row['cpu_seconds']:,}" if is_entry else "",
    }

"""A run's metrics.csv, with one row an update."""

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import naming_faults

Curve = tuple[np.ndarray, np.ndarray]
"""Steps, and the win rate after each."""


def read_metrics(run: RunFolder) -> dict[str, np.ndarray]:
    """Each column by its name, with NaN for the blanks."""
    columns, rows = _read(run.metrics)
    values = np.array([[float(cell or math.nan) for cell in row] for row in rows]).reshape(-1, len(columns))
    return dict(zip(columns, values.T, strict=True))


def read_curve(run: RunFolder, column: str = "validation_win_rate") -> Curve:
    metrics = read_metrics(run)
    rates = metrics.get(column, np.empty(0))
    return metrics["decisions"][np.isfinite(rates)], rates[np.isfinite(rates)]


class MetricsFile:
    def __init__(self, run: RunFolder, columns: Sequence[str], decisions: int) -> None:
        """A run that goes on from that many decisions keeps the rows up to there."""
        self.columns = columns
        self._path = run.metrics
        self._outbox = run.outbox
        rows = _read(self._path, columns)[1] if self._path.exists() else []
        self._lines = [_line(columns), *(_line(row) for row in rows if float(row[0]) <= decisions)]

    def write(self) -> None:
        self._outbox.put(self._path, "".join(self._lines))

    def add(self, row: Mapping[str, float]) -> None:
        self._lines.append(_line([row.get(name, "") for name in self.columns]))
        if self._path not in self._outbox.waiting:
            with suppress(PermissionError), naming_faults(self._path), self._path.open("a", newline="") as file:
                file.write(self._lines[-1])
                return
        self.write()


def _line(cells: Sequence[object]) -> str:
    return ",".join(map(str, cells)) + "\n"


def _read(path: Path, expected: Sequence[str] | None = None) -> tuple[list[str], list[list[str]]]:
    # A kill may cut the last line short, and a power cut leaves NULs where the last lines were to go.
    lines = path.read_text("utf-8-sig", "replace").splitlines(keepends=True)
    rows = [row for row in csv.reader(line for line in lines if line.endswith("\n") and "\0" not in line) if row]
    columns = rows.pop(0) if rows else list(expected or ["decisions"])
    if columns[0] != "decisions" or (expected and columns != list(expected)):
        raise InputError(f"{path} has other columns than training wrote: restore it, or move it away")
    for row in rows:
        if len(row) != len(columns) or not all(map(_is_number, [row[0], *filter(None, row)])):
            raise InputError(f"{path} has the damaged row {','.join(row)[:40]!r}: delete that row")
    return columns, rows


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True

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
COMMON_COLUMNS = ("seconds", "train_win_rate", "validation_win_rate")
"""The columns that every release and every algorithm writes, between the algorithm's counts and its other metrics."""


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
        """Keep the rows of an existing file up to `decisions`, the step from which the run resumes.

        An earlier release may have written other columns. A new column is blank in the old rows, and a column that
        is no longer written stays at the end, blank in the new rows.
        """
        self._path = run.metrics
        self._outbox = run.outbox
        old_columns, rows = _read(self._path) if self._path.exists() else ([], [])
        self._columns = list(dict.fromkeys([*columns, *old_columns]))
        kept = (dict(zip(old_columns, row, strict=True)) for row in rows if float(row[0]) <= decisions)
        self._lines = [self._header(), *map(self._line, kept)]

    def add_columns(self, columns: Sequence[str]) -> None:
        """Append any of these columns that the file lacks. They are blank in the earlier rows."""
        new = [name for name in dict.fromkeys(columns) if name not in self._columns]
        if new:
            self._columns += new
            blanks = "," * len(new)
            self._lines = [self._header(), *(f"{line[:-1]}{blanks}\n" for line in self._lines[1:])]
            self.write()

    def write(self) -> None:
        self._outbox.put(self._path, "".join(self._lines))

    def add(self, row: Mapping[str, float]) -> None:
        self._lines.append(self._line(row))
        if self._path not in self._outbox.waiting:
            with suppress(PermissionError), naming_faults(self._path), self._path.open("a", newline="") as file:
                file.write(self._lines[-1])
                return
        self.write()

    def _header(self) -> str:
        return ",".join(self._columns) + "\n"

    def _line(self, row: Mapping[str, object]) -> str:
        return ",".join(str(row.get(name, "")) for name in self._columns) + "\n"


def _read(path: Path) -> tuple[list[str], list[list[str]]]:
    # A kill may cut the last line short, and a power cut leaves NULs where the last lines were to go.
    lines = path.read_text("utf-8-sig", "replace").splitlines(keepends=True)
    rows = [row for row in csv.reader(line for line in lines if line.endswith("\n") and "\0" not in line) if row]
    columns = rows.pop(0) if rows else ["decisions", *COMMON_COLUMNS]
    if columns[0] != "decisions" or not set(columns) >= set(COMMON_COLUMNS) or len(set(columns)) < len(columns):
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

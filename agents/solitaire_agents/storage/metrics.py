"""Reads and writes a run's metrics.csv, which has one row for each training update."""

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
"""A learning curve: an array of step counts, and an array with the win rate at each of those steps."""
COMMON_COLUMNS = ("seconds", "train_win_rate", "validation_win_rate")
"""The columns that every release and every algorithm writes, between the algorithm's counts and its other metrics."""


def read_metrics(run: RunFolder) -> dict[str, np.ndarray]:
    """Return the columns of a run's metrics.csv as arrays, by name. A blank cell becomes NaN."""
    columns, rows = _read(run.metrics)
    values = np.array([[float(cell or math.nan) for cell in row] for row in rows]).reshape(-1, len(columns))
    return dict(zip(columns, values.T, strict=True))


def read_curve(run: RunFolder, column: str = "validation_win_rate") -> Curve:
    """Return the steps and values of one column of metrics.csv, leaving out the rows in which it is blank."""
    metrics = read_metrics(run)
    rates = metrics.get(column, np.empty(0))
    return metrics["decisions"][np.isfinite(rates)], rates[np.isfinite(rates)]


class MetricsFile:
    """Writes metrics.csv during training. It keeps every line, so that it can rewrite the whole file."""

    def __init__(self, run: RunFolder, columns: Sequence[str], decisions: int) -> None:
        """Read any existing metrics.csv, and keep its rows up to `decisions`, the step from which the run resumes.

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
        """Append a row. If another program has the file locked, the row is written later."""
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
    """Return the column names and the rows of a metrics file. A file that training did not write is rejected."""
    # Skip the incomplete last line that a killed process leaves, and the NUL bytes that a power cut leaves.
    lines = path.read_text("utf-8-sig", "replace").splitlines(keepends=True)
    rows = [row for row in csv.reader(line for line in lines if line.endswith("\n") and "\0" not in line) if row]
    columns = rows.pop(0) if rows else ["decisions", *COMMON_COLUMNS]
    if columns[0] != "decisions" or not set(columns) >= set(COMMON_COLUMNS) or len(set(columns)) < len(columns):
        raise InputError(f"{path} has other columns than training writes: restore the original, or move the file away")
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

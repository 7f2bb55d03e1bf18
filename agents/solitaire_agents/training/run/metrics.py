"""A run's metrics.csv, with one row an update."""

import csv
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from solitaire_agents.training.run.outbox import Outbox
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import naming_faults

METRICS_FILE = "metrics.csv"


def read_metrics(folder: Path) -> dict[str, np.ndarray]:
    """Each column by its name, with NaN for the blanks."""
    columns, rows = _read(folder / METRICS_FILE)
    values = np.array([[float(cell or math.nan) for cell in row] for row in rows]).reshape(-1, len(columns))
    return dict(zip(columns, values.T, strict=True))


class MetricsFile:
    def __init__(self, folder: Path, columns: Sequence[str], decisions: int, outbox: Outbox) -> None:
        """A run that goes on from that many decisions keeps the rows up to there."""
        self.columns = columns
        self._path = folder / METRICS_FILE
        self._outbox = outbox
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

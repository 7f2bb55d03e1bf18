"""A run's metrics.csv, with one row an update."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from solitaire_env.core.errors import InputError
from solitaire_env.core.files import naming_faults, replace_file

METRICS_FILE = "metrics.csv"


def read_metrics(folder: Path) -> dict[str, np.ndarray]:
    """Each column by its name, with NaN for the blanks."""
    columns, rows = _read(folder / METRICS_FILE)
    values = np.array([[float(cell or math.nan) for cell in row] for row in rows]).reshape(-1, len(columns))
    return dict(zip(columns, values.T, strict=True))


def rows_up_to(folder: Path, columns: Sequence[str], decisions: int) -> list[list[str]]:
    """The rows that a run keeps when it goes on from that many decisions."""
    if not (folder / METRICS_FILE).exists():
        return []
    return [row for row in _read(folder / METRICS_FILE, columns)[1] if float(row[0]) <= decisions]


def write_metrics(folder: Path, columns: Sequence[str], rows: list[list[str]]) -> None:
    replace_file(folder / METRICS_FILE, "".join(",".join(row) + "\n" for row in (columns, *rows)))


def add_metrics(folder: Path, columns: Sequence[str], row: Mapping[str, float]) -> None:
    path = folder / METRICS_FILE
    with naming_faults(path), path.open("a", newline="") as file:
        csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n").writerow(row)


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

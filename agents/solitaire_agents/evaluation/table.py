"""Formats a table of win rates as text, HTML, CSV, Markdown or LaTeX, escaping any names that the user chose."""

import csv
import html
import io
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tabulate import tabulate

from solitaire_agents.evaluation.statistics import Comparison, Interval

KINDS = ("csv", "md", "tex")
"""The formats that can be written to a file."""

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # LaTeX would read these as options of the previous row's \\.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class _Style(NamedTuple):
    grid: str
    """The name of this table format in the tabulate library."""
    escape: Callable[[str], str]
    before_a_note: str


_STYLES = {
    "text": _Style("simple", str, "\n"),
    "html": _Style("unsafehtml", html.escape, "<br>"),
    "md": _Style("pipe", lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text), "\n\n"),
    "tex": _Style("latex_raw", lambda text: text.translate(_LATEX), "\n\n"),
}


class Cell(NamedTuple):
    """One cell of a results table.

    In every format but CSV, `text` is shown in the column headed `title`, and a column with no text is left out. A CSV
    file has one column for each key of `values` instead.
    """

    title: str = ""
    text: str = ""
    values: Mapping[str, Any] = {}


def words_cell(title: str, text: str) -> Cell:
    return Cell(title, text, {title: text})


def win_rate_cells(rate: float, interval: Interval) -> list[Cell]:
    low, high = interval
    return [
        Cell("win rate", f"{rate:.2%}", {"win_rate": rate}),
        Cell("95% interval", percent_range(interval), {"low": low, "high": high}),
    ]


def difference_cell(reference: str, comparison: Comparison | None) -> Cell:
    title = f"points over {reference}"
    names = ("difference", "difference_low", "difference_high")
    if comparison is None:
        return Cell(title, "", dict.fromkeys(names))
    shares = (comparison.difference, *comparison.interval)
    text = "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*(100 * share for share in shares))
    return Cell(title, text, dict(zip(names, shares, strict=True)))


def percent_range(ends: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{end:z.2%}" for end in ends))


def render(rows: Sequence[Sequence[Cell]], kind: str, notes: Sequence[str] = ()) -> str:
    """Format the rows in the format `kind`, with `notes` below the table except in CSV. All rows share their titles."""
    if kind == "csv":
        return _as_csv(rows)
    style = _STYLES[kind]
    columns = [column for column in zip(*rows, strict=True) if any(cell.text for cell in column)]
    titles = [style.escape(_one_line(column[0].title)) for column in columns]
    texts = [[style.escape(_one_line(cell.text)) for cell in row] for row in zip(*columns, strict=True)]
    grid = tabulate(texts, titles, style.grid, disable_numparse=True, stralign="right", colalign=["left"])
    whole = style.before_a_note.join([grid, *(style.escape(_one_line(note)) for note in notes)])
    return f"{whole}\n" if kind in KINDS else whole


def _as_csv(rows: Sequence[Sequence[Cell]]) -> str:
    records = [{name: _no_formula(value) for cell in row for name, value in cell.values.items()} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _no_formula(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return re.sub(r"^(?=\s*[-=+@])", "'", _one_line(value)) if isinstance(value, str) else value


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f]", " ", text)

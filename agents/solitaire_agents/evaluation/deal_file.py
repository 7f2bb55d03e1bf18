"""Reads a deal file, which lists one deal on each line. It may be typed by hand or saved from a spreadsheet."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from solitaire_env.core import pysol
from solitaire_env.core.checks import MAX_LISTED_DEALS
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, read_lines

MAX_BYTES = 2**30
MAX_LINES_ABOVE_HEADER = 1000
_SEPARATORS = ",;\t"
_SEP_LINE = re.compile(r'"?sep=([^"\w])"?[,;\t]*', re.IGNORECASE)  # Excel's way to name a file's separator.
_NUMBER = re.compile(r"\d+(\.\d+)?(e\+?\d+)?", re.IGNORECASE)
_HALF_A_PACK = 26
_TITLE = re.compile(r"(?![ATJQK][CDHS]\b)[^\d♣♦♥♠]+", re.IGNORECASE)  # Has no digit, and starts with no card.


def read_deal_file(path: PathLike) -> Iterator[tuple[int, str]]:
    """Yield the line number and the text of each deal in a file. Comments, titles and the header are skipped."""
    lines = (line for _, line in read_lines(path, MAX_BYTES) if line.strip('",;\t ')[:1] not in ("", "#"))
    # Count the lines first, to reject a huge file quickly. A pipe can be read only once, so it is not counted.
    if Path(path).expanduser().is_file() and next(islice(lines, MAX_LISTED_DEALS + 1, None), None):
        raise InputError(f"{path} has more than the limit of {MAX_LISTED_DEALS:,} deals")

    numbered = read_lines(path, MAX_BYTES, strip=" \n")  # Keep tabs: one at either end marks an empty cell.
    top = list(islice(numbered, MAX_LINES_ABOVE_HEADER + 1))
    separators = _SEPARATORS
    if top and (named := _SEP_LINE.fullmatch(top[0][1])):
        separators, top = "".join(dict.fromkeys(named[1] + separators)), top[1:]
    header = _find_header(top, separators)
    below = (line for line in chain(top, numbered) if header is None or line[0] > header.line)
    if header and header.has_other_names:
        yield from _read_column(header, (line for _, line in below), path)
    else:
        yield from _read_list(header, below, path, separators)


class _Header(NamedTuple):
    """A row of column names, exactly one of which is `deal` or `deals`."""

    line: int
    separator: str
    columns: int
    deal_column: int
    has_other_names: bool


def _find_header(lines: Sequence[tuple[int, str]], separators: str) -> _Header | None:
    """Return the last header above the first deal. An earlier one is a title, such as "Deals, March"."""
    header = None
    for number, line in lines:
        if line.lstrip().startswith("# "):
            continue
        cells = [cell for cell in _split(_without_pysol_marks(line).partition(" #")[0], separators) if cell]
        # Below a header, the deal may be in any column. Above one, a title may well end with a year.
        is_deal = any(map(_names_a_deal, cells if header else cells[:1])) or _may_be_a_pack(cells)
        found = _read_header(number, line, separators)
        if is_deal and (header or not found):
            break
        header = found or header
    return header


def _names_a_deal(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or pysol.PREFIX.match(cell))


def _may_be_a_pack(cells: Sequence[str]) -> bool:
    return sum(len(word) <= len("10C") for word in " ".join(cells).split()) >= _HALF_A_PACK


def _read_header(number: int, line: str, separators: str) -> _Header | None:
    for separator in separators:
        names = [
            cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
        places = [place for place, name in enumerate(names) if name in ("deal", "deals")]
        if len(places) == 1:
            return _Header(number, separator, len(names), places[0], sum(map(bool, names)) > 1)
    return None


def _read_list(
    header: _Header | None, lines: Iterable[tuple[int, str]], path: PathLike, separators: str
) -> Iterator[tuple[int, str]]:
    """Yield the line number and text of each deal, from a file with one deal per line, in one cell or several."""
    may_be_title = header is None
    # pandas and R write a first column that numbers the rows, and give it no name.
    has_index = header is not None and header.deal_column > 0
    for number, line in lines:
        where = f"{path}, line {number}"
        cells = _cells(line, where, separators)
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        if may_be_title and _TITLE.fullmatch(" ".join(filled)):
            warnings.warn(f"{where}: {' '.join(filled)[:40]!r} was taken for a title, and skipped", stacklevel=2)
            has_index = not cells[0] and len(filled) == 1
            may_be_title = False
            continue
        may_be_title = False
        if has_index and cells[0]:
            if len(cells) == 1:
                raise InputError(f"{where}: the row {cells[0][:40]!r} has a row number, but no cell in the deal column")
            if any(cells[1:]):  # Skip a row whose deal is blank.
                yield number, " ".join(filter(None, cells[1:]))
        elif len(filled) > 1 and filled[0].isdigit():
            raise InputError(
                f"{where}: {line[:40]!r} is not one deal number, but {len(filled)} cells; "
                "if the first cell is a row number, save the file without that column (in pandas, index=False), "
                "or add a header that names the column of deals 'deal'"
            )
        else:
            yield number, " ".join(filled)


def _read_column(header: _Header, lines: Iterator[str], path: PathLike) -> Iterator[tuple[int, str]]:
    """Read the `deal` column of a table. The other columns may hold anything, even line breaks within quotes."""
    rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            number = header.line + rows.line_num
            is_comment = len(row) == 1 and row[0].startswith("# ")
            if is_comment or not any(map(str.strip, row)):
                continue
            if len(row) <= header.deal_column or any(map(str.strip, row[header.columns :])):
                raise InputError(
                    f"{path}, line {number}: the row has {len(row)} cells, but the header has {header.columns}; "
                    "put quotes around any cell that contains the separator"
                )
            cells = _cells(row[header.deal_column], f"{path}, line {number}", _SEPARATORS)
            if any(cells):  # Skip a row whose deal is blank.
                yield number, " ".join(filter(None, cells))
    except csv.Error as error:
        raise InputError(f"{path}, line {header.line + rows.line_num}: its quotes do not match: {error}") from None


def _without_pysol_marks(line: str) -> str:
    """Return the line with each PySolFC prefix written as "pysol:", so that a # in it is not taken for a comment."""
    return pysol.PREFIX.sub("pysol:", line)


def _split(line: str, separators: str) -> list[str]:
    with_commas = line.translate(str.maketrans(dict.fromkeys(separators, ",")))
    return [cell.replace('"', " ").strip() for cell in next(csv.reader([with_commas]), [])]


def _cells(line: str, where: str, separators: str) -> list[str]:
    """Return a line's cells without any trailing comment, and reject a cell that holds a spreadsheet error."""
    cells = _split(_without_pysol_marks(line), separators)
    for place, cell in enumerate(cells):
        if _is_error(cell):
            raise InputError(
                f"{where}: {cell[:40]!r} looks like a spreadsheet's error value: correct the cell or, "
                "if it is a comment, put a space after the #"
            )
        before, mark, after = cell.partition("#")
        if mark and not after[:1].isdigit():  # "#12" probably means deal 12, so it is not a comment.
            return [*cells[:place], before.strip()]
    return cells


def _is_error(cell: str) -> bool:
    """Return whether a cell looks like a spreadsheet error, such as #N/A or #REF!.

    In every language, such an error is a # and one word that is in capitals or ends in ! or ?. A column that is too
    narrow shows ### instead.
    """
    is_in_capitals = cell.startswith("#") and " " not in cell and cell.isupper()
    return is_in_capitals or re.fullmatch(r"#(N/A.*|Error|\S+\s?[!?]|#{2,15})", cell) is not None

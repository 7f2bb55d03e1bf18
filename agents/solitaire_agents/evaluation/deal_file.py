"""Reads deal files, as people type them and as spreadsheets save them."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from solitaire_env.core import pysol
from solitaire_env.core.checks import MAX_LISTED_DEALS
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, read_lines

MAX_BYTES = 2**30
_COMMAS = str.maketrans(";\t", ",,")
_TITLE = re.compile(r"(?![ATJQK][CDHS]\b)[^\d♣♦♥♠]+", re.IGNORECASE)  # No digit, and no card at its start.


def read_deal_file(path: PathLike) -> Iterator[tuple[int, str]]:
    """Yield the text of each deal, with its line's number."""
    lines = (line for _, line in read_lines(path, MAX_BYTES) if line.strip('",;\t ')[:1] not in ("", "#"))
    # Counting is far quicker than reading. But a pipe can be read only once.
    if Path(path).expanduser().is_file() and next(islice(lines, MAX_LISTED_DEALS + 1, None), None):
        raise InputError(f"{path} has more than the limit of {MAX_LISTED_DEALS:,} deals")

    is_first, has_index, has_begun = True, False, False
    numbered = read_lines(path, MAX_BYTES, strip=" \n")  # A tab at either end stands beside an empty cell.
    for number, line in numbered:
        where = f"{path}, line {number}"
        if not has_begun and (header := _read_header(line)):
            yield from _read_column(header, (line for _, line in numbered), path, number)
            return
        cells = _cells(pysol.PREFIX.sub("pysol:", line), where)  # PySolFC shows a # before its numbers.
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        if is_first and _TITLE.fullmatch(" ".join(filled)):
            warnings.warn(f"{where}: {' '.join(filled)[:40]!r} was taken for a title", stacklevel=2)
            has_index = not cells[0] and len(filled) == 1  # As pandas and R write the column that numbers the rows.
            is_first = False
            continue
        is_first, has_begun = False, True
        if has_index and cells[0]:
            if len(cells) == 1:
                raise InputError(f"{where}: the row {cells[0][:40]!r} has no deal in the title's column")
            if any(cells[1:]):  # Otherwise it is a gap in the column.
                yield number, " ".join(filter(None, cells[1:]))
        elif len(filled) > 1 and filled[0].isdigit():
            raise InputError(
                f"{where}: {line[:40]!r} is not one deal number, but {len(filled)} cells; "
                "if the first numbers the rows, save the file without it (in pandas, index=False)"
            )
        else:
            yield number, " ".join(filled)


class _Header(NamedTuple):
    separator: str
    columns: int
    deal_column: int


def _read_header(line: str) -> _Header | None:
    """That of a table with a column called deal, among others that have names."""
    if line.lstrip().startswith("# "):
        return None
    for separator in ",;\t":
        names = [
            cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
        places = [place for place, name in enumerate(names) if name in ("deal", "deals")]
        if len(places) == 1 and sum(map(bool, names)) > 1:
            return _Header(separator, len(names), places[0])
    return None


def _read_column(header: _Header, lines: Iterator[str], path: PathLike, lines_above: int) -> Iterator[tuple[int, str]]:
    """The other columns may hold anything, even a line break within quotes."""
    rows = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            number = lines_above + rows.line_num
            is_comment = len(row) == 1 and row[0].startswith("# ")
            if is_comment or not any(map(str.strip, row)):
                continue
            if len(row) <= header.deal_column or any(map(str.strip, row[header.columns :])):
                raise InputError(
                    f"{path}, line {number}: the row has {len(row)} cells, and the header {header.columns}"
                )
            cells = _cells(pysol.PREFIX.sub("pysol:", row[header.deal_column]), f"{path}, line {number}")
            if any(cells):  # Otherwise it is a gap in the column.
                yield number, " ".join(filter(None, cells))
    except csv.Error as error:
        raise InputError(f"{path}, line {lines_above + rows.line_num}: its quotes do not match: {error}") from None


def _cells(line: str, where: str) -> list[str]:
    """A line's cells, up to any comment."""
    cells = [cell.replace('"', " ").strip() for cell in next(csv.reader([line.translate(_COMMAS)]), [])]
    for place, cell in enumerate(cells):
        if _is_error(cell):
            raise InputError(f"{where}: {cell[:40]!r} looks like a spreadsheet's error; start a comment with '# '")
        before, mark, after = cell.partition("#")
        if mark and not after[:1].isdigit():  # #12 may well mean deal 12, so it is no comment.
            return [*cells[:place], before.strip()]
    return cells


def _is_error(cell: str) -> bool:
    """In any language, it is a # and one word, which is in capitals or ends in ! or ?. A narrow column shows ###."""
    is_in_capitals = cell.startswith("#") and " " not in cell and cell.isupper()
    return is_in_capitals or re.fullmatch(r"#(N/A.*|Error|\S+\s?[!?]|#{2,15})", cell) is not None

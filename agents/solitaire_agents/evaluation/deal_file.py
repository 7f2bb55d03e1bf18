"""Reads deal files, as people type them and as spreadsheets save them."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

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

    is_first, has_index = True, False
    for number, line in read_lines(path, MAX_BYTES):
        where = f"{path}, line {number}"
        cells = _cells(pysol.PREFIX.sub("pysol:", line), where)  # PySolFC shows a # before its numbers.
        filled = [cell for cell in cells if cell]
        if not filled:
            continue
        if is_first and _TITLE.fullmatch(" ".join(filled)):
            warnings.warn(f"{where}: {' '.join(filled)[:40]!r} was taken for a title", stacklevel=2)
            has_index = not cells[0] and len(filled) == 1  # As pandas and R write the column that numbers the rows.
        elif has_index and cells[0]:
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
        is_first = False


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

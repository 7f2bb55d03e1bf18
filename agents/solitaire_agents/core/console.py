"""What we show a person at a terminal: progress bars, and commands to paste."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from solitaire_env.core.waiting import is_terminal


def progress_bar(name: str, total: int, unit: str, shown: bool = True, **more: Any) -> "tqdm[Any]":
    """It appears only once the work has taken a second. In a log file it adds a line every few seconds."""
    every = 0.2 if is_terminal(sys.stderr) else 3
    options = {"unit_scale": total >= 10_000, "delay": 1, "mininterval": every, "miniters": 0, "dynamic_ncols": True}
    return tqdm(desc=name, total=total, unit=f" {unit}", disable=not shown or sys.stderr is None, **options, **more)


@contextmanager
def on_interrupt(advice: str) -> Iterator[None]:
    """Say how to go on after Ctrl-C."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(advice)
        raise


def pasteable(*words: object) -> str:
    quote = _for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes, which no file's name can hold there."""
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"'

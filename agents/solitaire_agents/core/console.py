"""Helpers for terminal output: progress bars, and commands that the user can paste into a shell."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from solitaire_env.core.waiting import is_terminal


def progress_bar(name: str, total: int, unit: str, shown: bool = True, **more: Any) -> "tqdm[Any]":
    """Return a tqdm progress bar, which appears only after the work has taken one second.

    When standard error is redirected to a log file, the bar is updated only every few seconds.
    """
    every = 0.2 if is_terminal(sys.stderr) else 3
    options = {"unit_scale": total >= 10_000, "delay": 1, "mininterval": every, "miniters": 0, "dynamic_ncols": True}
    return tqdm(desc=name, total=total, unit=f" {unit}", disable=not shown or sys.stderr is None, **options, **more)


@contextmanager
def on_interrupt(advice: str) -> Iterator[None]:
    """Attach `advice`, such as how to resume, to a `KeyboardInterrupt` that is raised inside the block."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(advice)
        raise


def pasteable(*words: object) -> str:
    """Join words into a command line that is quoted correctly for this platform's shell."""
    quote = _for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _for_windows(word: str) -> str:
    """Quote a word for cmd and PowerShell. Both accept double quotes, and no Windows file name can contain one."""
    return word if re.fullmatch(r"[\w./\\:=-]+", word) else f'"{word}"'

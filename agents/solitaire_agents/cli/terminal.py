"""The terminal: tables in colour, single keys and signals."""

import codecs
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

from solitaire_env.core.cards import SUIT_MARKS, SUITS
from solitaire_env.core.game import Table
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.core.waiting import COMPILATION_NOTE, is_terminal
from solitaire_env.rendering.text import board_lines, draw_text, lines_below

_CLEAR = "\x1b[H\x1b[2J"
_COLOURS = {"♦♥": "38;5;160;48;5;231", "♣♠": "38;5;16;48;5;231", "#": "38;5;111;48;5;25"}


def spell_out_suits() -> None:
    """Where the output's encoding has no suit marks, as in a Windows pipe, print their letters."""

    def letters(error: Any) -> tuple[str, int]:
        marks = error.object[error.start : error.end]
        return "".join(SUITS[SUIT_MARKS.index(mark)] if mark in SUIT_MARKS else "?" for mark in marks), error.end

    codecs.register_error("suit_letters", letters)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="suit_letters")


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Slurm and Kubernetes end a job with SIGTERM. Treat it as Ctrl-C, which cleans up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def show_table(ruleset: Ruleset, table: Table, title: str, beside: Sequence[str] | None = None) -> None:
    """Draw a table in place of the one before. With lines to go `beside` it, the board is drawn compactly."""
    text = (
        f"{title}\n\n{draw_text(ruleset, table)}"
        if beside is None
        else f"{title}\n{_with_lines(ruleset, table, beside)}"
    )
    print(_CLEAR + _coloured(text) if is_terminal(sys.stdout) else f"\n{text}", flush=True)
    COMPILATION_NOTE.is_due = True


def _with_lines(ruleset: Ruleset, table: Table, beside: Sequence[str]) -> str:
    board = board_lines(ruleset, table, is_compact=True)
    width = max(map(len, board))
    lines = [f"{left:{width}}  {right}".rstrip() for left, right in zip_longest(board, beside, fillvalue="")]
    return "\n".join([*lines, *filter(None, lines_below(ruleset, table))])


def _coloured(text: str) -> str:
    for marks, colour in {} if os.environ.get("NO_COLOR") else _COLOURS.items():
        text = re.sub(rf"[\[<][ \dAJQK#]{{2}}[{marks}][\]>]", f"\x1b[{colour}m\\g<0>\x1b[0m", text)
    return text


@contextmanager
def single_keys() -> Iterator[Iterator[str]]:
    """Give the keys as they are pressed, until the input ends. From a pipe, and on Windows, they come line by line."""
    if not (sys.stdin.isatty() and os.name == "posix"):
        yield (key for line in sys.stdin for key in line.strip())
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin, termios.TCSANOW)
        yield _pressed_keys()
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _pressed_keys() -> Iterator[str]:
    while typed := os.read(sys.stdin.fileno(), 1024).decode(errors="replace"):
        for key in re.findall(r"\x1b[\[O][\d;]*.|[^\r\n]", typed):  # An arrow or a function key is one key.
            if key == "\x04":  # Ctrl-D
                return
            yield key

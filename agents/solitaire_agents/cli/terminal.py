"""Terminal input and output for the commands: drawing the board in colour, reading single keys, and signals."""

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
    """Print suits as letters if standard output cannot encode the suit symbols, as in a pipe on Windows."""

    def letters(error: Any) -> tuple[str, int]:
        marks = error.object[error.start : error.end]
        return "".join(SUITS[SUIT_MARKS.index(mark)] if mark in SUIT_MARKS else "?" for mark in marks), error.end

    codecs.register_error("suit_letters", letters)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="suit_letters")


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM, with which Slurm and Kubernetes stop a job, as Ctrl-C, so that the command cleans up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def show_table(ruleset: Ruleset, table: Table, title: str, beside: Sequence[str] | None = None) -> None:
    """Draw the board, replacing the previous one in a terminal.

    If `beside` is given, the board is drawn compactly, with those lines to its right.
    """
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
    """Provide an iterator over the keys that the user presses, which stops at the end of the input.

    From a pipe, and on Windows, the keys arrive only once a whole line has been entered.
    """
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
        for key in re.findall(r"\x1b[\[O][\d;]*.|[^\r\n]", typed):  # An escape sequence counts as one key.
            if key == "\x04":  # Ctrl-D
                return
            yield key

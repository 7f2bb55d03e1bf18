"""The terminal: tables in colour, and single keys."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from solitaire_env.game import Table
from solitaire_env.rendering.text import draw_text
from solitaire_env.ruleset import Ruleset

_CLEAR = "\x1b[H\x1b[2J"
_COLOURS = {"♦♥": "38;5;160;48;5;231", "♣♠": "38;5;16;48;5;231", "#": "38;5;111;48;5;25"}


def show_table(ruleset: Ruleset, table: Table, title: str) -> None:
    """Draw a table in place of the one before."""
    text = f"{title}\n\n{draw_text(ruleset, table)}"
    print(_CLEAR + _coloured(text) if sys.stdout.isatty() else f"\n{text}", flush=True)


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

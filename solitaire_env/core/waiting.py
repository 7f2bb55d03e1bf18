"""Prints a note on the terminal when Numba starts compiling, so that the user knows what the wait is for."""

import sys
from typing import Any

from numba.core import event


def is_terminal(stream: Any) -> bool:
    """Return whether a stream is a terminal. A logger that replaces the stream may have no `isatty` method."""
    return bool(getattr(stream, "isatty", bool)())


class _CompilationNote(event.Listener):
    is_due = True
    """Whether to print the note at the next compilation. Code that clears the screen sets this back to True."""

    def on_start(self, started: Any) -> None:
        if self.is_due and hasattr(started.data["dispatcher"], "is_our_kernel") and is_terminal(sys.stderr):
            print("Compiling solitaire-env. This happens only on first use...", file=sys.stderr, flush=True)
            self.is_due = False

    def on_end(self, _: Any) -> None:
        pass


COMPILATION_NOTE = _CompilationNote()

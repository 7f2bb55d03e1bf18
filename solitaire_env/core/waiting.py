"""Tells a person at a terminal that a wait is for compiling."""

import sys
from typing import Any

from numba.core import event


def is_terminal(stream: Any) -> bool:
    """A logger that stands in for a stream may only be able to write."""
    return bool(getattr(stream, "isatty", bool)())


class _CompilationNote(event.Listener):
    is_due = True
    """It is said once, unless whoever clears the screen sets this again."""

    def on_start(self, started: Any) -> None:
        if self.is_due and hasattr(started.data["dispatcher"], "is_our_kernel") and is_terminal(sys.stderr):
            print("Compiling solitaire-env, which only the first use has to wait for...", file=sys.stderr, flush=True)
            self.is_due = False

    def on_end(self, _: Any) -> None:
        pass


COMPILATION_NOTE = _CompilationNote()

"""Tells our refusals, which need one line, from faults in code, which need their traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

_BLAME = "This came from "


class InputError(ValueError):
    """A request was refused, and the message says why."""


class MissingExtraError(ModuleNotFoundError):
    """An optional library is not installed, and the message says how to get it."""


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Run the user's code. What it raises keeps its class and its traceback, and gets a note that names `part`."""
    try:
        try:
            yield
        except (
            StopIteration,
            SystemExit,
        ) as stop:  # These would end a loop of ours, or the program, as if all was well.
            raise RuntimeError(f"{part} raised {stop!r}") from stop
    except Exception as error:
        error.add_note(f"{_BLAME}{part}.")
        raise


def is_blamed(error: object) -> bool:
    """Whether the error came out of a `blaming` block."""
    return any(note.startswith(_BLAME) for note in getattr(error, "__notes__", ()))

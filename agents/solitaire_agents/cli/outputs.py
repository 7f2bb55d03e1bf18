"""Prints a subcommand's result, and writes it to the output files that the user asked for."""

import mimetypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation import table
from solitaire_env.core.checks import one_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import create_file


def check_plot(path: Path | None) -> str | None:
    """Return the file type of a plot, or None if there is no path. An unsupported type is rejected.

    Call this before the work starts, so that a missing Matplotlib is reported before any time is spent.
    """
    if path is None:
        return None
    with extra("plot"):
        import matplotlib  # noqa: F401
    return one_of("a plot's file type", path.suffix.lower().removeprefix("."), ["png", "svg", "pdf", "jpg"])


def check_table(path: Path | None) -> str | None:
    """Return the file type of a results table, or None if there is no path. An unsupported type is rejected."""
    return None if path is None else one_of("a table's file type", path.suffix.lower().removeprefix("."), table.KINDS)


def check_suffix(path: Path | None, media_type: str) -> None:
    """Reject a file name whose extension belongs to another file type than `media_type`."""
    if path and mimetypes.guess_type(path.name)[0] not in (None, media_type):
        raise InputError(
            f"{path} has the extension of another kind of file: end it with {mimetypes.guess_extension(media_type)}"
        )


def deliver(work: Callable[[], Any], *files: tuple[Path | None, Callable[[Any], str | bytes]]) -> None:
    """Call `work`, write its result to the output files, and print the result.

    Each item of `files` is a path (or None, to skip it) and a function that turns the result into the file's content.
    If one file cannot be written, the other files are still written and the result is still printed. The first error is
    then raised.
    """
    faults: list[Exception] = []
    try:
        result = work()
    except OSError as fault:
        result = getattr(fault, "finished", None)
        faults.append(fault)
        if result is None:
            raise
    for path, content in files:
        try:
            if path:
                create_file(path, content(result))
        except Exception as fault:
            faults.append(fault)
    print(result, flush=True)
    if faults:
        raise faults[0]

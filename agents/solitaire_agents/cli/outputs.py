"""A command's result: printed, and written to the files that were asked for."""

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
    """Return the plot's file type. Call it before the work, which a missing library would otherwise waste."""
    if path is None:
        return None
    with extra("plot"):
        import matplotlib  # noqa: F401
    return one_of("a plot's file type", path.suffix.lower().removeprefix("."), ["png", "svg", "pdf", "jpg"])


def check_table(path: Path | None) -> str | None:
    """Return the table's file type."""
    return None if path is None else one_of("a table's file type", path.suffix.lower().removeprefix("."), table.KINDS)


def check_suffix(path: Path | None, media_type: str) -> None:
    """Refuse a name that promises another kind of file."""
    if path and mimetypes.guess_type(path.name)[0] not in (None, media_type):
        raise InputError(
            f"{path} is named as another kind of file: end it with {mimetypes.guess_extension(media_type)}"
        )


def deliver(work: Callable[[], Any], *files: tuple[Path | None, Callable[[Any], str | bytes]]) -> None:
    """Do the work, write each file that has a path, and print the result. No failed output costs the others."""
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

"""A command's result: printed, and written to the files that were asked for."""

from collections.abc import Callable
from pathlib import Path

from solitaire_agents.core.libraries import require_plotting
from solitaire_env.core.checks import one_of
from solitaire_env.core.files import create_file


def check_plot(path: Path | None) -> str | None:
    """Return the plot's file type. Call it before the work, which a missing library would otherwise waste."""
    if path is None:
        return None
    require_plotting("solitaire_agents.core.figures")
    return one_of("a plot's file type", path.suffix.lower().removeprefix("."), ["png", "svg", "pdf", "jpg"])


def deliver(result: object, *files: tuple[Path | None, Callable[[], str | bytes]]) -> None:
    """Each output is tried, so that neither a full disk nor a closed pipe costs the others."""
    faults: list[OSError] = []
    for path, content in files:
        try:
            if path:
                create_file(path, content())
        except OSError as fault:
            faults.append(fault)
    print(result, flush=True)
    for first in faults:
        raise first

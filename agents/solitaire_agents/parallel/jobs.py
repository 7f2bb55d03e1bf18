"""What a seed's job is, wherever it runs."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

from solitaire_agents.storage.run_folder import RunFolder

POLL_SECONDS = 0.5


class Place(NamedTuple):
    """Where a job runs."""

    folder: RunFolder
    line: int | None
    """Of the terminal, for its progress bar. None if it is to show none."""
    check_in: Callable[[bool], None] = lambda has_saved: None
    """A job calls this often, and says whether it has just saved its work. On a cluster, that is then sent back."""


Job = Callable[[Place], Any]
Jobs = Mapping[int, tuple[RunFolder, Job]]
Finished = Generator[dict[int, Any], None, None]
"""Yields, now and then, the futures that have just finished, by their seeds."""

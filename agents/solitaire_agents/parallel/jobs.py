"""What a seed's job is, wherever it runs."""

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from solitaire_agents.parallel.stopping import IsStopping, deferred_stop
from solitaire_agents.storage.run_folder import RunFolder

POLL_SECONDS = 0.5


class Place(NamedTuple):
    """Where a job runs."""

    folder: RunFolder
    line: int | None
    """Of the terminal, for its progress bar. None if it is to show none."""
    check_in: Callable[[bool], None] = lambda has_saved: None
    """A job calls this often, and says whether it has just saved its work. On a cluster, that is then sent back."""
    deferred_stop: Callable[[], AbstractContextManager[IsStopping]] = deferred_stop
    """Surrounds work that Ctrl-C and SIGTERM must not cut short. The interruption is raised when the block ends."""


Job = Callable[[Place], Any]
Jobs = Mapping[int, tuple[RunFolder, Job]]
Finished = Generator[dict[int, Any], None, None]
"""Yields, now and then, the futures that have just finished, by their seeds."""

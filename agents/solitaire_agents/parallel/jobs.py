"""The types that describe one seed's job, whether it runs in this process, in another process or on a cluster."""

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from solitaire_agents.parallel.stopping import IsStopping, deferred_stop
from solitaire_agents.storage.run_folder import RunFolder

POLL_SECONDS = 0.5


class Place(NamedTuple):
    """What a job is told about where it runs."""

    folder: RunFolder
    """The folder in which the job writes its files."""
    line: int | None
    """The terminal line on which the job shows its progress bar, or None for no bar."""
    check_in: Callable[[bool], None] = lambda has_saved: None
    """A function that the job calls often, passing True if it has just written a checkpoint.

    On a cluster, the call sends the checkpoint back to the client, and stops the job if it has been cancelled.
    """
    deferred_stop: Callable[[], AbstractContextManager[IsStopping]] = deferred_stop
    """Makes a context manager that postpones Ctrl-C and SIGTERM. The interruption is raised when its block ends."""


Job = Callable[[Place], Any]
Jobs = Mapping[int, tuple[RunFolder, Job]]
"""The folder and the job of each seed, by seed."""
Finished = Generator[dict[int, Any], None, None]
"""A generator that runs jobs. It regularly yields the futures of the jobs that have just finished, by seed."""

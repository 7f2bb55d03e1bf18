"""Runs seeds on a Dask cluster. Each seed's folder is copied to its worker, and copied back at every checkpoint."""

import threading
import time
import uuid
from concurrent import futures
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_agents.parallel.cluster import Cluster, stop_if_cancelled
from solitaire_agents.parallel.jobs import POLL_SECONDS, Finished, Job, Jobs, Place
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.checks import require

PARCEL_PATIENCE = 60
"""How many seconds to wait for a Dask variable. With no timeout, Dask would wait for ever for a deleted one."""
_ONE_AT_A_TIME = threading.Lock()
"""A lock that makes one worker's jobs run one at a time, because they would share torch's random generator.

A worker can get a second job when Dask moves the job of a lost worker to it.
"""


class _Mailbox:
    """Stores a copy of one seed's folder in a variable on the scheduler.

    The client and the worker exchange the folder through this copy. If the worker is lost, another worker resumes from
    it.
    """

    def __init__(self, name: str, client: Any) -> None:
        variable = require("distributed", "cluster").Variable
        self.name = name
        self._parcel = variable(f"{name}-parcel", client)
        self._stamp = variable(f"{name}-stamp", client)
        self._seen = ""

    def send(self, folder: RunFolder) -> None:
        self._seen = uuid.uuid4().hex
        self._parcel.set(folder.pack())
        self._stamp.set(self._seen)

    def fetch_news(self, folder: RunFolder) -> None:
        """Update `folder` from the scheduler's copy, if that copy has changed since it was last sent or fetched."""
        stamp = self._stamp.get(timeout=PARCEL_PATIENCE)
        if stamp != self._seen:
            folder.unpack(self._parcel.get(timeout=PARCEL_PATIENCE))
            self._seen = stamp

    def close(self) -> None:
        self._parcel.delete()
        self._stamp.delete()


def on_cluster(jobs: Jobs, cluster: Cluster) -> Finished:
    """Run the jobs on the cluster's workers. Each worker runs one job at a time, however many threads it has."""
    client = cluster.client
    submit = cluster.submitter(_work_there)
    folders = {seed: folder for seed, (folder, _) in jobs.items()}
    mailboxes = {seed: _Mailbox(uuid.uuid4().hex, client) for seed in jobs}
    waiting = list(jobs)
    running: dict[Any, tuple[int, str]] = {}
    with ExitStack() as ending:
        for seed in jobs:
            mailboxes[seed].send(folders[seed])
            ending.callback(folders[seed].outbox.empty)
            ending.callback(mailboxes[seed].close)
        ending.callback(lambda: client.cancel(list(running)))
        while waiting or running:
            idle = client.nthreads().keys() - {worker for _, worker in running.values()}
            for worker in sorted(idle)[: len(waiting)]:
                seed = waiting.pop(0)
                _, job = jobs[seed]
                future = submit((job, mailboxes[seed].name), workers=[worker], allow_other_workers=True)
                running[future] = seed, worker
            time.sleep(POLL_SECONDS)
            done = [future for future in running if future.done()]
            for seed, _ in running.values():
                mailboxes[seed].fetch_news(folders[seed])
            yield {running.pop(future)[0]: future for future in done}


def _work_there(task: tuple[Job, str]) -> Any:
    """Run one seed's job on a Dask worker, in a temporary copy of the seed's folder."""
    job, name = task
    mailbox = _Mailbox(name, require("distributed", "cluster").get_client())
    with _ONE_AT_A_TIME, TemporaryDirectory() as path:
        folder = RunFolder(path)

        def check_in(has_saved: bool) -> None:
            stop_if_cancelled()
            if has_saved:
                mailbox.send(folder)

        check_in(has_saved=False)
        mailbox.fetch_news(folder)
        try:
            return job(Place(folder, None, check_in))
        finally:
            with suppress(futures.CancelledError):
                check_in(has_saved=True)

"""Connects to a Dask cluster, and submits work to it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import solitaire_env
from solitaire_env.core.checks import require
from solitaire_env.core.errors import InputError, is_the_users

PATIENCE = 5
"""How many seconds to wait for the scheduler to answer, and then for a first worker to join."""
RECOUNT_SECONDS = 5


class Cluster:
    """A connected Dask cluster, with the same methods as `Threads` in workers.py."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._threads, self._counted = 1, -float("inf")

    def count_threads(self) -> int:
        """Return the total number of worker threads.

        The scheduler is asked again every few seconds, because on Slurm or Kubernetes workers join while a job runs.
        """
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._threads = max(1, sum(self.client.nthreads().values()))
            self._counted = time.monotonic()
        return self._threads

    def submitter(self, function: Callable[[Any], Any]) -> Callable[..., Any]:
        """Return a function that starts `function(chunk)` on a worker and returns the future of the result.

        `function` is sent to the cluster only once. Everything is sent as bytes, so the scheduler does not need to
        import this package.
        """
        dumps, version = require("cloudpickle", "cluster").dumps, solitaire_env.__version__

        def run(function: bytes, chunk: bytes) -> Any:  # Nested, so that cloudpickle sends its code.
            found = __import__("solitaire_env")
            if found.__version__ != version:
                raise found.InputError(
                    f"a worker runs solitaire-env {found.__version__}, but this is {version}: "
                    "install the same version on every machine"
                )
            loads = __import__("pickle").loads
            return loads(function)(loads(chunk))

        sent = self.client.submit(bytes, dumps(function), pure=False)
        return lambda chunk, **where: self.client.submit(run, sent, dumps(chunk), pure=False, **where)


def stop_if_cancelled() -> None:
    """Raise `CancelledError` if the current Dask task has been cancelled, as happens when its client disconnects.

    Dask never interrupts a running task, so a long task must call this regularly.
    """
    worker = require("distributed", "cluster").get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise CancelledError


@contextmanager
def open_cluster(address: str | None) -> Iterator[Any]:
    """Connect to the Dask scheduler at `address` and yield a `Cluster`. If `address` is None, yield None."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "cluster")
    with _connect(distributed, address) as client:
        _check_workers(client, address)
        try:
            yield Cluster(client)
        except distributed.KilledWorker:
            raise ConnectionError("every worker that tried one of the tasks died: see the Dask workers' logs") from None
        except CancelledError as error:
            if is_the_users(error):
                raise
            raise ConnectionError(
                "the cluster's scheduler went away: check that it is running, and try again"
            ) from None


def _connect(distributed: Any, address: str) -> Any:
    """Return a Dask client. For a `tls://` address, the certificates come from Dask's own configuration."""

    async def greet() -> None:  # Dask's timeout does not cover a host that accepts a connection but never answers.
        async with distributed.rpc(address, connection_args=security.get_connection_args("client")) as scheduler:
            await asyncio.wait_for(scheduler.identity(), PATIENCE)

    security = distributed.Security()
    if address.startswith("tls://") and not security.tls_ca_file:
        raise InputError(f"{address} needs certificates: set distributed.comm.tls in Dask's configuration")
    try:
        with ThreadPoolExecutor(1) as aside:  # In a notebook, this thread already runs an event loop.
            aside.submit(asyncio.run, greet()).result()
        return distributed.Client(address, timeout=PATIENCE, security=security, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}. {error}".strip()) from None


def _check_workers(client: Any, address: str) -> None:
    """Check that the cluster has a worker, and that every worker has this version of the package."""

    def installed_version() -> str:  # Nested, so that cloudpickle sends its code: a worker may lack this package.
        try:
            return str(__import__("solitaire_env").__version__)
        except ImportError:
            return "none"

    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise ConnectionError(
            f"the cluster at {address} has no workers: start one with `dask worker {address}`"
        ) from None
    for worker, version in client.run(installed_version).items():
        if version != solitaire_env.__version__:
            raise InputError(
                f"{worker} has solitaire-env version {version}, but this is version {solitaire_env.__version__}: "
                "install the same version on every machine"
            )

"""Runs work on a Dask cluster."""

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
"""In seconds, for the scheduler to answer and for a first worker to be there."""
RECOUNT_SECONDS = 5


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._threads, self._counted = 1, -float("inf")

    def count_threads(self) -> int:
        """Asked anew now and then: on Slurm or Kubernetes, workers join while the job runs."""
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._threads = max(1, sum(self.client.nthreads().values()))
            self._counted = time.monotonic()
        return self._threads

    def submitter(self, function: Callable[[Any], Any]) -> Callable[..., Any]:
        """Return a function that starts `function(chunk)` on some worker, and gives its future.

        `function` is sent once, and everything travels as bytes, so that the scheduler has nothing to import.
        """
        dumps, version = require("cloudpickle", "cluster").dumps, solitaire_env.__version__

        def run(function: bytes, chunk: bytes) -> Any:  # Nested, so that it travels as code.
            found = __import__("solitaire_env")
            if found.__version__ != version:
                raise found.InputError(f"a worker runs solitaire-env {found.__version__}, but this is {version}")
            loads = __import__("pickle").loads
            return loads(function)(loads(chunk))

        sent = self.client.submit(bytes, dumps(function), pure=False)
        return lambda chunk, **where: self.client.submit(run, sent, dumps(chunk), pure=False, **where)


def stop_if_cancelled() -> None:
    """Dask never interrupts a task, so a long one must ask. It is cancelled as soon as its client is gone."""
    worker = require("distributed", "cluster").get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise CancelledError


@contextmanager
def open_cluster(address: str | None) -> Iterator[Any]:
    """A `Cluster`, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "cluster")
    with _connect(distributed, address) as client:
        _check_workers(client, address)
        try:
            yield Cluster(client)
        except distributed.KilledWorker:
            raise ConnectionError("every worker that tried one piece of the work died: see the workers' logs") from None
        except CancelledError as error:
            if is_the_users(error):
                raise
            raise ConnectionError("the cluster's scheduler went away") from None


def _connect(distributed: Any, address: str) -> Any:
    """A `tls://` address takes its certificates from Dask's own configuration."""

    async def greet() -> None:  # The client's own timeout does not cover a host that connects and then says nothing.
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
    def installed_version() -> str:  # Nested, so that it travels as code to machines that lack this package.
        try:
            return str(__import__("solitaire_env").__version__)
        except ImportError:
            return "none"

    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise ConnectionError(f"the cluster at {address} has no workers") from None
    for worker, version in client.run(installed_version).items():
        if version != solitaire_env.__version__:
            raise InputError(
                f"{worker} has solitaire-env version {version}, but this is version {solitaire_env.__version__}"
            )

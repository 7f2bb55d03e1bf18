"""Where chunks of work run: on this machine's threads, or on a Dask cluster."""

import asyncio
import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

import solitaire_env
from solitaire_env.checks import MAX_THREADS, require, whole_number

T = TypeVar("T")
R = TypeVar("R")

CHUNKS_AHEAD = 8  # For each thread: enough to work on past a slow chunk, and few enough to keep memory flat.
CLUSTER_SECONDS = 5


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count_threads: Callable[[], int]
    is_remote: bool = False

    def map(self, function: Callable[[T], R], chunks: Iterable[T], thread_safe: bool = True) -> Iterator[R]:
        """Yield the results in order. What is not thread-safe runs in this thread, or as copies on a cluster."""
        if not (thread_safe or self.is_remote):
            yield from map(function, chunks)
            return
        task = functools.partial(_run, solitaire_env.__version__, function)
        pending: deque[Future[R]] = deque()
        with threadpool_limits(1):  # The chunks keep the cores busy; NumPy's own threads would only compete.
            try:
                for chunk in chunks:
                    pending.append(self.executor.submit(task, chunk))
                    if len(pending) >= CHUNKS_AHEAD * self.count_threads():
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            except CancelledError:
                raise ConnectionError("the cluster's scheduler went away") from None
            finally:
                for future in pending:
                    future.cancel()


@contextmanager
def open_workers(threads: int | None = None, cluster: str | None = None) -> Iterator[Workers]:
    if cluster is not None:
        if threads is not None:
            raise ValueError("give threads or a cluster, not both")
        with _connect(cluster) as client:
            _check_cluster(client, cluster)
            # Asked anew each time: on Slurm or Kubernetes, workers join while the job runs.
            count = lambda: max(1, client.scheduler_info()["total_threads"])  # noqa: E731
            yield Workers(client.get_executor(pure=False), count, is_remote=True)
        return
    size = usable_cores() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)
    pool = ThreadPoolExecutor(size)
    try:
        yield Workers(pool, lambda: size)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(version: str, function: Callable[[T], R], chunk: T) -> R:
    if solitaire_env.__version__ != version:
        raise ValueError(f"a worker runs solitaire-env {solitaire_env.__version__}, but this is version {version}")
    return function(chunk)


def _connect(address: str) -> Any:
    distributed = require("distributed", "cluster")

    async def greet() -> None:  # The client's own timeout does not cover a host that connects and then says nothing.
        async with distributed.rpc(address) as scheduler:
            await asyncio.wait_for(scheduler.identity(), CLUSTER_SECONDS)

    try:
        with ThreadPoolExecutor(1) as aside:  # In a notebook, this thread already runs an event loop.
            aside.submit(asyncio.run, greet()).result()
        return distributed.Client(address, timeout=CLUSTER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}. {error}".strip()) from None


def _check_cluster(client: Any, address: str) -> None:
    def installed_version() -> str:  # Nested, so that it travels as code to machines that lack this package.
        try:
            return str(__import__("solitaire_env").__version__)
        except ImportError:
            return "none"

    try:
        client.wait_for_workers(1, timeout=CLUSTER_SECONDS)
    except TimeoutError:
        raise ConnectionError(f"the cluster at {address} has no workers") from None
    versions = client.run(installed_version) | {"the scheduler": client.run_on_scheduler(installed_version)}
    for machine, version in versions.items():
        if version != solitaire_env.__version__:
            raise ValueError(
                f"{machine} has solitaire-env version {version}, but this is version {solitaire_env.__version__}"
            )

"""Runs chunks of work in parallel, on this machine's threads or on a Dask cluster."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import loky
from threadpoolctl import threadpool_limits

from solitaire_agents.parallel.cluster import Cluster, open_cluster
from solitaire_env.core.checks import MAX_THREADS, whole_number
from solitaire_env.core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

CHUNKS_AHEAD = 8
"""The number of chunks queued per thread: enough that one slow chunk idles no thread, and few enough to save memory."""


class _OneThreadEach:
    """A context manager that limits NumPy's BLAS library to one thread.

    The limit applies to the whole process, so it is lifted only when the last job that entered has left.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limits = threadpool_limits(1, "blas")
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limits.restore_original_limits()


ONE_THREAD_EACH = _OneThreadEach()


class Threads:
    """A pool of threads on this machine, with the same methods as `Cluster`."""

    def __init__(self, count: int) -> None:
        self.pool = ThreadPoolExecutor(count)
        self._count = count

    def count_threads(self) -> int:
        return self._count

    def submitter(self, function: Callable[[T], R]) -> Callable[[T], Any]:
        return lambda chunk: self.pool.submit(function, chunk)


def map_chunks(
    workers: Threads | Cluster, function: Callable[[T], R], chunks: Iterable[T], thread_safe: bool = True
) -> Iterator[R]:
    """Call `function` on each chunk in parallel, and yield the results in the order of the chunks.

    If `function` is not thread-safe, it runs in the calling thread instead. On a cluster it still runs in parallel,
    because each task gets a copy of it.
    """
    if not thread_safe and isinstance(workers, Threads):
        for chunk in chunks:
            yield function(chunk)
        return
    submit = workers.submitter(function)
    pending: deque[Any] = deque()
    with ONE_THREAD_EACH:  # The chunks already use every core, so NumPy's threads would slow them down.
        try:
            for chunk in chunks:
                pending.append(submit(chunk))
                if len(pending) >= CHUNKS_AHEAD * workers.count_threads():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def open_workers(threads: int | None = None, cluster: str | None = None) -> Iterator[Threads | Cluster]:
    """Yield the cluster at the given address, or else a pool of threads. The default is one thread per core."""
    if cluster is not None:
        if threads is not None:
            raise InputError("give threads or a cluster, not both")
        with open_cluster(cluster) as remote:
            yield remote
        return
    local = Threads(usable_cores() if threads is None else whole_number("threads", threads, 1, MAX_THREADS))
    try:
        with nullcontext() if threads is None else torch_threads(threads):
            yield local
    finally:
        local.pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set the number of threads that torch uses inside the block. This does nothing if torch is not imported."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def usable_cores() -> int:
    """Return the number of CPU cores that this process may use. In a container, this is the container's quota."""
    return int(loky.cpu_count())

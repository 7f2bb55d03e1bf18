"""Runs a job for each seed side by side, each in a process of its own, so that no job's fate is another's."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Mapping
from concurrent import futures
from contextlib import closing, suppress
from typing import Any

import loky
import psutil
from loky.process_executor import TerminatedWorkerError

from solitaire_agents.core.cluster import POLL_SECONDS, Cluster
from solitaire_agents.core.libraries import WAIT_POLICY
from solitaire_agents.core.workers import usable_cores
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError, is_the_users

MAX_SEEDS = 1000
EXIT_PATIENCE = 120
"""In seconds, for a worker's exit handlers and threads, once its job is done."""


def checked_seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, str) or not hasattr(seeds, "__len__"):
        raise InputError(f"give the seeds as a list, not as {seeds!r}")
    whole_number("the number of seeds", len(seeds), 1, MAX_SEEDS)
    checked = [whole_number("a seed", seed, 0, MAX_SEED) for seed in seeds]
    if len(set(checked)) < len(checked):
        raise InputError("the seeds list one twice")
    return checked


def run_seeds(
    function: Callable[[Any, int], Any],
    jobs: Mapping[int, Any],
    cluster: Cluster | None,
    advice: str,
    on_result: Callable[[Any], None] = lambda _: None,
    while_waiting: Callable[[], None] = lambda: None,
    environment: Mapping[str, str] = {},
) -> None:
    """Call `function(job, line)` for each seed's job. No two that run at once on this machine have the same `line`.

    If any fail, the others finish first. The first fault is then raised, with their seeds and the `advice`.
    """
    faults: dict[int, BaseException] = {}
    progress = cluster.side_by_side(function, jobs) if cluster else _in_processes(function, jobs, environment)
    with closing(progress):
        for finished in progress:
            while_waiting()
            for seed, future in finished.items():
                fault = future.exception()
                if fault is None:
                    on_result(future.result())
                elif isinstance(fault, KeyboardInterrupt):
                    raise fault
                else:
                    faults[seed] = fault
    if faults:
        seeds = sorted(faults)
        failed = f"seed {seeds[0]} failed" + "".join(f", and so did seed {seed}" for seed in seeds[1:])
        others = "The other seeds have finished. " if len(faults) < len(jobs) else ""
        raise _explained(faults[seeds[0]], failed, f"{others}To go on, {advice}.")


def _explained(fault: BaseException, failed: str, advice: str) -> BaseException:
    if not is_the_users(fault):
        if isinstance(fault, TerminatedWorkerError):
            return ChildProcessError(f"{failed}: its process was killed, perhaps for lack of memory. {advice}")
        if isinstance(fault, futures.BrokenExecutor):  # The real error's traceback is the text of its cause.
            cause = str(fault.__cause__ or fault).strip().strip('"').strip().splitlines()[-1]
            return ChildProcessError(f"{failed}: its job or its result could not be unpickled: {cause}. {advice}")
        if type(fault).__name__ == "KilledWorker":
            return ConnectionError(f"{failed}: every worker that tried it died. {advice}")
        if type(fault) is InputError:
            return InputError(f"{failed}: {fault}. {advice}")
    fault.add_note(f"{failed.capitalize()}. {advice}")
    return fault


def _in_processes(
    function: Callable[[Any, int], Any], jobs: Mapping[int, Any], environment: Mapping[str, str]
) -> Generator[dict[int, Any], None, None]:
    """Yield the futures that have just finished, by seed. A pool would lose all its jobs if one process was killed."""
    waiting = list(jobs)
    lines = list(range(usable_cores()))
    environment = {"MPLBACKEND": "agg", WAIT_POLICY: os.environ.get(WAIT_POLICY, "PASSIVE"), **environment}
    running: dict[Any, tuple[int, int, Any]] = {}
    try:
        while waiting or running:
            while waiting and lines:
                seed, line = waiting.pop(0), lines.pop(0)
                pool = loky.ProcessPoolExecutor(1, initializer=_become_worker, initargs=(os.getpid(),), env=environment)
                running[pool.submit(_work, function, jobs[seed], line)] = seed, line, pool
            finished = {}
            # Without a timeout, Ctrl-C could not interrupt the wait on Windows.
            for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                seed, line, pool = running[future]
                pool.shutdown()  # In order, so that its prints, open files and exit handlers are not lost.
                del running[future]
                finished[seed] = future
                lines.insert(0, line)
            yield finished
    finally:
        for _, _, pool in running.values():
            pool.shutdown(kill_workers=True)


def _work(function: Callable[[Any, int], Any], job: Any, line: int) -> Any:
    """A thread that the job leaves behind must not hold up the other seeds for ever."""
    gc.enable()
    try:
        return function(job, line)
    finally:
        deadline = threading.Timer(EXIT_PATIENCE, os._exit, [0])
        deadline.daemon = True
        deadline.start()


def _become_worker(parent_id: int) -> None:
    """The parent deals with Ctrl-C. If it is killed outright, its jobs must not go on."""

    def follow_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        os._exit(1)

    gc.disable()  # Until the job has arrived, which takes its imports a third less time.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()

"""Runs several seeds in parallel, for both `train` and `benchmark`. Each seed has its own process and folder."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import loky
import psutil
from loky.process_executor import TerminatedWorkerError

from solitaire_agents.core.extras import WAIT_POLICY
from solitaire_agents.parallel.cluster import Cluster
from solitaire_agents.parallel.cluster_seeds import on_cluster
from solitaire_agents.parallel.jobs import POLL_SECONDS, Finished, Job, Jobs, Place
from solitaire_agents.parallel.stopping import WorkerStop, deferred_stop
from solitaire_agents.parallel.workers import usable_cores
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError, is_the_users

MAX_SEEDS = 1000
EXIT_PATIENCE = 120
"""How many seconds a seed's process may take to exit after its job is done, before it is killed."""


def checked_seeds(seeds: Any) -> list[int]:
    """Return the seeds as a list. Anything but a sequence of distinct whole numbers raises `InputError`."""
    if isinstance(seeds, str) or not hasattr(seeds, "__len__"):
        raise InputError(f"give the seeds as a list, not as {seeds!r}")
    whole_number("the number of seeds", len(seeds), 1, MAX_SEEDS)
    checked = [whole_number("a seed", seed, 0, MAX_SEED) for seed in seeds]
    if len(set(checked)) < len(checked):
        raise InputError(f"the seeds {checked} include the same seed twice: give each seed once")
    return checked


def run_seeds(
    jobs: Jobs,
    cluster: Cluster | None,
    progress: bool,
    advice: str,
    on_result: Callable[[Any], None] = lambda _: None,
) -> None:
    """Run each seed's job in its folder, and call `on_result` with each job's result as it arrives.

    The caller must have locked the folders. If a job fails, the other jobs still finish. The error of the lowest failed
    seed is then raised, with the list of failed seeds and with `advice`, which completes the sentence "To continue,
    ...". Ctrl-C and SIGTERM stop every job, and then raise in the caller.
    """
    faults: dict[int, BaseException] = {}
    with closing(on_cluster(jobs, cluster) if cluster else _in_processes(jobs, progress)) as waiting:
        for finished in waiting:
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
        raise _explained(faults[seeds[0]], failed, f"{others}To continue, {advice}.")


def _explained(fault: BaseException, failed: str, advice: str) -> BaseException:
    """Return the error to raise for a failed seed. An error from the user's code keeps its class and gets a note."""
    if not is_the_users(fault):
        if isinstance(fault, TerminatedWorkerError):
            return ChildProcessError(f"{failed}: its process was killed, perhaps for lack of memory. {advice}")
        if isinstance(fault, futures.BrokenExecutor):  # Loky stores the real traceback as the cause's text.
            cause = str(fault.__cause__ or fault).strip().strip('"').strip().splitlines()[-1]
            return ChildProcessError(f"{failed}: its job or its result could not be unpickled: {cause}. {advice}")
        if type(fault).__name__ == "KilledWorker":
            return ConnectionError(f"{failed}: every worker that tried it died. {advice}")
        if type(fault) is InputError:
            return InputError(f"{failed}: {fault}. {advice}")
    fault.add_note(f"{failed.capitalize()}. {advice}")
    return fault


def _in_processes(jobs: Jobs, progress: bool) -> Finished:
    """Run each job in a process of its own, with at most one process per core.

    Each job has a separate executor, because an executor loses all its jobs when one of its processes is killed.
    After Ctrl-C or SIGTERM, no new job starts, and the running jobs are asked to stop and are waited for.
    """
    waiting = list(jobs)
    free_lines = list(range(usable_cores()))
    running: dict[Any, tuple[int, int, Any]] = {}
    was_interrupted = False
    with deferred_stop() as is_stopping, TemporaryDirectory() as temporary:
        stop_file = Path(temporary, "stop")  # Windows has no signal that asks another process to stop.
        try:
            while waiting or running:
                if is_stopping() or was_interrupted:
                    waiting.clear()
                    stop_file.touch()
                while waiting and free_lines:
                    seed = waiting.pop(0)
                    line = free_lines.pop(0)
                    pool = _new_process()
                    future = pool.submit(_work_here, *jobs[seed], line if progress else None, stop_file, EXIT_PATIENCE)
                    running[future] = seed, line, pool
                finished = {}
                # Without a timeout, Ctrl-C could not interrupt the wait on Windows.
                for future in futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED).done:
                    seed, line, pool = running[future]
                    pool.shutdown()  # An orderly exit keeps the job's printed lines, open files and exit handlers.
                    del running[future]
                    free_lines.insert(0, line)
                    if isinstance(future.exception(), KeyboardInterrupt):
                        was_interrupted = True
                    else:
                        finished[seed] = future
                yield finished
        finally:
            for _, _, pool in running.values():
                pool.shutdown(kill_workers=True)
    if was_interrupted:
        raise KeyboardInterrupt


def _new_process() -> Any:
    # The seeds share the cores. Libraries read these variables as they load, so a job's own imports obey them too.
    environment = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment |= {WAIT_POLICY: os.environ.get(WAIT_POLICY, "PASSIVE"), "MPLBACKEND": "agg"}
    return loky.ProcessPoolExecutor(1, initializer=_become_worker, initargs=(os.getpid(),), env=environment)


def _work_here(folder: RunFolder, job: Job, line: int | None, stop_file: Path, patience: float) -> Any:
    """Run a job in the seed's process. The job is asked to stop as soon as `stop_file` exists."""
    stop = WorkerStop()
    is_done = threading.Event()

    def watch_stop_file() -> None:
        while not stop_file.exists():
            if is_done.wait(POLL_SECONDS):
                return
        stop.request()

    try:
        with stop.listening():
            threading.Thread(target=watch_stop_file, daemon=True).start()
            return job(Place(folder, line, deferred_stop=stop.deferred))
    finally:
        is_done.set()
        # If the job left a thread running, this process would never exit, and would block the remaining seeds.
        deadline = threading.Timer(patience, psutil.Process().kill)
        deadline.daemon = True
        deadline.start()


def _become_worker(parent_id: int) -> None:
    """Set up a seed's process: ignore Ctrl-C, which the parent handles, and exit when the parent dies.

    A parent that is killed cannot tell its children, so a thread in each child watches the parent.
    """

    def follow_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        psutil.Process().kill()

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()

"""Carries out planned runs: one in this process, several on this machine's cores, or any number on a cluster."""

import copy
import dataclasses
import os
import signal
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import loky

from solitaire_agents.core.cluster import open_cluster
from solitaire_agents.core.libraries import require_training
from solitaire_agents.core.workers import usable_cores
from solitaire_agents.training.run.folder import RunFolder
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.trainer import Trainer
from solitaire_env.core.checks import require
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import GAMES, register_game

POLL_SECONDS = 0.5
_ONE_AT_A_TIME = threading.Lock()  # A process has one torch generator, and a cluster's workers may have many threads.


def launch(plans: list[Plan], cluster: str | None, progress: bool) -> None:
    if cluster is not None:
        _train_on_cluster(plans, cluster)
        return
    Trainer(plans[0])  # Tries the user's parts and the device before anything is written.
    with ExitStack() as stack:
        _take_folders(plans, stack)
    if len(plans) == 1:
        _train_here(plans[0], progress)
    elif usable_cores() == 1:
        for plan in plans:
            _train_here(dataclasses.replace(plan, parts=copy.deepcopy(plan.parts)), progress)
    else:
        _train_side_by_side(plans, progress)


def _take_folders(plans: list[Plan], stack: ExitStack) -> None:
    """Each run is recorded before any starts, so that resuming knows of those that had not."""
    for plan in plans:
        stack.enter_context(plan.folder.locked())
        plan.folder.check_usable(plan.config, plan.resume)  # Another run may have come and gone since the plan.
    for plan in plans:
        if not plan.folder.has_begun():
            plan.folder.begin(plan.config, plan.overrides)


def _train_here(plan: Plan, progress: bool, line: int = 0) -> None:
    with plan.folder.locked():
        _trainer(plan).run(progress, line)


def _trainer(plan: Plan) -> Trainer:
    if plan.ruleset.env_id not in GAMES:  # In another process than the one that registered the user's game.
        register_game(plan.ruleset.game.__name__)
    return Trainer(plan)


def _train_side_by_side(plans: list[Plan], progress: bool) -> None:
    count = min(len(plans), usable_cores())
    pool = loky.ProcessPoolExecutor(
        count, initializer=_become_worker, initargs=(os.getpid(),), env={"MPLBACKEND": "agg"}
    )
    try:
        runs = [pool.submit(_train_here, plan, progress, place % count) for place, plan in enumerate(plans)]
        faults = [run.exception() for run in runs]  # One run's fault does not cost the others.
    finally:
        pool.shutdown(kill_workers=True)
        for plan in plans:
            with suppress(InputError), plan.folder.locked():
                plan.folder.drop_leftovers()
    for fault in filter(None, faults):
        raise fault


def _become_worker(parent: int) -> None:
    """The parent deals with Ctrl-C. If it is killed outright, its runs must not go on holding their folders."""

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _train_on_cluster(plans: list[Plan], address: str) -> None:
    """Each run's folder is kept in a variable on the scheduler. The worker renews it at every checkpoint.

    From there it is copied here, and if the worker is lost, the next one goes on from it.
    """
    with open_cluster(address) as cluster, ExitStack() as stack:
        distributed, submit, running, finished = (
            require("distributed", "cluster"),
            cluster.submitter(_train_there),
            [],
            [],
        )
        _take_folders(plans, stack)
        for plan in plans:
            parcel, stamp = (distributed.Variable(uuid.uuid4().hex, cluster.client) for _ in range(2))
            for variable, value in ((parcel, plan.folder.pack()), (stamp, "")):
                variable.set(value)
                stack.callback(variable.delete)
            running.append((plan, submit((plan, parcel.name, stamp.name)), parcel, stamp))
        copied = set()
        while running:
            time.sleep(POLL_SECONDS)
            for entry in list(running):
                plan, future, parcel, stamp = entry
                is_done = future.done()
                if (latest := stamp.get()) and latest not in copied:
                    plan.folder.unpack(parcel.get())
                    copied.add(latest)
                if is_done:
                    running.remove(entry)
                    finished.append(future)
        for future in finished:  # Raises the first fault, now that every run has come back.
            future.result()


def _train_there(task: tuple[Plan, str, str]) -> None:
    distributed = require_training("distributed")
    plan, parcel, stamp = task[0], *(distributed.Variable(name, distributed.get_client()) for name in task[1:])
    with _ONE_AT_A_TIME, TemporaryDirectory() as path:
        folder = RunFolder(Path(path))

        def send_back() -> None:
            parcel.set(folder.pack())
            stamp.set(uuid.uuid4().hex)

        folder.unpack(parcel.get())
        try:
            _trainer(dataclasses.replace(plan, folder=folder)).run(progress=False, after_checkpoint=send_back)
        finally:
            send_back()

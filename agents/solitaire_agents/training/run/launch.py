"""Carries out planned runs: one in this process, several on this machine's cores, or any number on a cluster."""

import dataclasses
import uuid
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from solitaire_agents.core.cluster import open_cluster, stop_if_cancelled
from solitaire_agents.core.libraries import no_collecting, require_training
from solitaire_agents.core.seeds import run_seeds
from solitaire_agents.core.shell import pasteable
from solitaire_agents.training.run.folder import RunFolder
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.trainer import Trainer
from solitaire_env.core.checks import require
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import GAMES, register_game

PARCEL_PATIENCE = 60
"""In seconds. Dask would wait for ever for a variable that has been deleted."""


def launch(plans: list[Plan], folder: Path, cluster: str | None, progress: bool) -> None:
    """`folder` is the run's, or holds those of the seeds."""
    advice = f"add {pasteable('--out', folder, '--resume')} (resume=True)"
    if cluster is None or plans[0].resume:
        # This tries the user's parts, the device and the checkpoint before anything is written.
        _trainer(plans[0] if cluster is None else _on_the_cpu(plans[0]))
    if cluster is not None:
        _train_on_cluster(plans, cluster, advice)
        return
    with ExitStack() as stack:
        _take_folders(plans, stack)
    if len(plans) == 1:
        _train_here(progress, plans[0], 0)
        return
    try:
        run_seeds(partial(_train_here, progress), {plan.config.seed: plan for plan in plans}, None, advice)
    finally:
        for plan in plans:
            with suppress(InputError), plan.folder.locked():
                plan.folder.drop_leftovers()


def _on_the_cpu(plan: Plan) -> Plan:
    """The cluster may have a device that this machine lacks."""
    if not hasattr(plan.config, "device"):
        return plan
    return dataclasses.replace(plan, config=dataclasses.replace(plan.config, device="cpu"))  # type: ignore[call-arg]


def _take_folders(plans: list[Plan], stack: ExitStack) -> None:
    """Each run is recorded before any starts, so that resuming knows of those that had not."""
    for plan in plans:
        stack.enter_context(plan.folder.locked())
        plan.folder.check_usable(plan.config, plan.resume)  # Another run may have come and gone since the plan.
    for plan in plans:
        if not plan.folder.has_begun():
            plan.folder.begin(plan.config, plan.overrides)


def _train_here(progress: bool, plan: Plan, line: int) -> None:
    with plan.folder.locked():
        _trainer(plan).run(progress, line)


@no_collecting()  # Torch imports much more for its first optimiser.
def _trainer(plan: Plan) -> Trainer:
    if plan.ruleset.env_id not in GAMES:  # In another process than the one that registered the user's game.
        register_game(plan.ruleset.game.__name__)
    return Trainer(plan)


def _train_on_cluster(plans: list[Plan], address: str, advice: str) -> None:
    """Each run's folder is kept in a variable on the scheduler. The worker renews it at every checkpoint.

    From there it is copied here, and if the worker is lost, the next one goes on from it.
    """
    with open_cluster(address) as cluster, ExitStack() as stack:
        distributed = require("distributed", "cluster")
        jobs = {}
        channels = []
        copied = {""}
        _take_folders(plans, stack)
        for plan in plans:
            parcel, stamp = (distributed.Variable(uuid.uuid4().hex, cluster.client) for _ in range(2))
            for variable, value in ((parcel, plan.folder.pack()), (stamp, "")):
                variable.set(value)
                stack.callback(variable.delete)
            jobs[plan.config.seed] = plan, parcel.name, stamp.name
            channels.append((plan.folder, parcel, stamp))

        def copy_back() -> None:
            for folder, parcel, stamp in channels:
                latest = stamp.get()
                if latest not in copied:
                    folder.unpack(parcel.get())
                    copied.add(latest)

        run_seeds(_train_there, jobs, cluster, advice, while_waiting=copy_back)


def _train_there(job: tuple[Plan, str, str], line: int) -> None:
    distributed = require_training("distributed")
    plan, *names = job
    parcel, stamp = (distributed.Variable(name, distributed.get_client()) for name in names)
    with TemporaryDirectory() as path:
        folder = RunFolder(Path(path))

        def send_back(is_due: bool) -> None:
            stop_if_cancelled()
            if is_due:
                parcel.set(folder.pack())
                stamp.set(uuid.uuid4().hex)

        folder.unpack(parcel.get(timeout=PARCEL_PATIENCE))
        try:
            _trainer(dataclasses.replace(plan, folder=folder)).run(progress=False, after_update=send_back)
        finally:
            with suppress(CancelledError):
                send_back(is_due=True)

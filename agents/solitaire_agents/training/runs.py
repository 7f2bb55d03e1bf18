"""Checks a request for training runs, and carries it out here or on a cluster."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_agents.networks.weights import Weights, policy_weights
from solitaire_agents.training.config import Config, load_config, overridden
from solitaire_agents.training.model import checked_device
from solitaire_agents.training.run_folder import RunFolder
from solitaire_agents.training.trainer import Trainer
from solitaire_agents.workers import open_workers

LAYERS = ("shared_layers", "policy_layers", "value_layers")
_ONE_AT_A_TIME = threading.Lock()  # A process has one torch generator, and a cluster's workers may have many threads.


@dataclass(frozen=True)
class Run:
    config: Config
    overrides: dict[str, Any]
    start: Weights | None
    folder: RunFolder
    resume: bool


def plan_run(config_name: str, overrides: dict[str, Any], out: Path, resume: bool) -> Run:
    folder = RunFolder(out)
    if resume:
        overrides = overridden(folder.read_overrides(), overrides)
    config, start = load_config(config_name, overrides), None
    if config.start_from and not (resume and folder.has_checkpoint()):
        start = policy_weights(config.ruleset(), config.start_from)
        overrides = {name: start.about["config"][name] for name in LAYERS} | overrides
        config = load_config(config_name, overrides)
        if any(config.as_json()[name] != start.about["config"][name] for name in LAYERS):
            raise ValueError(f"a run that starts from {config.start_from} keeps its layers: do not set others")
    folder.check_usable(config, resume)
    return Run(config, overrides, start, folder, resume)


def train(runs: list[Run], cluster: str | None = None, progress: bool = False) -> None:
    """Train one run after another, or all at once on a cluster."""
    with ExitStack() as stack:
        if cluster is None:
            checked_device(runs[0].config.device)
        else:
            workers = stack.enter_context(open_workers(cluster=cluster))
        for run in runs:
            stack.enter_context(run.folder.locked())
            run.folder.check_usable(run.config, run.resume)  # Another run may have come and gone since the plan.
        if cluster is None:
            for run in runs:
                Trainer(run.config, run.folder, run.start).run(run.overrides, progress)
        else:
            results = workers.map(_train_elsewhere, [(run, run.folder.pack()) for run in runs])
            faults = []
            for (files, fault), run in zip(results, runs, strict=True):
                run.folder.unpack(files)
                faults += [fault] if fault else []
            if faults:
                raise faults[0]


def _train_elsewhere(parcel: tuple[Run, dict[str, bytes]]) -> tuple[dict[str, bytes], Exception | None]:
    """A fault is returned, not raised, so that this run's checkpoints and the other runs still come back."""
    run, files = parcel
    with _ONE_AT_A_TIME, TemporaryDirectory() as path:
        folder = RunFolder(Path(path))
        folder.unpack(files)
        try:
            Trainer(run.config, folder, run.start).run(run.overrides, progress=False)
        except Exception as fault:
            return folder.pack(), fault
        return folder.pack(), None

"""What training gives back: each `Run`, a table on test deals, and learning curves."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from solitaire_agents.assembly import network_agent
from solitaire_agents.catalogue import YARDSTICKS, path_text, shipped_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.groups import check_seeds
from solitaire_agents.evaluation.job import as_json_text
from solitaire_agents.evaluation.report import Report
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.storage.metrics import read_curve, read_metrics
from solitaire_agents.storage.run_folder import NoRunError, RunFolder, read_weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

if TYPE_CHECKING:
    from solitaire_agents.training.plan import Plan


@dataclass(frozen=True)
class Run:
    """Made by `train`."""

    folder: Path
    agent: Agent
    """It plays the weights that did best on validation deals."""
    metrics: dict[str, np.ndarray]
    """The columns of metrics.csv, with NaN for the blanks."""
    report: Report | None
    """The last table, on test deals. Runs that were trained together share it."""


def finish(plans: Mapping[RunFolder, "Plan"], folder: RunFolder, progress: bool) -> list[Run]:
    """Test the runs that have been trained, and leave the report in `folder`."""
    first = next(iter(plans.values()))
    with torch_threads(first.config.threads):
        agents = {run: network_agent(read_weights(run.path), run.path, parts=first.parts) for run in plans}
        report = _test(first, agents, folder, progress)
    if report:
        folder.add_report(f"{report}\n", as_json_text(report.as_json()))
    if len(plans) > 1:
        curves = plot_learning({folder.name: [run.path for run in plans]})
        folder.add_curves(curves.image("png"))
    return [Run(run.path, agent, read_metrics(run), report) for run, agent in agents.items()]


def plot_learning(runs: Mapping[str, Any] | Iterable[Run | PathLike] | Run | PathLike) -> Any:
    """A Matplotlib figure of learning curves. Each name has a `Run` or a folder, or for a band, several of them."""
    with extra("plot"):
        from solitaire_agents.plots import draw_bands
    if not isinstance(runs, Mapping):
        listed = runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
        runs = {str(run.folder if isinstance(run, Run) else run): run for run in listed}
    if not runs:
        raise InputError('plot_learning got no runs: give at least one, as in plot_learning("runs/first")')
    curves = []
    for name, given in runs.items():
        folders = _folders(given)
        check_seeds(repr(name), [folder.path for folder in folders])
        curves.append((name, [read_curve(folder) for folder in folders]))
    return draw_bands("Validation deals", curves, "decisions", {})


def _folders(given: Any) -> list[RunFolder]:
    if not isinstance(given, str | os.PathLike | Run):
        if not isinstance(given, Iterable):
            raise InputError(f"plot_learning takes Run objects and runs' folders, not {given!r}")
        return [folder for member in given for folder in _folders(member)]
    folder = RunFolder(given.folder if isinstance(given, Run) else given)
    if not (folder.seeds() or folder.metrics.is_file()):
        raise NoRunError(f"{str(given)!r} is not a run's folder with a metrics.csv; shipped agents have no curves")
    return list(folder.seeds().values()) or [folder]


def _test(plan: "Plan", agents: dict[RunFolder, Agent], folder: RunFolder, progress: bool) -> Report | None:
    """Compare the runs with the baselines on test deals."""
    config, ruleset = plan.config, plan.ruleset
    if not config.test_deals:
        return None
    players: dict[str, Any] = {name: shipped_agent(name, ruleset) for name in YARDSTICKS}
    runs = {str(run.path): agent for run, agent in agents.items()}
    if len(runs) == 1:
        players[path_text(folder.path, ruleset)] = next(iter(runs.values()))
    elif all(read_metrics(run)["decisions"].max(initial=0) >= config.total_steps for run in agents):
        players[path_text(folder.path, ruleset)] = runs
    else:  # A run that was stopped early counts in no mean.
        players |= runs
    return evaluate(config.game, players, config.test_deals, rules=config.rules, progress=progress)

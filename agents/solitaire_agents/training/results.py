"""The results of training: the `Run` objects, the final report on test deals, and plots of learning curves."""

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
    """A finished training run, as returned by `train`."""

    folder: Path
    """The run's folder. `evaluate`, `load_agent` and `plot_learning` all accept this path."""
    agent: Agent
    """The trained agent. It uses the weights that had the highest win rate on validation deals."""
    metrics: dict[str, np.ndarray]
    """The columns of the run's metrics.csv, by name. Each array has one value per update, and NaN for a blank."""
    report: Report | None
    """The final comparison with the baselines on test deals, or None if `test_deals` is 0. Seeds that were trained
    together share one report.
    """


def finish(plans: Mapping[RunFolder, "Plan"], folder: RunFolder, progress: bool) -> list[Run]:
    """Evaluate the trained runs on test deals, save the report in `folder`, and return a `Run` for each."""
    first = next(iter(plans.values()))
    with torch_threads(first.config.threads):
        agents = {run: network_agent(read_weights(run.path), run.path, components=first.components) for run in plans}
        report = _test(first, agents, folder, progress)
    if report:
        folder.add_report(f"{report}\n", as_json_text(report.as_json()))
    if len(plans) > 1:
        curves = plot_learning({folder.name: [run.path for run in plans]})
        folder.add_curves(curves.image("png"))
    return [Run(run.path, agent, read_metrics(run), report) for run, agent in agents.items()]


def plot_learning(runs: Mapping[str, Any] | Iterable[Run | PathLike] | Run | PathLike) -> Any:
    """Plot the validation win rate of training runs against the number of steps.

    Args:
        runs: One run, a list of runs, or a dict from legend labels to runs. A run is a `Run` or the path of a run's
            folder. To draw several seeds as one mean curve, in a band from the worst seed to the best, give the folder
            that holds the seeds, or put a list of runs under one label in the dict.

    Returns:
        A Matplotlib `Figure`. Call its `savefig` method to write it to a file.
    """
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
    """Return the folder of every run in `given`. A folder of seeds gives one folder per seed."""
    if not isinstance(given, str | os.PathLike | Run):
        if not isinstance(given, Iterable):
            raise InputError(f"plot_learning takes Run objects and runs' folders, not {given!r}")
        return [folder for member in given for folder in _folders(member)]
    folder = RunFolder(given.folder if isinstance(given, Run) else given)
    if not (folder.seeds() or folder.metrics.is_file()):
        raise NoRunError(
            f"{str(given)!r} is not a run's folder with a metrics.csv. Give a folder that train wrote; "
            "shipped agents have no learning curves"
        )
    return list(folder.seeds().values()) or [folder]


def _test(plan: "Plan", agents: dict[RunFolder, Agent], folder: RunFolder, progress: bool) -> Report | None:
    """Compare the runs with the baselines on test deals. Return None if the config has `test_deals = 0`."""
    config, ruleset = plan.config, plan.ruleset
    if not config.test_deals:
        return None
    players: dict[str, Any] = {name: shipped_agent(name, ruleset) for name in YARDSTICKS}
    runs = {str(run.path): agent for run, agent in agents.items()}
    if len(runs) == 1:
        players[path_text(folder.path, ruleset)] = next(iter(runs.values()))
    elif all(read_metrics(run)["decisions"].max(initial=0) >= config.total_steps for run in agents):
        players[path_text(folder.path, ruleset)] = runs
    else:  # A seed stopped early, so a mean over the seeds would mislead. Report each seed separately.
        players |= runs
    return evaluate(config.game, players, config.test_deals, rules=config.rules, progress=progress)

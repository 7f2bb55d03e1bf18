"""Training from Python. Torch is imported only when a run starts."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.assembly import network_agent
from solitaire_agents.catalogue import find_weights, path_text, shipped_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.libraries import require_plotting, require_training
from solitaire_agents.core.runs import RECORD_FILE, runs_in, seed_of
from solitaire_agents.core.seeds import checked_seeds
from solitaire_agents.core.weights import read_weights
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.groups import check_alike, stored_settings
from solitaire_agents.evaluation.job import as_json_text
from solitaire_agents.evaluation.report import Report
from solitaire_agents.networks.spec import NetworkSpec, PolicySpec, read_spec
from solitaire_agents.training.run.metrics import METRICS_FILE, read_metrics
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, claim, create_file, numbered_names
from solitaire_env.core.registry import find_ruleset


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


def train(
    recipe: PathLike,
    out: PathLike | None = None,
    *,
    resume: bool = False,
    seeds: Sequence[int] | None = None,
    cluster: str | None = None,
    progress: bool = False,
    on_metrics: Callable[[dict[str, float]], Any] | None = None,
    **overrides: Any,
) -> Any:
    """Train an agent, and return its `Run`; or with `seeds`, a list of one for each.

    recipe: a shipped recipe's name, or a TOML file.
    out: the run's folder; by default a new one under runs/.
    on_metrics: called after each update with its row of metrics.csv, and its `seed`. False stops the run.
    overrides: any config key. For PPO, these four also take your own objects:
        features_extractor: a subclass of SB3's BaseFeaturesExtractor.
        observation: `tables -> a float array with a row for each table`.
        reward: `(tables before, tables after) -> one float each`.
        callback: an SB3 callback, or a list of them.
    """
    if not (on_metrics is None or callable(on_metrics)):
        raise InputError(f"on_metrics must be a function of one row, not {on_metrics!r}")
    given = {key: value for key, value in overrides.items() if value is not None}
    with chosen_folder(recipe, out, resume) as folder:
        runs = run_training(recipe, folder, resume, seeds, cluster, progress, given, on_metrics)
    return runs[0] if runs[0].folder == folder else runs


def run_training(
    recipe: PathLike,
    folder: Path,
    resume: bool,
    seeds: Sequence[int] | None,
    cluster: str | None,
    progress: bool,
    overrides: dict[str, Any],
    on_metrics: Any = None,
) -> list[Run]:
    launching, planning = (require_training(f"{__package__}.run.{module}") for module in ("launch", "plan"))
    plans = [
        planning.plan_run(recipe, overrides | seed, place, resume, on_metrics)
        for place, seed in _places(folder, seeds, resume, overrides).items()
    ]
    if plans[0].folder.path != folder:
        beside = {run: stored_settings(run) for run in runs_in(folder)}
        check_alike(folder, beside | {plan.folder.path: plan.config.as_json() for plan in plans})
    if progress:
        print(f"Training in {folder}", flush=True)
    launching.launch(plans, folder, cluster, progress)
    agents = [network_agent(read_weights(plan.folder.path), plan.folder.path, parts=plan.parts) for plan in plans]
    report = _test(folder, plans, agents, progress)
    if report:
        _save_new(folder / "report.json", as_json_text(report.as_json()).encode())
        _save_new(folder / "report.txt", f"{report}\n".encode())
    if len(plans) > 1:
        curves = plot_learning({folder.name: [plan.folder.path for plan in plans]})
        _save_new(folder / "learning-curves.png", curves.image("png"))
    return [
        Run(plan.folder.path, agent, read_metrics(plan.folder.path), report)
        for plan, agent in zip(plans, agents, strict=True)
    ]


def load_sb3_model(
    name: PathLike,
    env_id: str | None = None,
    device: str = "cpu",
    observation: str = "standard",
    reward: Any = None,
    train_deals: int | str | None = None,
) -> Any:
    """A run's best weights or a checkpoint as a live `MaskablePPO`, on a batch of its env. Nothing is unpickled.

    With `env_id`, "ppo" is the newest shipped network that reads `observation` alone. The model's `learn` goes
    on with Adam at a constant rate of 1e-4, and with the entropy coefficient that its training ended with.

    reward, train_deals: as for `train`, in place of the run's own.
    """

    def reads_it(spec: NetworkSpec) -> bool:
        return not isinstance(spec, PolicySpec) or (spec.shape.observation == observation and not spec.shape.sparse)

    if env_id is None and isinstance(name, str) and not Path(name).expanduser().exists():
        raise _NoRunError(
            f"there is no run or weight file at {name}. For a shipped network, say which game's with env_id"
        )
    ruleset = None if env_id is None else find_ruleset(env_id)
    weights = find_weights(name, ruleset, reads_it) if ruleset else read_weights(Path(name).expanduser())
    spec = read_spec(weights, name)
    building = require_plotting(f"{__package__}.ppo.building", "train")
    building.PPOConfig.check_can_go_on_from(spec, ruleset or spec.ruleset)
    assert isinstance(spec, PolicySpec)
    if observation not in ("standard", spec.shape.observation):
        raise InputError(f"{name} reads the observation {spec.shape.observation!r}, not {observation!r}")
    return building.revive_model(weights, spec, device, reward, train_deals)


def plot_learning(runs: Mapping[str, Any]) -> Any:
    """A Matplotlib figure of learning curves. Each name has a `Run` or a folder, or for a band, several of them."""

    def folders(given: Any) -> list[Path]:
        if isinstance(given, str | os.PathLike):
            return runs_in(given) or [_with_metrics(given)]
        return [given.folder] if isinstance(given, Run) else [path for part in given for path in folders(part)]

    groups = {name: folders(given) for name, given in runs.items()}
    for name, group in groups.items():
        if len(group) > 1:
            check_alike(repr(name), {run: stored_settings(run) for run in group})
    return require_plotting(f"{__package__}.run.curves").draw_groups(groups)


def _with_metrics(name: PathLike) -> Path:
    folder = Path(name).expanduser()
    if not (folder / METRICS_FILE).is_file():
        raise _NoRunError(f"{str(name)!r} is not a run's folder with a {METRICS_FILE}; shipped agents have no curves")
    return folder


class _NoRunError(FileNotFoundError, InputError):
    """Callers catch it as either."""


@contextmanager
def chosen_folder(recipe: PathLike, out: PathLike | None, resume: bool) -> Iterator[Path]:
    """Without `out`: of runs/NAME, runs/NAME-2 and so on, the first that is free or, to resume, the last taken."""
    names = (Path("runs", Path(recipe).stem + (f"-{number}" if number > 1 else "")) for number in itertools.count(1))
    if resume:
        folder = Path(out or [next(names), *itertools.takewhile(Path.exists, names)][-1]).expanduser()
        if not folder.is_dir():
            raise FileNotFoundError(f"there is no run to resume in {folder}")
        yield folder
    elif out is not None:
        yield Path(out).expanduser()
    else:
        Path("runs").mkdir(exist_ok=True)
        folder = claim(names, Path.mkdir)  # At once, since another run may start beside this one.
        try:
            yield folder
        finally:
            with suppress(OSError):
                os.removedirs(folder)  # Only if the run was refused, and so left it empty.


def _places(folder: Path, seeds: Any, resume: bool, overrides: dict[str, Any]) -> dict[Path, dict[str, int]]:
    """Each run's folder, and the seed that it is given."""
    if seeds is None and resume:
        seeds = [seed_of(run) for run in runs_in(folder)] or None
    if seeds is None:
        return {folder: {}}
    if "seed" in overrides:
        raise InputError("give either one seed, or seeds as a list")
    places = {folder / f"seed-{seed}": {"seed": seed} for seed in checked_seeds(seeds)}
    if (folder / RECORD_FILE).exists():
        raise FileExistsError(f"{folder} is not empty: choose another --out")
    return places


def _test(folder: Path, plans: list[Any], agents: list[Agent], progress: bool) -> Report | None:
    """Compare the runs with the baselines on test deals."""
    config = plans[0].config
    if not config.test_deals:
        return None
    ruleset = plans[0].ruleset
    players: dict[str, Any] = {name: shipped_agent(name, ruleset) for name in ("greedy", "random", "heuristic")}
    runs = {str(plan.folder.path): agent for plan, agent in zip(plans, agents, strict=True)}
    if len(agents) == 1:
        players[path_text(folder, ruleset)] = agents[0]
    elif all(read_metrics(plan.folder.path)["decisions"].max(initial=0) >= config.total_steps for plan in plans):
        players[path_text(folder, ruleset)] = runs
    else:  # A run that was stopped early counts in no mean.
        players |= runs
    return evaluate(config.game, players, config.test_deals, rules=config.rules, progress=progress)


def _save_new(path: Path, content: bytes) -> None:
    """A run that goes on makes these again. Each goes beside the earlier ones, unless it is the same as one."""
    name = next(name for name in numbered_names(path) if not name.exists() or name.read_bytes() == content)
    if not name.exists():
        create_file(name, content)

"""`train`: plans a run or several seeds, has them trained, and tests them. Torch is imported only when it is called."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solitaire_agents.core.console import pasteable
from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation.groups import check_alike, stored_settings
from solitaire_agents.parallel.cluster import open_cluster
from solitaire_agents.parallel.seeds import Place, checked_seeds, run_seeds
from solitaire_agents.storage.run_folder import RunFolder, last_default_folder, new_default_folder
from solitaire_agents.training.recipe_files import recorded_run
from solitaire_agents.training.results import finish
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

if TYPE_CHECKING:
    from solitaire_agents.training.plan import Plan


def train(
    recipe: PathLike | None = None,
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

    recipe: a shipped recipe's name, a TOML file, or a run's folder, whose config is then used again.
    out: the run's folder; by default a new one under runs/. One that is not empty is never written over.
    resume: go on from the last checkpoint in `out`, by the config that is stored there. Only `total_steps`,
        `test_deals`, `threads`, `device` and `callback` may change. A part with no name, such as a lambda, must be
        given again.
    seeds: train a run for each, side by side, in `out`/seed-N. Each has a process of its own, and so its own copy of
        a callback and of `on_metrics`. If one fails, the others finish.
    cluster: the address of a Dask scheduler to train on. Each checkpoint comes back as it is made.
    on_metrics: called after each update with its row of metrics.csv, and its `seed`. Only a row with a validation has
        `validation_win_rate`. False stops the run.
    overrides: any config key. For PPO, these five also take your own objects:
        network: a torch module's class. It is made as `network(inputs, actions, **network_kwargs)`.
        features_extractor: a subclass of SB3's BaseFeaturesExtractor.
        observation: `tables -> a float array with a row for each table`.
        reward: `(tables before, tables after) -> one float each`.
        callback: an SB3 callback, or a list of them. What it logs goes to TensorBoard.
    """
    if not (on_metrics is None or callable(on_metrics)):
        raise InputError(f"on_metrics must be a function of one row, not {on_metrics!r}")
    given = {key: value for key, value in overrides.items() if value is not None}
    with _chosen_folder(recipe, out, resume) as folder:
        if resume and seeds is None:
            seeds = list(folder.seeds()) or None
        if seeds is not None and "seed" in given:
            raise InputError("give either one seed, or seeds as a list")
        plans = (
            {folder: _plan(folder, recipe, given, resume)}
            if seeds is None
            else _plans_for_seeds(folder, checked_seeds(seeds), recipe, given, resume)
        )
        try:
            _carry_out(plans, folder, resume, cluster, progress, on_metrics)
            runs = finish(plans, folder, progress)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"To go on from the last checkpoint, {_advice(folder)}.")
            raise
    return runs[0] if seeds is None else runs


def _chosen_folder(recipe: PathLike | None, out: PathLike | None, resume: bool) -> AbstractContextManager[RunFolder]:
    if not resume:
        if recipe is None:
            raise InputError(
                "give a recipe, such as windmill-sparse-quick, or a run's folder to go on from with --resume"
            )
        return new_default_folder(Path(recipe).stem) if out is None else nullcontext(RunFolder(out))
    if out is not None:
        folder = RunFolder(out)
    elif recipe is None:
        raise InputError("say which folder to resume")
    else:
        folder = RunFolder(recipe) if recorded_run(recipe) else last_default_folder(Path(recipe).stem)
    if not folder.path.is_dir():
        raise FileNotFoundError(
            f"there is no run to resume in {out or recipe}" + ("" if out else f", nor in {folder.path}")
        )
    return nullcontext(folder)


def _plan(folder: RunFolder, recipe: PathLike | None, given: dict[str, Any], resume: bool) -> "Plan":
    with extra("train"):
        from solitaire_agents.training.plan import new_plan, resumed_plan
    if resume and folder.is_recorded():
        return resumed_plan(folder, given, recipe)
    if recipe is None:
        raise FileNotFoundError(f"there is no run to resume in {folder.path}")
    return new_plan(recipe, given)


def _plans_for_seeds(
    folder: RunFolder, seeds: list[int], recipe: PathLike | None, given: dict[str, Any], resume: bool
) -> dict[RunFolder, "Plan"]:
    """On resuming, a seed that is new takes the config of those beside it."""
    if folder.is_recorded():
        raise FileExistsError(f"{folder.path} is not empty: choose another --out")
    runs = {seed: folder.seed(seed) for seed in seeds}
    plans = {run: _plan(run, recipe, given, resume) for run in runs.values() if resume and run.is_recorded()}
    if len(plans) < len(runs):
        model = _plan(folder, (resume and recorded_run(folder.path) and folder.path) or recipe, given, False)
        plans = {run: plans.get(run) or model.with_seed(seed) for seed, run in runs.items()}
    beside = {run.path: stored_settings(run.path) for run in folder.seeds().values()}
    check_alike(folder.path, beside | {run.path: plan.config.as_json() for run, plan in plans.items()})
    return plans


def _carry_out(
    plans: dict[RunFolder, "Plan"],
    folder: RunFolder,
    resume: bool,
    address: str | None,
    progress: bool,
    on_metrics: Any,
) -> None:
    """A single run stays in this process, unless it has a cluster."""
    from solitaire_agents.training.trainer import carry_out, set_up

    with open_cluster(address) as cluster, set_up(plans, resume, is_here=cluster is None):
        if progress:
            print(f"Training in {folder.path}", flush=True)
        if folder in plans and cluster is None:
            carry_out(plans[folder], on_metrics, Place(folder, 0 if progress else None))
        else:
            jobs = {plan.config.seed: (run, partial(carry_out, plan, on_metrics)) for run, plan in plans.items()}
            run_seeds(jobs, cluster, progress, _advice(folder))


def _advice(folder: RunFolder) -> str:
    return f"run {pasteable('solitaire-rl', 'train', '--resume', folder.path)} (resume=True)"

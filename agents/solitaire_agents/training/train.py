"""`train`: finds a run's folder, plans it or its seeds, and has them trained and tested."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solitaire_agents.core.console import on_interrupt, pasteable
from solitaire_agents.core.extras import extra
from solitaire_agents.evaluation.groups import check_alike, stored_settings
from solitaire_agents.parallel.cluster import open_cluster
from solitaire_agents.parallel.seeds import Place, checked_seeds, run_seeds
from solitaire_agents.storage.run_folder import RunFolder, last_default_folder, locked, new_default_folder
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
    progress: show a bar, and say where the run is.
    on_metrics: called after each update with its row of metrics.csv, and its `seed`. Only a row with a validation has
        `validation_win_rate`. False stops the run.
    overrides: any config key. For PPO, these five also take your own objects:
        network: a torch module's class. It is made as `network(inputs, actions, **network_kwargs)`.
        features_extractor: a subclass of SB3's BaseFeaturesExtractor.
        observation: `tables -> a float array with a row for each table`.
        reward: `(tables before, tables after) -> one float each`.
        callback: an SB3 callback, or a list of them. What it logs goes to TensorBoard.
    """
    with extra("train"):
        from solitaire_agents.training.trainer import carry_out
    if not (on_metrics is None or callable(on_metrics)):
        raise InputError(f"on_metrics must be a function of one row, not {on_metrics!r}")
    given = {key: value for key, value in overrides.items() if value is not None}
    with _chosen_folder(recipe, out, resume) as folder, open_cluster(cluster) as remote:
        seed_folders = _seed_folders(folder, seeds, resume, given)
        plans = _plans(folder, seed_folders, recipe, given, resume)
        if not remote:  # A cluster may have a device that this machine lacks.
            next(iter(plans.values())).config.check_machine()
        new = [run for run in plans if not run.is_recorded()]
        advice = f"run {pasteable('solitaire-rl', 'train', '--out', folder.path, '--resume')} (resume=True)"
        with locked(plans), on_interrupt(f"To go on from the last checkpoint, {advice}."):
            for run in new:
                run.check_empty()  # Another run may have come and gone before the lock was ours.
            for run, plan in plans.items():
                plan.store(run)  # All before any starts, so that resuming knows of those that had not.
            if progress:
                print(f"Training in {folder.path}", flush=True)
            if seed_folders or remote:
                jobs = {plan.config.seed: (run, partial(carry_out, plan, on_metrics)) for run, plan in plans.items()}
                run_seeds(jobs, remote, progress, advice)
            else:  # A single run stays in this process, with the caller's own callback.
                carry_out(plans[folder], on_metrics, Place(folder, line=0 if progress else None))
            runs = finish(plans, folder, progress)
    return runs if seed_folders else runs[0]


def _chosen_folder(recipe: PathLike | None, out: PathLike | None, resume: bool) -> AbstractContextManager[RunFolder]:
    if recipe is None and not (resume and out):
        raise InputError("give a recipe, such as windmill-sparse-quick, or --resume and a run's folder")
    name = Path(recipe or "").stem
    if not resume:
        return new_default_folder(name) if out is None else nullcontext(RunFolder(out))
    folder = RunFolder(out or recipe or "")
    if out is None and not (recipe and recorded_run(recipe)):
        folder = last_default_folder(name)
    # With a recipe, an empty folder will do: a script can then always resume.
    if not (folder.path.is_dir() if recipe else recorded_run(folder.path)):
        raise FileNotFoundError(f"there is no run to resume in {out or f'{recipe} or {folder.path}'}")
    return nullcontext(folder)


def _seed_folders(folder: RunFolder, seeds: Any, resume: bool, given: dict[str, Any]) -> dict[int, RunFolder]:
    """There are none for a single run, which has the folder to itself."""
    runs = folder.seeds() if resume else {}
    if seeds is not None:
        runs = {seed: folder.seed(seed) for seed in checked_seeds(seeds)}
    if runs and "seed" in given:
        raise InputError("give either one seed, or seeds as a list")
    if runs and folder.is_recorded():
        raise FileExistsError(f"{folder.path} is not empty: choose another --out")
    return runs


def _plans(
    folder: RunFolder, seed_folders: dict[int, RunFolder], recipe: Any, given: dict[str, Any], resume: bool
) -> dict[RunFolder, "Plan"]:
    """The config is worked out once, for all the seeds. A run that goes on takes it from its folder."""
    from solitaire_agents.training.plan import check_recipe_of, make_plan

    begun = recorded_run(folder.path) if resume else None
    if begun and recipe:
        check_recipe_of(begun, recipe, given)
    have_weights = all(run.has_weights() for run in seed_folders.values() or [folder])
    plan = make_plan(begun.path if begun else recipe, given, needs_start=not have_weights)
    plans = {run: plan.with_seed(seed) for seed, run in seed_folders.items()} or {folder: plan}
    for run, own in plans.items():
        own.check_folder(run, resume, may_change=plan.config.CHANGEABLE)

    # New seeds must be like those that the folder has already.
    earlier = {run.path: stored_settings(run.path) for run in folder.seeds().values()}
    check_alike(folder.path, earlier | {run.path: own.config.as_json() for run, own in plans.items()})
    return plans

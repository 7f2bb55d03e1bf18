"""`train`: finds a run's folder, plans it or its seeds, and has them trained and tested."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from solitaire_agents.core.console import on_interrupt, pasteable
from solitaire_agents.core.extras import extra
from solitaire_agents.core.parts import is_reference
from solitaire_agents.evaluation.groups import check_alike, stored_settings
from solitaire_agents.parallel.cluster import open_cluster
from solitaire_agents.parallel.jobs import Place
from solitaire_agents.parallel.seeds import checked_seeds, run_seeds
from solitaire_agents.storage.run_folder import RunFolder, locked, new_default_folder, only_default_folder
from solitaire_agents.training.recipe_files import Recipe, find_recipe
from solitaire_agents.training.results import finish
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike

if TYPE_CHECKING:
    from solitaire_agents.training.plan import Plan

Plans: TypeAlias = dict[RunFolder, "Plan"]
"""One for a single run, or for each seed."""
_NO_RECIPE = "give a recipe, such as windmill-sparse-quick, or --resume and a run's folder"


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

    recipe: the name of one of ours, a TOML file, or a run's folder, whose config is then used again.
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
        network: a torch module's class, with or without a memory, made as `network(inputs, actions, **network_kwargs)`.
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
    if seeds is not None:
        seeds = checked_seeds(seeds)

    planned = _resumed_run if resume else _new_run
    with open_cluster(cluster) as remote, planned(recipe, out, seeds, given) as (folder, plans):
        config = next(iter(plans.values())).config
        if not remote:  # A cluster may have a device that this machine lacks.
            config.check_machine()
        is_single = folder in plans
        new = [run for run in plans if not run.is_recorded()]
        advice = f"run {_resume_command(folder, config)} (in Python, resume=True)"
        with locked(plans), on_interrupt(f"To go on from the last checkpoint, {advice}."):
            for run in new:
                run.check_empty()  # Another run may have come and gone before the lock was ours.
            for run, plan in plans.items():
                plan.store(run)  # All before any starts, so that resuming knows of those that had not.
            if progress:
                print(_opening_line(folder, plans), flush=True)
            if is_single and not remote:  # It stays in this process, with the caller's own callback.
                carry_out(plans[folder], on_metrics, Place(folder, line=0 if progress else None))
            else:
                jobs = {plan.config.seed: (run, partial(carry_out, plan, on_metrics)) for run, plan in plans.items()}
                run_seeds(jobs, remote, progress, advice)
            runs = finish(plans, folder, progress)
    return runs[0] if is_single else runs


def _opening_line(folder: RunFolder, plans: Plans) -> str:
    if any(run.steps_taken() < plan.config.total_steps for run, plan in plans.items()):
        return f"Training in {folder.path}"
    steps = min(run.steps_taken() for run in plans)
    return f"{folder.path} has already finished, after {steps:,} steps. To train for longer, raise --total-steps."


def _resume_command(folder: RunFolder, config: Any) -> str:
    references = filter(is_reference, (getattr(config, key) for key in config.PARTS))
    modules = {name.rpartition(":")[0] for name in (config.game, *references)} - {"", "__main__"}
    flags = (word for module in sorted(modules) for word in ("--module", module))
    return pasteable("solitaire-rl", "train", "--out", folder.path, "--resume", *flags)


@contextmanager
def _new_run(
    recipe: PathLike | None, out: PathLike | None, seeds: Sequence[int] | None, given: dict[str, Any]
) -> Iterator[tuple[RunFolder, Plans]]:
    from solitaire_agents.training.plan import plan_new_run
    from solitaire_agents.training.short_runs import fewer_deals

    if recipe is None:
        raise InputError(_NO_RECIPE)
    found = find_recipe(recipe)
    plan = plan_new_run(found, given | fewer_deals(found, given))
    with new_default_folder(found.folder_name) if out is None else nullcontext(RunFolder(out)) as folder:
        yield folder, _for_each_seed(plan, folder, seeds, given, resume=False)


@contextmanager
def _resumed_run(
    recipe: PathLike | None, out: PathLike | None, seeds: Sequence[int] | None, given: dict[str, Any]
) -> Iterator[tuple[RunFolder, Plans]]:
    from solitaire_agents.training.plan import compare_with_run, plan_new_run, plan_resumed_run
    from solitaire_agents.training.short_runs import FEWEST_DEALS, fewer_deals

    folder, found = _folder_to_resume(recipe, out)
    seeds = seeds or list(folder.seeds())
    begun = folder.first_run()
    if begun:
        if found:
            # A shipped recipe's deal counts follow the `total_steps` of the first call, so they need no warning.
            stored = begun.read_config() if found.is_shipped and "total_steps" in given else {}
            compare_with_run(found, begun, {key: stored[key] for key in FEWEST_DEALS if key in stored} | given)
        plan = plan_resumed_run(begun, given, [folder.seed(seed) for seed in seeds] or [folder])
    elif found and folder.path.is_dir():  # An empty folder will do, so that a script can always resume.
        plan = plan_new_run(found, given | fewer_deals(found, given))
    else:
        raise FileNotFoundError(f"there is no run to resume in {folder.path}")
    yield folder, _for_each_seed(plan, folder, seeds, given, resume=True)


def _folder_to_resume(recipe: PathLike | None, out: PathLike | None) -> tuple[RunFolder, Recipe | None]:
    """The folder, and any recipe that was given beside it."""
    if recipe is None:
        if out is None:
            raise InputError(_NO_RECIPE)
        return RunFolder(out), None
    try:
        found = find_recipe(recipe)
    except FileNotFoundError:
        if out is None or not RunFolder(out).first_run():
            raise
        warnings.warn(f"there is no recipe {recipe}, so {out} goes on by its own config", stacklevel=5)
        return RunFolder(out), None
    if out is not None:
        return RunFolder(out), found
    if found.run:
        return RunFolder(recipe), None
    if RunFolder(recipe).first_run():
        raise InputError(f"{recipe!r} is both a recipe and a run's folder here: say which run to resume, with --out")
    return only_default_folder(found.folder_name), found


def _for_each_seed(
    plan: "Plan", folder: RunFolder, seeds: Sequence[int] | None, given: dict[str, Any], resume: bool
) -> Plans:
    """Without seeds, a single run has the folder to itself. Any folder that cannot take its run is refused."""
    if seeds and "seed" in given:
        raise InputError("give either one seed, or seeds as a list")
    if seeds and folder.is_recorded():
        raise FileExistsError(f"{folder.path} is not empty: choose another --out")
    plans = {folder.seed(seed): plan.with_seed(seed) for seed in seeds} if seeds else {folder: plan}
    for run, own in plans.items():
        own.check_folder(run, resume, may_change=plan.config.CHANGEABLE)

    # New seeds must be like those that the folder has already.
    earlier = [run for seed, run in folder.seeds().items() if seed not in (seeds or ())]
    settings = {run.path: stored_settings(run.path) for run in earlier}
    check_alike(folder.path, settings | {run.path: own.config.as_json() for run, own in plans.items()})
    for run in earlier:
        if run.checkpoints():
            plan.check_checkpoint(run)
    return plans

"""Defines `train`, which chooses a run's folder, checks its config, and then has each seed trained and tested."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from solitaire_agents.core.components import findable_reference, parse_reference
from solitaire_agents.core.console import on_interrupt, pasteable
from solitaire_agents.core.extras import extra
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
"""The plan of each run to train, by its folder: one for a single run, or one per seed."""
_NO_RECIPE = "there is nothing to train: give a recipe, such as windmill-sparse-quick, or --resume and a run's folder"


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
    """Train an agent from a recipe (a TOML config file), and compare it with the baselines on test deals.

    The run's folder receives the config, the checkpoints, metrics.csv, and the weights that did best on validation
    deals. Ctrl-C or SIGTERM lets the current update finish and writes a checkpoint. `train` then raises
    `KeyboardInterrupt` (or `SystemExit`, for SIGTERM), and `resume=True` continues the run. A second signal stops the
    run at once.

    Args:
        recipe: The name of a shipped recipe, such as "windmill-sparse-quick", or the path of a TOML file. A run's
            folder also works, and means that run's config.
        out: The run's folder. The default is a new folder under runs/, named after the recipe. A new run rejects a
            folder that is not empty.
        resume: Whether to continue from the last checkpoint in `out`, with the config that is stored there. Only
            `total_steps`, `test_deals`, `threads`, `device` and `callback` may be overridden. A custom object that has
            no importable name, such as a lambda, must be passed again.
        seeds: Random seeds, to train one run for each in parallel, in the folders `out`/seed-N. Each seed runs in its
            own process, with its own copy of any callback and of `on_metrics`. If one seed fails, the others finish
            before the error is raised.
        cluster: The address of a Dask scheduler to train on. Each checkpoint is copied back to `out` as soon as it is
            written. On a cluster, Ctrl-C stops the run without writing a further checkpoint.
        progress: Whether to print the run's folder and show a progress bar.
        on_metrics: A function that is called after each update, with a dict of that update's row of metrics.csv and the
            run's `seed`. The key `validation_win_rate` is present only if the update was followed by a validation. Any
            other blank cell is NaN. If the function returns False, training ends early.
        overrides: Config keys that replace the recipe's values, such as `total_steps=100_000`. Lowering a shipped
            recipe's `total_steps` lowers its `validation_deals` and `test_deals` too, unless you pass them. For PPO,
            five keys also accept your own Python objects.
            `network` is a `torch.nn.Module` class, feed-forward or recurrent. It is created as `network(inputs,
                actions, **network_kwargs)`. It may define `forward_train`, to add auxiliary losses to PPO's loss, and
                `postprocess_rollout`, to compute training targets or new rewards from each rollout.
            `features_extractor` is a subclass of SB3's `BaseFeaturesExtractor`.
            `observation` is a function that takes an array of tables (public game states), and returns a float array
                with one row per table.
            `reward` is a function that takes the tables before and after a step, and returns one float per table.
            `callback` is an SB3 callback, or a list of callbacks. The values that a callback logs go to TensorBoard.

    Returns:
        The finished `Run`. With `seeds`, or when resuming a folder of several seeds, a list with one `Run` per seed.
    """
    with extra("train"):
        from solitaire_agents.training.trainer import carry_out
    if not (on_metrics is None or callable(on_metrics)):
        raise InputError(f"on_metrics must be a function that takes a dict of metrics, not {on_metrics!r}")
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
        with locked(plans), on_interrupt(f"To continue from the last checkpoint, {advice}."):
            for run in new:
                run.check_empty()  # Another run may have written here before this process took the lock.
            for run, plan in plans.items():
                plan.store(run)  # Store every seed's config first, so that a resume finds seeds that never started.
            if progress:
                print(_opening_line(folder, plans), flush=True)
            if is_single and not remote:  # Train in this process, so that the caller's callback is not copied.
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
    """Return the shell command that resumes this run, with a --module flag for each custom module that it needs."""
    references = (findable_reference(getattr(config, key)) for key in config.COMPONENTS)
    modules = {reference.module for reference in (parse_reference(config.game), *references) if reference}
    modules.discard("__main__")
    flags = (word for module in sorted(modules) for word in ("--module", module))
    return pasteable("solitaire-rl", "train", "--out", folder.path, "--resume", *flags)


@contextmanager
def _new_run(
    recipe: PathLike | None, out: PathLike | None, seeds: Sequence[int] | None, given: dict[str, Any]
) -> Iterator[tuple[RunFolder, Plans]]:
    """Plan a new run, and yield its folder and the plan of each seed."""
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
    """Plan the rest of an existing run from its stored config, and yield its folder and the plan of each seed."""
    from solitaire_agents.training.plan import compare_with_run, plan_new_run, plan_resumed_run
    from solitaire_agents.training.short_runs import FEWEST_DEALS, fewer_deals

    folder, found = _folder_to_resume(recipe, out)
    seeds = seeds or list(folder.seeds())
    begun = folder.first_run()
    if begun:
        if found:
            # `fewer_deals` may have lowered the stored deal counts, which is no reason to warn that they differ.
            stored = begun.read_config() if found.is_shipped and "total_steps" in given else {}
            compare_with_run(found, begun, {key: stored[key] for key in FEWEST_DEALS if key in stored} | given)
        plan = plan_resumed_run(begun, given, [folder.seed(seed) for seed in seeds] or [folder])
    elif found and folder.path.is_dir():  # Start in an empty folder, so that a script can always pass --resume.
        plan = plan_new_run(found, given | fewer_deals(found, given))
    else:
        raise FileNotFoundError(f"there is no run to resume in {folder.path}: check the path, or leave out --resume")
    yield folder, _for_each_seed(plan, folder, seeds, given, resume=True)


def _folder_to_resume(recipe: PathLike | None, out: PathLike | None) -> tuple[RunFolder, Recipe | None]:
    """Return the folder of the run to resume, and the recipe if the user gave one as well as a folder."""
    if recipe is None:
        if out is None:
            raise InputError(_NO_RECIPE)
        return RunFolder(out), None
    try:
        found = find_recipe(recipe)
    except FileNotFoundError:
        if out is None or not RunFolder(out).first_run():
            raise
        warnings.warn(f"there is no recipe {recipe}, so {out} resumes with its stored config", stacklevel=5)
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
    """Return the plan of each seed by its folder. Without seeds, the single run uses `folder` itself.

    A folder is rejected if a new run would overwrite its files, or if it holds a run with another config.
    """
    if seeds and "seed" in given:
        raise InputError("both seed and seeds were given: give either one seed, or seeds as a list")
    if seeds and folder.is_recorded():
        raise FileExistsError(f"{folder.path} is not empty: choose another --out")
    plans = {folder.seed(seed): plan.with_seed(seed) for seed in seeds} if seeds else {folder: plan}
    for run, own in plans.items():
        own.check_folder(run, resume, may_change=plan.config.CHANGEABLE)

    # New seeds must have the same settings as the seeds that are already in the folder.
    earlier = [run for seed, run in folder.seeds().items() if seed not in (seeds or ())]
    settings = {run.path: stored_settings(run.path) for run in earlier}
    check_alike(folder.path, settings | {run.path: own.config.as_json() for run, own in plans.items()})
    for run in earlier:
        if run.checkpoints():
            plan.check_checkpoint(run)
    return plans

"""`benchmark`, which trains a method on a benchmark task. Each seed gives an `Entry`, and these are then joined."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_agents.benchmarking.entrants import Entrant, FunctionEntrant
from solitaire_agents.benchmarking.entry import Entry, check_alike, check_same_network, read_entry, with_seeds_of
from solitaire_agents.benchmarking.entry_fields import DESCRIPTION, SeedRun, checked_description
from solitaire_agents.benchmarking.entry_file import entry_text
from solitaire_agents.benchmarking.scoring import score
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.core.components import findable_reference
from solitaire_agents.core.extras import extra, installed_versions
from solitaire_agents.parallel.cluster import Cluster, open_cluster
from solitaire_agents.parallel.jobs import Jobs, Place
from solitaire_agents.parallel.seeds import MAX_SEEDS, checked_seeds, run_seeds
from solitaire_agents.storage.run_folder import RunFolder, locked
from solitaire_env.core.checks import whole_count
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_new_files, create_file, remove_if_free, replace_file


def benchmark(
    track: str,
    learn: Callable[[Trial], Any] | PathLike,
    name: str | None = None,
    *,
    seeds: Sequence[int] | None = None,
    test_deals: int | None = None,
    out: PathLike | None = None,
    cluster: str | None = None,
    progress: bool = False,
    split: str = "test",
    engineered: bool | None = None,
    hyperparameters: Any = None,
    code: str | None = None,
    resume: bool = False,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    parallel: int | None = None,
) -> Entry:
    """Train a method once for each seed of a benchmark track, and score each seed's last policy.

    Each seed trains in its own process, on one thread. The result is an official entry unless `seeds`, `test_deals`,
    `steps` or `split` departs from the track's settings.

    Args:
        track: the name of the track (the benchmark task), such as "windmill-cards-4M". It fixes the game, the
            observation, the step budget, the seeds and the deals.
        learn: the method to train. For our PPO, give a recipe (a TOML config file) by name or path, or a run's folder
            to reuse its config; the track replaces the recipe's observation and number of steps. For your own
            algorithm, give a function that takes a `Trial`, or its name as "package.module:function". The function
            yields a policy from time to time, or returns one. A policy is a function `(observations, masks) ->
            actions`, a torch module like those that `train` takes as `network`, an SB3 model, or any object with
            SB3's `predict` method. Each policy plays validation deals for the learning curve, and the last is scored.
        name: the entry's name in results tables and plots. The default is the function's name, or the recipe's name
            followed by any `overrides`.
        seeds: the seeds to train, instead of the track's seeds 0 to 4. `merge_entries` joins seeds trained separately.
        test_deals: the number of deals on which to score each seed's last policy, if fewer than the track's 10,000.
        out: a new JSON file to save the entry in. For NAME.json, each seed works in the folder NAME-runs/seed-N. A
            recipe's seed folders are kept, and are ordinary runs that play the weights that were scored.
        cluster: the address of a Dask scheduler, to train the seeds on its workers instead of on this machine.
        progress: whether to show a progress bar for each seed.
        split: which deals to score on: "test", or "validation" while you are tuning. A validation entry plays no test
            deal.
        engineered: whether the method adds hand-engineered inputs to the track's observation. It is only recorded.
        hyperparameters: the method's settings, as any value that JSON can hold. They are recorded in the entry, and
            are not passed to `learn`. For a recipe, the default is its config.
        code: a link to the method's code, which is recorded in the entry.
        resume: whether to continue an interrupted call that had the same `out`. Finished seeds are kept, and a recipe's
            unfinished seeds continue from their checkpoints. Use it only if the method has not changed.
        steps: the number of env steps that each seed may use, if fewer than the track's 4,000,000.
        overrides: config keys to change in the recipe, as for `train`, such as `{"ent_coef": 0.1}`. They are recorded
            in the entry's hyperparameters. Keys that the track fixes or forbids raise `InputError`, and so does any
            override of a function.
        parallel: the most seeds to train at the same time. Use 1 to train them one after another. By default, and at
            most, there is one seed for each CPU core, or for each worker of a cluster.

    Returns:
        The entry, with each seed's learning curve and its result on every deal.
    """
    chosen = find_track(track)
    chosen = chosen._replace(steps=whole_count("steps", chosen.steps if steps is None else steps, 1, chosen.steps))
    seeds = checked_seeds(chosen.seeds if seeds is None else seeds)
    deals = whole_count("test_deals", chosen.test_deals if test_deals is None else test_deals, 1, chosen.test_deals)
    at_once = len(seeds) if parallel is None else whole_count("parallel", parallel, 1, MAX_SEEDS)
    check_new_files(out)
    if resume and out is None:
        raise InputError("resume=True needs the `out` file name that was given to the interrupted benchmark")

    entrant = _entrant(learn, chosen, {} if overrides is None else overrides)
    hyperparameters = _with_overrides(hyperparameters, entrant.overrides)
    given = {"name": name, "engineered": engineered, "hyperparameters": hyperparameters, "code": code}
    description = {key: entrant.defaults.get(key) if value is None else value for key, value in given.items()}
    unnamed = entrant.defaults.get("entrant") if name is None else None
    description = checked_description(chosen.name, split=split, budget=chosen.steps, entrant=unnamed, **description)
    blank = Entry(**description, versions={}, runs=[], network_record=entrant.network_record)

    with open_cluster(cluster) as remote, _seeds_folder(out, seeds) as folder:
        seed_entries = _finished_seeds(folder, blank, deals, seeds, resume)
        done = {seed for seed_entry in seed_entries for seed in seed_entry.seeds}
        jobs = {
            seed: (folder.seed(seed), partial(_run_seed, entrant, blank, deals, seed))
            for seed in seeds
            if seed not in done
        }
        for seed, (run, _) in jobs.items():
            entrant.check_folder(seed, run)

        def keep(seed_entry: Entry) -> None:
            seed_entries.append(seed_entry)
            with suppress(OSError):  # A full disk must not stop the other seeds. It may have room again by the end.
                replace_file(folder.seed(seed_entry.seeds[0]).entry, entry_text(seed_entry))

        advice = "add --resume (resume=True)" if out else "call benchmark again, with out= to keep finished seeds"
        _run_in_batches(jobs, at_once, remote, progress, advice, keep)
        entry = with_seeds_of(blank, seed_entries)
        if out is not None:
            _save(entry, out, folder)
    return entry


def _entrant(learn: Any, track: Track, overrides: Any) -> Entrant:
    if not (isinstance(overrides, Mapping) and all(isinstance(key, str) for key in overrides)):
        raise InputError(f"overrides must be a dict of config keys, such as {{'ent_coef': 0.1}}, not {overrides!r}")
    overrides = {
        key: value for key, value in overrides.items() if value is not None
    }  # None means not set, as in train.
    if not isinstance(learn, str | os.PathLike) or (findable_reference(learn) and not Path(learn).exists()):
        if overrides:
            raise InputError(
                f"{', '.join(overrides)} cannot be overridden: --set (overrides=) changes a recipe's config, and this "
                "entrant is a function. Change the function itself, and record its settings with hyperparameters=."
            )
        return FunctionEntrant(learn, track)
    with extra("train"):
        from solitaire_agents.benchmarking.recipes import RecipeEntrant
    return RecipeEntrant(learn, track, overrides)


def _with_overrides(hyperparameters: Any, overrides: dict[str, Any]) -> Any:
    """Return the user's `hyperparameters` with the overrides added, so that the entry still records the overrides."""
    if hyperparameters is None or not overrides:
        return hyperparameters
    if not isinstance(hyperparameters, Mapping):
        raise InputError(
            f"hyperparameters must be a dict, so that the overrides can be added to it, not {hyperparameters!r}"
        )
    return {**hyperparameters, **overrides}


def _run_in_batches(
    jobs: Jobs, at_once: int, cluster: Cluster | None, progress: bool, advice: str, keep: Callable[[Entry], None]
) -> None:
    """Run at most `at_once` seeds at a time. If a seed fails, the other seeds still run before its error is raised."""
    seeds = list(jobs)
    errors: list[Exception] = []
    for start in range(0, len(seeds), at_once):
        try:
            run_seeds({seed: jobs[seed] for seed in seeds[start : start + at_once]}, cluster, progress, advice, keep)
        except Exception as error:
            errors.append(error)
    for later in errors[1:]:
        errors[0].add_note(" ".join([f"A later seed also failed: {later}", *getattr(later, "__notes__", ())]))
    if errors:
        raise errors[0]


def _run_seed(entrant: Entrant, blank: Entry, deals: int, seed: int, place: Place) -> Entry:
    """Train and score one seed, and return its `Entry`, with the library versions of the process that trained it."""
    player, steps, seconds, curve = entrant.learn(seed, place)
    won = score(find_track(blank.track), player, seed, deals, blank.split).won
    run = SeedRun(seed, steps, round(seconds, 1), curve, won)
    return dataclasses.replace(blank, runs=[run], versions=installed_versions())


@contextmanager
def _seeds_folder(out: PathLike | None, seeds: list[int]) -> Iterator[RunFolder]:
    """Yield the folder that holds each seed's folder: NAME-runs beside `out`, or a temporary one if there is no `out`.

    The seeds' folders are locked meanwhile, and any that are empty at the end are removed.
    """
    with TemporaryDirectory() as temporary:
        folder = RunFolder(
            temporary if out is None else Path(out).with_name(f"{Path(out).name.removesuffix('.json')}-runs")
        )
        runs = [folder.seed(seed) for seed in seeds]
        try:
            with locked(runs):
                yield folder
        finally:
            for place in (*runs, folder):
                place.remove_if_empty()


def _kept_files(folder: RunFolder) -> list[Path]:
    """Return the one-seed entry files of the seeds that have finished."""
    return [run.entry for run in folder.seeds().values() if run.entry.exists()]


def _finished_seeds(folder: RunFolder, blank: Entry, deals: int, seeds: list[int], resume: bool) -> list[Entry]:
    """Return the one-seed entries that an interrupted call left, if they were made with the same settings.

    Reusing them needs `resume`, because only the user can know whether a training function has changed since.
    """
    if not (resume or all(run.is_empty() for run in folder.seeds().values())):
        raise FileExistsError(
            f"{folder.path} holds the seeds of an earlier benchmark. "
            "To continue it with an unchanged method, add --resume (resume=True). To start again, remove that folder."
        )
    seed_entries = {path: read_entry(path) for path in _kept_files(folder)}
    ours = {key: getattr(blank, key) for key in DESCRIPTION if key != "entrant"} | {"deals": deals}
    for path, seed_entry in seed_entries.items():
        failure = f"cannot resume, because this benchmark does not match the finished seed in {path}"
        check_alike(ours, {key: getattr(seed_entry, key) for key in ours}, failure)
        check_same_network(blank, seed_entry, failure)
        if not set(seed_entry.seeds) <= set(seeds):
            raise InputError(
                f"cannot resume with the seeds {seeds}, because {path} holds the finished seeds {seed_entry.seeds}. "
                "Include those in --seeds (seeds=)."
            )
    return list(seed_entries.values())


def _save(entry: Entry, out: PathLike, folder: RunFolder) -> None:
    """Write the entry, then delete the one-seed files. If writing fails, the error carries the entry as `finished`."""
    try:
        create_file(out, entry_text(entry))
    except OSError as error:
        error.finished = entry  # type: ignore[attr-defined]
        error.add_note(f"The finished seeds are kept in {folder.path}. Fix the cause, then add --resume (resume=True).")
        raise
    for path in _kept_files(folder):
        remove_if_free(path)

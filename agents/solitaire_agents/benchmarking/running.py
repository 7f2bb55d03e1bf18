"""Runs an entrant on a track. Each seed gives an entry of its own, and those are joined."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from solitaire_agents.benchmarking.entrants import Entrant, FunctionEntrant, score
from solitaire_agents.benchmarking.entry import Entry, check_alike, check_same_network, read_entry, with_seeds_of
from solitaire_agents.benchmarking.entry_fields import DESCRIPTION, SeedRun, checked_description
from solitaire_agents.benchmarking.entry_file import entry_text
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.core.extras import extra, installed_versions
from solitaire_agents.core.parts import is_reference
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
    """Train once for each of a track's seeds, each on one thread of its own process, and return the `Entry`.

    learn: a function of a `Trial`, which yields policies now and then, or returns one. Each is scored on validation
        deals, and the last on those of `split`. A policy is `(observations, masks) -> actions`, an SB3 model, or any
        object with its `predict`. Or give `package.module:object` for such a function. Or give a PPO recipe,
        or a run's folder for its config: the track then sets the observation and the steps.
    seeds, test_deals, steps: other seeds than the track's, fewer deals for the last policy, or a smaller budget.
        The entry is then not official.
    split: "validation" makes it a try, which plays no test deal and is never official.
    engineered: whether the entrant adds engineered inputs to the track's observation.
    hyperparameters, code: anything that JSON holds, and a link. They are recorded, and not passed to the entrant.
    out: a new file to save it in. Beside NAME.json, the seeds are kept in NAME-runs, where a recipe's runs stay.
    resume: go on from an interrupted call with this `out`: from its finished seeds, and a recipe's checkpoints.
        Use it only if the entrant has not changed.
    """
    chosen = find_track(track)
    chosen = chosen._replace(steps=whole_count("steps", chosen.steps if steps is None else steps, 1, chosen.steps))
    seeds = checked_seeds(chosen.seeds if seeds is None else seeds)
    deals = whole_count("test_deals", chosen.test_deals if test_deals is None else test_deals, 1, chosen.test_deals)
    at_once = len(seeds) if parallel is None else whole_count("parallel", parallel, 1, MAX_SEEDS)
    check_new_files(out)
    if resume and out is None:
        raise InputError("resume needs the `out` of the benchmark that was interrupted")

    entrant = _entrant(learn, chosen, {} if overrides is None else overrides)
    hyperparameters = _with_overrides(hyperparameters, entrant.overrides)
    given = {"name": name, "engineered": engineered, "hyperparameters": hyperparameters, "code": code}
    description = {key: entrant.defaults.get(key) if value is None else value for key, value in given.items()}
    unnamed = entrant.defaults.get("entrant") if name is None else None
    description = checked_description(chosen.name, split=split, budget=chosen.steps, entrant=unnamed, **description)
    blank = Entry(**description, versions={}, runs=[], network_record=entrant.network_record)

    with open_cluster(cluster) as remote, _seeds_folder(out, seeds) as folder:
        parts = _finished_seeds(folder, blank, deals, seeds, resume)
        done = {seed for part in parts for seed in part.seeds}
        jobs = {
            seed: (folder.seed(seed), partial(_run_seed, entrant, blank, deals, seed))
            for seed in seeds
            if seed not in done
        }
        for seed, (run, _) in jobs.items():
            entrant.check_folder(seed, run)

        def keep(part: Entry) -> None:
            parts.append(part)
            with suppress(OSError):  # A full disk must not end the other seeds. It may have room again by the end.
                replace_file(folder.seed(part.seeds[0]).entry, entry_text(part))

        advice = "add --resume (resume=True)" if out else "run it again, with `out` so that finished seeds are kept"
        _run_in_batches(jobs, at_once, remote, progress, advice, keep)
        entry = with_seeds_of(blank, parts)
        if out is not None:
            _save(entry, out, folder)
    return entry


def _entrant(learn: Any, track: Track, overrides: Any) -> Entrant:
    if not (isinstance(overrides, Mapping) and all(isinstance(key, str) for key in overrides)):
        raise InputError(f"overrides must be a dict of config keys, such as {{'ent_coef': 0.1}}, not {overrides!r}")
    overrides = {key: value for key, value in overrides.items() if value is not None}  # As `train` reads None.
    if not isinstance(learn, str | os.PathLike) or (is_reference(learn) and not Path(learn).exists()):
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
    """Add the overrides to hyperparameters that the user gave, since those replace the record of a recipe's config."""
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
    """It records the versions of the process that it runs in."""
    agent, steps, seconds, curve = entrant.learn(seed, place)
    won = score(find_track(blank.track), agent, seed, deals, blank.split).won
    run = SeedRun(seed, steps, round(seconds, 1), curve, won)
    return dataclasses.replace(blank, runs=[run], versions=installed_versions())


@contextmanager
def _seeds_folder(out: PathLike | None, seeds: list[int]) -> Iterator[RunFolder]:
    """Beside `out`, with each seed's folder locked. Those that end up empty are removed."""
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
    """The entries of the seeds that have finished."""
    return [run.entry for run in folder.seeds().values() if run.entry.exists()]


def _finished_seeds(folder: RunFolder, blank: Entry, deals: int, seeds: list[int], resume: bool) -> list[Entry]:
    """Those of an interrupted call. Only the user can know whether a function has changed since."""
    if not (resume or all(run.is_empty() for run in folder.seeds().values())):
        raise FileExistsError(
            f"{folder.path} holds the seeds of an earlier benchmark. "
            "If the entrant has not changed, go on with --resume (resume=True); to start afresh, remove it"
        )
    parts = {path: read_entry(path) for path in _kept_files(folder)}
    ours = {key: getattr(blank, key) for key in DESCRIPTION if key != "entrant"} | {"deals": deals}
    for path, part in parts.items():
        refusal = f"this benchmark cannot go on from {path}"
        check_alike(ours, {key: getattr(part, key) for key in ours}, refusal)
        check_same_network(blank, part, refusal)
        if not set(part.seeds) <= set(seeds):
            raise InputError(f"{path} has the seeds {part.seeds}: to go on from it, ask for those too")
    return list(parts.values())


def _save(entry: Entry, out: PathLike, folder: RunFolder) -> None:
    try:
        create_file(out, entry_text(entry))
    except OSError as error:
        error.finished = entry  # type: ignore[attr-defined]
        error.add_note(f"Finished seeds are in {folder.path}: make room, and add --resume (resume=True).")
        raise
    for path in _kept_files(folder):
        remove_if_free(path)

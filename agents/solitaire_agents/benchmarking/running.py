"""Runs an entrant on a track."""

import hashlib
import os
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from threadpoolctl import threadpool_limits

from solitaire_agents.benchmarking.entry import Entry, SeedRun, checked_name, read_entry
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.catalogue import Adapting, as_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.cluster import open_cluster, stop_if_cancelled
from solitaire_agents.core.libraries import installed_versions, require_training
from solitaire_agents.core.parts import fingerprint, import_part, is_reference, name_of
from solitaire_agents.core.progress import progress_bar
from solitaire_agents.core.seeds import checked_seeds, own_randomness, run_seeds
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.result import Result
from solitaire_env.core.checks import whole_number
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.files import PathLike, check_new_files, create_file, replace_file

MAX_CURVE = 1000
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}  # For a library that an entrant loads only as it runs.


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
) -> Entry:
    """Train once for each of a track's seeds, side by side, and return the `Entry`.

    learn: a function of a `Trial`, which yields policies now and then, or returns one. Each is scored on validation
        deals, and the last on test deals. A policy is `(observations, masks) -> actions`, or an SB3 model.
        Or `package.module:object` for such a function; or a PPO recipe.
    seeds, test_deals: others than the track's, for a quick try. The entry is then not official.
    out: a new file to save it in.

    If it is interrupted, the same call goes on with the seeds that had not finished.
    """
    chosen = find_track(track)
    name = checked_name(_default_name(learn) if name is None else name)
    seeds = checked_seeds(chosen.seeds if seeds is None else range(seeds) if isinstance(seeds, int) else seeds)
    deals = whole_number("test_deals", chosen.test_deals if test_deals is None else test_deals, 1, chosen.test_deals)
    check_new_files(out)
    entrant = _entrant(learn, chosen)
    kept = _kept_file(out, [chosen.name, name, deals, sorted(seeds), fingerprint(entrant)])
    runs = read_entry(kept)._runs if kept.exists() else []
    if runs:
        done = ", ".join(str(run.seed) for run in runs)
        warnings.warn(
            f"seed(s) {done} are kept from an interrupted benchmark: to start afresh, remove {kept}", stacklevel=2
        )

    def entry() -> Entry:
        return Entry(chosen.name, name, installed_versions(), sorted(runs, key=lambda run: run.seed))

    def keep(run: SeedRun) -> None:
        runs.append(run)
        bar.update()
        if len(seeds) > 1:
            kept.parent.mkdir(exist_ok=True)
            replace_file(kept, entry()._text())

    jobs = {seed: seed for seed in seeds if seed not in [run.seed for run in runs]}
    run_seed = partial(_run_seed, chosen, entrant, deals, progress, cluster is not None)
    with (
        nullcontext() if cluster is None else open_cluster(cluster) as remote,
        progress_bar(name, len(seeds), "seeds", progress and len(seeds) > 1, initial=len(runs)) as bar,
    ):
        if len(seeds) == 1 and not remote:
            keep(run_seed(seeds[0], -1))
        else:
            run_seeds(run_seed, jobs, remote, "run the same benchmark again", keep, environment=_ONE_THREAD)
    if out is not None:
        create_file(out, entry()._text())
    with suppress(OSError):
        kept.unlink()
        if out is None:
            kept.parent.rmdir()
    return entry()


def _default_name(learn: Any) -> str:
    return str(learn) if isinstance(learn, str | os.PathLike) else getattr(learn, "__name__", type(learn).__name__)


def _entrant(learn: Any, track: Track) -> Callable[[Trial], Any]:
    if is_reference(learn) and not Path(learn).exists():
        learn = import_part(learn)
    elif isinstance(learn, str | os.PathLike):
        return require_training(f"{__package__}.recipes").RecipeEntrant(learn, track)
    if not callable(learn):
        raise InputError(f"an entrant is a function of a trial, or a PPO recipe, not {learn!r}")
    return learn


def _kept_file(out: PathLike | None, facts: list[Any]) -> Path:
    folder = Path("runs") if out is None else Path(out).expanduser().parent
    return folder / f"unfinished-benchmark-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}.json"


def _run_seed(
    track: Track, entrant: Callable[[Trial], Any], deals: int, progress: bool, is_remote: bool, seed: int, line: int
) -> SeedRun:
    """On one thread, since the seeds share the cores."""
    curve: list[tuple[int, float]] = []
    scoring_seconds, agent = 0.0, None
    bar = progress_bar(f"seed {seed}", track.steps, "steps", progress and not is_remote, position=line + 1, leave=False)
    trial = Trial(track, seed, (lambda _: stop_if_cancelled()) if is_remote else bar.update)
    with bar, own_randomness(), threadpool_limits(1), closing(_policies(entrant, trial)) as policies:
        started = time.process_time()
        for policy in policies:
            if len(curve) == MAX_CURVE:
                raise InputError(f"the entrant yielded more than the limit of {MAX_CURVE:,} policies: yield less often")
            paused, agent = time.process_time(), _as_player(policy, track)
            curve.append((trial.steps, _score(agent, track, track.validation_deals, "validation").win_rate))
            bar.set_postfix_str(f"validation {curve[-1][1]:.1%}", refresh=False)
            scoring_seconds += time.process_time() - paused
        seconds = round(time.process_time() - started - scoring_seconds, 1)
        if agent is None:
            raise InputError(f"the entrant {name_of(entrant)} must yield or return a policy")
        return SeedRun(seed, trial.steps, seconds, curve, _score(agent, track, deals, "test").won)


def _policies(entrant: Callable[[Trial], Any], trial: Trial) -> Generator[Any, None, None]:
    with blaming(f"the entrant {name_of(entrant)}"):
        last = entrant(trial)
        if isinstance(last, Iterator):
            last = yield from cast(Generator[Any, None, Any], last)
    if last is not None:
        yield last


def _as_player(policy: Any, track: Track) -> Agent:
    if isinstance(policy, Agent | type) or not (callable(policy) or hasattr(policy, "predict")):
        raise InputError(
            f"a policy is a function (observations, masks) -> actions, or an SB3 model, not {policy!r}: "
            "it may see no table"
        )
    agent = as_agent(policy, track.ruleset(), Adapting(track.observation, best_legal=True))
    if agent.observation != track.observation:
        raise InputError(f"the model does not read the {track.observation!r} observation of {track.name}")
    agent._skips_forced = True
    return agent


def _score(agent: Agent, track: Track, deals: int, split: str) -> Result:
    return evaluate(track.env_id, {"policy": agent}, deals, split, bound="none")["policy"]

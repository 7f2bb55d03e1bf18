"""Runs an entrant on a track."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from threadpoolctl import threadpool_limits

from solitaire_agents.benchmarking.entry import Entry, SeedRun, described_entry
from solitaire_agents.benchmarking.output import Output
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.benchmarking.trial import Trial
from solitaire_agents.catalogue import Adapting, as_agent
from solitaire_agents.core.agent import Agent
from solitaire_agents.core.cluster import open_cluster, stop_if_cancelled
from solitaire_agents.core.libraries import installed_versions, require_training
from solitaire_agents.core.parts import import_part, is_reference, name_of
from solitaire_agents.core.progress import progress_bar
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.core.seeds import checked_seeds, run_seeds
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.result import Result
from solitaire_env.core.checks import whole_number
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.files import PathLike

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
    split: str = "test",
    engineered: bool | None = None,
    hyperparameters: Any = None,
    code: str | None = None,
    resume: bool = False,
) -> Entry:
    """Train once for each of a track's seeds, side by side, and return the `Entry`.

    learn: a function of a `Trial`, which yields policies now and then, or returns one. Each is scored on validation
        deals, and the last on those of `split`. A policy is `(observations, masks) -> actions`, an SB3 model, or any
        object with its `predict`. Or give `package.module:object` for such a function, or a PPO recipe.
    seeds, test_deals: other seeds than the track's, or fewer deals for the last policy. The entry is then not official.
    split: "validation" makes it a try, which plays no test deal and is never official.
    engineered: whether the entrant adds hand-made inputs to the track's observation.
    hyperparameters, code: anything that JSON holds, and a link. They are recorded, and not passed to the entrant.
    out: a new file to save it in.
    resume: go on from the seeds that an interrupted call with this `out` had finished.
    """
    chosen = find_track(track)
    seeds = checked_seeds(chosen.seeds if seeds is None else range(seeds) if isinstance(seeds, int) else seeds)
    deals = whole_number("test_deals", chosen.test_deals if test_deals is None else test_deals, 1, chosen.test_deals)
    if resume and out is None:
        raise InputError("resume needs the `out` of the benchmark that was interrupted")
    entrant, own_words = _entrant(learn, chosen)
    given = {"engineered": engineered, "hyperparameters": hyperparameters, "code": code}
    words = {key: own_words.get(key) if value is None else value for key, value in given.items()}
    name = _default_name(learn) if name is None else name
    entry = described_entry(chosen.name, name, split, **words, versions=installed_versions())
    runner = _SeedRunner(chosen, entrant, entry.split, deals, progress, is_remote=cluster is not None)
    if out is None:
        return _add_seeds(entry, seeds, runner, cluster, None)

    output = Output(out)
    with output.claimed():
        entry = entry._with_runs(output.kept_runs(entry, deals, seeds, resume))
        entry = _add_seeds(entry, seeds, runner, cluster, output)
        output.save(entry)
    return entry


def _default_name(learn: Any) -> str:
    return str(learn) if isinstance(learn, str | os.PathLike) else getattr(learn, "__name__", type(learn).__name__)


def _entrant(learn: Any, track: Track) -> tuple[Callable[[Trial], Any], dict[str, Any]]:
    """The function of a trial, and what a recipe says of itself."""
    if is_reference(learn) and not Path(learn).exists():
        learn = import_part(learn)
    elif isinstance(learn, str | os.PathLike):
        recipe = require_training(f"{__package__}.recipes").RecipeEntrant(learn, track)
        return recipe, recipe.description
    if not callable(learn):
        raise InputError(f"an entrant is a function of a trial, or a PPO recipe, not {learn!r}")
    return learn, {}


def _add_seeds(
    entry: Entry, seeds: list[int], runner: "_SeedRunner", cluster: str | None, output: Output | None
) -> Entry:
    """Run those that the entry lacks."""
    runs = list(entry._runs)
    jobs = {seed: seed for seed in seeds if seed not in entry.seeds}
    advice = "add --resume (resume=True)" if output else "run it again, with `out` so that finished seeds are kept"

    def keep(run: SeedRun) -> None:
        runs.append(run)
        bar.update()
        if output:
            output.keep(entry._with_runs(runs))

    with (
        nullcontext() if cluster is None else open_cluster(cluster) as remote,
        progress_bar(entry.name, len(seeds), "seeds", runner.progress and len(seeds) > 1, initial=len(runs)) as bar,
    ):
        if len(seeds) == len(jobs) == 1 and not remote:
            keep(runner(seeds[0], -1))
        else:
            run_seeds(runner, jobs, remote, advice, keep, environment=_ONE_THREAD)
    return entry._with_runs(runs)


@dataclass(frozen=True)
class _SeedRunner:
    track: Track
    entrant: Callable[[Trial], Any]
    split: str
    deals: int
    progress: bool
    is_remote: bool

    def __call__(self, seed: int, line: int) -> SeedRun:
        """On one thread, since the seeds share the cores."""
        track = self.track
        is_shown = self.progress and not self.is_remote
        bar = progress_bar(f"seed {seed}", track.steps, "steps", is_shown, position=line + 1, leave=False)
        trial = Trial(track, seed, (lambda _: stop_if_cancelled()) if self.is_remote else bar.update)
        curve: list[tuple[int, float]] = []
        scoring_seconds = 0.0
        with bar, Randomness(seed).in_force(), threadpool_limits(1), closing(self._policies(trial)) as policies:
            started = time.process_time()
            for policy in policies:
                if len(curve) == MAX_CURVE:
                    raise InputError(
                        f"the entrant yielded more than the limit of {MAX_CURVE:,} policies: yield less often"
                    )
                paused = time.process_time()
                rate = self._score(policy, seed, track.validation_deals, "validation").win_rate
                curve.append((trial.steps, rate))
                bar.set_postfix_str(f"validation {rate:.1%}", refresh=False)
                scoring_seconds += time.process_time() - paused
            seconds = round(time.process_time() - started - scoring_seconds, 1)
            if not curve:
                raise InputError(f"the entrant {name_of(self.entrant)} must yield or return a policy")
            return SeedRun(seed, trial.steps, seconds, curve, self._score(policy, seed, self.deals, self.split).won)

    def _policies(self, trial: Trial) -> Generator[Any, None, None]:
        with blaming(f"the entrant {name_of(self.entrant)}"):
            last = self.entrant(trial)
            if isinstance(last, Iterator):
                last = yield from cast(Generator[Any, None, Any], last)
        if last is not None:
            yield last

    def _score(self, policy: Any, seed: int, deals: int, split: str) -> Result:
        """With draws of its own, so that neither it nor the training depends on how often the entrant yields."""
        track = self.track
        if isinstance(policy, Agent | type) or not (callable(policy) or hasattr(policy, "predict")):
            raise InputError(
                f"a policy is a function (observations, masks) -> actions, or an object with predict, not {policy!r}: "
                "it may see no table"
            )
        with Randomness(~seed).in_force():
            agent = as_agent(policy, track.ruleset(), Adapting(track.observation, best_legal=True, skips_forced=True))
            if agent.observation != track.observation:
                raise InputError(f"the model does not read the {track.observation!r} observation of {track.name}")
            return evaluate(track.env_id, {"policy": agent}, deals, split, bound="none")["policy"]

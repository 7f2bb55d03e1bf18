"""A benchmark's result."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.benchmarking.tracks import find_track
from solitaire_agents.core.parts import is_reference
from solitaire_agents.evaluation import statistics
from solitaire_agents.evaluation.statistics import Comparison, Interval
from solitaire_agents.evaluation.table import percent_range
from solitaire_env.core.checks import as_written, one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_new_files, create_file

FORMAT = 3
SPLITS = ("test", "validation")
MAX_NAME, MAX_LINK, MAX_HYPERPARAMETERS = 200, 2000, 2**16
"""In characters."""
WORDS = ("track", "name", "split", "engineered", "hyperparameters", "code", "budget", "entrant")
"""The fields that say how an entry was made."""
FIGURES = ("is_official", "win_rate", "steps")


class SeedRun(NamedTuple):
    seed: int
    steps: int
    cpu_seconds: float
    curve: list[tuple[int, float]]
    won: np.ndarray


@dataclass(frozen=True, eq=False)
class Entry:
    """Made by `benchmark`, `read_entry` and `merge_entries`. Its arrays follow the order of `seeds`."""

    track: str
    name: str
    split: str
    """The deals that its last policies played: "test", or "validation" for a try."""
    engineered: bool | None
    """Whether the entrant adds hand-made inputs to the track's observation. None if that is not stated."""
    hyperparameters: Any
    code: str | None
    """A link to the entrant's."""
    versions: dict[str, str]
    """Those of Python and the libraries."""
    budget: int
    """The steps that each seed was allowed: the track's, or fewer for a try."""
    entrant: str | None
    """If it was given no name: the function that it was made by."""
    runs: list[SeedRun] = field(repr=False)
    """A record of each seed, from which the arrays below are made."""

    @property
    def seeds(self) -> list[int]:
        """From the lowest."""
        return [run.seed for run in self.runs]

    @property
    def won(self) -> np.ndarray:
        """Bools, with a row for each seed and a column for each deal."""
        return np.array([run.won for run in self.runs])

    @property
    def cpu_seconds(self) -> np.ndarray:
        """Each seed's time for learning, without the scoring."""
        return np.array([run.cpu_seconds for run in self.runs], float)

    @property
    def curves(self) -> list[np.ndarray]:
        """For each seed, a row for each policy that it yielded: the steps by then, and the validation win rate."""
        return [np.array(run.curve, float) for run in self.runs]

    @property
    def win_rate(self) -> float:
        """The mean over the seeds."""
        return float(self.won.mean())

    @property
    def interval(self) -> Interval:
        """The 95% interval of that, for the luck of the deals and, with more than one, of the seeds."""
        return statistics.win_interval(self.won)

    @property
    def steps(self) -> int:
        """The most that a seed used."""
        return max(run.steps for run in self.runs)

    @property
    def is_official(self) -> bool:
        """Whether it has the track's own budget, seeds and test deals."""
        track = find_track(self.track)
        own = (self.split, self.budget, tuple(self.seeds), self.deals)
        return own == ("test", track.steps, track.seeds, track.test_deals)

    def compare(self, other: "Entry") -> Comparison:
        """How much more often this entry won than another of its game and split, deal by deal, on any track."""
        if not isinstance(other, Entry):
            raise InputError(f"an entry can only be compared with another entry, not with {other!r}")
        if (find_track(self.track).env_id, self.split) != (find_track(other.track).env_id, other.split):
            raise InputError(
                f"the entries played other deals: one the {self.split} deals of {self.track}, "
                f"and one the {other.split} deals of {other.track}"
            )
        deals = min(self.deals, other.deals)
        return statistics.compare(self.won[:, :deals], other.won[:, :deals])

    def save(self, path: PathLike) -> None:
        """Write it as a new JSON file."""
        check_new_files(path)
        create_file(path, entry_text(self))

    def __str__(self) -> str:
        sample = f"{len(self.runs)} seed(s) of up to {self.steps:,} steps, {self.deals:,} {self.split} deals"
        figures = f"{self.win_rate:.2%} (95% interval {percent_range(self.interval)}), from {sample}"
        return f"{self.name} on {self.track}: {figures}" + ("" if self.is_official else ". It is not official.")

    @property
    def deals(self) -> int:
        """How many each seed's last policy played."""
        return len(self.runs[0].won)


def entry_text(entry: Entry) -> str:
    """With a line for each seed. `won` has a bit for each deal, the first deal's being the highest, in hex."""
    words = {key: getattr(entry, key) for key in (*WORDS, "versions", *FIGURES)}
    head = {"format": FORMAT, **words, "test_deals": entry.deals}
    runs = (
        run._asdict() | {"win_rate": run.won.mean(), "won": np.packbits(run.won).tobytes().hex()} for run in entry.runs
    )
    lines = ",\n".join(f"    {json.dumps(run)}" for run in runs)
    return json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "runs": [\n{lines}\n  ]\n}}\n'


def merge_entries(entries: Iterable[Entry]) -> Entry:
    """Join entries that differ only in their seeds. The result is official if those make up the track's five.

    They need a `name`, unless they were made by a recipe, or by a function at the top level of a module.
    """
    entries = list(entries) if isinstance(entries, Iterable) else []
    if not entries or not all(isinstance(entry, Entry) for entry in entries):
        raise InputError("merge_entries takes a list of entries, such as read_entry gives")
    first, *others = entries
    refusal = "the entries cannot be merged"
    for other in others:
        check_alike(_likeness(first), _likeness(other), refusal)
    if others and first.entrant and (not is_reference(first.entrant) or first.entrant.startswith("__main__:")):
        raise InputError(f"{refusal}: they are unnamed, and {first.entrant} may be any function. Give benchmark a name")
    seeds = [seed for entry in entries for seed in entry.seeds]
    repeated = [seed for seed in seeds if seeds.count(seed) > 1]
    if repeated:
        raise InputError(f"{refusal}: they overlap, with seed {repeated[0]} in more than one")
    return with_seeds_of(first, entries)


def with_seeds_of(entry: Entry, parts: Sequence[Entry]) -> Entry:
    """Where their libraries' versions differ, it lists them all."""
    versions: dict[str, set[str]] = {}
    for part in parts:
        for library, listed in part.versions.items():
            versions.setdefault(library, set()).update(str(listed).split(", "))
    runs = sorted((run for part in parts for run in part.runs), key=lambda run: run.seed)
    return replace(entry, runs=runs, versions={name: ", ".join(sorted(used)) for name, used in versions.items()})


def check_alike(ours: dict[str, Any], theirs: dict[str, Any], refusal: str) -> None:
    for key in ours:
        if ours[key] != theirs[key]:
            raise InputError(f"{refusal}: they differ in {key}, which is {ours[key]!r:.300} and {theirs[key]!r:.300}")


def described_entry(
    track: str, name: Any, split: Any, engineered: Any, hyperparameters: Any, code: Any, budget: Any, entrant: Any
) -> Entry:
    """One with no seeds yet, from a user's words."""
    return Entry(
        track=track,
        name=_checked_text("name", name, MAX_NAME),
        split=one_of("the split", split, SPLITS),
        engineered=one_of("engineered", engineered, [True, False, None]),
        hyperparameters=_as_json_holds_it(hyperparameters),
        code=None if code is None else _checked_text("code", code, MAX_LINK),
        versions={},
        budget=whole_number("steps", budget, 1, find_track(track).steps),
        entrant=None if entrant is None else _checked_text("entrant", entrant, MAX_LINK),
        runs=[],
    )


def _likeness(entry: Entry) -> dict[str, Any]:
    """What the parts of one entry share. Python's patch releases change no result."""
    python = ".".join(str(entry.versions.get("python")).split(".")[:2])
    return {key: getattr(entry, key) for key in (*WORDS, "deals")} | {"versions": entry.versions | {"python": python}}


def _checked_text(what: str, text: Any, most: int) -> str:
    if not (isinstance(text, str) and text.strip() and len(text) <= most):
        raise InputError(f"an entry's {what} must be text of 1 to {most:,} characters, not {str(text)[:40]!r}")
    return text


def _as_json_holds_it(hyperparameters: Any) -> Any:
    try:
        text = json.dumps(as_written(hyperparameters), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"hyperparameters must be what JSON can hold: {error}") from None
    if len(text) > MAX_HYPERPARAMETERS:
        raise InputError(f"hyperparameters are limited to {MAX_HYPERPARAMETERS:,} characters of JSON")
    return json.loads(text)

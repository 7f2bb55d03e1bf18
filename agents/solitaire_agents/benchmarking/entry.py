"""A benchmark's result, and its file. The reader trusts no figure in one."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.core.parts import is_reference
from solitaire_agents.evaluation import statistics
from solitaire_agents.evaluation.statistics import Comparison, Interval
from solitaire_agents.evaluation.table import percent_range
from solitaire_agents.networks.record import Record
from solitaire_env.core.checks import MAX_SEED, as_written, offer, one_of, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format, check_new_files, create_file, read_text

FORMAT = 3
SPLITS = ("test", "validation")
MAX_NAME, MAX_LINK, MAX_HYPERPARAMETERS = 200, 2000, 2**16
"""In characters."""
WORDS = ("track", "name", "split", "engineered", "hyperparameters", "code", "budget", "entrant")
"""The fields that say how an entry was made."""
FIGURES = ("is_official", "win_rate", "steps")
SHIPPED = Path(__file__).with_name("entries")
"""A folder for each track."""
MAX_BYTES = 2**24
MAX_SECONDS = 10**10
_NOT_IN_FORMAT_1 = {"split": "test", "engineered": None, "hyperparameters": None, "code": None}
_NO_NAMES = ("partial", "<lambda>")
"""What entries before format 3 were called if their entrant had no name."""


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
    """Whether the entrant adds engineered inputs to the track's observation. None if that is not stated."""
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
    network_record: Record | None = field(default=None, repr=False)
    """What a recipe's network gave before it was trained, which tells it from another of the same name."""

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
    if entry.network_record:
        head["network_record"] = entry.network_record.as_json()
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
        check_same_network(first, other, refusal)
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


def check_same_network(entry: Entry, other: Entry, refusal: str) -> None:
    ours, theirs = entry.network_record, other.network_record
    if ours and theirs and not ours.matches(theirs):
        raise InputError(f"{refusal}: their networks have one name, but not the same code")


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


def read_entry(path: PathLike, track: str | None = None) -> Entry:
    """Read an entry's file, or with `track`, one of that track's shipped entries by its name.

    A file whose figures disagree with its results is refused with the cause.
    """
    if track is None:
        return _read_file(path)
    chosen = find_track(track)
    shipped = {entry.name.casefold(): entry for entry in shipped_entries(chosen)}
    is_a_file = Path(path).expanduser().is_file()
    if isinstance(path, str) and path.casefold() in shipped:
        if is_a_file:
            raise InputError(f"{path!r} is both a shipped entry and a file here: write ./{path}, or rename the file")
        return shipped[path.casefold()]
    if not is_a_file:
        names = offer(str(path), [entry.name for entry in shipped.values()], repr)
        raise InputError(f"{str(path)!r} is neither a file nor one of {chosen.name}'s shipped entries: {names}")
    return entry_of(chosen, path)


def entry_of(track: Track, path: PathLike) -> Entry:
    entry = _read_file(path)
    if entry.track != track.name:
        raise InputError(f"{path} is an entry of the track {entry.track}, not of {track.name}")
    return entry


def shipped_entries(track: Track) -> list[Entry]:
    return [entry_of(track, path) for path in sorted((SHIPPED / track.name).glob("*.json"))]


def _read_file(path: PathLike) -> Entry:
    text = read_text(path, MAX_BYTES)
    try:
        return _read(json.loads(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path} is not a benchmark entry: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path} is not a benchmark entry: {error}") from None


def _read(stored: dict[str, Any]) -> Entry:
    check_format("the entry", stored.get("format"), FORMAT)
    track = find_track(stored["track"])
    if stored["format"] == 1:
        stored = _NOT_IN_FORMAT_1 | stored
    if stored["format"] < 3:
        stored |= {"budget": track.steps, "entrant": stored["name"] if stored["name"] in _NO_NAMES else None}
    deals = whole_number("test_deals", stored["test_deals"], 1, track.test_deals)
    entry = described_entry(**{key: stored[key] for key in WORDS} | {"track": track.name})
    runs = sorted((_read_run(run, entry.budget, deals) for run in stored["runs"]), key=lambda run: run.seed)
    network_record = Record.from_json(stored.get("network_record"))
    entry = replace(entry, versions=dict(stored["versions"]), runs=runs, network_record=network_record)
    if not entry.seeds or len(set(entry.seeds)) < len(entry.seeds):
        raise InputError("it must have at least one seed, and none twice")
    for name in FIGURES:
        _check_figure(name, stored[name], getattr(entry, name))
    return entry


def _read_run(stored: dict[str, Any], budget: int, deals: int) -> SeedRun:
    seed = whole_number("a seed", stored["seed"], 0, MAX_SEED)
    steps = whole_number(f"seed {seed}'s steps", stored["steps"], 0, budget)
    if not 0 <= stored["cpu_seconds"] <= MAX_SECONDS:
        raise InputError(f"seed {seed}'s cpu_seconds must be from 0 to {MAX_SECONDS:,}")

    curve = [
        (whole_number(f"a step of seed {seed}'s curve", step, 0, steps), float(rate)) for step, rate in stored["curve"]
    ]
    if not curve or not all(0 <= rate <= 1 for _, rate in curve):
        raise InputError(f"seed {seed} needs a curve of win rates from 0 to 1")

    bits = np.frombuffer(bytes.fromhex(stored["won"]), np.uint8)
    if len(bits) != math.ceil(deals / 8):
        raise InputError(f"seed {seed}'s results are not those of {deals:,} deals")
    won = np.unpackbits(bits, count=deals).view(np.bool_)
    _check_figure(f"seed {seed}'s win_rate", stored["win_rate"], float(won.mean()))
    return SeedRun(seed, steps, stored["cpu_seconds"], curve, won)


def _check_figure(name: str, stored: Any, found: Any) -> None:
    if not math.isclose(stored, found, abs_tol=1e-9):
        raise InputError(f"{name} is {json.dumps(stored)}, but its results say {json.dumps(found)}")

"""`Entry`, the result of a benchmark, and the functions that read and merge entries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.benchmarking.entry_fields import DESCRIPTION, SeedRun
from solitaire_agents.benchmarking.entry_file import entry_text, read_entry_file
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.core.components import findable_reference
from solitaire_agents.evaluation import statistics
from solitaire_agents.evaluation.statistics import Comparison, Interval
from solitaire_agents.evaluation.table import percent_range
from solitaire_agents.networks.fingerprint import StoredFingerprint
from solitaire_env.core.checks import offer
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_new_files, create_file

SHIPPED = Path(__file__).with_name("entries")
"""The folder of the entries that ship with this package. It has a subfolder for each track."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One method's result in the benchmark: each seed's learning curve, and which deals its last policy won.

    `benchmark`, `read_entry` and `merge_entries` return an `Entry`. Its per-seed arrays are in the order of `seeds`.
    """

    track: str
    """The name of the track (the benchmark task), such as "windmill-cards-4M"."""
    name: str
    """The entry's name in results tables and plots."""
    split: str
    """Which deals each seed's last policy was scored on: "test" or "validation"."""
    engineered: bool | None
    """Whether the method adds hand-engineered inputs to the track's observation. None if its author did not say."""
    hyperparameters: Any
    """The method's settings, as JSON values: what was passed to `benchmark`, or else the recipe's config, or None."""
    code: str | None
    """A link or path to the method's code, or None."""
    versions: dict[str, str]
    """The versions of Python and of the libraries that trained the entry, by name."""
    budget: int
    """The number of env steps that each seed was allowed: the track's budget, unless a smaller one was requested."""
    entrant: str | None
    """For an entry that was given no name, the function that made it, as `module:function`. Otherwise None.

    For a recipe, this is a reward function or callback that was passed in `overrides`, if there was one.
    """
    runs: list[SeedRun] = field(repr=False)
    """The result of each seed, as a named tuple of `seed`, `steps`, `cpu_seconds`, `curve` and `won`."""
    network_record: StoredFingerprint | None = field(default=None, repr=False)
    """Numbers computed from the recipe's untrained network, used to detect that its code changed between seeds.

    It is None if the entry was made by a function, or by a recipe without a `network` or `features_extractor`.
    """

    @property
    def seeds(self) -> list[int]:
        """The training seeds, in ascending order."""
        return [run.seed for run in self.runs]

    @property
    def deals(self) -> int:
        """The number of deals on which each seed's last policy was scored."""
        return len(self.runs[0].won)

    @property
    def won(self) -> np.ndarray:
        """A bool array of shape (seeds, deals): whether each seed's last policy won each deal."""
        return np.array([run.won for run in self.runs])

    @property
    def cpu_seconds(self) -> np.ndarray:
        """The CPU time that each seed spent on training, in seconds. Time spent on scoring is not included."""
        return np.array([run.cpu_seconds for run in self.runs], float)

    @property
    def curves(self) -> list[np.ndarray]:
        """Each seed's learning curve, as an array with two columns: the steps so far, and the validation win rate."""
        return [np.array(run.curve, float) for run in self.runs]

    @property
    def win_rate(self) -> float:
        """The share of the scored deals that were won, from 0 to 1, averaged over the seeds."""
        return float(self.won.mean())

    @property
    def interval(self) -> Interval:
        """The 95% confidence interval of `win_rate`, as (low, high).

        It covers the sampling error of the deals and, if there are several seeds, the variation between seeds.
        """
        return statistics.win_interval(self.won)

    @property
    def steps(self) -> int:
        """The largest number of env steps that any seed used."""
        return max(run.steps for run in self.runs)

    @property
    def is_official(self) -> bool:
        """Whether the entry used the track's full step budget, exactly the track's seeds, and all its test deals."""
        track = find_track(self.track)
        protocol = (self.split, self.budget, tuple(self.seeds), self.deals)
        return protocol == ("test", track.steps, track.seeds, track.test_deals)

    def compare(self, other: "Entry") -> Comparison:
        """Compare this entry's win rate with another entry's, pairing their results deal by deal.

        Args:
            other: an entry for the same game and the same split. Its track may be different. If the two entries
                played different numbers of deals, only the deals that both played are used.

        Returns:
            This entry's win rate minus the other entry's, with a 95% confidence interval.
        """
        if not isinstance(other, Entry):
            raise InputError(f"an entry can only be compared with another entry, not with {other!r}")
        if (find_track(self.track).env_id, self.split) != (find_track(other.track).env_id, other.split):
            raise InputError(
                f"the entries played different deals: {self.name!r} played the {self.split} deals of {self.track}, "
                f"and {other.name!r} the {other.split} deals of {other.track}. Compare entries of one game and split."
            )
        deals = min(self.deals, other.deals)
        return statistics.compare(self.won[:, :deals], other.won[:, :deals])

    def save(self, path: PathLike) -> None:
        """Write the entry to a JSON file, which `read_entry` and `solitaire-rl leaderboard` can read.

        Args:
            path: the file to create. An existing file is never overwritten.
        """
        check_new_files(path)
        create_file(path, entry_text(self))

    def __str__(self) -> str:
        sample = f"{len(self.runs)} seed(s) of up to {self.steps:,} steps, {self.deals:,} {self.split} deals"
        figures = f"{self.win_rate:.2%} (95% interval {percent_range(self.interval)}), from {sample}"
        status = "" if self.is_official else ". This entry is not official."
        return f"{self.name} on {self.track}: {figures}{status}"


def read_entry(path: PathLike, track: str | None = None) -> Entry:
    """Read a benchmark entry from a file, or load an entry that ships with this package.

    Raises `InputError` if a figure that the file states, such as its win rate, disagrees with its per-deal results.

    Args:
        path: the entry's JSON file. If `track` is given, this may instead be the name of one of that track's shipped
            entries, such as "our PPO".
        track: the name of the track that the entry must belong to, such as "klondike-cards-4M".

    Returns:
        The entry.
    """
    if track is None:
        return read_entry_file(path, Entry)
    chosen = find_track(track)
    shipped = {entry.name.casefold(): entry for entry in shipped_entries(chosen)}
    is_a_file = Path(path).expanduser().is_file()
    if isinstance(path, str) and path.casefold() in shipped:
        if is_a_file:
            raise InputError(
                f"{path!r} is both a shipped entry and a file in the current folder. "
                f"To read the file, write ./{path}. To read the shipped entry, rename the file."
            )
        return shipped[path.casefold()]
    if not is_a_file:
        names = offer(str(path), [entry.name for entry in shipped.values()], repr)
        raise InputError(f"{str(path)!r} is neither a file nor one of {chosen.name}'s shipped entries: {names}")
    return entry_of(chosen, path)


def entry_of(track: Track, path: PathLike) -> Entry:
    """Read an entry's file, and raise `InputError` if the entry belongs to another track."""
    entry = read_entry_file(path, Entry)
    if entry.track != track.name:
        raise InputError(
            f"{path} is an entry of the track {entry.track}, not of {track.name}. Name that track, or another file."
        )
    return entry


def shipped_entries(track: Track) -> list[Entry]:
    return [entry_of(track, path) for path in sorted((SHIPPED / track.name).glob("*.json"))]


def merge_entries(entries: Iterable[Entry]) -> Entry:
    """Join benchmark entries whose seeds were trained separately into one entry.

    Args:
        entries: entries that differ only in their seeds. They must have the same track, name, settings, network and
            library versions, and no seed may appear twice. Entries made by a lambda, a nested function or a function
            in the main script can be merged only if `benchmark` was given a `name`.

    Returns:
        An entry with all the seeds. It is official if these are the track's five seeds, with the full step budget and
        all the test deals.
    """
    entries = list(entries) if isinstance(entries, Iterable) else []
    if not entries or not all(isinstance(entry, Entry) for entry in entries):
        raise InputError("merge_entries takes a list of entries, with at least one. Load each file with read_entry.")
    first, *others = entries
    failure = "the entries cannot be merged"
    for other in others:
        check_alike(_shared_fields(first), _shared_fields(other), failure)
        check_same_network(first, other, failure)
    function = findable_reference(first.entrant)
    if others and first.entrant and (not function or function.module == "__main__"):
        raise InputError(
            f"{failure}: they are unnamed, and different functions could all be called {first.entrant}. "
            "Pass the same name= to each call of benchmark."
        )
    seeds = [seed for entry in entries for seed in entry.seeds]
    repeated = [seed for seed in seeds if seeds.count(seed) > 1]
    if repeated:
        raise InputError(f"{failure}: they overlap, with seed {repeated[0]} in more than one. Give each seed once.")
    return with_seeds_of(first, entries)


def with_seeds_of(entry: Entry, seed_entries: Sequence[Entry]) -> Entry:
    """Return `entry` with the seeds of `seed_entries`. If those used several versions of a library, all are listed."""
    versions: dict[str, set[str]] = {}
    for seed_entry in seed_entries:
        for library, listed in seed_entry.versions.items():
            versions.setdefault(library, set()).update(str(listed).split(", "))
    runs = sorted((run for seed_entry in seed_entries for run in seed_entry.runs), key=lambda run: run.seed)
    return replace(entry, runs=runs, versions={name: ", ".join(sorted(used)) for name, used in versions.items()})


def check_alike(ours: dict[str, Any], theirs: dict[str, Any], failure: str) -> None:
    """Raise `InputError` if two entries' fields differ. The message starts with `failure`, and names the field."""
    for key, mine in ours.items():
        other = theirs[key]
        if mine == other:
            continue
        if isinstance(mine, dict) and isinstance(other, dict):  # A whole config would bury the difference.
            mine, other = _items_not_in(other, mine), _items_not_in(mine, other)
        raise InputError(
            f"{failure}: they differ in {key}, which is {mine!r:.300} in the first and {other!r:.300} in the second. "
            "All seeds of an entry must be made in the same way."
        )


def check_same_network(entry: Entry, other: Entry, failure: str) -> None:
    """Raise `InputError` if both entries have a network fingerprint and the fingerprints differ."""
    ours, theirs = entry.network_record, other.network_record
    if ours and theirs and not ours.matches(theirs):
        raise InputError(
            f"{failure}: their networks have the same name, but not the same code. "
            "Train all seeds of an entry with one version of the network."
        )


def _items_not_in(other: dict[str, Any], items: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in items.items() if key not in other or other[key] != value}


def _shared_fields(entry: Entry) -> dict[str, Any]:
    """Return the fields that entries must share to be merged. Python's patch version does not affect results."""
    python = ".".join(str(entry.versions.get("python")).split(".")[:2])
    fields = {key: getattr(entry, key) for key in (*DESCRIPTION, "deals")}
    return fields | {"versions": entry.versions | {"python": python}}

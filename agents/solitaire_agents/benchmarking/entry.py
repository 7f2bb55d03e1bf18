"""A benchmark's result, and its file."""

import json
import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_agents.evaluation.result import Comparison, Result, compare, group_interval
from solitaire_agents.evaluation.statistics import Interval
from solitaire_agents.evaluation.winnability import percent_range
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format, check_new_files, create_file, read_text

FORMAT = 1
MAX_BYTES = 2**24
MAX_NAME = 200


class SeedRun(NamedTuple):
    seed: int
    steps: int
    cpu_seconds: float
    """Of learning, without the scoring."""
    curve: list[tuple[int, float]]
    """For each policy that was yielded: the steps used by then, and its win rate on validation deals."""
    won: np.ndarray
    """The last policy's result on each test deal."""


@dataclass(frozen=True, eq=False)
class Entry:
    """Made by `benchmark` and `read_entry`."""

    track: str
    name: str
    versions: dict[str, str]
    """Those of Python and the libraries."""
    _runs: list[SeedRun] = field(repr=False)

    @property
    def seeds(self) -> list[int]:
        """In the order of the rows of `won`."""
        return [run.seed for run in self._runs]

    @property
    def won(self) -> np.ndarray:
        """Bools, with a row for each seed and a column for each test deal."""
        return np.array([run.won for run in self._runs])

    @property
    def win_rate(self) -> float:
        """The mean over the seeds."""
        return fmean(run.won.mean() for run in self._runs)

    @property
    def interval(self) -> Interval:
        """The 95% interval of that, for the luck of the deals and, with more than one, of the seeds."""
        results = self._results()
        return group_interval(results) if len(results) > 1 else results[0].interval

    @property
    def steps(self) -> int:
        """The most that a seed used."""
        return max(run.steps for run in self._runs)

    @property
    def is_official(self) -> bool:
        """Whether it has the track's own seeds and test deals."""
        track = find_track(self.track)
        return (tuple(self.seeds), len(self._runs[0].won)) == (track.seeds, track.test_deals)

    def compare(self, other: "Entry") -> Comparison:
        """How much more often this entry won than another of its track, deal by deal."""
        if not isinstance(other, Entry) or other.track != self.track:
            raise InputError(f"an entry of {self.track} can only be compared with another of that track")
        deals = min(self.won.shape[1], other.won.shape[1])
        return compare(self._results(deals), other._results(deals))

    def save(self, path: PathLike) -> None:
        """Write it as a new JSON file."""
        check_new_files(path)
        create_file(path, self._text())

    def __str__(self) -> str:
        sample = f"{len(self._runs)} seed(s) of up to {self.steps:,} steps, {len(self._runs[0].won):,} test deals"
        figures = f"{self.win_rate:.2%} (95% interval {percent_range(self.interval)}), from {sample}"
        return f"{self.name} on {self.track}: {figures}" + ("" if self.is_official else ". It is not official.")

    def _results(self, deals: int | None = None) -> list[Result]:
        """On the first `deals`. An entry does not record the cards placed."""
        ruleset, results = find_track(self.track).ruleset(), []
        for won in self.won[:, :deals]:
            results.append(Result(ruleset, len(won), self.name, None))
            results[-1]._add(0, won * ruleset.cards)
        return results

    def _figures(self) -> dict[str, Any]:
        return {"is_official": self.is_official, "win_rate": self.win_rate, "steps": self.steps}

    def _text(self) -> str:
        """With a line for each seed. `won` has a bit for each deal, the first deal's being the highest, in hex."""
        head = {"format": FORMAT, "track": self.track, "name": self.name, **self._figures()}
        head |= {"test_deals": len(self._runs[0].won), "versions": self.versions}
        runs = (
            run._asdict() | {"win_rate": run.won.mean(), "won": np.packbits(run.won).tobytes().hex()}
            for run in self._runs
        )
        lines = ",\n".join(f"    {json.dumps(run)}" for run in runs)
        return json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "runs": [\n{lines}\n  ]\n}}\n'


def checked_name(name: Any) -> str:
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME):
        raise InputError(f"an entry's name must be text of 1 to {MAX_NAME} characters, not {str(name)[:40]!r}")
    return name


def read_entry(path: PathLike) -> Entry:
    """Read an entry's file. One whose figures disagree with its results is refused with the cause."""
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
    deals = whole_number("test_deals", stored["test_deals"], 1, track.test_deals)
    runs = sorted((_read_run(run, track, deals) for run in stored["runs"]), key=lambda run: run.seed)
    entry = Entry(track.name, checked_name(stored["name"]), dict(stored["versions"]), runs)
    if not runs or len(set(entry.seeds)) < len(runs):
        raise InputError("it must have at least one seed, and none twice")
    for name, figure in entry._figures().items():
        _check_figure(name, stored[name], figure)
    return entry


def _read_run(stored: dict[str, Any], track: Track, deals: int) -> SeedRun:
    seed, bits = (
        whole_number("a seed", stored["seed"], 0, MAX_SEED),
        np.frombuffer(bytes.fromhex(stored["won"]), np.uint8),
    )
    if len(bits) != math.ceil(deals / 8):
        raise InputError(f"seed {seed}'s results are not those of {deals:,} deals")
    steps = whole_number(f"seed {seed}'s steps", stored["steps"], 0, track.steps)
    curve = [
        (whole_number(f"a step of seed {seed}'s curve", step, 0, steps), float(rate)) for step, rate in stored["curve"]
    ]
    if not curve or not all(0 <= rate <= 1 for _, rate in curve) or not 0 <= stored["cpu_seconds"] < math.inf:
        raise InputError(f"seed {seed} needs a curve of win rates from 0 to 1, and its seconds")
    won = np.unpackbits(bits, count=deals).view(np.bool_)
    _check_figure(f"seed {seed}'s win_rate", stored["win_rate"], float(won.mean()))
    return SeedRun(seed, steps, stored["cpu_seconds"], curve, won)


def _check_figure(name: str, stored: Any, found: Any) -> None:
    if not math.isclose(stored, found, abs_tol=1e-9):
        raise InputError(f"{name} is {json.dumps(stored)}, but its results say {json.dumps(found)}")

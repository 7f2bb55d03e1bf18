"""Reads entries' files, and trusts no figure in them."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.benchmarking.entry import FIGURES, FORMAT, WORDS, Entry, SeedRun, described_entry
from solitaire_agents.benchmarking.tracks import Track, find_track
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format, read_text

SHIPPED = Path(__file__).with_name("entries")
"""A folder for each track."""
MAX_BYTES = 2**24
MAX_SECONDS = 10**10
_NOT_IN_FORMAT_1 = {"split": "test", "engineered": None, "hyperparameters": None, "code": None}
_NO_NAMES = ("partial", "<lambda>")
"""What entries before format 3 were called if their entrant had no name."""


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
        names = ", ".join(repr(entry.name) for entry in shipped.values())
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
    entry = dataclasses.replace(entry, versions=dict(stored["versions"]), runs=runs)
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

"""The JSON file format of a benchmark entry.

A file has the entry's description, its summary figures, and one line for each seed. A seed's `won` is a hex string with
one bit for each deal, starting from the highest bit of the first byte. The reader recomputes every summary figure from
those bits, and rejects a file that states a different one.

`Entry.save` calls this module, so this module cannot import `Entry`. The reader is given the class instead.
"""

import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from solitaire_agents.benchmarking.entry_fields import DESCRIPTION, SeedRun, checked_description
from solitaire_agents.benchmarking.tracks import find_track
from solitaire_agents.networks.fingerprint import read_fingerprint
from solitaire_env.core.checks import MAX_SEED, whole_number
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format, read_text

T = TypeVar("T")

FORMAT = 3
MAX_BYTES = 2**24
MAX_SECONDS = 10**10
_FIGURES = ("is_official", "win_rate", "steps")
"""The properties of an `Entry` that its file repeats for human readers."""
_NOT_IN_FORMAT_1 = {"split": "test", "engineered": None, "hyperparameters": None, "code": None}
_PLACEHOLDER_NAMES = ("partial", "<lambda>")
"""The names that formats 1 and 2 gave to an entry whose function had no name."""


def entry_text(entry: Any) -> str:
    """Return the contents of an `Entry`'s file."""
    fields = {key: getattr(entry, key) for key in (*DESCRIPTION, "versions", *_FIGURES)}
    head = {"format": FORMAT, **fields, "test_deals": entry.deals}
    if entry.network_record:
        head["network_record"] = entry.network_record.as_json()
    runs = (
        run._asdict() | {"win_rate": run.won.mean(), "won": np.packbits(run.won).tobytes().hex()} for run in entry.runs
    )
    lines = ",\n".join(f"    {json.dumps(run)}" for run in runs)
    return json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "runs": [\n{lines}\n  ]\n}}\n'


def read_entry_file(path: PathLike, entry_class: Callable[..., T]) -> T:
    """Read a file of any format so far, check it, and return it as an instance of `entry_class`."""
    text = read_text(path, MAX_BYTES)
    try:
        stored = _in_current_format(json.loads(text))
        entry = entry_class(**_read_fields(stored))
        for name in _FIGURES:
            _check_figure(name, stored[name], getattr(entry, name))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path} is not a benchmark entry: its JSON lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(f"{path} is not a benchmark entry: {error}") from None
    return entry


def _in_current_format(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in the fields that a file of an earlier format does not have."""
    check_format("the entry", stored.get("format"), FORMAT)
    if stored["format"] == 1:
        stored = _NOT_IN_FORMAT_1 | stored
    if stored["format"] < 3:
        entrant = stored["name"] if stored["name"] in _PLACEHOLDER_NAMES else None
        stored = stored | {"budget": find_track(stored["track"]).steps, "entrant": entrant}
    return stored


def _read_fields(stored: dict[str, Any]) -> dict[str, Any]:
    track = find_track(stored["track"])
    deals = whole_number("test_deals", stored["test_deals"], 1, track.test_deals)
    description = checked_description(**{key: stored[key] for key in DESCRIPTION} | {"track": track.name})
    runs = sorted((_read_run(run, description["budget"], deals) for run in stored["runs"]), key=lambda run: run.seed)
    seeds = [run.seed for run in runs]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"an entry must have at least one seed, and no seed twice, but this one has {seeds}")
    network_record = read_fingerprint(stored.get("network_record"))
    return description | {"versions": dict(stored["versions"]), "runs": runs, "network_record": network_record}


def _read_run(stored: dict[str, Any], budget: int, deals: int) -> SeedRun:
    seed = whole_number("a seed", stored["seed"], 0, MAX_SEED)
    steps = whole_number(f"seed {seed}'s steps", stored["steps"], 0, budget)
    if not 0 <= stored["cpu_seconds"] <= MAX_SECONDS:
        raise InputError(f"seed {seed}'s cpu_seconds must be from 0 to {MAX_SECONDS:,}, not {stored['cpu_seconds']}")

    curve = [
        (whole_number(f"a step of seed {seed}'s curve", step, 0, steps), float(rate)) for step, rate in stored["curve"]
    ]
    if not curve or not all(0 <= rate <= 1 for _, rate in curve):
        raise InputError(f"seed {seed}'s curve must have at least one point, and win rates from 0 to 1")

    bits = np.frombuffer(bytes.fromhex(stored["won"]), np.uint8)
    if len(bits) != math.ceil(deals / 8):
        raise InputError(
            f"seed {seed}'s results are not those of {deals:,} deals: `won` must have one bit for each deal, but it "
            f"has {8 * len(bits):,} bits. Restore the original file."
        )
    won = np.unpackbits(bits, count=deals).view(np.bool_)
    _check_figure(f"seed {seed}'s win_rate", stored["win_rate"], float(won.mean()))
    return SeedRun(seed, steps, stored["cpu_seconds"], curve, won)


def _check_figure(name: str, stated: Any, recomputed: Any) -> None:
    if not math.isclose(stated, recomputed, abs_tol=1e-9):
        raise InputError(
            f"{name} is {json.dumps(stated)}, but its results say {json.dumps(recomputed)}. "
            "The file was edited or damaged, so restore the original."
        )

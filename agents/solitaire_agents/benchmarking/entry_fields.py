"""The fields of a benchmark entry and their limits. The same checks apply to a user's arguments and to a file."""

import json
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.benchmarking.tracks import find_track
from solitaire_env.core.checks import as_written, one_of, whole_number
from solitaire_env.core.errors import InputError

SPLITS = ("test", "validation")
MAX_NAME, MAX_LINK, MAX_HYPERPARAMETERS = 200, 2000, 2**16
"""The longest name, code link and hyperparameters (as JSON) that an entry may have, in characters."""
DESCRIPTION = ("track", "name", "split", "engineered", "hyperparameters", "code", "budget", "entrant")
"""The fields of an `Entry` that describe how it was made, as opposed to its results."""


class SeedRun(NamedTuple):
    """The result of training and scoring one seed of a benchmark entry."""

    seed: int
    """The training seed."""
    steps: int
    """The number of env steps that training used."""
    cpu_seconds: float
    """The CPU time that training took, without the time for scoring."""
    curve: list[tuple[int, float]]
    """The learning curve, as pairs of the steps so far and the win rate on validation deals."""
    won: np.ndarray
    """A bool for each scored deal: whether the last policy won it."""


def checked_description(
    track: str, name: Any, split: Any, engineered: Any, hyperparameters: Any, code: Any, budget: Any, entrant: Any
) -> dict[str, Any]:
    """Check the fields that describe an entry, and return them as keyword arguments for `Entry`."""
    return {
        "track": track,
        "name": _checked_text("name", name, MAX_NAME),
        "split": one_of("the split", split, SPLITS),
        "engineered": one_of("engineered", engineered, [True, False, None]),
        "hyperparameters": _checked_hyperparameters(hyperparameters),
        "code": None if code is None else _checked_text("code", code, MAX_LINK),
        "budget": whole_number("steps", budget, 1, find_track(track).steps),
        "entrant": None if entrant is None else _checked_text("entrant", entrant, MAX_LINK),
    }


def _checked_text(field: str, text: Any, longest: int) -> str:
    if not (isinstance(text, str) and text.strip() and len(text) <= longest):
        raise InputError(f"an entry's {field} must be text of 1 to {longest:,} characters, not {str(text)[:40]!r}")
    return text


def _checked_hyperparameters(hyperparameters: Any) -> Any:
    """Return the hyperparameters as they would be read back from JSON, so that saving an entry does not change it."""
    try:
        text = json.dumps(as_written(hyperparameters), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            "hyperparameters may contain only what JSON can hold "
            f"(finite numbers, strings, bools, None, lists and dicts): {error}"
        ) from None
    if len(text) > MAX_HYPERPARAMETERS:
        raise InputError(
            f"hyperparameters are limited to {MAX_HYPERPARAMETERS:,} characters of JSON, but these take "
            f"{len(text):,}. Leave out the largest values."
        )
    return json.loads(text)

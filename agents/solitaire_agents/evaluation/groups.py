"""Warns of a group whose runs are not seeds of one experiment, since its interval supposes that they are."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.core.weights import WEIGHTS_FILE, Weights, checkpoint_files

_MAY_DIFFER = {"format", "game", "seed", "test_deals", "threads", "device", "callback", "checkpoint_seconds"}


def last_weights(run: Path) -> Weights | None:
    files = [path for path in (run, run / WEIGHTS_FILE, *checkpoint_files(run)) if path.is_file()]
    return Weights.read(files[-1]) if files and files[-1].suffix == ".safetensors" else None


def stored_config(run: Path) -> dict[str, Any]:
    """Empty if it has not begun."""
    weights = last_weights(run)
    return weights.config if weights else {}


def stored_probes(run: Path) -> dict[str, Any]:
    weights = last_weights(run)
    return _probes(weights) if weights else {}


def warn_of_unlike_runs(group: object, configs: Mapping[Any, Mapping[str, Any]]) -> None:
    known = [config for config in configs.values() if config]
    keys = [key for key in (known[0] if known else ()) if key not in _MAY_DIFFER]
    if differing := [key for key in keys if any(config.get(key, known[0][key]) != known[0][key] for config in known)]:
        warnings.warn(
            f"the runs of {group} are not seeds of one experiment: they differ in {', '.join(differing)}", stacklevel=4
        )


def check_group(group: str, members: Iterable[Any]) -> None:
    paths = [Path(member).expanduser() for member in members if isinstance(member, str | os.PathLike)]
    runs = {path: weights for path in paths if (weights := last_weights(path))}
    warn_of_unlike_runs(group, {run: weights.config | _probes(weights) for run, weights in runs.items()})
    for run, weights in runs.items():
        if checkpoint_files(run) and weights.about["decisions"] < weights.config["total_steps"]:
            warnings.warn(f"{run} counts in its group, though it has not taken all its steps", stacklevel=4)


def _probes(weights: Weights) -> dict[str, Any]:
    """All lambdas have one name, so a user's functions are told apart by what they give."""
    probes = {key: weights.about.get(f"{key}_probe") for key in ("reward", "observation")}
    return {f"what the {key} gives": f"{probe:.5g}" for key, probe in probes.items() if probe is not None}

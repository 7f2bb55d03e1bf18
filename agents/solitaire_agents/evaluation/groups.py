"""Checks that the runs of a *group*, whose mean win rate is reported, are finished seeds of one experiment."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.networks.fingerprint import are_same_method
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError

_MAY_DIFFER = {"format", "game", "seed", "test_deals", "threads", "device", "callback", "checkpoint_seconds"}
_METHOD = "the fingerprint of the method"
_TOLD_BY_NUMBERS = {
    "reward_probe": "what the reward gives",
    "observation_probe": "what the observation gives",
    "train_deals_sha256": "what train_deals holds",
}
"""The keys of a weight file that identify a custom function or a deal file, each with its wording in an error.

Contents are compared instead of names, because all lambdas have the same name, and a file may have been edited.
"""


def check_group(group: object, members: Iterable[Any]) -> None:
    paths = [Path(member).expanduser() for member in members if isinstance(member, str | os.PathLike)]
    check_seeds(group, paths)
    for run in paths:
        last = _last_weights(run) if RunFolder(run).checkpoints() else None
        if last and last.about["decisions"] < last.config["total_steps"]:
            raise InputError(
                f"{run} has not finished: it has taken {last.about['decisions']:,} of its "
                f"{last.config['total_steps']:,} steps. Resume it, or evaluate the runs of {group} one by one"
            )


def check_seeds(group: object, runs: Sequence[Path]) -> None:
    """Require that the runs have the same settings, and that no two have the same seed."""
    if len(runs) < 2:
        return
    check_alike(group, {run: stored_settings(run) for run in runs})
    seen: dict[Any, Path] = {}
    for run in runs:
        weights = _last_weights(run)
        if weights is None:
            continue
        origin = weights.config.get("seed", weights.checksum())  # A network that was trained elsewhere has no seed.
        if origin in seen:
            raise InputError(f"{seen[origin]} and {run} are one run, with the same seed: list it only once in {group}")
        seen[origin] = run


def check_alike(group: object, settings: Mapping[Path, Mapping[str, Any]]) -> None:
    known = [(run, own) for run, own in settings.items() if own]
    for run, own in known[1:]:
        first_run, first = known[0]
        shared = [key for key in first if key in own and key not in (*_MAY_DIFFER, _METHOD)]
        differences = [f"{key} ({first[key]!r} and {own[key]!r})" for key in shared if own[key] != first[key]]
        if not (differences or are_same_method(first.get(_METHOD), own.get(_METHOD))):
            differences = ["their network's code or its auxiliary losses"]
        if differences:
            raise InputError(
                f"the runs of {group} are not seeds of one experiment, so keep them apart: "
                f"{first_run} and {run} differ in {', '.join(differences)}"
            )


def stored_settings(run: Path) -> dict[str, Any]:
    """Return all that seeds of one experiment must share, or an empty dict if the run has no weights yet."""
    weights = _last_weights(run)
    if weights is None:
        return {}
    told = {words: weights.about.get(key) for key, words in _TOLD_BY_NUMBERS.items()}
    rounded = {words: f"{value:.5g}" if isinstance(value, float) else value for words, value in told.items()}
    facts = rounded | {_METHOD: weights.about.get("method")}
    return weights.config | {words: value for words, value in facts.items() if value is not None}


def _last_weights(run: Path) -> Weights | None:
    folder = RunFolder(run)
    files = [path for path in (run, folder.weights, *folder.checkpoints()) if path.is_file()]
    return Weights.read(files[-1]) if files and files[-1].suffix == ".safetensors" else None

"""Turns a request for a run into all that the run needs, and refuses a bad one before any work."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.assembly import network_agent
from solitaire_agents.catalogue import find_weights, path_text
from solitaire_agents.core.parts import import_part, imported_part, name_of
from solitaire_agents.core.runs import runs_in
from solitaire_agents.core.weights import Weights
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.training.run.config import RunConfig, learner_class, make_config, overridden, read_recipe
from solitaire_agents.training.run.folder import RunFolder
from solitaire_agents.training.run.pool import train_pool
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.ruleset import Ruleset


@dataclass(frozen=True)
class Plan:
    """It holds no open file and needs no other, so it can be carried out on another machine."""

    ruleset: Ruleset
    config: RunConfig
    overrides: dict[str, Any]
    parts: dict[str, Any]
    """The user's objects, by the config keys that name them."""
    start: Weights | None
    pool: np.ndarray
    folder: RunFolder
    resume: bool
    on_metrics: Callable[[dict[str, float]], Any] | None


@dataclass
class _Request:
    """Where a config's values come from. Only what the user has just typed may cause an import."""

    recipe: PathLike
    values: dict[str, Any]
    """The recipe's."""
    typed: dict[str, Any]
    """Those with the caller's."""
    overrides: dict[str, Any]
    """The caller's, over those that the run's folder remembers."""
    objects: dict[str, Any]
    """Those of the caller's that are not plain values."""

    def config(self) -> RunConfig:
        return make_config(self.recipe, overridden(self.values, self.overrides))

    def parts(self, config: RunConfig) -> dict[str, Any]:
        parts = dict(self.objects)
        for key in config.PARTS:
            reference = getattr(config, key)
            if key not in parts and ":" in reference:
                parts[key] = import_part(reference) if self.typed.get(key) == reference else imported_part(reference)
        return parts


def plan_run(recipe: PathLike, given: dict[str, Any], out: Path, resume: bool, on_metrics: Any = None) -> Plan:
    """`given` overrides the recipe's keys, and may hold the user's objects themselves."""
    folder = RunFolder(out)
    request = _read_request(recipe, given, _remembered(folder) if resume else {})
    _check_game_is_trusted(request)
    if isinstance(given.get("start_from"), os.PathLike):
        request.overrides["start_from"] = path_text(given["start_from"], request.config().ruleset())
    start = None if resume and folder.has_checkpoint() else _take_over_start(request)
    config = request.config()
    parts = request.parts(config)
    folder.check_usable(config, resume)
    return Plan(
        config.ruleset(), config, request.overrides, parts, start, train_pool(config), folder, resume, on_metrics
    )


def _read_request(recipe: PathLike, given: dict[str, Any], remembered: dict[str, Any]) -> _Request:
    values = read_recipe(recipe)
    learner = learner_class((values | remembered | given).get("learner", "ppo"))
    objects = {key: given[key] for key in learner.Config.PARTS if not isinstance(given.get(key, ""), str)}
    written = {key: name_of(value) if key in objects else _as_written(value) for key, value in given.items()}
    return _Request(recipe, values, typed=values | written, overrides=overridden(remembered, written), objects=objects)


def _check_game_is_trusted(request: _Request) -> None:
    game = request.overrides.get("game", "")
    module = str(game).rpartition(":")[0]
    if module and game != request.typed.get("game") and module not in sys.modules:
        raise InputError(f"the run plays {game}: if you trust it, import it first or add --module")


def _take_over_start(request: _Request) -> Weights | None:
    """The weights of `start_from`, whose network's shape is added to the request's overrides."""
    config = request.config()
    if not config.start_from:
        return None
    start = find_weights(config.start_from, config.ruleset(), config.prefers)
    spec = read_spec(start, config.start_from)
    config.check_can_go_on_from(spec, config.ruleset())
    network_agent(start, config.start_from, parts=request.parts(config))  # It refuses weights that no longer fit.

    network = config.network_from(spec)
    request.overrides = network | request.overrides
    chosen = request.config().as_json()
    for key, value in network.items():
        if chosen[key] != value:
            raise InputError(f"a run that starts from {config.start_from} keeps its {key}: do not set another")
    return start


def _remembered(folder: RunFolder) -> dict[str, Any]:
    """A seed that has not begun takes the overrides of the seeds beside it."""
    siblings = runs_in(folder.path.parent) if folder.path.name.startswith("seed-") else []
    begun = [one for one in (folder, *map(RunFolder, siblings)) if one.has_begun()]
    return begun[0].read_overrides() if begun else {}


def _as_written(value: Any) -> Any:
    """As it would be in a file."""
    if isinstance(value, dict):
        return {key: _as_written(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_written(part) for part in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value

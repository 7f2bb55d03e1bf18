"""Turns a request for a run into all that the run needs, and refuses a bad one before any work."""

import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.catalogue import agent_from, find_weights, runs_in
from solitaire_agents.core.parts import import_part, imported_part, name_of
from solitaire_agents.core.weights import Weights
from solitaire_agents.evaluation.deal_list import choose_deals
from solitaire_agents.training.run.config import RunConfig, learner_class, make_config, overridden, read_recipe
from solitaire_agents.training.run.folder import RunFolder
from solitaire_env.core.deals import FIRST_TRAIN_DEAL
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


def plan_run(recipe: PathLike, given: dict[str, Any], out: Path, resume: bool, on_metrics: Any = None) -> Plan:
    """`given` overrides the recipe's keys, and may hold the user's objects themselves."""
    folder, values = RunFolder(out), read_recipe(recipe)
    remembered = _remembered(folder) if resume else {}
    part_keys = learner_class((values | remembered | given).get("learner", "ppo")).Config.PARTS
    parts = {key: given[key] for key in part_keys if not isinstance(given.get(key, ""), str)}
    given = {key: name_of(value) if key in parts else _plain(value) for key, value in given.items()}
    typed, overrides = (values | given), overridden(remembered, given)
    game_module = str(overrides.get("game", "")).rpartition(":")[0]
    if game_module and overrides["game"] != typed.get("game") and game_module not in sys.modules:
        raise InputError(f"the run plays {overrides['game']}: if you trust it, import it first or add --module")
    config, start = make_config(recipe, overridden(values, overrides)), None

    def imported(config: RunConfig) -> dict[str, Any]:
        return {
            key: import_part(reference) if typed.get(key) == reference else imported_part(reference)
            for key in part_keys
            if key not in parts and ":" in (reference := getattr(config, key))
        }

    if config.start_from and not (resume and folder.has_checkpoint()):
        start = find_weights(config.start_from, config.ruleset(), config.prefers)
        agent_from(start, config.start_from, config.ruleset(), parts | imported(config), config.learner)
        network = config.network_from(start)
        overrides = network | overrides
        config = make_config(recipe, overridden(values, overrides))
        if changed := [key for key, value in network.items() if config.as_json()[key] != value]:
            raise InputError(f"a run that starts from {config.start_from} keeps its {changed[0]}: do not set another")

    parts |= imported(config)
    folder.check_usable(config, resume)
    return Plan(config.ruleset(), config, overrides, parts, start, _pool(config), folder, resume, on_metrics)


def _remembered(folder: RunFolder) -> dict[str, Any]:
    """A seed that has not begun takes the overrides of the seeds beside it."""
    siblings = runs_in(folder.path.parent) if folder.path.name.startswith("seed-") else []
    begun = [one for one in (folder, *map(RunFolder, siblings)) if one.has_begun()]
    return begun[0].read_overrides() if begun else {}


def _plain(value: Any) -> Any:
    """As it would be written in a file."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return (
        os.fspath(value) if isinstance(value, os.PathLike) else value.item() if isinstance(value, np.generic) else value
    )


def _pool(config: RunConfig) -> np.ndarray:
    ruleset, deals = config.ruleset(), config.train_deals
    if not deals:
        return ruleset.no_pool
    pool = choose_deals(ruleset, deals, "test" if isinstance(deals, str) else "train")
    if isinstance(deals, str) and any(isinstance(deal, int) and deal < FIRST_TRAIN_DEAL for deal in pool.items):
        advice = f"the run's figures on those deals will flatter it. Train deals begin at {FIRST_TRAIN_DEAL}"
        warnings.warn(f"{deals} holds test or validation deals: {advice}", stacklevel=2)
    return pool.decks(ruleset)

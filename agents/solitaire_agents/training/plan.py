"""Works out all that a run needs, once: a new run from its recipe, and a resumed one from its folder."""

import dataclasses
import hashlib
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from solitaire_agents.assembly import check_fits, check_layers_fit
from solitaire_agents.catalogue import find_weights
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.parts import imported_part
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import own_network
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.parallel.workers import torch_threads
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.configs import LEARNERS, config_of, is_object, make_config, overridden
from solitaire_agents.training.learner import RunConfig
from solitaire_agents.training.pool import train_pool
from solitaire_agents.training.recipe_files import Recipe
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset


@dataclasses.dataclass(frozen=True)
class Plan:
    """It holds no open file and needs no other, so it can be carried out on another machine."""

    ruleset: Ruleset
    config: RunConfig
    parts: dict[str, Any]
    """The user's objects, by the config keys that name them."""
    pool: np.ndarray
    """The decks to train on, unless it is empty."""
    start: Weights | None
    """Those of `start_from`, for `store` to put in each folder that has no weights yet."""
    about: dict[str, Any]
    """What its weight files record beside the config."""

    def with_seed(self, seed: int) -> "Plan":
        return dataclasses.replace(self, config=dataclasses.replace(self.config, seed=seed))

    def check_folder(self, folder: RunFolder, resume: bool, may_change: Sequence[str]) -> None:
        """Refuse one that a new run would overwrite, or whose run is not this one."""
        if not (resume and folder.is_recorded()):
            folder.check_empty()
            return
        stored = make_config(folder.path, folder.read_config()).as_json()
        own = self.config.as_json()
        changed = [key for key in stored if stored[key] != own.get(key) and key not in may_change]
        if changed:
            differences = ", ".join(f"{key} = {stored[key]!r}" for key in changed)
            raise InputError(f"cannot resume with another config: the run in {folder.path} has {differences}")
        self.check_checkpoint(folder)

    def check_checkpoint(self, folder: RunFolder) -> None:
        """Refuse one that the user's parts, as they are now, did not make."""
        checkpoint = folder.read_checkpoint()
        if checkpoint:
            check_fits(checkpoint, folder.path, self.parts)
            self.check_same_training(checkpoint, folder.path)

    def check_same_training(self, weights: Weights, source: object, apart_from: Container[str] = ()) -> None:
        """A config only names the reward and the deal file, and either may have been edited."""
        probe = self.about.get("reward_probe")
        if "reward" not in apart_from and not same_probe(probe, weights.about.get("reward_probe", probe)):
            raise InputError(
                f"{source} was trained with another reward than this one: give it that. To change it, "
                "begin a new run with start_from, or give load_sb3_model reward="
            )
        deals = "train_deals_sha256"
        if "train_deals" not in apart_from and weights.about.get(deals) != self.about.get(deals):
            raise InputError(f"{self.config.train_deals} no longer holds the deals that the run began with")

    def store(self, folder: RunFolder) -> None:
        """With copies of the files that it names, so that the folder alone is enough to go on from."""
        if not folder.is_recorded():
            folder.write_config(self.config.as_json())
        if self.start and not folder.has_weights():
            self.start.write(folder.start)
        if isinstance(self.config.train_deals, str) and len(self.pool) and not folder.pool.exists():
            Weights({"decks": self.pool}, {}).write(folder.pool)


def plan_new_run(recipe: Recipe, given: Mapping[str, Any]) -> Plan:
    """`given` overrides the recipe's keys, and may hold the user's objects themselves."""
    config = config_of(recipe, given)
    start = _find_start(config)
    if start:
        config = _shaped_as(start, config, chosen=config.as_json() if recipe.run else given)
    has_the_runs_deals = config.train_deals == recipe.values.get("train_deals")
    return checked_plan(config, given, train_pool(config, recipe.run if has_the_runs_deals else None), start)


def plan_resumed_run(run: RunFolder, given: Mapping[str, Any], folders: Sequence[RunFolder]) -> Plan:
    """From the config that `run` has stored. `folders` are all that are to train, of which some may be new seeds."""
    config = overridden(run.path, run.read_config(), given)
    start = None if all(folder.has_weights() for folder in folders) else _find_start(config)
    return checked_plan(config, given, train_pool(config, run), start)


def checked_plan(config: RunConfig, given: Mapping[str, Any], pool: np.ndarray, start: Weights | None) -> Plan:
    """Find the parts that the config names, try them, and ask the loader whether the start fits them."""
    ruleset = config.ruleset()
    parts = {key: value for key, value in given.items() if is_object(key, value)}
    for key in config.PARTS:
        name = getattr(config, key)
        if key not in parts and ":" in name:
            parts[key] = imported_part(name)
        elif key not in parts and key == "network":
            parts |= own_network(kit_for(ruleset), name)
    with torch_threads(config.threads):
        described = LEARNERS[config.learner].check_and_describe(config, parts)
    if start:
        check_layers_fit(start, config.start_from, parts)
    about = {"env": ruleset.env_id, "rules": config.rules} | described
    if len(pool):
        about["train_deals_sha256"] = hashlib.sha256(pool.data).hexdigest()
    return Plan(ruleset, config, parts, pool, start, about)


def compare_with_run(recipe: Recipe, run: RunFolder, given: Mapping[str, Any]) -> None:
    """A run goes on by its own config, so say what it leaves out of a recipe that is given too."""
    wanted = config_of(recipe, given)
    stored = make_config(run.path, run.read_config())
    if (wanted.ruleset().env_id, wanted.learner) != (stored.ruleset().env_id, stored.learner):
        raise InputError(
            f"{recipe.name} is for another game or learner than {run.path}: to resume that, give no recipe"
        )
    ours, theirs = stored.as_json(), wanted.as_json()
    left_out = [key for key in theirs if theirs[key] != ours[key] and key not in (*given, "game", "seed")]
    if left_out:
        keys = ", ".join(f"{key} = {theirs[key]!r}" for key in left_out)
        warnings.warn(f"{run.path} goes on by its own config, without {recipe.name}'s {keys}", stacklevel=5)


def _find_start(config: RunConfig) -> Weights | None:
    return find_weights(config.start_from, config.ruleset(), config.reads()) if config.start_from else None


def _shaped_as(start: Weights, config: RunConfig, chosen: Mapping[str, Any]) -> RunConfig:
    """The start's network takes the place of the recipe's. A `network` may be chosen anew, such as a copy of ours."""
    spec = read_spec(start, config.start_from)
    config.check_can_go_on_from(spec)
    values = config.as_json()
    for key, value in config.network_from(spec).items():
        swaps_class = key == "network" and value and values[key]
        if key not in chosen:
            values[key] = value
        elif values[key] != value and not swaps_class:
            raise InputError(f"a run that starts from {config.start_from} keeps its {key}: do not set another")
    return make_config(config.start_from, values)

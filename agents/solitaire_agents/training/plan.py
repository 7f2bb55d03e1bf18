"""Works out all that a run needs, once: from a recipe and overrides, or from its folder. A bad request ends here."""

import dataclasses
import hashlib
import os
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from solitaire_agents.assembly import check_fits
from solitaire_agents.catalogue import find_weights, path_text
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.parts import check_imported, imported_part
from solitaire_agents.games import kit_for, part_name
from solitaire_agents.games.kit import own_network
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.learner import FORMAT, Learner, RunConfig
from solitaire_agents.training.pool import train_pool
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.recipe_files import read_recipe, recorded_run
from solitaire_agents.training.td.learner import TDLearner
from solitaire_env.core.checks import as_written, import_named, one_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset

LEARNERS: dict[str, type[Learner]] = {"ppo": PPOLearner, "td": TDLearner}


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
    """Those of `start_from`, unless the run's folder has weights already."""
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


def make_plan(recipe: PathLike, given: Mapping[str, Any], needs_start: bool = True) -> Plan:
    """From a recipe, or a run's folder. `given` overrides its keys, and may hold the user's objects themselves."""
    run = recorded_run(recipe)
    config = read_config(recipe, given)
    start = None
    if config.start_from and needs_start:
        start = find_weights(config.start_from, config.ruleset(), config.reads())
        config = _shaped_as(start, config, chosen=config.as_json() if run else given)
    has_own_deals = run and run.read_config().get("train_deals") == config.train_deals
    return checked_plan(config, given, train_pool(config, run if has_own_deals else None), start)


def read_config(recipe: PathLike, given: Mapping[str, Any]) -> RunConfig:
    run = recorded_run(recipe)
    if run:
        return overridden(run.path, run.read_config(), given)
    values = read_recipe(recipe)
    import_modules(values | dict(given))
    return overridden(recipe, values, given)


def check_recipe_of(run: RunFolder, recipe: PathLike, given: Mapping[str, Any]) -> None:
    """A run goes on without its recipe. One that is given and still there vouches for the modules that it names."""
    with suppress(FileNotFoundError):
        typed = read_recipe(recipe) | dict(given)
        import_modules(typed)
        stored = make_config(run.path, run.read_config())
        kind = find_ruleset(typed.get("game", stored.game)).env_id, typed.get("learner", "ppo")
        if kind != (stored.ruleset().env_id, stored.learner):
            raise InputError(f"{recipe} is for another game or learner than {run.path}: to resume that, give no recipe")


def import_modules(typed: Mapping[str, Any]) -> None:
    """Only what the user has just typed may cause an import, and never what a run or a weight file names."""
    for key in ("game", *PPOLearner.Config.PARTS):
        if isinstance(typed.get(key), str) and ":" in typed[key]:
            import_named(typed[key].rpartition(":")[0])


def overridden(source: object, values: Mapping[str, Any], given: Mapping[str, Any]) -> RunConfig:
    """An override of a table, such as `rules`, changes only the keys that it names."""
    import_modules(given)
    values = dict(values)
    written = {key: part_name(value) if _is_object(key, value) else as_written(value) for key, value in given.items()}
    if written.get("network", values.get("network")) != values.get("network"):
        values.pop("network_kwargs", None)  # They are another network's.
    for key, value in written.items():
        is_table = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if is_table else value
    config = make_config(source, values)
    if isinstance(given.get("start_from"), os.PathLike):
        return dataclasses.replace(config, start_from=path_text(given["start_from"], config.ruleset()))
    return config


def make_config(source: object, values: Mapping[str, Any]) -> RunConfig:
    values = dict(values)
    check_format(source, values.pop("format", FORMAT), FORMAT)
    check_imported(str(values.get("game")))
    config_class = LEARNERS[one_of("learner", values.get("learner", "ppo"), LEARNERS)].Config
    for key in values:
        one_of(f"{source}: a key", key, [field.name for field in dataclasses.fields(config_class)])
    try:
        return config_class(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(*fault["loc"][:1])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = f"{key} is missing"
        elif fault["type"] == "dict_type":
            message = f"{key} must be a table, not {fault['input']!r}: on the command line, write {key}.NAME=VALUE"
        elif key:
            message = f"{key} cannot be {fault['input']!r}: {message[0].lower()}{message[1:]}"
        raise InputError(f"{source}: {message}") from None


def checked_plan(config: RunConfig, given: Mapping[str, Any], pool: np.ndarray, start: Weights | None) -> Plan:
    """Find the parts that the config names, try them, and ask the loader whether the start fits them."""
    ruleset = config.ruleset()
    parts = {key: value for key, value in given.items() if _is_object(key, value)}
    for key in config.PARTS:
        name = getattr(config, key)
        if key not in parts and ":" in name:
            parts[key] = imported_part(name)
        elif key not in parts and key == "network":
            parts |= own_network(kit_for(ruleset), name)
    described = LEARNERS[config.learner].check_and_describe(config, parts)
    if start:
        check_fits(start, config.start_from, parts)
    about = {"env": ruleset.env_id, "rules": config.rules} | described
    if len(pool):
        about["train_deals_sha256"] = hashlib.sha256(pool.data).hexdigest()
    return Plan(ruleset, config, parts, pool, start, about)


def _is_object(key: str, value: Any) -> bool:
    return key in PPOLearner.Config.PARTS and not isinstance(value, str)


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

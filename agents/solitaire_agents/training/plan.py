"""Works out all that a run needs, once: from a recipe and overrides, or from its folder. A bad request ends here."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from solitaire_agents.assembly import network_of
from solitaire_agents.catalogue import find_weights, path_text
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.parts import check_imported, imported_part
from solitaire_agents.games import kit_for, part_name
from solitaire_agents.games.kit import own_network
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.learner import FORMAT, Learner, RunConfig
from solitaire_agents.training.pool import describe_pool, train_pool
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.recipe_files import read_recipe, recorded_run
from solitaire_agents.training.td.learner import TDLearner
from solitaire_env.core.checks import as_written, import_named, one_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike, check_format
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

    def check_folder(self, folder: RunFolder, resume: bool) -> None:
        """Refuse one that a new run would overwrite, or whose run has another config."""
        if not (resume and folder.is_recorded()):
            folder.check_empty()
            return
        stored = make_config(folder.path, folder.read_config()).as_json()
        own = self.config.as_json()
        changed = [key for key in stored if stored[key] != own.get(key) and key not in self.config.CHANGEABLE]
        if changed:
            differences = ", ".join(f"{key} = {stored[key]!r}" for key in changed)
            raise InputError(f"cannot resume with another config: the run in {folder.path} has {differences}")

    def store(self, folder: RunFolder, resume: bool) -> None:
        """With copies of the files that it names, so that the folder alone is enough to go on from."""
        self.check_folder(folder, resume)  # Another run may have come and gone before the folder was locked.
        if not folder.is_recorded():
            folder.write_config(self.config.as_json())
        if self.start and not folder.has_weights():
            self.start.write(folder.start)
        if isinstance(self.config.train_deals, str) and len(self.pool) and not folder.pool.exists():
            Weights({"decks": self.pool}, {}).write(folder.pool)

    def check_reward(self, weights: Weights, refusal: str) -> None:
        probe = self.about.get("reward_probe")
        if not same_probe(probe, weights.about.get("reward_probe", probe)):
            raise InputError(refusal)


def make_plan(recipe: PathLike, given: Mapping[str, Any], needs_start: bool = True) -> Plan:
    """From a recipe, or a run's folder. `given` overrides its keys, and may hold the user's objects themselves."""
    run = recorded_run(recipe)
    config = read_config(recipe, given)
    start = None
    if config.start_from and needs_start:
        start = find_weights(config.start_from, config.ruleset(), config.prefers)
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
    described = LEARNERS[config.learner].describe(config, parts)
    if start:
        network_of(read_spec(start, config.start_from), start, parts)
    about = {"env": ruleset.env_id, "rules": config.rules} | described | describe_pool(pool)
    return Plan(ruleset, config, parts, pool, start, about)


def _is_object(key: str, value: Any) -> bool:
    return key in PPOLearner.Config.PARTS and not isinstance(value, str)


def _shaped_as(start: Weights, config: RunConfig, chosen: Mapping[str, Any]) -> RunConfig:
    """The start's network takes the place of the recipe's. A `network` may be chosen anew, such as a copy of ours."""
    spec = read_spec(start, config.start_from)
    config.check_can_go_on_from(spec)
    values = config.as_json()
    for key, value in config.network_from(spec).items():
        if key not in chosen:
            values[key] = value
        elif values[key] != value and not (key == "network" and value and values[key]):
            raise InputError(f"a run that starts from {config.start_from} keeps its {key}: do not set another")
    return make_config(config.start_from, values)

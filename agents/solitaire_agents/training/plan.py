"""Works out all that a run needs, once: from a recipe and overrides, or from its folder. A bad request ends here."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from solitaire_agents.assembly import network_of
from solitaire_agents.catalogue import find_weights, path_text
from solitaire_agents.core.observing import same_probe
from solitaire_agents.core.parts import check_imported, import_part, imported_part
from solitaire_agents.games import kit_for, part_name
from solitaire_agents.games.kit import own_network
from solitaire_agents.networks.spec import read_spec
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.config import FORMAT, RunConfig
from solitaire_agents.training.learner import Learner
from solitaire_agents.training.pool import check_same_pool, describe_pool, train_pool
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.recipe_files import read_recipe, recorded_run
from solitaire_agents.training.td.learner import TDLearner
from solitaire_env.core.checks import as_written, one_of
from solitaire_env.core.errors import InputError, is_the_users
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
    about: dict[str, Any]
    """What its weight files record beside the config."""

    def with_seed(self, seed: int) -> "Plan":
        return dataclasses.replace(self, config=dataclasses.replace(self.config, seed=seed))

    def store(self, folder: RunFolder) -> None:
        """With copies of the files that it names, so that the folder alone is enough to go on from."""
        if not folder.is_recorded():
            folder.write_config(self.config.as_json())
        if self.start and not folder.start.exists():
            self.start.write(folder.start)
        if isinstance(self.config.train_deals, str) and len(self.pool) and not folder.pool.exists():
            Weights({"decks": self.pool}, {}).write(folder.pool)


def new_plan(recipe: PathLike, given: Mapping[str, Any]) -> Plan:
    """`given` overrides the recipe's keys, and may hold the user's objects themselves."""
    values, typed = _recipe_values(recipe)
    if "network" in given and _written("network", given["network"]) != values.get("network"):
        values.pop("network_kwargs", None)  # They are another network's.
    config = _overridden(recipe, values, given, typed)
    if isinstance(given.get("start_from"), os.PathLike):
        config = dataclasses.replace(config, start_from=path_text(given["start_from"], config.ruleset()))
    start = _find_start(config)
    if start:
        config = _shaped_as(start, config, given)
    return _checked_plan(
        config,
        _parts(config, typed | dict(given)),
        train_pool(config, recorded_run(recipe) if "train_deals" not in given else None),
        start,
    )


def resumed_plan(folder: RunFolder, given: Mapping[str, Any], recipe: PathLike | None) -> Plan:
    """The config is the folder's. A recipe only vouches for the modules that it names, if it is still there."""
    typed: dict[str, Any] = {}
    with suppress(FileNotFoundError):
        typed = _recipe_values(recipe)[1] if recipe else {}
    values = folder.read_config()
    stored = _overridden(folder.path, values, {}, typed | dict(given))
    if "game" in typed and "game" not in given and find_ruleset(typed["game"]).env_id != stored.ruleset().env_id:
        warnings.warn(f"the run in {folder.path} goes on with {stored.game}, and not the recipe's game", stacklevel=2)
    config = _overridden(folder.path, values, given, typed | {"game": stored.game})
    _check_unchanged(stored, config, folder)

    start = None
    if not folder.checkpoints():
        start = Weights.read(folder.start) if folder.start.exists() else _find_start(config)
    return _checked_plan(config, _parts(config, typed | dict(given)), train_pool(config, folder), start)


def config_of(recipe: PathLike) -> RunConfig:
    values, typed = _recipe_values(recipe)
    return _overridden(recipe, values, {}, typed)


def plan_of_weights(weights: Weights, source: PathLike, given: Mapping[str, Any]) -> Plan:
    """For weights that the user is to go on with. Their reward and deals must be as in training, unless given."""
    values = weights.config | {"callback": "", "start_from": str(source)}
    config = _overridden(source, values, given, {})
    spec = read_spec(weights, source)
    config.check_can_go_on_from(spec)
    pool = train_pool(config, None if "train_deals" in given else RunFolder(source))
    plan = _checked_plan(config, _parts(config, given), pool, weights)
    probe = plan.about.get("reward_probe")
    if "reward" not in given and not same_probe(probe, weights.about.get("reward_probe", probe)):
        raise InputError(f"{source}'s own reward gives other numbers than in training: choose one with reward=")
    if "train_deals" not in given:
        check_same_pool(pool, weights, config)
    return plan


def plan_of_network(given: Mapping[str, Any]) -> Plan:
    config = _overridden("save_network", {}, given, {})
    return _checked_plan(config, _parts(config, given), train_pool(config), None)


def _recipe_values(recipe: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """A recipe's keys, and those of them that may cause an import. A run's folder is a recipe that may cause none."""
    run = recorded_run(recipe)
    if run:
        return run.read_config(), {}
    values = read_recipe(recipe)
    return values, dict(values)


def make_config(source: object, values: Mapping[str, Any]) -> RunConfig:
    values = dict(values)
    check_format(source, values.pop("format", FORMAT), FORMAT)
    config_class = LEARNERS[one_of("learner", values.get("learner", "ppo"), LEARNERS)].Config
    for key in values:
        one_of(f"{source}: a key", key, [field.name for field in dataclasses.fields(config_class)])
    try:
        return config_class(**values)
    except ValidationError as error:
        fault = error.errors()[0]
        if is_the_users(fault.get("ctx", {}).get("error")):  # The game's own module raised it.
            raise fault["ctx"]["error"] from None
        key = str(*fault["loc"][:1])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = f"{key} is missing"
        elif key:
            message = f"{key} cannot be {fault['input']!r}: {message[0].lower()}{message[1:]}"
        raise InputError(f"{source}: {message}") from None


def _overridden(source: object, values: dict[str, Any], given: Mapping[str, Any], typed: dict[str, Any]) -> RunConfig:
    """An override of a table, such as `rules`, changes only the keys that it names."""
    values = dict(values)
    for key, value in given.items():
        written = _written(key, value)
        is_table = isinstance(written, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | written if is_table else written
    if values.get("game") not in (given.get("game"), typed.get("game")):
        check_imported(str(values["game"]))
    return make_config(source, values)


def _written(key: str, value: Any) -> Any:
    """As a config holds it."""
    return part_name(value) if key in PPOLearner.Config.PARTS and not isinstance(value, str) else as_written(value)


def _check_unchanged(stored: RunConfig, config: RunConfig, folder: RunFolder) -> None:
    before, after = stored.as_json(), config.as_json()
    changed = [key for key in before if before[key] != after.get(key) and key not in config.CHANGEABLE]
    if changed:
        differences = ", ".join(f"{key} = {before[key]!r}" for key in changed)
        raise InputError(f"cannot resume with another config: the run in {folder.path} has {differences}")


def _find_start(config: RunConfig) -> Weights | None:
    return find_weights(config.start_from, config.ruleset(), config.prefers) if config.start_from else None


def _shaped_as(start: Weights, config: RunConfig, given: Mapping[str, Any]) -> RunConfig:
    """The start's network takes the place of the recipe's. A `network` may be given anew, such as a copy of ours."""
    spec = read_spec(start, config.start_from)
    config.check_can_go_on_from(spec)
    values = config.as_json()
    for key, value in config.network_from(spec).items():
        if key not in given:
            values[key] = value
        elif values[key] != value and not (key == "network" and value and values[key]):
            raise InputError(f"a run that starts from {config.start_from} keeps its {key}: do not set another")
    return make_config(config.start_from, values)


def _parts(config: RunConfig, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Only what the user has just typed may cause an import."""
    parts = {}
    for key in config.PARTS:
        name = getattr(config, key)
        if not isinstance(typed.get(key, ""), str):
            parts[key] = typed[key]
        elif ":" in name:
            parts[key] = import_part(name) if typed.get(key) == name else imported_part(name)
        elif key == "network":
            parts |= own_network(kit_for(config.ruleset()), name)
    return parts


def _checked_plan(config: RunConfig, parts: dict[str, Any], pool: np.ndarray, start: Weights | None) -> Plan:
    ruleset = config.ruleset()
    described = LEARNERS[config.learner].describe(config, parts)
    if start:
        network_of(read_spec(start, config.start_from), start, parts)
    about = {"env": ruleset.env_id, "rules": config.rules} | described | describe_pool(pool)
    return Plan(ruleset, config, parts, pool, start, about)

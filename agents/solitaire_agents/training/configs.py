"""Builds a validated config from a recipe's keys and the user's overrides."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from solitaire_agents.catalogue import path_text
from solitaire_agents.core.components import (
    check_imported,
    findable_reference,
    import_component,
    parse_reference,
    takes_argument,
)
from solitaire_agents.games import component_name
from solitaire_agents.training.learner import FORMAT, Learner, RunConfig
from solitaire_agents.training.ppo.learner import PPOLearner
from solitaire_agents.training.recipe_files import Recipe
from solitaire_agents.training.td.learner import TDLearner
from solitaire_env.core.checks import as_written, import_named, one_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import check_format

LEARNERS: dict[str, type[Learner]] = {"ppo": PPOLearner, "td": TDLearner}


def config_of(recipe: Recipe, given: Mapping[str, Any]) -> RunConfig:
    if not recipe.run:
        _import_modules(recipe.values | dict(given))
    return overridden(recipe.name, recipe.values, given)


def overridden(source: object, values: Mapping[str, Any], given: Mapping[str, Any]) -> RunConfig:
    """Return the validated config that results from overriding the keys in `values` with those in `given`.

    An override of a dict, such as `rules`, changes only the keys that it names. Errors name `source`.
    """
    _import_modules(given)
    values = dict(values)
    written = {
        key: component_name(value) if is_object(key, value) else as_written(value) for key, value in given.items()
    }
    if written.get("network", values.get("network")) != values.get("network"):
        _drop_unfit_arguments(source, values, given["network"])
    for key, value in written.items():
        is_table = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if is_table else value
    config = make_config(source, values)
    if isinstance(given.get("start_from"), os.PathLike):
        return dataclasses.replace(config, start_from=path_text(given["start_from"], config.ruleset()))
    return config


def _drop_unfit_arguments(source: object, values: dict[str, Any], network: Any) -> None:
    """Remove `network_kwargs` from `values`, unless `network`, the replacement network, accepts them all."""
    arguments = values.get("network_kwargs")
    if not (arguments and isinstance(arguments, dict)):
        return
    reference = findable_reference(network)
    network_class = import_component(reference) if reference else network
    if not (isinstance(network_class, type) and all(takes_argument(network_class, name) for name in arguments)):
        del values["network_kwargs"]
        if network:
            warnings.warn(
                f"the new network does not take {source}'s network_kwargs {arguments}, so they are not used",
                stacklevel=2,
            )


def make_config(source: object, values: Mapping[str, Any]) -> RunConfig:
    values = dict(values)
    check_format(source, values.pop("format", FORMAT), FORMAT)
    check_imported(parse_reference(values.get("game")))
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


def is_object(key: str, value: Any) -> bool:
    """Return whether an override's value is a Python object, such as a network's class, instead of a name."""
    return key in PPOLearner.Config.COMPONENTS and not isinstance(value, str)


def _import_modules(typed: Mapping[str, Any]) -> None:
    """Import the modules that the user has just named. A name in a run or a weight file never causes an import."""
    for key in ("game", *PPOLearner.Config.COMPONENTS):
        if reference := parse_reference(typed.get(key)):
            import_named(reference.module)

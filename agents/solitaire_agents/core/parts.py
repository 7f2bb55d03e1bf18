"""A user's own objects, which commands and configs name as `package.module:object`."""

import inspect
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_env.core.checks import import_named
from solitaire_env.core.errors import BadOutputError, InputError


def is_reference(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[\w.]+:[\w.]+", name) is not None


def name_of(part: Any) -> str:
    """A function's or a class's reference. What cannot be found again by its name, such as a lambda, gets <...>."""
    if not (inspect.isfunction(part) or inspect.isclass(part)):
        return f"{type(part).__module__}:<a {type(part).__name__}>"
    return f"{part.__module__}:{part.__qualname__}"


def import_part(reference: str) -> Any:
    """For a reference that the user has typed."""
    module, _, path = reference.partition(":")
    found = import_named(module)
    for name in path.split("."):
        if not hasattr(found, name):
            raise InputError(f"cannot load {reference}: there is no {name!r} in it")
        found = getattr(found, name)
    return found


def imported_part(reference: str) -> Any:
    """For a reference that comes from a run's files, which must never cause an import."""
    module, _, path = reference.partition(":")
    if not is_reference(reference):
        raise InputError(
            f"the run used {reference}, which has no name to find it by: give it to train again, with resume=True. "
            "For a callback, you may set callback to an empty string, and load_sb3_model takes a reward as reward="
        )
    check_imported(reference)
    found = sys.modules[module]
    for name in path.split("."):
        found = inspect.getattr_static(found, name, None)
        if found is None and module == "__main__":
            raise InputError(
                f"the run uses {name}, from the script that trained it: write `from SCRIPT import {name}` first, "
                "or add --module SCRIPT"
            )
        if found is None:
            raise InputError(f"the run uses {reference}, but there is no {name!r} in {module}: define it there first")
    return found


def check_imported(reference: str) -> None:
    """Of a part or a game that a run's files name."""
    module = reference.rpartition(":")[0]
    if module and module not in sys.modules:
        raise InputError(f"the run uses {reference}: if you trust {module}, import it first or add --module {module}")


def checked_output(
    part: str, output: Any, rows: int, row_shape: tuple[int, ...] | None, dtype: Any = np.float32
) -> np.ndarray:
    """What a user's part returned, as finite numbers with that many rows. `row_shape` may be left open."""
    try:
        array = np.asarray(output).astype(dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        kind = type(output).__name__
        raise BadOutputError(f"{part} must return an array of numbers, not this {kind}: {error}") from None
    wanted = (rows, *(array.shape[1:] if row_shape is None else row_shape))
    if array.shape != wanted:
        raise BadOutputError(
            f"{part} returned the shape {array.shape} for {rows} positions, where {wanted} was expected"
        )
    if not np.isfinite(array).all():
        raise BadOutputError(f"{part} returned NaN or infinity")
    return array


def stored_part(key: str, stored: str, parts: Mapping[str, Any]) -> Any:
    """What a stored config means by a key that may name an object of the user's. `parts` has those at hand."""
    if key in parts:
        return parts[key]
    return imported_part(stored) if ":" in stored else stored


def takes_argument(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())

"""A user's own objects, which commands and configs name as `package.module:object`."""

import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_env.core.checks import import_named
from solitaire_env.core.errors import BadOutputError, InputError

_DEEPEST = 7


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
            f"the run used {reference}, which has no name to find it by: give it to train again, with resume=True, "
            "or for a callback, set callback to an empty string"
        )
    if module not in sys.modules:
        raise InputError(f"the run uses {reference}: if you trust {module}, import it first or add --module {module}")
    found = sys.modules[module]
    for name in path.split("."):
        found = inspect.getattr_static(found, name, None)
        if found is None:
            raise InputError(f"the run uses {reference}, but there is no {name!r} in {module}: define it there first")
    return found


def checked_output(
    part: str, output: Any, rows: int, row_shape: tuple[int, ...] | None, dtype: Any = np.float32
) -> np.ndarray:
    """What a user's part returned, as finite numbers with that many rows. `row_shape` may be left open."""
    try:
        array = np.asarray(output).astype(dtype)
    except (TypeError, ValueError, RuntimeError):
        raise BadOutputError(f"{part} must return an array of numbers, not this {type(output).__name__}") from None
    wanted = (rows, *(array.shape[1:] if row_shape is None else row_shape))
    if array.shape != wanted:
        raise BadOutputError(
            f"{part} returned the shape {array.shape} for {rows} positions, where {wanted} was expected"
        )
    if not np.isfinite(array).all():
        raise BadOutputError(f"{part} returned NaN or infinity")
    return array


def stored_part(config: Mapping[str, Any], key: str, parts: Mapping[str, Any]) -> Any:
    """The value of a config key that may name an object of the user's. `parts` has those that are at hand."""
    return parts[key] if key in parts else imported_part(config[key]) if ":" in config[key] else config[key]


def fingerprint(part: Any, depth: int = 0) -> str:
    """Text that changes with an object's code and the plain values that it holds or names, and not from run to run."""
    inner: Any = ()
    if isinstance(part, functools.partial):
        inner = (part.func, *part.args, *part.keywords.items())
    elif inspect.ismethod(part):
        inner = (part.__func__, part.__self__)
    elif inspect.isfunction(part):
        captured = inspect.getclosurevars(part)
        inner = (part.__code__, part.__defaults__, part.__kwdefaults__, captured.nonlocals, captured.globals)
    elif inspect.iscode(part):
        inner = (part.co_code, part.co_names, part.co_consts)
    elif isinstance(part, dict):
        inner = part.items()
    elif isinstance(part, list | tuple):
        inner = part
    elif isinstance(part, int | float | str | bytes | Path | None):
        return repr(part)
    elif depth == 0 or (
        dataclasses.is_dataclass(part) and not inspect.isclass(part)
    ):  # Other objects may hold much that is not the user's.
        inner = (type(part).__call__, getattr(part, "__dict__", {}))
    elif inspect.isclass(part):
        inner = [member.__code__ for member in vars(part).values() if inspect.isfunction(member)]
    return "(" + ",".join(fingerprint(one, depth + 1) for one in inner if depth < _DEEPEST) + ")"

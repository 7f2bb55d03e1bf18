"""A user's own objects, which commands and configs name as `package.module:object`."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from solitaire_env.core.checks import import_named
from solitaire_env.core.errors import BadOutputError, InputError

T = TypeVar("T")

_NAMED_MODULES: list[ModuleType] = []


class MisfitError(InputError):
    """Some weights were not trained with this part."""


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


@contextmanager
def looking_in(modules: Sequence[ModuleType]) -> Iterator[None]:
    """The parts that runs name are also looked for in these, which the user has named with --module."""
    _NAMED_MODULES[:] = modules
    try:
        yield
    finally:
        _NAMED_MODULES.clear()


def imported_part(reference: str) -> Any:
    """For a reference that comes from a run's files, which must never cause an import."""
    module, _, path = reference.partition(":")
    if not is_reference(reference):
        raise InputError(
            f"the run used {reference}, which has no name to find it by: give it to train again, with resume=True. "
            "For a callback, you may set callback to an empty string. load_agent takes a network as network=, "
            "and load_sb3_model a reward as reward="
        )
    check_imported(reference)
    found = _found_in([sys.modules[module]], path)
    if module != "__main__" and not found:
        raise InputError(f"the run uses {reference}, but there is no {path!r} in {module}: define it there first")
    found = found or _found_in(_NAMED_MODULES, path)  # A run does not say which script trained it.
    if not found:
        raise InputError(
            f"the run uses {path}, from the script that trained it: write `from SCRIPT import {path}` first, "
            "or add --module SCRIPT"
        )
    if len(found) > 1:
        raise InputError(f"the run uses {path}, which is in more than one --module: name only the one that trained it")
    return found[0]


def first_that_fits(reference: str, use: Callable[[Any], T]) -> T:
    """Use the part that a run names or, if that does not fit, one of the same name from a --module.

    `use` must raise a `MisfitError` for any but the one that the run was trained with.
    """
    module, _, path = reference.partition(":")
    found = _found_in([sys.modules.get(module), *_NAMED_MODULES], path) if is_reference(reference) else []
    faults = []
    for part in found or [imported_part(reference)]:
        try:
            return use(part)
        except MisfitError as fault:
            faults.append(fault)
    check_imported(reference)
    raise faults[0]


def _found_in(modules: Sequence[ModuleType | None], path: str) -> list[Any]:
    """The different objects that they have by that name."""
    found = {}
    for part in modules:
        for name in path.split("."):
            part = inspect.getattr_static(part, name, None)
        if part is not None:
            found[id(part)] = part
    return list(found.values())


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


def takes_argument(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())

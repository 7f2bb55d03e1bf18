"""Finds the user's custom *components* (networks, observations, rewards and callbacks) by `package.module:object`."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from solitaire_env.core.checks import import_named
from solitaire_env.core.errors import BadOutputError, InputError

T = TypeVar("T")

_NAMED_MODULES: list[ModuleType] = []


class MisfitError(InputError):
    """Raised when weights are loaded with a network, observation or other component that they were not trained with."""


class Reference(NamedTuple):
    """The two halves of `package.module:object`."""

    module: str
    path: str

    def __str__(self) -> str:
        return f"{self.module}:{self.path}"

    @property
    def is_findable(self) -> bool:
        """False for an object that cannot be found again by its name, such as `script:<lambda>`."""
        return re.fullmatch(r"[\w.]+:[\w.]+", str(self)) is not None


def parse_reference(name: object) -> Reference | None:
    """Split a reference to a user's object. Return None for anything else, such as the built-in name "cards"."""
    module, colon, path = name.partition(":") if isinstance(name, str) else ("", "", "")
    return Reference(module, path) if colon else None


def findable_reference(name: object) -> Reference | None:
    """Split a reference whose object can be found by name. Return None for anything else, such as a file's path."""
    reference = parse_reference(name)
    return reference if reference and reference.is_findable else None


def name_of(component: Any) -> str:
    """Return `module:name` for a function or a class. Any other object gets a description in angle brackets."""
    if not (inspect.isfunction(component) or inspect.isclass(component)):
        return f"{type(component).__module__}:<a {type(component).__name__}>"
    return f"{component.__module__}:{component.__qualname__}"


def import_component(reference: Reference) -> Any:
    """Import the module and return the object. Use this only for a reference that the user has just typed."""
    found = import_named(reference.module)
    for name in reference.path.split("."):
        if not hasattr(found, name):
            raise InputError(f"cannot load {reference}: there is no {name!r} in {reference.module}")
        found = getattr(found, name)
    return found


@contextmanager
def looking_in(modules: Sequence[ModuleType]) -> Iterator[None]:
    """During the block, also look for a run's components in these modules, which the user named with --module."""
    _NAMED_MODULES[:] = modules
    try:
        yield
    finally:
        _NAMED_MODULES.clear()


def imported_component(reference: Reference) -> Any:
    """Return the object that a run's files refer to. This never imports a module, since the files may be untrusted."""
    module, path = reference
    if not reference.is_findable:
        raise InputError(
            f"the run used {reference}, which has no name to find it by, so pass the object again: to train with "
            "resume=True, to load_agent as network=, or to load_sb3_model as reward=. To resume without a callback, "
            "set callback to an empty string"
        )
    check_imported(reference)
    found = _found_in([sys.modules[module]], path)
    if module != "__main__" and not found:
        raise InputError(f"the run uses {reference}, but there is no {path!r} in {module}: define it there first")
    found = found or _found_in(_NAMED_MODULES, path)  # A run does not record which script trained it.
    if not found:
        raise InputError(
            f"the run uses {path}, from the script that trained it: write `from SCRIPT import {path}` first, "
            "or add --module SCRIPT"
        )
    if len(found) > 1:
        raise InputError(
            f"the run uses {path}, which is in more than one --module: name only the module that trained the run"
        )
    return found[0]


def first_that_fits(reference: Reference, use: Callable[[Any], T]) -> T:
    """Return `use(component)` for the first object that fits, of those that have the name in `reference`.

    The module that `reference` names is tried first, and then each module that the user gave with --module.

    `use` must raise `MisfitError` for any component but the one that the run was trained with.
    """
    modules = [sys.modules.get(reference.module), *_NAMED_MODULES]
    found = _found_in(modules, reference.path) if reference.is_findable else []
    faults = []
    for component in found or [imported_component(reference)]:
        try:
            return use(component)
        except MisfitError as fault:
            faults.append(fault)
    check_imported(reference)
    raise faults[0]


def _found_in(modules: Sequence[ModuleType | None], path: str) -> list[Any]:
    """Return the distinct objects that these modules have under that dotted name."""
    found = {}
    for holder in modules:
        for name in path.split("."):
            holder = inspect.getattr_static(holder, name, None)
        if holder is not None:
            found[id(holder)] = holder
    return list(found.values())


def check_imported(reference: Reference | None) -> None:
    """Require that the user has already imported the module of a component or a game that a run's files name."""
    if reference and reference.module and reference.module not in sys.modules:
        module = reference.module
        raise InputError(f"the run uses {reference}: if you trust {module}, import it first or add --module {module}")


def checked_output(
    source: str, output: Any, rows: int, row_shape: tuple[int, ...] | None, dtype: Any = np.float32
) -> np.ndarray:
    """Return a component's output as an array of finite numbers, or raise an error that names its `source`.

    The array must have `rows` rows, each of `row_shape`. If `row_shape` is None, the rows may have any shape.
    """
    try:
        array = np.asarray(output).astype(dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        kind = type(output).__name__
        raise BadOutputError(f"{source} must return an array of numbers, not this {kind}: {error}") from None
    wanted = (rows, *(array.shape[1:] if row_shape is None else row_shape))
    if array.shape != wanted:
        raise BadOutputError(
            f"{source} returned the shape {array.shape} for {rows} positions, where {wanted} was expected"
        )
    if not np.isfinite(array).all():
        raise BadOutputError(f"{source} returned NaN or infinity")
    return array


def takes_argument(function: Any, name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(one.kind is one.VAR_KEYWORD for one in parameters.values())

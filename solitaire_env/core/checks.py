"""Validates users' arguments. Compiled code checks nothing, so every input must be checked before it gets there."""

import difflib
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from solitaire_env.core.errors import InputError, MissingExtraError, blaming

T = TypeVar("T")

MAX_ENVS = 2**20
MAX_DEALS = 10**8
MAX_LISTED_DEALS = 2_000_000
MAX_THREADS = 1024
MAX_SEED = 2**64 - 1
FEW_CHOICES = 12


def one_of(name: str, value: Any, choices: Iterable[T]) -> T:
    """Return the choice that equals `value`, or raise InputError.

    The types must match too, so True does not match 1, and 2.0 does not match 2.
    """
    plain = value.item() if isinstance(value, np.generic) else value
    choices = list(choices)
    for choice in choices:
        if type(choice) is type(plain) and choice == plain:
            return choice
    raise InputError(f"{name} cannot be {value!r}: {offer(value, choices, repr)}")


def offer(given: Any, choices: Iterable[Any], written: Callable[[Any], str] = str) -> str:
    """Describe the valid choices, for an error message.

    If one choice resembles what was given, suggest that choice first, and list the others only if there are few.
    """
    by_text = {str(choice).lower(): written(choice) for choice in choices}
    listed = ", ".join(by_text.values())
    nearest = difflib.get_close_matches(given.lower()[:100], by_text, 1) if isinstance(given, str) else []
    if not nearest:
        return f"choose from {listed}"
    return f"did you mean {by_text[nearest[0]]}?" + (f" Choose from {listed}" if len(by_text) <= FEW_CHOICES else "")


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def as_whole(value: Any) -> Any:
    """Convert a float with a whole value, such as 1e6, to an int. Return any other value unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def whole_count(name: str, value: Any, low: int, high: int) -> int:
    """Validate an integer as `whole_number` does, but also accept a float with a whole value, such as 1e6."""
    return whole_number(name, as_whole(value), low, high)


def whole_numbers(name: str, values: Any, count: int) -> np.ndarray:
    """Validate a sequence of exactly `count` integers, and return it as an int64 array."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(
            f"{name} must be {count} whole numbers, not a {type(values).__name__} whose items differ in shape"
        ) from None
    except (TypeError, RuntimeError) as error:  # Such as a tensor on a GPU.
        raise InputError(f"{name} must be on the CPU: convert a tensor with tensor.cpu().numpy() ({error})") from None
    if array.shape != (count,) or (count and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be {count} whole numbers, not {array.dtype} of shape {array.shape}")
    return array.astype(np.int64)


def as_written(value: Any) -> Any:
    """Convert paths, ranges, tuples and NumPy values, at any depth, to the plain types that JSON and TOML can store."""
    if isinstance(value, dict):
        return {as_written(key): as_written(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [as_written(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def import_named(module: str) -> ModuleType:
    """Import a module whose name a user gave.

    A missing module raises InputError. An exception from the module's own code keeps its type and traceback.
    """
    if not all(name.isidentifier() for name in module.split(".")):
        raise InputError(
            f"{module!r} is not a module's name: write it as you would in an import statement, such as examples.carpet"
        )
    # Search the current folder first, as `python -m` does. It stays on sys.path so that child processes can import the
    # module too.
    here = str(Path.cwd())
    if sys.path[0] != here and PathFinder.find_spec(module.partition(".")[0], [here]):
        sys.path.insert(0, here)
    try:
        with blaming(f"importing {module}"):
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            advice = ": write it without .py" if module.endswith(".py") else ""
            raise _UnknownModuleError(f"there is no module named {error.name!r}{advice}", name=error.name) from None
        raise


class _UnknownModuleError(ModuleNotFoundError, InputError):
    """The module that a user named does not exist. Callers may catch this as either of its base classes."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wrap imports of an optional dependency, so that the error for a missing one names the pip extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'{error.name} is not installed: run pip install ".[{extra}]" in the solitaire-env folder'
        raise MissingExtraError(advice, name=error.name) from None


def require(module: str, extra: str) -> ModuleType:
    with needing(extra):
        return importlib.import_module(module)

"""Stops Numba's disk cache from returning stale or wrong compiled code.

Numba's cache does not notice edits to a helper in another file, and it cannot tell apart two kernels (compiled
functions) that have the same name. So we put a digest in each kernel's name: a hash of all the code and constants that
the kernel uses, directly or indirectly. A kernel that uses an object that we cannot hash is not cached.
"""

import contextlib
import enum
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

# Numba has its own implementations of these.
_LIBRARIES = {"builtins", "math", "numba", "numpy", "operator", "_operator"}
_CONSTANTS = int | float | complex | str | bytes | slice | np.generic | np.dtype | None


class _UndescribableError(Exception):
    """The function being compiled uses an object that `digest` cannot hash, so it must not be cached on disk."""


def digest(function: FunctionType, options: dict[str, Any]) -> str | None:
    """Return a hash of everything that affects how `function` compiles, or None if some of it cannot be hashed."""
    try:
        settings = [vars(numba.config)[name] for name in ("BOUNDSCHECK", "OPT")]
        facts = [repr((settings, options)), *_function_facts(function, set())]
    except _UndescribableError:
        return None
    return hashlib.sha256(" ".join(facts).encode()).hexdigest()[:16]


def _function_facts(function: FunctionType, seen: set[Any]) -> Iterator[str]:
    names = tuple(_names_in(function.__code__))
    captured = tuple(cell.cell_contents for cell in function.__closure__ or ())
    used = tuple(function.__globals__.get(name) for name in names)
    yield function.__module__
    yield from _facts((function.__code__, function.__defaults__, captured, used), names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the global names and attribute names that the code uses, including those in nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _facts(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Yield strings that describe `value`. For a module, describe only the attributes that are in `names`."""
    if isinstance(value, enum.Enum | enum.EnumType):
        members: Any = value if isinstance(value, enum.EnumType) else type(value)
        yield from _facts((str(value), *((member.name, member.value) for member in members)), names, seen)
    elif isinstance(value, _CONSTANTS):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", ())))
        for item in value:
            yield from _facts(item, names, seen)
    elif isinstance(value, CodeType):
        yield from _facts((value.co_code, value.co_names, value.co_consts), (), seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, names) not in seen:
            seen.add((value, names))
            yield from _facts(tuple(vars(value).get(name) for name in names), names, seen)
    elif hasattr(value, "compiled_from"):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            source = value.compiled_from
            yield from _function_facts(source, seen) if callable(source) else [source]
    elif isinstance(value, type) and issubclass(value, Exception | tuple):
        yield repr((value, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())))
    elif str(getattr(value, "__module__", "")).partition(".")[0] in _LIBRARIES and not hasattr(value, "py_func"):
        yield f"{value.__module__}.{getattr(value, '__name__', value)}"
    else:
        raise _UndescribableError


class _ForgivingCache(FunctionCache):
    """A Numba cache that recompiles, instead of raising an error, if its files are damaged or read-only."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*arguments)


def enable_cache(kernel: Any, function: FunctionType) -> None:
    with contextlib.suppress(RuntimeError, OSError):  # Numba found no writable folder for its cache.
        kernel._cache = _ForgivingCache(function)

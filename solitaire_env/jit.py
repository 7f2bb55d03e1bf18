"""Compiles code that is written once for any game, and keeps Numba's disk cache honest.

Numba never caches a kernel that is handed a function. So a `generic` function names its game as a global, and
`compiled` makes a copy in which that global is filled in. Each copy's name carries a digest of all that it reaches:
the cache notices neither edits in other files nor the difference between two copies with one name.
"""

import functools
import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime nothing is reference-counted, and a kernel cannot allocate: callers pass every array in.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_LOCK = threading.RLock()

UNBOUND: Any = None
"""The value of a global that `compiled` fills in."""


def jitable(function: F) -> F:
    """Let compiled code call `function`, which stays plain Python for other callers. It must not allocate arrays."""
    # Always inlined, so that helpers shared by two games leave no symbol for their cached kernels to mix up.
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def generic(function: F) -> F:
    """Mark a function that uses `UNBOUND` globals, or calls one that does."""
    function.is_generic = True  # type: ignore[attr-defined]
    return function


def compiled(function: F, **bindings: Any) -> F:
    """Return `function` as a kernel that releases the GIL, with `bindings` as globals. It compiles when called."""
    with _LOCK:
        return _kernel(function, tuple(sorted(bindings.items())))


@functools.cache
def _kernel(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    copy = _bind(function, bindings)
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(copy)
    except RuntimeError:  # No folder that Numba would cache in can be written to.
        return numba.njit(nogil=True, **_OPTIONS)(copy)


@functools.cache
def _helper(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    return jitable(_bind(function, bindings))


def _bind(function: Any, bindings: tuple[tuple[str, Any], ...]) -> FunctionType:
    scope = function.__globals__ | dict(bindings)
    for name in function.__code__.co_names:
        if getattr(scope.get(name), "is_generic", False):
            scope[name] = _helper(scope[name], bindings)
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__)
    facts = [repr(vars(numba.config)["BOUNDSCHECK"]), repr(_OPTIONS), *_facts(copy, (), set())]
    copy.__qualname__ = f"{function.__name__}_{hashlib.sha256(' '.join(facts).encode()).hexdigest()[:16]}"
    return copy


def _facts(value: Any, attributes: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Describe the code and the constants that compiling `value` would take in."""
    if inspect.isfunction(value):
        if value not in seen:
            seen.add(value)
            code = value.__code__
            yield repr((value.__module__, code.co_code, code.co_consts, code.co_names, value.__defaults__))
            for name in code.co_names:
                yield from _facts(value.__globals__.get(name), code.co_names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__ not in ("math", "numpy"):
            for name in attributes:
                yield from _facts(vars(value).get(name), (), seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.tolist()))
    elif isinstance(value, int | float | str | tuple | np.generic | np.dtype):
        yield repr(value)

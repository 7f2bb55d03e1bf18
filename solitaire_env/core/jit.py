"""Compiles functions that are written once and work for any game.

A *kernel* is a compiled function that Python calls. Numba never caches a kernel that takes another function as an
argument. So a `generic` function refers to its game through a global variable instead, and `compiled` makes a copy of
the function in which that variable is set:

    game = UNBOUND

    @generic
    def list_legal(tables, legal): ...  # It calls game.legal(table).

    compiled(list_legal, game=windmill)(tables, legal)
"""

import functools
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from solitaire_env.core.cache import digest, enable_cache
from solitaire_env.core.waiting import COMPILATION_NOTE

F = TypeVar("F", bound=Callable[..., Any])

# Turning off Numba's runtime avoids reference counting. A kernel then cannot allocate, so callers pass in every array.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK = threading.RLock()

UNBOUND: Any = None
"""The placeholder value of a global variable that `compiled` sets."""

event.register("numba:compile", COMPILATION_NOTE)


def jitable(function: F) -> F:
    """Mark a function as callable from compiled code. Use this as a decorator.

    Args:
        function: A function that Numba can compile. It must not allocate arrays.

    Returns:
        The same function. When called from Python, it still runs as ordinary Python.
    """
    function.compiled_from = function  # type: ignore[attr-defined]
    # Inlining means that a helper shared by two games leaves no symbol that their cached kernels could confuse.
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def generic(function: F) -> F:
    """Mark a function as written for any game, so that `compiled` can make a copy of it for each game.

    Use this decorator on a function that uses `UNBOUND` globals, or that calls another generic function.
    """
    function.is_generic = True  # type: ignore[attr-defined]
    return function


def compiled(function: F, **bindings: Any) -> F:
    """Return a Numba-compiled copy of `function` that has `bindings` as global variables, and releases the GIL.

    The copy is compiled on its first call.
    """
    with _LOCK:
        return _kernel(function, tuple(sorted(bindings.items())))


def forget_kernels() -> None:
    """Drop the compiled functions that are held in memory, so that a reloaded game module is compiled again."""
    _kernel.cache_clear()
    _helper.cache_clear()


@functools.cache
def _kernel(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    copy = _bind(function, bindings)
    fingerprint = digest(copy, _OPTIONS)
    copy.__qualname__ = f"{function.__name__}_{fingerprint}"
    kernel = numba.njit(nogil=True, **_OPTIONS)(copy)
    kernel.is_our_kernel = True  # waiting.py announces only our own compilations.
    if fingerprint is not None:
        enable_cache(kernel, copy)
    return kernel


@functools.cache
def _helper(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    """Return a copy of a `generic` function, with `bindings` as globals, for other compiled functions to call.

    Numba inlines the copy before inferring types. Compiling it separately would optimise its callees a second time.
    """
    copy = _bind(function, bindings)
    helper = numba.njit(inline="always", forceinline=True, **_OPTIONS)(copy)
    helper.compiled_from = copy  # cache.py includes this function in the kernel's digest.
    return helper


def _bind(function: Any, bindings: tuple[tuple[str, Any], ...]) -> FunctionType:
    """Return a copy of a function that has `bindings` as global variables.

    Each `generic` function that it calls by a bare name is copied in the same way.
    """
    scope = function.__globals__ | dict(bindings)
    for name in function.__code__.co_names:
        if getattr(scope.get(name), "is_generic", False):
            scope[name] = _helper(scope[name], bindings)
    return FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)

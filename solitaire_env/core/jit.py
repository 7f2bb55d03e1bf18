"""Compiles code that is written once for any game.

Numba never caches a kernel that is handed a function. So a `generic` function names its game as a global, and
`compiled` makes a copy in which that global is filled in:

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

# Without Numba's runtime nothing is reference-counted, and a kernel cannot allocate: callers pass every array in.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK = threading.RLock()

UNBOUND: Any = None
"""The value of a global that `compiled` fills in."""

event.register("numba:compile", COMPILATION_NOTE)


def jitable(function: F) -> F:
    """Let compiled code call `function`, which stays plain Python for other callers. It must not allocate arrays."""
    function.compiled_from = function  # type: ignore[attr-defined]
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


def forget_kernels() -> None:
    """A module that has been reloaded is the same object with other code, which its kernels would not notice."""
    _kernel.cache_clear()
    _helper.cache_clear()


@functools.cache
def _kernel(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    copy = _bind(function, bindings)
    fingerprint = digest(copy, _OPTIONS)
    copy.__qualname__ = f"{function.__name__}_{fingerprint}"
    kernel = numba.njit(nogil=True, **_OPTIONS)(copy)
    kernel.is_our_kernel = True  # For waiting.py.
    if fingerprint is not None:
        enable_cache(kernel, copy)
    return kernel


@functools.cache
def _helper(function: Any, bindings: tuple[tuple[str, Any], ...]) -> Any:
    """It is pasted into its kernel before types are inferred. Compiled alone, it would optimise its callees again."""
    copy = _bind(function, bindings)
    helper = numba.njit(inline="always", forceinline=True, **_OPTIONS)(copy)
    helper.compiled_from = copy  # For the digest.
    return helper


def _bind(function: Any, bindings: tuple[tuple[str, Any], ...]) -> FunctionType:
    """A copy with the bindings as globals. The generic functions that it calls by a bare name are copied likewise."""
    scope = function.__globals__ | dict(bindings)
    for name in function.__code__.co_names:
        if getattr(scope.get(name), "is_generic", False):
            scope[name] = _helper(scope[name], bindings)
    return FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)

"""Imports the optional libraries (torch, SB3 and Matplotlib) late, so that playing does not need them."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version

import solitaire_env
from solitaire_env.core.checks import needing, require

WAIT_POLICY = "OMP_WAIT_POLICY"


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wrap imports that need the "train" or "plot" extra, so that a missing library's error says what to install.

    This also imports Matplotlib and torch first, because each reads an environment variable at import that we adjust.
    """
    with needing(name):
        if "matplotlib" not in sys.modules:
            _import_matplotlib(name)
        if name == "train" and "torch" not in sys.modules and WAIT_POLICY not in os.environ:
            _import_sleeping_torch()
        yield


def _import_matplotlib(extra: str) -> None:
    """Import Matplotlib, even if MPLBACKEND names a backend that is not installed.

    A process that is started from a notebook inherits the notebook's backend, which would make the import fail.
    """
    backend = os.environ.pop("MPLBACKEND", None)
    if backend:
        try:
            with suppress(ValueError):  # Drawing to a file needs no backend.
                require("matplotlib", extra).rcParams["backend"] = backend
        finally:
            os.environ["MPLBACKEND"] = backend


def _import_sleeping_torch() -> None:
    """Import torch with idle threads set to sleep. By default they spin, which is very slow on a busy machine."""
    os.environ[WAIT_POLICY] = "PASSIVE"
    try:
        require("torch", "train")
    finally:
        del os.environ[WAIT_POLICY]


def installed_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed libraries that can affect a run's results."""
    versions = {"python": platform.python_version(), "solitaire-env": solitaire_env.__version__}
    for name in ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch", "jax"):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions

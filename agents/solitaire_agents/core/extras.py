"""The optional libraries, which are imported only where they are used."""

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
    """Surrounds the imports that need the extra "train" or "plot", and says what to install if it is missing.

    Matplotlib and torch each have a setting that only the environment can give, and only as they load.
    """
    with needing(name):
        if "matplotlib" not in sys.modules:
            _import_matplotlib(name)
        if name == "train" and "torch" not in sys.modules and WAIT_POLICY not in os.environ:
            _import_sleeping_torch()
        yield


def _import_matplotlib(extra: str) -> None:
    """A notebook's child process inherits a backend that it may lack, and Matplotlib would then refuse to load."""
    backend = os.environ.pop("MPLBACKEND", None)
    if backend:
        try:
            with suppress(ValueError):  # Drawing to a file needs no backend.
                require("matplotlib", extra).rcParams["backend"] = backend
        finally:
            os.environ["MPLBACKEND"] = backend


def _import_sleeping_torch() -> None:
    """By default torch's threads spin while they wait, which is ruinous on a busy machine."""
    os.environ[WAIT_POLICY] = "PASSIVE"
    try:
        require("torch", "train")
    finally:
        del os.environ[WAIT_POLICY]


def installed_versions() -> dict[str, str]:
    """Of Python, and of those libraries that a run's results may depend on."""
    versions = {"python": platform.python_version(), "solitaire-env": solitaire_env.__version__}
    for name in ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch", "jax"):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions

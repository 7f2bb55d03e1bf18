"""Imports our modules that need heavy libraries, and spares those libraries surroundings that would break them."""

import contextlib
import gc
import os
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from types import ModuleType

import solitaire_env
from solitaire_env.core.checks import require

WAIT_POLICY = "OMP_WAIT_POLICY"


def require_plotting(module: str, extra: str = "plot") -> ModuleType:
    """A notebook's child process inherits a backend that it may lack, and then Matplotlib cannot even be imported."""
    if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
        try:
            with contextlib.suppress(ValueError):  # Drawing to a file needs no backend.
                require("matplotlib", extra).rcParams["backend"] = backend
        finally:
            os.environ["MPLBACKEND"] = backend
    return require(module, extra)


@contextlib.contextmanager
def no_collecting() -> Iterator[None]:
    """Importing torch makes a great many lasting objects, and the garbage collector would add half to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@no_collecting()
def require_training(module: str) -> ModuleType:
    """Unless told before it loads, torch's threads spin while they wait, which is ruinous on a busy machine."""
    if "torch" in sys.modules or WAIT_POLICY in os.environ:
        return require_plotting(module, "train")
    os.environ[WAIT_POLICY] = "PASSIVE"
    try:
        require("torch", "train")
    finally:
        os.environ.pop(WAIT_POLICY, None)
    return require_plotting(module, "train")


def installed_versions() -> dict[str, str]:
    """Of Python, and of those libraries that a run's results may depend on."""
    versions = {"python": platform.python_version(), "solitaire-env": solitaire_env.__version__}
    for name in ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch", "jax"):
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions

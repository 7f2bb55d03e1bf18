"""Imports our modules that need heavy libraries, and spares those libraries surroundings that would break them."""

import contextlib
import os
import sys
from types import ModuleType

from solitaire_env.core.checks import require


def require_plotting(module: str, extra: str = "plot") -> ModuleType:
    """A notebook's child process inherits a backend that it may lack, and then Matplotlib cannot even be imported."""
    if "matplotlib" not in sys.modules and (backend := os.environ.pop("MPLBACKEND", None)):
        try:
            with contextlib.suppress(ValueError):  # Drawing to a file needs no backend.
                require("matplotlib", extra).rcParams["backend"] = backend
        finally:
            os.environ["MPLBACKEND"] = backend
    return require(module, extra)


def require_training(module: str) -> ModuleType:
    """Unless told before it loads, torch's threads spin while they wait, which is ruinous on a busy machine."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    return require_plotting(module, "train")

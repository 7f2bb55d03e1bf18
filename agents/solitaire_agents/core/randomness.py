"""Isolates jobs' use of the global random generators of Python, NumPy and torch, which SB3 and user code draw from."""

import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

_IN_USE = threading.RLock()


class _Generator(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    seed: Callable[[int], Any]


class Randomness:
    """One job's private states of the global random generators.

    They keep the job's random numbers independent of other jobs and of the caller.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed % 2**32
        self._states: dict[str, Any] = {}

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Swap this job's states into the global generators for a `with` block, and restore the caller's afterwards.

        Each block continues from where the job's previous block ended. Jobs in other threads wait until it is over.
        """
        with _IN_USE:
            callers = {name: generator.get_state() for name, generator in _generators().items()}
            for name, generator in _generators().items():
                if name in self._states:
                    generator.set_state(self._states[name])
                else:
                    generator.seed(self._seed)
            try:
                yield
            finally:
                for name, generator in _generators().items():
                    self._states[name] = generator.get_state()
                    if name in callers:
                        generator.set_state(callers[name])


def _generators() -> dict[str, _Generator]:
    """Return the global generators by name. Torch's are included only if torch has already been imported."""
    found = {
        "python": _Generator(random.getstate, random.setstate, random.seed),
        "numpy": _Generator(np.random.get_state, np.random.set_state, np.random.seed),
    }
    torch = sys.modules.get("torch")
    if torch:
        found["torch"] = _Generator(torch.get_rng_state, torch.set_rng_state, torch.default_generator.manual_seed)
        cuda = torch.cuda
        if cuda.is_initialized():
            found["cuda"] = _Generator(cuda.get_rng_state_all, cuda.set_rng_state_all, cuda.manual_seed_all)
    return found

"""A run's SB3 callbacks, and the logger that they write to."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import KVWriter, filter_excluded_keys

from solitaire_agents.core.parts import name_of
from solitaire_env.core.errors import InputError, blaming


class Collector(KVWriter):
    """Keeps the numbers of every dump, also those that a callback makes, until the update's row is written."""

    def __init__(self) -> None:
        self.numbers: dict[str, float] = {}

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        for name, value in filter_excluded_keys(key_values, key_excluded, "tensorboard").items():
            if isinstance(value, int | float | np.number):
                self.numbers[name.removeprefix("train/")] = float(value)

    def close(self) -> None:
        pass


class _Blamed(CallbackList):
    """What the user's callbacks raise is noted as theirs."""

    def _on_training_start(self) -> None:
        with blaming("the callback"):
            super()._on_training_start()

    def _on_rollout_start(self) -> None:
        with blaming("the callback"):
            super()._on_rollout_start()

    def _on_step(self) -> bool:
        with blaming("the callback"):
            return super()._on_step()

    def _on_rollout_end(self) -> None:
        with blaming("the callback"):
            super()._on_rollout_end()

    def _on_training_end(self) -> None:
        with blaming("the callback"):
            super()._on_training_end()


def listed_callbacks(given: Any) -> list[Any]:
    """SB3 takes a callback, a list of them or a function. A config can also name a callback's class."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    for one in listed:
        if not (isinstance(one, BaseCallback) or callable(one)):
            raise InputError(f"the callback {name_of(one)} is not an SB3 callback")
    return listed


def as_callback(given: Any) -> BaseCallback:
    callbacks = []
    for one in listed_callbacks(given):
        if isinstance(one, type) and issubclass(one, BaseCallback):
            with blaming("the callback"):
                one = one()
        callbacks.append(one if isinstance(one, BaseCallback) else ConvertCallback(one))
    return _Blamed(callbacks)

"""What a learner is. It only learns: the trainer gives it a folder, validation, checkpoints and the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from solitaire_agents.training.config import RunConfig


class Learner(ABC):
    Config: ClassVar[type[RunConfig]]
    COUNTS: ClassVar[tuple[str, ...]]
    """What it counts, beginning with "decisions", which are the steps of `total_steps`."""
    METRICS: ClassVar[tuple[str, ...]]
    """Its own columns of metrics.csv."""

    config: RunConfig
    counts: dict[str, int]
    wants_to_stop = False

    @staticmethod
    @abstractmethod
    def describe(config: Any, parts: dict[str, Any]) -> dict[str, Any]:
        """Refuse whatever cannot work. Return what its weight files record, for networks/spec.py to read."""

    @staticmethod
    @abstractmethod
    def check_machine(config: Any) -> None:
        """Refuse what this machine lacks."""

    @abstractmethod
    def __init__(
        self, config: Any, parts: dict[str, Any], pool: np.ndarray, counts: dict[str, int], seed: np.random.SeedSequence
    ) -> None:
        """`pool` holds the decks to train on, unless it is empty."""

    @property
    def steps(self) -> int:
        return self.counts["decisions"]

    @property
    def is_over(self) -> bool:
        return self.steps >= self.config.total_steps or self.wants_to_stop

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Surrounds all the updates of one process."""
        yield

    @abstractmethod
    def update(self, done: float) -> dict[str, float]:
        """Play and learn once, and add to `counts`. `done` is the share of the run that lies behind.

        Return `train_win_rate`, if any game has ended, and METRICS. Other names go to TensorBoard alone.
        """

    @abstractmethod
    def steps_an_update(self) -> int:
        """At most."""

    @abstractmethod
    def largest_weight(self) -> float:
        """In size, of those that are trained; NaN if one is."""

    @abstractmethod
    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None: ...

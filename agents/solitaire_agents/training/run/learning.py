"""What a learner is. It only learns: the trainer gives it a folder, validation, checkpoints and the rest."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np

from solitaire_agents.training.run.config import RunConfig
from solitaire_env.core.errors import InputError

DIVERGED = 1e8
"""No weight of a network that still learns is near this. Past it, the next update gives NaN."""


class DivergedError(InputError):
    pass


class Update(NamedTuple):
    metrics: dict[str, float]
    is_validated: bool
    """Whether one of the config's `validations` is due after it."""


def run_seed(config: RunConfig, decisions: int) -> np.random.SeedSequence:
    """It depends on the steps taken too, so that a resumed run gets fresh deals."""
    return np.random.SeedSequence([decisions, 1, config.seed])


class Learner(ABC):
    Config: ClassVar[type[RunConfig]]
    COUNTS: ClassVar[tuple[str, ...]]
    """What it counts, beginning with "decisions", which are the steps of `total_steps`."""
    METRICS: ClassVar[tuple[str, ...]]
    """Its own columns of metrics.csv."""

    config: RunConfig
    counts: dict[str, int]
    wants_to_stop = False

    @abstractmethod
    def __init__(
        self, config: Any, parts: dict[str, Any], pool: np.ndarray, counts: dict[str, int], seed: np.random.SeedSequence
    ) -> None:
        """Refuse here whatever cannot work. `pool` holds the decks to train on, unless it is empty."""

    @property
    def steps(self) -> int:
        return self.counts["decisions"]

    @property
    def is_over(self) -> bool:
        return self.steps >= self.config.total_steps or self.wants_to_stop

    def updates(self) -> Generator[Update, None, None]:
        """The training loop."""
        total, validations = self.config.total_steps, self.config.validations
        with self.learning():
            while not self.is_over:
                before = self.steps
                metrics = self.update(before / total)
                if not self.largest_weight() < DIVERGED:
                    raise DivergedError(f"training diverged before step {self.steps:,}")
                passes_a_mark = self.steps * validations // total > before * validations // total
                yield Update(metrics, is_validated=self.is_over or passes_a_mark)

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
    def describe(self) -> dict[str, Any]:
        """What its weight files record, for networks/spec.py to read."""

    @abstractmethod
    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None: ...

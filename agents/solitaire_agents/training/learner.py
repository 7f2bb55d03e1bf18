"""What a learner is: its config keys, and how it learns. The trainer gives it a folder, validation and the rest.

The keys here are every learner's. A learner adds its own in a subclass.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from solitaire_agents.networks.spec import NetworkSpec
from solitaire_env.core.checks import MAX_LISTED_DEALS, MAX_THREADS, as_whole
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import find_ruleset
from solitaire_env.core.ruleset import Ruleset

FORMAT = 1

STRICT = ConfigDict(extra="forbid")
Flag = Annotated[bool, Field(strict=True)]
Whole = Annotated[int, Field(strict=True, ge=0), BeforeValidator(as_whole)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]


@dataclass(frozen=True, config=STRICT)
class RunConfig:
    """docs/training.md explains each key. A default must never change: stored configs rely on it."""

    PARTS: ClassVar[tuple[str, ...]] = ()
    """The keys that may name an object of the user's."""
    SPEC: ClassVar[type[NetworkSpec]] = NetworkSpec
    """The kind of network that the learner trains."""
    CHANGEABLE: ClassVar[tuple[str, ...]] = ("total_steps", "test_deals", "threads")
    """The keys that may differ when a run is resumed."""

    game: str
    learner: str = "ppo"
    rules: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: Annotated[Whole, Field(lt=2**64)] = 0
    total_steps: Count = 10_000_000
    start_from: str = ""
    train_deals: Annotated[Whole, Field(le=MAX_LISTED_DEALS)] | str = 0
    validation_deals: Annotated[Count, Field(le=10**7)] = 4000
    validations: Count = 10
    test_deals: Annotated[Whole, Field(le=10**7)] = 10_000
    checkpoint_seconds: Amount = 20.0
    threads: Annotated[Count, Field(le=MAX_THREADS)] = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", self.ruleset().options)

    def ruleset(self) -> Ruleset:
        return find_ruleset(self.game, self.rules)

    def check_machine(self) -> None:
        """Refuse what this machine lacks."""

    def check_can_go_on_from(self, start: NetworkSpec) -> None:
        """Training on in an env asks for more than playing there does."""
        start.check_game(self.ruleset())
        if not isinstance(start, self.SPEC):
            raise InputError(
                f"{start.source} was not trained by the {self.learner} learner, so that cannot go on from it"
            )

    def reads(self) -> tuple[str, str] | None:
        """For `find_weights`, so that a `start_from` with no version keeps its meaning."""
        return None

    def network_from(self, start: Any) -> dict[str, Any]:
        """The values that a run takes over from the spec of the network that it starts from."""
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {"format": FORMAT} | {key: list(value) if isinstance(value, tuple) else value for key, value in values}


class Learner(ABC):
    Config: ClassVar[type[RunConfig]]
    COUNTS: ClassVar[tuple[str, ...]]
    """What it counts, beginning with "decisions", which are the steps of `total_steps`."""
    METRICS: tuple[str, ...]
    """Its own columns of metrics.csv."""

    config: RunConfig
    counts: dict[str, int]
    wants_to_stop = False

    @staticmethod
    @abstractmethod
    def check_and_describe(config: Any, parts: dict[str, Any]) -> dict[str, Any]:
        """Refuse whatever cannot work. Return what its weight files record, for networks/spec.py to read."""

    @staticmethod
    def check_training(config: Any, parts: dict[str, Any]) -> dict[str, Any]:
        """Make the checks that matter only if the network is about to be trained. Return more facts to record."""
        return {}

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
    def learning(self, board: Any) -> Iterator[None]:
        """Surrounds all the updates of one process. `board` is TensorBoard's writer, for what is not a number."""
        yield

    @abstractmethod
    def update(self, share_done: float) -> dict[str, float]:
        """Play and learn once, and add to `counts`. `share_done` is the share of the run that lies behind.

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

    def describe_network(self) -> dict[str, Any]:
        """What a weight file is to record of the network as it is now, beside its arrays."""
        return {}

    @abstractmethod
    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None: ...

"""The interface of a *learner*, which is a training algorithm, and the config keys that all learners share.

A learner only plays and updates its network. The trainer (trainer.py) adds validation, metrics and checkpoints.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from solitaire_agents.core.components import Reference, parse_reference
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
    """The config keys of every learner. A default must never change, because stored configs rely on it."""

    COMPONENTS: ClassVar[tuple[str, ...]] = ()
    """The keys whose value may be a custom component, such as a network's class."""
    SPEC: ClassVar[type[NetworkSpec]] = NetworkSpec
    """The kind of network that the learner trains."""
    CHANGEABLE: ClassVar[tuple[str, ...]] = ("total_steps", "test_deals", "threads")
    """The keys that may differ when a run is resumed."""

    game: str
    """The game: `eagle-wing`, `windmill`, `klondike`, or `module:EnvId` for a game of your own. It is required."""
    learner: str = "ppo"
    """The algorithm: `"ppo"`, or `"td"` for the value learner."""
    rules: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The game's rule options, such as `{ draw = 1 }` in Klondike."""
    seed: Annotated[Whole, Field(lt=2**64)] = 0
    """The random seed for the initial weights, the training deals and the sampled actions."""
    total_steps: Count = 10_000_000
    """How many steps to train for, rounded up to a whole number of updates. A skipped forced move is not a step."""
    start_from: str = ""
    """Initial weights to fine-tune: a run's folder, a weight file or the name of a shipped network. That network's
    layers and observation replace the recipe's. You may edit its class or change `network_kwargs`, as long as the
    weights still fit.
    """
    train_deals: Annotated[Whole, Field(le=MAX_LISTED_DEALS)] | str = 0
    """Train only on this many deals, or on the deals that a deal file at this path lists. 0 means all training deals.
    """
    validation_deals: Annotated[Count, Field(le=10**7)] = 4000
    """How many deals each validation plays. They are the same deals every time."""
    validations: Count = 10
    """How many validations the run has. They are evenly spaced, and the last comes at the end."""
    test_deals: Annotated[Whole, Field(le=10**7)] = 10_000
    """How many test deals the final report plays. 0 skips the report."""
    checkpoint_seconds: Amount = 20.0
    """The number of seconds between checkpoints."""
    threads: Annotated[Count, Field(le=MAX_THREADS)] = 2
    """How many CPU threads training and validation use."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", self.ruleset().options)

    def ruleset(self) -> Ruleset:
        return find_ruleset(self.game, self.rules)

    def references(self) -> dict[str, Reference]:
        """Return the keys whose values refer to the user's own objects, as `package.module:object` does."""
        return {key: reference for key in self.COMPONENTS if (reference := parse_reference(getattr(self, key)))}

    def check_machine(self) -> None:
        """Reject a config that needs hardware which this machine lacks."""

    def check_can_start_from(self, start: NetworkSpec) -> None:
        """Reject a network that this config cannot continue to train, even if the network could play this game."""
        start.check_game(self.ruleset())
        if not isinstance(start, self.SPEC):
            raise InputError(
                f"{start.source} was not trained by the {self.learner} learner, so that learner cannot start from it: "
                "change start_from or learner"
            )

    def reads(self) -> tuple[str, str] | None:
        """Return the config's `observation` and `sparse`, which decide the shipped network that "ppo" stands for."""
        return None

    def network_from(self, start: Any) -> dict[str, Any]:
        """Return the config values, such as layer sizes, that a run copies from `start`, its `start_from` network."""
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {"format": FORMAT} | {key: list(value) if isinstance(value, tuple) else value for key, value in values}


class Learner(ABC):
    Config: ClassVar[type[RunConfig]]
    COUNTS: ClassVar[tuple[str, ...]]
    """The names of the learner's counters. The first is "decisions", which is what `total_steps` limits."""
    METRICS: tuple[str, ...]
    """The learner's other columns in metrics.csv. An update may add to them."""

    config: RunConfig
    counts: dict[str, int]
    wants_to_stop = False

    @staticmethod
    @abstractmethod
    def check_and_describe(config: Any, components: dict[str, Any]) -> dict[str, Any]:
        """Reject a config or a component that cannot work. Return the facts that the run's weight files must record."""

    @staticmethod
    def check_training(config: Any, components: dict[str, Any]) -> dict[str, Any]:
        """Make the checks that matter only if the network is about to be trained. Return more facts to record."""
        return {}

    @abstractmethod
    def __init__(
        self,
        config: Any,
        components: dict[str, Any],
        pool: np.ndarray,
        counts: dict[str, int],
        seed: np.random.SeedSequence,
    ) -> None:
        """Build the network and its envs. `pool` holds the deals to train on, or is empty for all training deals."""

    @property
    def steps(self) -> int:
        return self.counts["decisions"]

    @property
    def is_over(self) -> bool:
        return self.steps >= self.config.total_steps or self.wants_to_stop

    @contextmanager
    def learning(self, board: Any) -> Iterator[None]:
        """Set up before the first update, and clean up after the last. `board` is the run's TensorBoard writer."""
        yield

    @abstractmethod
    def update(self, share_done: float) -> dict[str, float]:
        """Play, learn once, and increase `counts`. `share_done` is the run's progress, from 0 to 1.

        Return the values of `METRICS`, and `train_win_rate` if it is known. Any other key goes only to TensorBoard.
        """

    @abstractmethod
    def steps_an_update(self) -> int:
        """Return the largest number of steps that one update can take."""

    @abstractmethod
    def largest_weight(self) -> float:
        """Return the largest absolute value among the trained weights, or NaN if any of them is NaN."""

    @abstractmethod
    def export_arrays(self, with_optimiser: bool) -> dict[str, np.ndarray]: ...

    def describe_network(self) -> dict[str, Any]:
        """Return what a weight file should record about the network's present state, apart from its arrays."""
        return {}

    @abstractmethod
    def import_arrays(self, arrays: dict[str, np.ndarray]) -> None: ...

"""What a weight file says of its network, as typed records. No other code that plays reads a file's description."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from solitaire_agents.core.observing import Observed
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import registered_ruleset
from solitaire_env.core.ruleset import Ruleset


class PolicyShape(NamedTuple):
    """The keys of a PPO config that shape its network. docs/training.md explains each."""

    observation: str
    sparse: str
    encoder: int
    network: str
    network_kwargs: dict[str, Any]
    features_extractor: str
    features_extractor_kwargs: dict[str, Any]
    shared_layers: list[int]
    policy_layers: list[int]
    value_layers: list[int]


@dataclass(frozen=True)
class NetworkSpec:
    KIND: ClassVar[str]
    """The name that means the newest shipped one."""

    source: str
    """What messages call the file."""
    ruleset: Ruleset
    """The game and the rules that it was trained on."""

    def check_game(self, ruleset: Ruleset) -> None:
        if not ruleset.follows(self.ruleset.game):
            raise InputError(f"{self.source} was trained for {self.ruleset.env_id}, not {ruleset.env_id}")


@dataclass(frozen=True)
class ValueSpec(NetworkSpec):
    """A network that gives an afterstate's win probability."""

    KIND = "value"

    encoder: int
    inputs: str
    """The encoder's groups, as they were in training."""
    width: int


@dataclass(frozen=True)
class PolicySpec(NetworkSpec):
    """A network that gives each action a logit."""

    KIND = "ppo"

    shape: PolicyShape
    observed: Observed
    inputs: str
    """The encoder's groups, if it is sparse."""


def read_spec(weights: Weights, source: object) -> NetworkSpec:
    reader = _READERS.get(weights.config["learner"]) if "config" in weights.about else None
    if reader is None:
        raise InputError(f"{source} holds no network of a kind that this version plays")
    return reader(weights, str(source), registered_ruleset(weights.about["env"], weights.about["rules"]))


def _value_spec(weights: Weights, source: str, ruleset: Ruleset) -> ValueSpec:
    """Format 1 keeps a value network's inputs under the key "observation"."""
    config = weights.config
    return ValueSpec(
        source, ruleset, encoder=config["encoder"], inputs=weights.about["observation"], width=config["width"]
    )


def _policy_spec(weights: Weights, source: str, ruleset: Ruleset) -> PolicySpec:
    shape = PolicyShape(*(weights.config[key] for key in PolicyShape._fields))
    observed = Observed(weights.about["observation"], weights.about.get("observation_probe"))
    return PolicySpec(source, ruleset, shape, observed, inputs=weights.about.get("inputs", ""))


_READERS: dict[str, Callable[[Weights, str, Ruleset], NetworkSpec]] = {"td": _value_spec, "ppo": _policy_spec}
"""By the learner that wrote the file."""

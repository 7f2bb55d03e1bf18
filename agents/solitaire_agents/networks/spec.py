"""What a weight file says of its network, as typed records. No other code that plays reads a file's description."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from solitaire_agents.core.observing import Observed
from solitaire_agents.networks.record import Record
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
    skip_forced: bool
    """Whether it was spared forced moves in training, which a memory depends on."""
    record: Record | None
    """What it gave, if it has layers of the user's. Files from before release 1.5 have none."""
    not_a_chance: str
    """Why its critic is not a chance of winning. It is empty if it is one."""


def read_spec(weights: Weights, source: object) -> NetworkSpec:
    """The learner that wrote the file says what it holds."""
    about = weights.about
    if "config" not in about or weights.config["learner"] not in ("ppo", "td"):
        raise InputError(f"{source} holds no network of a kind that this version plays")
    config = weights.config
    ruleset = registered_ruleset(about["env"], about["rules"])
    if config["learner"] == "td":  # Format 1 keeps a value network's inputs under the key "observation".
        return ValueSpec(str(source), ruleset, config["encoder"], inputs=about["observation"], width=config["width"])
    shape = PolicyShape(*(config[key] for key in PolicyShape._fields))
    observed = Observed(about["observation"], about.get("observation_probe"))
    return PolicySpec(
        str(source),
        ruleset,
        shape,
        observed,
        inputs=about.get("inputs", ""),
        skip_forced=config.get("skip_forced", True),
        record=Record.from_json(about.get("record")),
        not_a_chance=_why_not_a_chance(config, about.get("decisions", 0)),
    )


def _why_not_a_chance(config: dict[str, Any], steps: int) -> str:
    if "reward" not in config:
        return "save_network does not know the reward that it was trained on"
    if config["reward"] != "win":
        return f"it was trained on the reward {config['reward']!r}, and estimates the sum of that"
    if config["gamma"] != 1:
        return f"it was trained with the discount gamma = {config['gamma']}"
    if config.get("blunder_penalty") or steps < config.get("shaped_steps", 0):
        return "its rewards were still shaped, by shaped_steps or blunder_penalty"
    return ""

"""Turns the description in a weight file into a typed `NetworkSpec`. The code that plays reads only the spec."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from solitaire_agents.core.observing import Observed
from solitaire_agents.networks.fingerprint import StoredFingerprint, read_fingerprint
from solitaire_agents.storage.weights import Weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.registry import registered_ruleset
from solitaire_env.core.ruleset import Ruleset


class PolicyShape(NamedTuple):
    """The keys of a PPO config that determine its network. `PPOConfig` documents each of them."""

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
    """The agent name that stands for the newest shipped network of this kind."""

    source: str
    """The name of the file in error messages."""
    ruleset: Ruleset
    """The game and the rule options that the network was trained on."""

    def check_game(self, ruleset: Ruleset) -> None:
        if not ruleset.follows(self.ruleset.game):
            raise InputError(
                f"{self.source} was trained for {self.ruleset.env_id}, not {ruleset.env_id}: "
                f"play it on {self.ruleset.env_id}, or choose another agent"
            )


@dataclass(frozen=True)
class ValueSpec(NetworkSpec):
    """Describes a value network, which gives the win probability of a position just before a card is revealed."""

    KIND = "value"

    encoder: int
    inputs: str
    """The encoder's groups of inputs, as they were during training."""
    width: int


@dataclass(frozen=True)
class PolicySpec(NetworkSpec):
    """Describes a policy network, which gives each action a logit."""

    KIND = "ppo"

    shape: PolicyShape
    observed: Observed
    inputs: str
    """The encoder's groups of inputs, if the network reads sparse input features."""
    skip_forced: bool
    """Whether the training env skipped forced moves. A recurrent network's hidden state depends on that."""
    fingerprint: StoredFingerprint | None
    """The network's stored outputs on fixed episodes, which loading checks to notice an edited class.

    It is None unless the network has a custom torch module, and the file is from release 1.5 or later.
    """
    not_a_chance: str
    """The reason why the critic's output is not a win probability, or an empty string if it is one."""


def read_spec(weights: Weights, source: object) -> NetworkSpec:
    """Return a `PolicySpec` or a `ValueSpec`, depending on the learner that wrote the file."""
    about = weights.about
    if "config" not in about or weights.config["learner"] not in ("ppo", "td"):
        raise InputError(
            f"{source} holds no network of a kind that this version can play: "
            "pass a run folder or a weight file that was written by train or save_network"
        )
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
        fingerprint=read_fingerprint(about.get("record")),
        not_a_chance=_why_not_a_chance(config, about.get("decisions", 0)),
    )


def _why_not_a_chance(config: dict[str, Any], steps: int) -> str:
    if "reward" not in config:
        return "save_network does not know the reward that it was trained on"
    if config["reward"] != "win":
        return f"it was trained on the reward {config['reward']!r}, and estimates the sum of that reward"
    if config["gamma"] != 1:
        return f"it was trained with the discount gamma = {config['gamma']}"
    if config.get("blunder_penalty") or steps < config.get("shaped_steps", 0):
        return "its rewards were still shaped, by shaped_steps or blunder_penalty"
    return ""

"""Puts a value network's weights together with its game's kit, to make an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.weights import Weights, read_shipped, read_weights
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import guide_of
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.value import ValueNetwork, read_layers
from solitaire_agents.search.value_agent import Effort, ValueAgent, ValueExpert
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike


def stored_encoder(weights: Weights, described: str, source: object) -> Encoder:
    """The version that the weights name, if it is still as they describe it."""
    encoders, version = kit_for(weights.ruleset()).encoders, weights.config["encoder"]
    if version > len(encoders) or str(encoders[version - 1]) != described:
        raise InputError(f"{source} was trained on other features than {weights.about['env']} has")
    return encoders[version - 1]


def value_agent(
    weights: Weights, source: object, kind: type[ValueAgent] = ValueAgent, effort: Effort = Effort()
) -> ValueAgent:
    if weights.config["learner"] != "td":
        raise InputError(f"{source} is no value network: give a run of the td learner")
    network = ValueNetwork(stored_encoder(weights, weights.about["observation"], source), read_layers(weights.arrays))
    return kind(weights, guide_of(kit_for(weights.ruleset())), network, effort)


def value_expert(weights: PathLike) -> Callable[[], Agent]:
    """For a kit's `experts`: one that looks past the next cards, by a value run's folder or weight file."""
    return lambda: value_agent(read_weights(Path(weights).expanduser()), weights, ValueExpert)


@dataclass(frozen=True)
class ShippedExpert:
    """Makes one of ours."""

    weights: Path
    effort: Effort

    def __call__(self) -> Agent:
        return value_agent(read_shipped(self.weights), self.weights.stem, ValueExpert, self.effort)

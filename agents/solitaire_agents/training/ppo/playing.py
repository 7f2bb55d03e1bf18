"""How PPO's weights are played. Only those with a user's features extractor need torch."""

from typing import Any

from solitaire_agents.core.agent import Agent
from solitaire_agents.core.libraries import require_training
from solitaire_agents.core.observing import check_observation
from solitaire_agents.core.parts import stored_part
from solitaire_agents.core.weights import Weights
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import reader_of
from solitaire_agents.games.value_agents import stored_encoder
from solitaire_agents.networks.policy import NetworkAgent, SparseAgent
from solitaire_env.core.errors import InputError
from solitaire_env.core.observer import observations_of
from solitaire_env.core.ruleset import Ruleset


def agent_for(weights: Weights, source: object, ruleset: Ruleset, parts: dict[str, Any]) -> Agent:
    """They fit only an env whose observation has the numbers that they were trained on, whatever its name."""
    config, trained_on = weights.config, weights.ruleset()
    name, observation = config["observation"], stored_part(config, "observation", parts)
    if observations_of(ruleset.game).get(name) != observations_of(trained_on.game).get(name):
        raise InputError(f"{source} reads the {name!r} observation of {trained_on.env_id}, not {ruleset.env_id}'s")
    check_observation(observation, trained_on, weights.about, source)
    if config["sparse"]:
        stored_encoder(weights, weights.about["inputs"], source)
        return SparseAgent(weights, reader_of(kit_for(trained_on), trained_on, config))
    if extractor := stored_part(config, "features_extractor", parts):
        return require_training("solitaire_agents.sb3.loading").ExtractorAgent(weights, observation, extractor)
    return NetworkAgent(weights, observation)

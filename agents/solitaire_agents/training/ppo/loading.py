"""Brings stored networks back as live SB3 models."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_agents.catalogue import agent_from, stored_part
from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.weights import Weights
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.model import build_model, import_arrays
from solitaire_agents.training.ppo.vec_env import SolitaireVecEnv
from solitaire_agents.training.run.config import make_config
from solitaire_env.core.errors import InputError

# A policy's class tells which can load it. PPO also stands for A2C and TRPO, which have the same policies.
_ALGORITHMS: tuple[Any, ...] = (MaskablePPO, RecurrentPPO, QRDQN, DQN, PPO)


class ExtractorAgent(Agent):
    """Plays a run that has the user's own features extractor, which needs torch."""

    def __init__(self, weights: Weights, observation: ObservationChoice, extractor: Any) -> None:
        self.env_id, self.trained_rules, self.observation = weights.about["env"], weights.about["rules"], observation
        config = dataclasses.replace(_config_of(weights, "the run", "cpu"), n_envs=2, n_steps=1, batch_size=2)
        self._policy = _model(weights, config, observation, extractor).policy

    def act(self, positions: Positions) -> np.ndarray:
        return self._policy.predict(positions.observations, deterministic=True, action_masks=positions.masks)[0]


def revive_model(weights: Weights, source: object, device: str) -> MaskablePPO:
    """The model that trained these weights, on a new batch of its env."""
    if weights.config["learner"] != "ppo" or "decisions" not in weights.about:
        raise InputError(f"{source} was not trained by PPO, so it is no SB3 model: use load_agent")
    config, observation = _config_of(weights, source, device), agent_from(weights, source).observation
    if ":" in config.reward or config.train_deals:
        warnings.warn(f"the model's env has neither {source}'s own reward nor its train_deals", stacklevel=3)
    return _model(weights, config, observation, stored_part(weights, "features_extractor") or None)


def load_zip(path: Path) -> Any:
    """This unpickles the file."""
    try:
        policy = (load_from_zip_file(path, device="cpu")[0] or {}).get("policy_class")
    except ValueError:
        policy = None
    for algorithm in _ALGORITHMS:
        if isinstance(policy, type) and issubclass(policy, tuple(algorithm.policy_aliases.values())):
            return algorithm.load(path, device="cpu")
    raise InputError(f"{path} is no SB3 model of a kind that is known here: load it in Python, and evaluate that")


def _config_of(weights: Weights, source: object, device: str) -> Any:
    return make_config(source, weights.about["config"] | {"game": weights.ruleset().env_id, "device": device})


def _model(weights: Weights, config: PPOConfig, observation: ObservationChoice, extractor: Any) -> MaskablePPO:
    env = SolitaireVecEnv(
        config.settings(), config.n_envs, None, own_observation=observation if callable(observation) else None
    )
    if extractor is not None and not (isinstance(extractor, type) and issubclass(extractor, torch.nn.Module)):
        raise InputError(f"{config.features_extractor} is not a features extractor")
    with torch.random.fork_rng(devices=[]):  # The first weights are thrown away, and must not use up a run's seed.
        model = build_model(config, env, extractor)
    import_arrays(model, {name: array for name, array in weights.arrays.items() if not name.startswith("adam/")})
    return model

"""Brings stored networks back as live SB3 models."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.parts import stored_part
from solitaire_agents.core.weights import Weights
from solitaire_agents.sb3.model import build_model, env_settings, import_arrays, own_observation
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_env.core.errors import InputError

FINE_TUNING_RATE = 1e-4
"""A recipe's own rate is for a new network, and often for Muon. With Adam it would wreck a trained one."""

# A policy's class tells which can load it. PPO also stands for A2C and TRPO, which have the same policies.
_ALGORITHMS: tuple[Any, ...] = (MaskablePPO, RecurrentPPO, QRDQN, DQN, PPO)


class ExtractorAgent(Agent):
    """Plays a run that has the user's own features extractor, which needs torch."""

    def __init__(self, weights: Weights, observation: ObservationChoice, extractor: Any) -> None:
        self.env_id, self.trained_rules, self.observation = weights.about["env"], weights.about["rules"], observation
        small = {"n_envs": 2, "n_steps": 1, "batch_size": 2, "device": "cpu"}
        self._policy = _model(weights, small, observation, extractor).policy

    def act(self, positions: Positions) -> np.ndarray:
        return self._policy.predict(positions.observations, deterministic=True, action_masks=positions.masks)[0]


def revive_model(weights: Weights, source: object, device: str) -> MaskablePPO:
    """The model that trained these weights, on a new batch of its env, set to go on gently from where it ended."""
    config = weights.config
    if ":" in config["reward"] or config["train_deals"]:
        warnings.warn(f"the model's env has neither {source}'s own reward nor its train_deals", stacklevel=3)
    observation, extractor = (stored_part(config, key, {}) for key in ("observation", "features_extractor"))
    return _model(weights, {"device": device, "ent_coef": config["final_ent_coef"]}, observation, extractor or None)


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


def _model(weights: Weights, changes: dict[str, Any], observation: ObservationChoice, extractor: Any) -> MaskablePPO:
    config = weights.config | changes
    settings, shown = env_settings(config, weights.ruleset()), own_observation(config, observation)
    env = SolitaireVecEnv(settings, config["n_envs"], None, own_observation=shown)
    if extractor is not None and not (isinstance(extractor, type) and issubclass(extractor, torch.nn.Module)):
        raise InputError(f"{config['features_extractor']} is not a features extractor")
    with torch.random.fork_rng(devices=[]):  # The first weights are thrown away, and must not use up a run's seed.
        model = build_model(config, env, FINE_TUNING_RATE, extractor)
    import_arrays(model, {name: array for name, array in weights.arrays.items() if not name.startswith("adam/")})
    return model

"""Loads a model from an SB3 .zip file, without being told which algorithm saved it."""

from pathlib import Path
from typing import Any

from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_env.core.errors import InputError

# The policy's class shows which algorithm can load a file. PPO also loads A2C and TRPO, which share its policies.
_ALGORITHMS: tuple[Any, ...] = (MaskablePPO, RecurrentPPO, QRDQN, DQN, PPO)


def load_zip(path: Path) -> Any:
    """Load the model in a .zip file. This unpickles the file, so call it only if the user trusts the file."""
    try:
        policy = (load_from_zip_file(path, device="cpu")[0] or {}).get("policy_class")
    except ValueError:
        policy = None
    for algorithm in _ALGORITHMS:
        if isinstance(policy, type) and issubclass(policy, tuple(algorithm.policy_aliases.values())):
            return algorithm.load(path, device="cpu")
    raise InputError(
        f"{path} is not a saved MaskablePPO, RecurrentPPO, PPO, A2C, TRPO, DQN or QRDQN model: "
        "load it yourself in Python, and pass the model to evaluate"
    )

"""Opens SB3's .zip files."""

from pathlib import Path
from typing import Any

from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.save_util import load_from_zip_file

from solitaire_env.core.errors import InputError

# A policy's class tells which can load it. PPO also stands for A2C and TRPO, which have the same policies.
_ALGORITHMS: tuple[Any, ...] = (MaskablePPO, RecurrentPPO, QRDQN, DQN, PPO)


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

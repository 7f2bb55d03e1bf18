"""Ways into Stable-Baselines3. They import torch only when they are called."""

from typing import Any

from solitaire_agents.networks.weights import names_shipped_policy, policy_weights, run_weights
from solitaire_env.checks import require
from solitaire_env.files import PathLike
from solitaire_env.registry import find_ruleset
from solitaire_env.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """The native batch as an SB3 `VecEnv`. `options` are those of `gym.make`."""
    require("sb3_contrib", "train")
    from solitaire_agents.training.vec_env import SolitaireVecEnv

    return SolitaireVecEnv(Settings(find_ruleset(env_id).game.__name__, **options), n_envs, seed)


def load_sb3_model(name: PathLike, env_id: str | None = None, device: str = "cpu") -> Any:
    """A run's best weights, or with `env_id` the shipped "ppo", as a live `MaskablePPO`. Nothing is unpickled."""
    require("sb3_contrib", "train")
    from solitaire_agents.training.model import revive_model

    if env_id is None and names_shipped_policy(name):
        raise ValueError(f"say which game's {name} to load, with env_id")
    return revive_model(
        run_weights(name) if env_id is None else policy_weights(find_ruleset(env_id), name), name, device
    )

"""Ways into Stable-Baselines3. They import torch only when they are called."""

import re
from pathlib import Path
from typing import Any

from solitaire_agents.catalogue import check_reads, find_weights
from solitaire_agents.core.libraries import require_plotting
from solitaire_agents.core.weights import read_weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.registry import find_ruleset
from solitaire_env.envs.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """The native batch as an SB3 `VecEnv`. `options` are those of `gym.make`."""
    step_limit = options.pop("max_episode_steps", MAX_MOVES)
    settings = Settings(find_ruleset(env_id).game.__name__, **options)
    return require_plotting(f"{__package__}.ppo.vec_env", "train").SolitaireVecEnv(settings, n_envs, seed, step_limit)


def load_sb3_model(
    name: PathLike, env_id: str | None = None, device: str = "cpu", observation: str = "standard"
) -> Any:
    """A run's best weights or a checkpoint as a live `MaskablePPO`, on a batch of its env. Nothing is unpickled.

    With `env_id`, "ppo" is the newest shipped network that reads `observation`.
    """
    if env_id is None and isinstance(name, str) and re.fullmatch(r"ppo(-v\d+)?", name):
        raise InputError(f"say which game's {name} to load, with env_id")
    if env_id is None:
        weights = read_weights(Path(name))
    else:
        weights = find_weights(name, ruleset := find_ruleset(env_id), observation)
        check_reads(weights, ruleset, name)
    if observation not in ("standard", weights.config["observation"]):
        raise InputError(f"{name} reads the observation {weights.config['observation']!r}, not {observation!r}")
    return require_plotting(f"{__package__}.ppo.loading", "train").revive_model(weights, name, device)

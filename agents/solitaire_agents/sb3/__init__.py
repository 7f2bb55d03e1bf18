"""Ways into Stable-Baselines3. They import torch only when they are called."""

import re
from pathlib import Path
from typing import Any

from solitaire_agents.catalogue import agent_from, find_weights
from solitaire_agents.core.libraries import require_plotting
from solitaire_agents.core.weights import Weights, read_weights
from solitaire_env.core.errors import InputError
from solitaire_env.core.files import PathLike
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.registry import find_ruleset
from solitaire_env.envs.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """The native batch as an SB3 `VecEnv`. `options` are those of `gym.make`."""
    step_limit = options.pop("max_episode_steps", MAX_MOVES)
    settings = Settings(find_ruleset(env_id).game.__name__, **options)
    return require_plotting(f"{__package__}.vec_env", "train").SolitaireVecEnv(settings, n_envs, seed, step_limit)


def load_sb3_model(
    name: PathLike, env_id: str | None = None, device: str = "cpu", observation: str = "standard"
) -> Any:
    """A run's best weights or a checkpoint as a live `MaskablePPO`, on a batch of its env. Nothing is unpickled.

    With `env_id`, "ppo" is the newest shipped network that reads `observation` alone. The model's `learn` goes
    on with Adam at a constant rate of 1e-4, and with the entropy coefficient that its training ended with.
    """
    if env_id is None and isinstance(name, str) and re.fullmatch(r"ppo(-v\d+)?", name):
        raise InputError(f"say which game's {name} to load, with env_id")

    def reads_it(weights: Weights) -> bool:
        return weights.config["observation"] == observation and not weights.config["sparse"]

    ruleset = None if env_id is None else find_ruleset(env_id)
    weights = find_weights(name, ruleset, reads_it) if ruleset else read_weights(Path(name).expanduser())
    agent_from(weights, name, ruleset, trains_on_with="ppo")
    if observation not in ("standard", weights.config["observation"]):
        raise InputError(f"{name} reads the observation {weights.config['observation']!r}, not {observation!r}")
    return require_plotting(f"{__package__}.loading", "train").revive_model(weights, name, device)

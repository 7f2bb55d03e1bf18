"""Ways into Stable-Baselines3. They import torch only when they are called."""

from typing import Any

from solitaire_agents.core.libraries import require_plotting
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.registry import find_ruleset
from solitaire_env.envs.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """The native batch as an SB3 `VecEnv`. `options` are those of `gym.make`."""
    step_limit = options.pop("max_episode_steps", MAX_MOVES)
    settings = Settings(find_ruleset(env_id).game.__name__, **options)
    return require_plotting(f"{__package__}.vec_env", "train").SolitaireVecEnv(settings, n_envs, seed, step_limit)

"""Stable-Baselines3 support: a fast VecEnv for the games, and code for evaluating users' SB3 models."""

from typing import Any

from solitaire_agents.core.extras import extra
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.registry import find_ruleset
from solitaire_env.envs.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """Make a Stable-Baselines3 `VecEnv` that steps all its sub-envs in one compiled call.

    Use it in place of SB3's `make_vec_env`. It provides action masks to MaskablePPO, and reports episode statistics as
    `Monitor` does. SB3 seeds sub-env i with `seed + i`, so runs with seeds 0 and 1 would share most of their deals.
    Here, different seeds give unrelated deals.

    Args:
        env_id: The game's env id, such as "Solitaire/Windmill-v0", or its short name, such as "windmill".
        n_envs: The number of sub-envs.
        seed: The seed for choosing deals. If this is None, the deals differ every time.
        options: Keyword arguments as for `gym.make`, such as `observation`, `reward`, `max_episode_steps` and rule
            options. `observation` may also be a function that takes an array of tables (public game states) and returns
            a row of numbers for each.

    Returns:
        The `VecEnv`.
    """
    with extra("train"):
        from solitaire_agents.sb3.vec_env import SolitaireVecEnv
    step_limit = options.pop("max_episode_steps", MAX_MOVES)
    own_observation = options.pop("observation") if callable(options.get("observation")) else None
    settings = Settings(find_ruleset(env_id).game.__name__, **options)
    return SolitaireVecEnv(settings, n_envs, seed, step_limit, own_observation)

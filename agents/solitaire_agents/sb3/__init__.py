"""Our envs for Stable-Baselines3, and other people's models for our evaluations."""

from typing import Any

from solitaire_agents.core.extras import extra
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.registry import find_ruleset
from solitaire_env.envs.settings import Settings


def make_sb3_vec_env(env_id: str, n_envs: int, seed: int | None = None, **options: Any) -> Any:
    """The native batch as an SB3 `VecEnv`. Unlike SB3's own, it gives neighbouring seeds no deals in common.

    options: those of `gym.make`. `observation` may also be a function of tables, or "table" for a sparse network.
    """
    with extra("train"):
        from solitaire_agents.sb3.vec_env import SolitaireVecEnv
    step_limit = options.pop("max_episode_steps", MAX_MOVES)
    own_observation = options.pop("observation") if callable(options.get("observation")) else None
    settings = Settings(find_ruleset(env_id).game.__name__, **options)
    return SolitaireVecEnv(settings, n_envs, seed, step_limit, own_observation)

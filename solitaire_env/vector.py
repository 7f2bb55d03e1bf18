"""The vector entry point that env specs name."""

from solitaire_env.envs.vector import SolitaireVectorEnv

__all__ = ["SolitaireVectorEnv"]

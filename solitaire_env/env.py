"""The entry point that env specs name."""

from solitaire_env.envs.single import SolitaireEnv

__all__ = ["SolitaireEnv"]

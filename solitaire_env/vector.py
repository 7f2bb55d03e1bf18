"""Exports the vector env under the name that Gymnasium's specs use. Saved specs depend on this module's name."""

from solitaire_env.envs.vector import SolitaireVectorEnv

__all__ = ["SolitaireVectorEnv"]

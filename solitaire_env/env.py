"""Exports the single env under the name that Gymnasium's specs use. Saved specs depend on this module's name."""

from solitaire_env.envs.single import SolitaireEnv

__all__ = ["SolitaireEnv"]

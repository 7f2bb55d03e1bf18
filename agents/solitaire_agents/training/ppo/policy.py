"""The classes that SB3's .zip files name, when they were saved from a model that release 1.1 loaded."""

from solitaire_agents.sb3.policy import LeanBuffer, LeanPolicy, SharedLayers

__all__ = ["LeanBuffer", "LeanPolicy", "SharedLayers"]

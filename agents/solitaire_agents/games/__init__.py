"""Each game's kit. A kit goes with a game's rules, so every version of an env that keeps them gets it."""

import dataclasses
import importlib

from solitaire_agents.games.kit import Kit
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset

SHIPPED = ("eagle_wing", "windmill", "klondike")
"""The folders, which have the same names here and in solitaire_env.games."""


def kit_for(ruleset: Ruleset) -> Kit:
    """A game's module may also define `heuristic` and `prune` by themselves."""
    game = ruleset.game
    kit = getattr(game, "KIT", None) or _shipped_kit(ruleset)
    if not isinstance(kit, Kit):
        raise InputError(f"{game.__name__}.KIT must be a solitaire_agents.toolkit.Kit, not {type(kit).__name__}")
    return dataclasses.replace(
        kit, **{name: getattr(game, name) for name in ("heuristic", "prune") if hasattr(game, name)}
    )


def _shipped_kit(ruleset: Ruleset) -> Kit:
    for folder in SHIPPED:
        if ruleset.follows(importlib.import_module(f"solitaire_env.games.{folder}")):
            return importlib.import_module(f"{__name__}.{folder}").KIT
    return Kit()

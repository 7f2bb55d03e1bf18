"""Finds each game's *kit*: the heuristic, solver, encoders and trained agents that are specific to that game.

A kit is looked up by the game's rules code, so all the env ids that share that code use the same kit.
"""

import dataclasses
import importlib
from typing import Any

from solitaire_agents.core.components import name_of
from solitaire_agents.games.kit import Kit
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset

SHIPPED = ("eagle_wing", "windmill", "klondike")
"""The folder names of the built-in games, both in this package and in solitaire_env.games."""


def kit_for(ruleset: Ruleset) -> Kit:
    """Return the game's `Kit`, which holds its heuristic, solver, encoders and trained agents.

    This is the `KIT` of the game's module, or else the kit of the built-in game whose rules it shares, or else an empty
    kit.

    If the game's module defines `heuristic` or `prune` directly, that function overrides the kit's.
    """
    game = ruleset.game
    kit = getattr(game, "KIT", None) or _shipped_kit(ruleset)
    if not isinstance(kit, Kit):
        raise InputError(f"{game.__name__}.KIT must be a solitaire_agents.toolkit.Kit, not {type(kit).__name__}")
    return dataclasses.replace(
        kit, **{name: getattr(game, name) for name in ("heuristic", "prune") if hasattr(game, name)}
    )


def shipped_kits() -> dict[str, Kit]:
    """Return the kits of the built-in games, keyed by short name, such as "eagle-wing"."""
    return {folder.replace("_", "-"): importlib.import_module(f"{__name__}.{folder}").KIT for folder in SHIPPED}


def component_name(component: Any) -> str:
    """Return the name under which a config stores a class or function.

    This is normally `package.module:name`. A built-in network gets its short name, such as "cardnet", so that loading
    the run does not need `--module`.
    """
    plain = {reference: name for kit in shipped_kits().values() for name, reference in kit.networks.items()}
    return plain.get(name_of(component), name_of(component))


def _shipped_kit(ruleset: Ruleset) -> Kit:
    for folder in SHIPPED:
        if ruleset.follows(importlib.import_module(f"solitaire_env.games.{folder}")):
            return importlib.import_module(f"{__name__}.{folder}").KIT
    return Kit()

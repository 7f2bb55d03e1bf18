"""Each game's kit. A kit goes with a game's rules, so every version of an env that keeps them gets it."""

import dataclasses
import importlib
from typing import Any

from solitaire_agents.core.parts import name_of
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


def shipped_kits() -> dict[str, Kit]:
    """By their games' short names."""
    return {folder.replace("_", "-"): importlib.import_module(f"{__name__}.{folder}").KIT for folder in SHIPPED}


def part_name(part: Any) -> str:
    """What a config calls an object. One of our own networks has a plain name, which needs no `--module`."""
    plain = {reference: name for kit in shipped_kits().values() for name, reference in kit.networks.items()}
    return plain.get(name_of(part), name_of(part))


def _shipped_kit(ruleset: Ruleset) -> Kit:
    for folder in SHIPPED:
        if ruleset.follows(importlib.import_module(f"solitaire_env.games.{folder}")):
            return importlib.import_module(f"{__name__}.{folder}").KIT
    return Kit()

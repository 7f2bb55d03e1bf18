"""Registers games with Gymnasium, and finds them again."""

import importlib
from typing import Any

import gymnasium as gym

from solitaire_env.checks import import_named
from solitaire_env.game import MAX_MOVES, Table
from solitaire_env.ruleset import Ruleset

SHORT_NAMES = {"eagle-wing": "Solitaire/EagleWing-v0", "windmill": "Solitaire/Windmill-v0"}
GAMES: dict[str, Any] = {}


def register_game(module: str) -> None:
    """Register the game that a module defines, by the module's name."""
    game = importlib.import_module(module)
    if any(other.TABLE == game.TABLE for env_id, other in GAMES.items() if env_id != game.ENV_ID):
        raise ValueError(f"{module}.TABLE is another game's too: a table must tell which game it belongs to")
    GAMES[game.ENV_ID] = game
    gym.register(
        game.ENV_ID,
        entry_point="solitaire_env.env:SolitaireEnv",
        vector_entry_point="solitaire_env.vector:SolitaireVectorEnv",
        max_episode_steps=MAX_MOVES,
        kwargs={"game": module},
        # Two wrappers fewer on every step: the env checks the order of calls itself, and the tests run the checker.
        order_enforce=False,
        disable_env_checker=True,
    )


def find_ruleset(name: str, options: dict[str, Any] | None = None) -> Ruleset:
    """Find a game by its short name, its env id, or `module:id`."""
    module, _, env_id = str(name).rpartition(":")
    if module:
        import_named(module)
    env_id = SHORT_NAMES.get(env_id.lower(), env_id)
    if env_id not in GAMES:
        raise ValueError(
            f"unknown game {name!r}: choose from {', '.join([*SHORT_NAMES, *GAMES])}, or give module:EnvId"
        )
    return Ruleset(GAMES[env_id].__name__, options or {})


def registered_ruleset(env_id: str, options: dict[str, Any]) -> Ruleset:
    """For an id that comes from a file, which must not make us import a module."""
    if env_id not in GAMES:
        raise ValueError(f"unknown game {env_id!r}: choose from {', '.join(GAMES)}, or first import the game's module")
    return find_ruleset(env_id, options)


def ruleset_of(table: Table) -> Ruleset:
    for game in GAMES.values():
        if getattr(table, "dtype", None) is not None and table.dtype == game.TABLE and table.shape == ():
            options = {name: option.choices[table[name]] for name, option in game.OPTIONS.items()}
            return Ruleset(game.__name__, options)
    raise ValueError(f"expected one table, such as env.unwrapped.table, not {type(table).__name__}")

"""Registers games with Gymnasium, and looks them up by name."""

from typing import Any

import gymnasium as gym

from solitaire_env.core.checks import import_named, offer
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.jit import forget_kernels
from solitaire_env.core.ruleset import TAGGED, Ruleset

GAMES: dict[str, Any] = {}
SHORT_NAMES: dict[str, str] = {}


def register_game(module: str, short_name: str | None = None) -> None:
    """Register a game with Gymnasium, so that `gym.make` and `gym.make_vec` accept the game's ENV_ID.

    Args:
        module: The name of the module that defines the game. At the end of that module, pass `__name__`.
        short_name: Another name for the game, such as "klondike", which commands and config files then accept.
    """
    ruleset = Ruleset(module, {})
    env_id = ruleset.env_id
    if short_name is not None and SHORT_NAMES.setdefault(short_name.lower(), env_id) != env_id:
        raise InputError(f"the short name {short_name!r} is taken by {SHORT_NAMES[short_name.lower()]}: choose another")
    if env_id in GAMES:
        forget_kernels()
    GAMES[env_id] = TAGGED[ruleset.tag] = ruleset.game
    gym.register(
        env_id,
        entry_point="solitaire_env.env:SolitaireEnv",
        vector_entry_point="solitaire_env.vector:SolitaireVectorEnv",
        max_episode_steps=MAX_MOVES,
        kwargs={"game": module},
        # Both wrappers would slow every step. The env checks the order of calls itself, and our tests run the checker.
        order_enforce=False,
        disable_env_checker=True,
    )


def find_ruleset(name: str, options: dict[str, Any] | None = None) -> Ruleset:
    """Look up a game by its short name, its env id or `module:id`, and return it with the given rule options."""
    module, _, env_id = str(name).rpartition(":")
    if module:
        import_named(module)
    env_id = SHORT_NAMES.get(env_id.lower(), env_id)
    if env_id not in GAMES:
        raise InputError(f"unknown game {name!r}: {offer(env_id, [*SHORT_NAMES, *GAMES, 'module:EnvId'])}")
    return Ruleset(GAMES[env_id].__name__, options or {})


def registered_ruleset(env_id: str, options: dict[str, Any]) -> Ruleset:
    """Return the registered game that has this env id, together with the given rule options.

    Unlike `find_ruleset`, this never imports a module that the id names, so it is safe for an id read from a file.
    """
    if env_id not in GAMES:
        raise InputError(f"unknown game {env_id!r}: choose from {', '.join(GAMES)}, or first import the game's module")
    return find_ruleset(env_id, options)

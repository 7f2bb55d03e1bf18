"""Finds out whether a model was trained behind wrappers that change what it saw or did. We would play it without."""

import copy
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import MagicMock

import gymnasium as gym
import numpy as np

from solitaire_agents.core.agent import CompiledAgent, best_actions
from solitaire_agents.core.observing import ObservationChoice, observe
from solitaire_agents.core.playing import play_games
from solitaire_agents.core.randomness import Randomness
from solitaire_agents.games import kit_for
from solitaire_env.core.errors import blaming
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import Ruleset, joined
from solitaire_env.envs.settings import Settings
from solitaire_env.envs.single import SolitaireEnv
from solitaire_env.records import listed_moves
from solitaire_env.starts import Games

TRIED_MOVES = 40
PLAYED_GAMES = 64
RARE_NUMBERS, RARE_SHARE = 3, 0.1
"""How many of a real observation's numbers may be too rare to have come up in those games."""
_LEFT_OUT = {"Monitor", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordVideo", "HumanRendering"}
"""The libraries' own that change nothing. Some of them would write files if they were tried."""


def changes_play(
    env: Any, ruleset: Ruleset, observation: ObservationChoice, model_input: Callable[[np.ndarray], Any], last: Any
) -> bool:
    """Play some moves through copies of a VecEnv's wrappers, and see whether they show `model_input(tables)`.

    `last` is what the model was shown last, if it has kept that.
    """
    from stable_baselines3.common.vec_env import DummyVecEnv

    from solitaire_agents.sb3.vec_env import SolitaireVecEnv

    single_envs = getattr(env.unwrapped, "envs", None)
    if single_envs is None and _is_changed_elsewhere(env, model_input, last):
        return True
    inner = [layer for layer in _layers(single_envs[0], "env") if not _is_left_out(layer)] if single_envs else []
    outer = [layer for layer in _layers(env, "venv") if not type(layer).__module__.startswith("stable_baselines3.")]
    if not (inner or outer):
        return False

    module = ruleset.game.__name__
    options = {"observation": observation if isinstance(observation, str) else "standard", **ruleset.options}
    size = env.num_envs if outer else 1
    with blaming("a wrapper of the model's env"), Randomness(0).in_force():
        games: Any
        if inner:
            games = DummyVecEnv([lambda: _copies(inner, "env", SolitaireEnv(module, **options))] * size)
        else:
            own_observation = observation if callable(observation) else None
            games = SolitaireVecEnv(Settings(module, **options), size, 0, own_observation=own_observation)
        games.seed(0)
        return not _plays_plainly(_copies(outer, "venv", games), games, ruleset, model_input)


def looks_unchanged(shown: np.ndarray, ruleset: Ruleset, name: str) -> bool:
    """A saved model keeps no wrappers, only the last observations. Each part of a real one has few possible values."""
    real = observe(name, _played_tables(ruleset))
    strange = sum(
        np.count_nonzero(~np.isin(shown[:, part], np.append(real[:, part], 0)))
        for part in ruleset.observer(name).parts().values()
    )
    return bool(strange <= RARE_NUMBERS + RARE_SHARE * np.count_nonzero(shown))


def _played_tables(ruleset: Ruleset) -> np.ndarray:
    """Of the heuristic's games, which reach every stage."""
    decks = ruleset.numbered_decks(range(PLAYED_GAMES))
    actions = np.full((PLAYED_GAMES, MAX_MOVES + 1), -1, np.int8)
    heuristic = CompiledAgent(kit_for(ruleset).heuristic)
    play_games(ruleset, "heuristic", heuristic, Games(ruleset.deal(decks), decks), 0, range(PLAYED_GAMES), actions)
    return joined([ruleset.replay(deck, listed_moves(moves)) for deck, moves in zip(decks, actions, strict=True)])


def _plays_plainly(wrapped: Any, games: Any, ruleset: Ruleset, model_input: Callable[[np.ndarray], Any]) -> bool:
    shown = wrapped.reset()
    for _ in range(TRIED_MOVES):
        tables = np.array(games.get_attr("table"))
        if not _is_same(shown, model_input(tables)):
            return False
        actions = best_actions(ruleset.masks(tables))
        shown, _, ended, _ = wrapped.step(actions)
        after = np.array(games.get_attr("table"))
        is_made = (after["last_action"] == actions) & (after["moves"] == tables["moves"] + 1)
        if not (is_made | ended).all():
            return False
    return True


def _is_same(shown: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(shown, dict) and all(_is_same(shown.get(key), part) for key, part in expected.items())
    return np.shape(shown) == expected.shape and np.allclose(shown, expected)


def _copies(layers: list[Any], attribute: str, env: Any) -> Any:
    """Copies of these wrappers, the outermost first, around another env."""
    for layer in reversed(layers):
        twin = object.__new__(type(layer))
        replaced = {id(layer): twin, id(getattr(layer, attribute)): env}
        vars(twin).update({name: _copy_of(part, replaced) for name, part in vars(layer).items()})
        env = twin
    return env


def _copy_of(part: Any, replaced: dict[int, Any]) -> Any:
    """What cannot be copied, such as an open file, gets a stand-in, so that our moves are not recorded in it."""
    try:
        return copy.deepcopy(part, dict(replaced))
    except TypeError:
        return MagicMock()


def _is_changed_elsewhere(env: Any, model_input: Callable[[np.ndarray], Any], last: Any) -> bool:
    """Wrappers in other processes cannot be copied. Any but the libraries' own must have shown `last` unchanged."""
    if not hasattr(env.unwrapped, "remotes"):
        return False
    nested = env.env_method("__str__", indices=0)[0]  # Such as <Monitor<TimeLimit<SolitaireEnv<ID>>>>.
    if set(re.findall(r"<(\w+)(?=<)", nested)) <= {
        *_LEFT_OUT,
        "RecordEpisodeStatistics",
        "ActionMasker",
        "SolitaireEnv",
    }:
        return False
    tables = np.array(env.get_attr("table"))
    return any(env.env_is_wrapped(gym.ActionWrapper)) or not _is_same(last, model_input(tables))


def _is_left_out(layer: Any) -> bool:
    return type(layer).__name__ in _LEFT_OUT and type(layer).__module__.startswith(("gymnasium.", "stable_baselines3."))


def _layers(env: Any, attribute: str) -> Iterator[Any]:
    """The wrappers around an env, each of which holds the next under that name."""
    while attribute in vars(env):
        yield env
        env = vars(env)[attribute]

"""Plays a model through the user's own env, as SB3's `evaluate_policy` would, but on the evaluation's deals.

The innermost env is told which deal to play, and records the actions that reach it. Results are computed from those
actions, so a wrapper that alters rewards or infos cannot affect them.
"""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from solitaire_agents.core.components import takes_argument
from solitaire_agents.core.playing import WholeGames
from solitaire_agents.sb3.live_model import ask, is_recurrent, observation_shapes, trained_skip_forced
from solitaire_agents.sb3.normalisers import check_normalisers, frozen
from solitaire_env.core.bits import members
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import Ruleset, copy_of, describe_rules
from solitaire_env.starts import Games

MOST_STEPS = 10 * MAX_MOVES
"""The step limit for an env that has none of its own. It allows for wrappers that take several steps per move."""


class EnvPlayer(WholeGames):
    """The agent that `evaluate(env=...)` makes from an SB3 model or policy."""

    def __init__(self, model: Any, env: Any, ruleset: Ruleset, best_legal: bool) -> None:
        self._model = model
        self._ruleset = ruleset
        self._envs = envs = _as_vec_env(env)
        self._games = envs.unwrapped
        self._uses_masks = best_legal or takes_argument(model.predict, "action_masks")
        _check_rules(self._games, ruleset)
        _check_spaces(model, envs, ruleset)
        _check_skip_forced(model, self._games)
        check_normalisers(model, envs)
        self.chunk_size = envs.num_envs

    def play(self, begun: Games, actions: np.ndarray) -> np.ndarray:
        tables = copy_of(begun.tables)
        skips_forced = self._games.get_attr("skip_forced")
        with frozen(self._envs):
            for first in range(0, len(tables), self._envs.num_envs):
                games = range(len(tables))[first : first + self._envs.num_envs]
                taken = self._play_side_by_side([Games(tables[[game]], begun.decks[[game]]) for game in games])
                for game, steps, skips in zip(games, taken, skips_forced, strict=False):
                    moves = _make_moves(self._ruleset, Games(tables, begun.decks), game, steps, skips)
                    actions[game, : len(moves)] = moves[: actions.shape[1]]
        return tables

    def _play_side_by_side(self, games: list[Games]) -> list[list[int]]:
        """Play one episode in each of the first `len(games)` envs, and return the actions that reached each env."""
        envs = self._envs
        try:
            for place, game in enumerate(games):
                self._games.env_method("set_game", game, indices=place)
            with blaming("the model or its env"):
                shown = envs.reset()
                state = None
                starts = np.ones(envs.num_envs, np.bool_)
                is_running = np.arange(envs.num_envs) < len(games)
                for _ in range(MOST_STEPS):
                    masks = get_action_masks(envs) if self._uses_masks else None
                    chosen, state = ask(self._model, shown, masks, state, starts)
                    shown, _, starts, _ = envs.step(chosen)
                    is_running &= ~starts
                    if not is_running.any():
                        break
        finally:
            taken = self._games.env_method("set_game", None, indices=range(len(games)))
        if not all(taken):
            raise InputError(
                "a wrapper of env stopped a deal from being played: every wrapper must pass reset and step on "
                "to the env inside it"
            )
        return taken


def _make_moves(ruleset: Ruleset, games: Games, game: int, steps: list[int], skips_forced: bool) -> list[int]:
    """Replay an env's recorded actions on the table at index `game`. Return the moves made, including forced ones."""
    row = np.array([game])
    moves = []
    legal = ruleset.legal_actions(games.tables[row])
    for action in steps:
        if legal and action not in legal:
            warnings.warn(
                "the model chose illegal actions: if it does not support masks, add best_legal=True", stacklevel=2
            )
        while action in legal:
            moves.append(action)
            legal = members(int(ruleset.move(games.tables, games.decks, row, np.array([action]))[0]))
            action = legal[0] if skips_forced and len(legal) == 1 else -1
    return moves


def _as_vec_env(env: Any) -> Any:
    if isinstance(env, gym.Env):
        return DummyVecEnv([lambda: env])
    if not isinstance(env, VecEnv):
        raise InputError(f"env must be a single Gymnasium env or an SB3 VecEnv, not a {type(env).__name__}")
    return env


def _check_rules(games: Any, ruleset: Ruleset) -> None:
    if not games.has_attr("ruleset"):
        raise InputError(f"env must be {ruleset.env_id}, with or without wrappers, but it is not one of our envs")
    for own in games.get_attr("ruleset"):
        if not own.follows(ruleset.game) or own.options != ruleset.options:
            theirs, ours = (f"{one.env_id} {describe_rules(one.options)}".strip() for one in (own, ruleset))
            raise InputError(f"env plays {theirs}, but the evaluation's rules are {ours}: make them the same")


def _check_spaces(model: Any, envs: Any, ruleset: Ruleset) -> None:
    for name in ("observation_space", "action_space"):
        own, given = getattr(model, name, None), getattr(envs, name)
        if own is not None and gym.spaces.flatdim(own) != gym.spaces.flatdim(given):
            fitting = [observation for observation, shape in observation_shapes(ruleset).items() if shape == own.shape]
            advice = f"make env with observation={fitting[0]!r}, and " if fitting else ""
            raise InputError(f"the model's {name} is {own}, but env has {given}: {advice}wrap it as in training")


def _check_skip_forced(model: Any, games: Any) -> None:
    """Reject an env whose `skip_forced` differs from that of a recurrent model's training.

    A hidden state depends on which positions the policy is shown, so the model would play differently.
    """
    has_state = is_recurrent(model) or hasattr(model, "skip_forced")
    trained = trained_skip_forced(model) if has_state else None
    if trained is not None and any(skips != trained for skips in games.get_attr("skip_forced")):
        raise InputError(
            f"the recurrent model was trained with skip_forced={trained}, but env has skip_forced={not trained}, "
            f"which would change how the model plays: make env with skip_forced={trained}"
        )

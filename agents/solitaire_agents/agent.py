"""What an agent is, and what it is shown."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_env import engine
from solitaire_env.bits import splitmix
from solitaire_env.game import Game
from solitaire_env.jit import UNBOUND, generic
from solitaire_env.registry import ruleset_of
from solitaire_env.ruleset import Ruleset, as_array

game: Game = UNBOUND
policy: Any = UNBOUND

_AGENT_STREAM = 2**40  # Far from the outputs that the shuffle takes from the same generator.


def game_seeds(seed: int, places: range) -> np.ndarray:
    """The seeds of an agent's randomness in the games at these places of a list."""
    stream = splitmix(np.array([seed], np.uint64), np.array([_AGENT_STREAM]))
    return np.asarray(splitmix(stream, np.arange(places.start, places.stop)))


def best_actions(scores: np.ndarray) -> np.ndarray:
    """Each row's best action. Ties go the way of greedy."""
    return scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1)


@dataclass(frozen=True)
class Positions:
    """A batch of public positions. `noise` holds 64 random bits for each, new at every move."""

    _ruleset: Ruleset
    tables: np.ndarray
    noise: np.ndarray

    @cached_property
    def observations(self) -> np.ndarray:
        return self._ruleset.show(self.tables)[0]

    @cached_property
    def masks(self) -> np.ndarray:
        return self._ruleset.masks(self.tables)


class Agent:
    """Maps a batch of public positions to actions. Subclass it and define `act`."""

    version: str | None = None
    """The exact name that outputs record, such as ppo-v0."""
    env_id: str | None = None
    """The one game that it plays, if it cannot play any."""
    trained_rules: dict[str, Any] | None = None
    chunk_size = 1024
    """How many games to play side by side."""
    thread_safe = False
    seed = 0
    _choices = 0

    def act(self, positions: Positions) -> np.ndarray:
        """Return one legal action for each position."""
        raise NotImplementedError

    def choose(self, env: gym.Env[Any, Any]) -> int:
        """Return an action for a single env. Only its public table is read."""
        table = getattr(env.unwrapped, "table", None)
        return self._choose(ruleset_of(table), as_array(table))

    def _choose(self, ruleset: Ruleset, tables: np.ndarray) -> int:
        self._check_game(ruleset)
        self._choices += 1
        positions = Positions(ruleset, tables, game_seeds(self.seed, range(self._choices - 1, self._choices)))
        return int(self.act(positions)[0]) if positions.masks[0, 1:].any() else 0

    def _check_game(self, ruleset: Ruleset) -> None:
        if self.env_id not in (None, ruleset.env_id):
            raise ValueError(f"{self.version or 'the agent'} plays {self.env_id}, not {ruleset.env_id}")


class CompiledAgent(Agent):
    """Plays a jitable `(table, legal, noise) -> action`, so that whole games run in compiled code."""

    chunk_size = 8192
    thread_safe = True

    def __init__(self, policy: Callable[..., int]) -> None:
        self.policy = policy

    def act(self, positions: Positions) -> np.ndarray:
        actions = np.empty(len(positions.tables), np.int64)
        positions._ruleset.kernel(ask_policy, policy=self.policy)(positions.tables, positions.noise, actions)
        return actions


@generic
def ask_policy(tables: np.ndarray, noise: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(tables)):
        actions[i] = policy(tables[i], game.legal(tables[i]), noise[i])


class FunctionAgent(Agent):
    """A user's `(observations, masks) -> actions`."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self.function = function

    def act(self, positions: Positions) -> np.ndarray:
        return self.function(positions.observations, positions.masks)


class ModelAgent(Agent):
    """A live MaskablePPO, playing its best legal action."""

    def __init__(self, model: Any) -> None:
        if "action_masks" not in inspect.signature(model.predict).parameters:
            raise ValueError(f"a {type(model).__name__} ignores masks: give a MaskablePPO, or a callable")
        self.model = model

    def act(self, positions: Positions) -> np.ndarray:
        return self.model.predict(positions.observations, action_masks=positions.masks, deterministic=True)[0]

    def _check_game(self, ruleset: Ruleset) -> None:
        spaces = (self.model.observation_space.shape, self.model.action_space.n)
        if spaces != ((ruleset.observation_size,), ruleset.action_count):
            raise ValueError(f"the model was trained for another game or observation than {ruleset.env_id}")


def play_games(
    ruleset: Ruleset, name: str, agent: Agent, decks: np.ndarray, seeds: np.ndarray, actions: np.ndarray
) -> np.ndarray:
    """Play each deck to its end, and return the last tables. `actions` gets as many of each game's moves as fit."""
    tables = ruleset.deal(decks)
    if isinstance(agent, CompiledAgent):
        ruleset.kernel(engine.play_out_tables, policy=agent.policy)(tables, decks, seeds, actions)
        return tables
    move = ruleset.kernel(engine.move_tables)
    playing, moves = np.arange(len(decks)), 0
    while len(playing):
        chosen = np.asarray(
            agent.act(Positions(ruleset, tables.take(playing), np.asarray(splitmix(seeds[playing], [moves]))))
        )
        if chosen.shape != playing.shape or chosen.dtype.kind not in "iu":
            raise ValueError(
                f"agent {name!r} must return {len(playing)} whole numbers, not {chosen.dtype} of shape {chosen.shape}"
            )
        goes_on = np.empty(len(playing), np.bool_)
        refused = move(tables, decks, playing, chosen.astype(np.int64), goes_on)
        if refused >= 0:
            fault = ruleset.refusal(tables[playing[refused]], chosen[refused])
            raise ValueError(f"agent {name!r} chose an illegal action: {fault}")
        if moves < actions.shape[1]:
            actions[playing, moves] = chosen
        playing, moves = playing[goes_on], moves + 1
    return tables

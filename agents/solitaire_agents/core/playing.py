"""Plays a batch of episodes to the end with one agent."""

import numpy as np

from solitaire_agents.core.agent import Agent, CompiledAgent, Positions, checked_actions, game_seeds
from solitaire_env.core import engine
from solitaire_env.core.bits import splitmix
from solitaire_env.core.errors import InputError, blaming
from solitaire_env.core.ruleset import IllegalMoveError, Ruleset, copy_of
from solitaire_env.starts import Games


class WholeGames(Agent):
    """An agent that plays whole episodes itself, because it must step an env that the user provided."""

    def play(self, begun: Games, actions: np.ndarray) -> np.ndarray:
        """Play each episode to its end, record its moves as `play_games` does, and return the final positions."""
        raise NotImplementedError


def play_games(
    ruleset: Ruleset, name: str, agent: Agent, begun: Games, seed: int, places: range, actions: np.ndarray
) -> np.ndarray:
    """Play each episode in `begun` to its end with `agent`, and return the final tables (public game states).

    Each episode's moves are written to its row of `actions`, which may have no columns if they are not wanted. `places`
    holds the episodes' indices in the list of deals. Those indices and `seed` determine the agent's randomness.
    """
    if isinstance(agent, WholeGames):
        return agent.play(begun, actions)
    tables, decks = copy_of(begun.tables), begun.decks
    seeds = game_seeds(seed, places)
    if isinstance(agent, CompiledAgent):
        ruleset.kernel(engine.play_out_tables, policy=agent.policy)(tables, decks, seeds, actions)
        return tables

    legal = ruleset.legal(tables)
    while legal.any():
        games = np.flatnonzero(legal)
        moves = tables["moves"][games]
        is_forced = (np.bitwise_count(legal[games]) == 1) & (moves > 0)
        if agent.skip_forced and is_forced.any():
            games, moves = games[is_forced], moves[is_forced]
            chosen = ruleset.masks(tables.take(games)).argmax(axis=1)
        else:
            noise = np.asarray(splitmix(seeds[games], moves))
            chosen = _ask(name, agent, Positions(tables.take(games), noise, games + places.start, agent.observation))
        try:
            legal[games] = ruleset.move(tables, decks, games, chosen)
        except IllegalMoveError as error:
            raise InputError(f"agent {name!r} chose an illegal action: {error}") from None
        if actions.shape[1]:
            actions[games, moves] = chosen
    return tables


def _ask(name: str, agent: Agent, positions: Positions) -> np.ndarray:
    with blaming(f"the agent {name!r}"):
        answer = agent.act(positions)
    return checked_actions(f"agent {name!r}", answer, len(positions.tables))

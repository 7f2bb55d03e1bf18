"""Games in which the network ends each turn the way that it likes best, and what they teach it."""

from typing import NamedTuple

import numpy as np

from solitaire_agents.search.endings import GAME_OVER, Turn, begun, chance_from, count_unseen, explore
from solitaire_agents.search.value_network import start_afresh
from solitaire_env.core.bits import below, splitmix
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic

game: Game = UNBOUND

_PARTS = 2**20


class Games(NamedTuple):
    """A row for each game, and a column for each card that it may turn up."""

    afterstates: np.ndarray
    """How each turn ended."""
    chances: np.ndarray
    """The network's chance of winning from there."""
    best_chances: np.ndarray
    """That of the turn's best ending, which is another where the game explored."""
    turns: np.ndarray
    """How many columns each game has filled."""


@generic
def play_turns(
    turn: Turn, tables: np.ndarray, decks: np.ndarray, seeds: np.ndarray, exploration: float, games: Games
) -> None:
    """Play on in `tables` until no card is left to turn up, or no move is legal."""
    for i in range(len(tables)):
        start_afresh(turn.layers, turn.sums)
        turn.tables[0], turns = tables[i], 0
        for _ in range(count_unseen(tables[i])):
            count, best = explore(turn, decks[i])
            if not count:
                break
            ending = turn.endings[best]
            if below(splitmix(seeds[i], 2 * turns), _PARTS) < exploration * _PARTS:
                ending = turn.endings[below(splitmix(seeds[i], 2 * turns + 1), count)]
            if ending.action == GAME_OVER:
                turn.tables[0] = turn.tables[ending.node]
                break
            games.afterstates[i, turns] = begun(turn, decks[i], ending)
            games.chances[i, turns] = chance_from(ending.log_odds)
            games.best_chances[i, turns] = chance_from(turn.endings[best].log_odds)
            turn.tables[0], turns = turn.tables[ending.node], turns + 1
            game.apply(turn.tables[0], decks[i], ending.action)
        tables[i], games.turns[i] = turn.tables[0], turns


def lambda_returns(games: Games, outcomes: np.ndarray, td_lambda: float, targets: np.ndarray) -> None:
    """Each turn's target is the next turn's best chance, plus `td_lambda` times the surprise that followed it."""
    for i in range(len(outcomes)):
        target = outcomes[i]
        for turn in range(games.turns[i] - 1, -1, -1):
            targets[i, turn] = target
            target = games.best_chances[i, turn] + td_lambda * (target - games.chances[i, turn])

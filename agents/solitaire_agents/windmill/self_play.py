"""Games in which the value network ends each turn at the position that it likes best."""

import numpy as np

from solitaire_agents.search.turns import DRAW, Turn, explore
from solitaire_agents.windmill.value import Network, list_features, win_chance
from solitaire_env.game import Table
from solitaire_env.games.windmill import rules
from solitaire_env.jit import generic, jitable


@jitable
def worth(network: Network, table: Table) -> float:
    """The chance of winning if the turn ends here. Once the stock is empty, nothing is left to chance."""
    if table.stock_size:
        return win_chance(network, table)
    return 1.0 if table.foundation_cards == rules.CARDS else 0.0


@generic
def best_ending(network: Network, turn: Turn, deck: np.ndarray) -> tuple[int, float]:
    """Explore a turn, and return the best position to end it at, with its worth."""
    best, best_worth = 0, -1.0
    for node in range(explore(turn, deck)):
        value = worth(network, turn.tables[node])
        if value > best_worth:
            best, best_worth = node, value
    return best, best_worth


@generic
def play_turns(
    network: Network, turn: Turn, tables: np.ndarray, decks: np.ndarray, endings: np.ndarray, values: np.ndarray
) -> None:
    """Play each game from its deal. Store how each turn ended, the last one after the last draw, and its worth."""
    for i in range(len(tables)):
        turn.tables[0] = tables[i]
        for draws in range(rules.STOCK + 1):
            best, values[i, draws] = best_ending(network, turn, decks[i])
            endings[i, draws] = turn.tables[best]
            turn.tables[0] = turn.tables[best]
            if draws < rules.STOCK:
                rules.apply(turn.tables[0], decks[i], DRAW)


def count_features(tables: np.ndarray, active: np.ndarray, counts: np.ndarray) -> None:
    """The network's input as a dense matrix, for training."""
    for i in range(len(tables)):
        for feature in range(counts.shape[1]):
            counts[i, feature] = 0
        for place in range(list_features(tables[i], active)):
            counts[i, active[place]] += 1

"""Lists the positions that can be reached before the next draw, for the solver's beam search."""

from typing import NamedTuple

import numpy as np

from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_env.core.bits import highest, without
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.games.windmill.rules import DRAW

game: Game = UNBOUND


class TurnTree(NamedTuple):
    """The tree of positions that can be reached before the next draw. Each child is one action from its parent."""

    tables: np.ndarray
    parents: np.ndarray
    actions: np.ndarray
    untried: np.ndarray
    seen: np.ndarray


def new_turn_tree(ruleset: Ruleset, size: int) -> TurnTree:
    links = (np.zeros(size, np.int64) for _ in range(3))
    return TurnTree(np.empty(size, ruleset.game.TABLE), *links, new_transpositions(size.bit_length() + 2))  # type: ignore[call-arg]


@generic
def explore(turn: TurnTree, deck: np.ndarray) -> int:
    """Fill the tree with the positions reachable from `turn.tables[0]` without a draw, and return their number.

    The search is depth first, and stops early if the tree is full.
    """
    tables, untried = turn.tables, turn.untried
    forget_all(turn.seen)
    turn.parents[0] = -1
    untried[0] = without(game.legal(tables[0]), DRAW)
    node, count = 0, 1
    while node >= 0 and count < len(tables):
        if not untried[node]:
            node = turn.parents[node]
            continue
        action = highest(untried[node])
        untried[node] = without(untried[node], action)
        tables[count] = tables[node]
        game.apply(tables[count], deck, action)
        if is_new(turn.seen, game.key(tables[count])):
            turn.parents[count], turn.actions[count] = node, action
            untried[count] = without(game.legal(tables[count]), DRAW)
            node, count = count, count + 1
    return count

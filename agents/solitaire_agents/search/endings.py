"""Finds the best ways to end a turn, guided by a value network, for any game.

A *turn* is all that a player can do before the next card is turned up. An *ending* is a position of the turn together
with a move that turns up a card, or else a position in which the game is over.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_agents.search.value_network import Features, Layers, Sums, log_odds, new_sums
from solitaire_env.core.bits import highest, without
from solitaire_env.core.game import Game, Table, is_won
from solitaire_env.core.jit import UNBOUND, F, generic, jitable
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
write_features: Any = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND
worth_trying: Any = UNBOUND
never_delays: bool = UNBOUND

GAME_OVER = -1
"""The move of an ending in which none is left."""
CERTAIN = 1000.0
"""The log odds of a game that is won."""

DETOUR = 1e-4

NODE = np.dtype(
    (np.record, [*((name, np.int64) for name in ("parent", "action", "untried", "turning")), ("promise", np.float64)])
)
ENDING = np.dtype((np.record, [("node", np.int64), ("action", np.int64), ("log_odds", np.float64)]))


class Turn(NamedTuple):
    """One thread's scratch space: a turn's positions as a tree, in which each comes from its parent by its action."""

    tables: np.ndarray
    nodes: np.ndarray
    endings: np.ndarray
    seen: np.ndarray
    afterstate: np.ndarray
    """One table: an ending as the network sees it, with its move begun."""
    layers: Layers
    sums: Sums
    margin: float


def new_turn(ruleset: Ruleset, features: Features, layers: Layers, size: int, margin: float) -> Turn:
    """Room for `size` positions. Those more than `margin` below the best ending, in log odds, are not played on."""
    tree = np.empty(size, ruleset.game.TABLE), np.zeros(size, NODE), np.zeros(size * ruleset.action_count, ENDING)
    scratch = new_transpositions(size.bit_length() + 3), ruleset.blank.copy()
    return Turn(*tree, *scratch, layers, new_sums(layers, features), float(margin))


def value_kernel(ruleset: Ruleset, features: Features, function: F, **bindings: Any) -> F:
    own = {"write_features": features.write, "turns_up": features.turns_up, "begin_move": features.begin_move}
    return ruleset.kernel(function, **own, worth_trying=features.prune, never_delays=features.never_delays, **bindings)


@jitable
def chance_from(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds)) if log_odds > -CERTAIN else 0.0


@generic
def explore(turn: Turn, deck: np.ndarray) -> tuple[int, int]:
    """List endings of the turn that starts at `turn.tables[0]`. Return how many there are, and which is best.

    Digging into a pile often looks bad until it is done. So each line is played greedily to its end, and the next one
    branches off at the most promising position so far. In a game that `never_delays`, most positions have no ending to
    judge them by, so the nearest come first. No card of the deck is read.
    """
    tables, nodes = turn.tables, turn.nodes
    forget_all(turn.seen)
    nodes[0].parent, nodes[0].promise = -1, 0.0
    count, best = add_endings(turn, deck, 0, 0, 0)
    node, node_count = 0, 1
    while node_count < len(tables):
        if never_delays:
            while node < node_count and not nodes[node].untried:
                node += 1
            if node == node_count:
                break
        elif not nodes[node].untried:
            node = most_promising(nodes, node_count)
            if node < 0 or (count and nodes[node].promise < turn.endings[best].log_odds - turn.margin):
                break
        action, child = highest(nodes[node].untried), node_count
        nodes[node].untried = without(nodes[node].untried, action)
        tables[child] = tables[node]
        game.apply(tables[child], deck, action)
        if is_new(turn.seen, game.key(tables[child])):
            nodes[child].parent, nodes[child].action, nodes[child].promise = node, action, nodes[node].promise
            count, best = add_endings(turn, deck, child, count, best)
            pass_promise_up(nodes, child)
            node, node_count = node if never_delays else child, node_count + 1
    return count, best


@generic
def add_endings(turn: Turn, deck: np.ndarray, node: int, count: int, best: int) -> tuple[int, int]:
    """Rate a node's endings. The best of them is its promise; with none, it keeps its parent's."""
    table, first = turn.tables[node], count
    legal = worth_trying(table, game.legal(table))
    untried = turn.nodes[node].turning = turns_up(table, legal)
    turn.nodes[node].untried = legal & ~untried
    if never_delays and node:
        untried &= ~turn.nodes[turn.nodes[node].parent].turning
    while untried or (count == first and not legal):
        ending = turn.endings[count]
        ending.node, ending.action = node, highest(untried)  # GAME_OVER if there is none.
        if legal:
            untried = without(untried, ending.action)
            afterstate = begun(turn, deck, ending)
            feature_count = write_features(afterstate, turn.sums.memo, turn.sums.wanted)
            ending.log_odds = log_odds(turn.layers, turn.sums, feature_count)
        else:
            ending.log_odds = CERTAIN if is_won(table) else -CERTAIN
        if count == first or ending.log_odds > turn.nodes[node].promise:
            turn.nodes[node].promise = ending.log_odds
        best = count if ending.log_odds > turn.endings[best].log_odds else best
        count += 1
    return count, best


@generic
def begun(turn: Turn, deck: np.ndarray, ending: Any) -> Table:
    turn.afterstate[0] = turn.tables[ending.node]
    begin_move(turn.afterstate[0], deck, ending.action)
    return turn.afterstate[0]


@jitable
def pass_promise_up(nodes: np.ndarray, node: int) -> None:
    """The positions on the way to a good ending are worth another try, though a little less than the ending itself."""
    promise, parent = nodes[node].promise - DETOUR, nodes[node].parent
    while parent >= 0 and nodes[parent].promise < promise:
        nodes[parent].promise, parent = promise, nodes[parent].parent


@jitable
def most_promising(nodes: np.ndarray, count: int) -> int:
    """The most promising node that has a move left to try, or -1."""
    chosen, promise = -1, -np.inf
    for node in range(count):
        if nodes[node].untried and nodes[node].promise > promise:
            chosen, promise = node, nodes[node].promise
    return chosen


@jitable
def first_action(turn: Turn, ending: Any) -> int:
    """The move that starts towards an ending."""
    node, action = ending.node, ending.action
    while node != 0:
        node, action = turn.nodes[node].parent, turn.nodes[node].action
    return action


@jitable
def count_unseen(table: Table) -> int:
    count = 0
    for card in range(len(table.unseen)):
        count += table.unseen[card]
    return count

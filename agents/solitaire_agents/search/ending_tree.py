"""Builds the tree of moves up to the next hidden card in compiled code, and scores each way of revealing a card.

The search never reads a hidden card. See endings.py for what a turn and an ending are. The *promise* of a node is an
estimate, in log odds, of the best ending that can be reached through the node. It decides which node is expanded next.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from solitaire_agents.search.endings import NO_MOVE, Breadth
from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.bits import highest, without
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, F, generic, jitable
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
grow: Any = UNBOUND
score: Any = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND
worth_trying: Any = UNBOUND
never_delays: bool = UNBOUND

CERTAIN = 1000.0
"""The log odds given to a won game. A lost game gets the negative of this."""
DETOUR_PENALTY = 1e-4
"""How much lower, in log odds, the promise of an ending's ancestors is than the score of the ending itself."""


def _record(**fields: Any) -> np.dtype:
    return np.dtype((np.record, list(fields.items())))


NODE = _record(parent=np.int64, action=np.int64, untried=np.int64, turning=np.int64, promise=np.float64)
ENDING = _record(node=np.int64, action=np.int64, log_odds=np.float64)
FOUND = _record(nodes=np.int64, endings=np.int64, best=np.int64)


class Scorer(Protocol):
    """Scores afterstates, which are the positions just before a hidden card is revealed."""

    def bindings(self) -> dict[str, Any]:
        """Return the functions and values to compile into the search, by name.

        They must include the jitable functions `score(scratch, table) -> log odds` and `start_afresh(scratch)`.
        """

    def new_scratch(self) -> Any:
        """Return new working memory for one thread."""


class Tree(NamedTuple):
    """One thread's working memory for searching a turn. Each node is reached from its parent by one action."""

    tables: np.ndarray
    nodes: np.ndarray
    endings: np.ndarray
    found: np.ndarray
    """A single record that holds the number of nodes, the number of endings, and the index of the best ending."""
    seen: np.ndarray
    afterstate: np.ndarray
    """An array of one table, in which each ending's afterstate is built for the scorer."""
    breadth: Breadth
    scratch: Any


def new_tree(ruleset: Ruleset, scorer: Scorer, breadth: Breadth) -> Tree:
    size = max(breadth.positions, breadth.room)
    key_bits = max(breadth.positions.bit_length() + 3, breadth.room.bit_length() + 1)
    return Tree(
        tables=np.empty(size, ruleset.game.TABLE),
        nodes=np.empty(size, NODE),
        endings=np.empty(size * ruleset.action_count, ENDING),
        found=np.zeros(1, FOUND),
        seen=new_transpositions(key_bits),
        afterstate=ruleset.blank.copy(),
        breadth=breadth,
        scratch=scorer.new_scratch(),
    )


def search_kernel(ruleset: Ruleset, turns: Turns, hints: Hints, scorer: Scorer, function: F) -> F:
    """Compile a generic function that calls `explore`, for this ruleset and scorer."""
    return ruleset.kernel(
        function,
        grow=grow_nearest_first if hints.never_delays else grow_most_promising_first,
        worth_trying=hints.worth_trying,
        never_delays=hints.never_delays,
        **turns._asdict(),
        **scorer.bindings(),
    )


@generic
def explore(tree: Tree, deck: np.ndarray) -> None:
    """Build the tree of moves from `tree.tables[0]`, and score each move that reveals a card, and each game end."""
    reset_tree(tree)
    has_grown = True
    while has_grown:
        newest = tree.found[0].nodes - 1
        add_endings(tree, deck, newest)
        pass_promise_up(tree.nodes, newest)
        has_grown = grow(tree, deck, newest)


@generic
def grow_nearest_first(tree: Tree, deck: np.ndarray, newest: int) -> bool:
    """Add one node in breadth-first order, and return whether a node was added.

    This order is used when `Hints.never_delays` is set. Most positions then have no ending of their own, so there are
    no scores to guide a best-first search.
    """
    node = max(tree.nodes[newest].parent, 0)
    while node < tree.found[0].nodes and has_room(tree):
        if not tree.nodes[node].untried:
            node += 1
        elif try_next_move(tree, deck, node):
            return True
    return False


@generic
def grow_most_promising_first(tree: Tree, deck: np.ndarray, newest: int) -> bool:
    """Add one node in best-first order, and return whether a node was added.

    Digging into a pile often looks bad until the digging is finished. So the search follows each line greedily to its
    end, and only then starts a new line from the most promising node so far.
    """
    node = newest
    while has_room(tree):
        if not tree.nodes[node].untried:
            node = most_promising(tree.nodes[: tree.found[0].nodes])
            if node < 0 or tree.nodes[node].promise < best_log_odds(tree) - tree.breadth.search_margin:
                return False
        if try_next_move(tree, deck, node):
            return True
    return False


@jitable
def has_room(tree: Tree) -> bool:
    """Return whether another node may be added. The limit is higher while every ending found so far loses."""
    count = tree.found[0].nodes
    return count < tree.breadth.positions or (count < tree.breadth.room and best_log_odds(tree) <= -CERTAIN)


@jitable
def best_log_odds(tree: Tree) -> float:
    return tree.endings[tree.found[0].best].log_odds if tree.found[0].endings else -np.inf


@jitable
def reset_tree(tree: Tree) -> None:
    forget_all(tree.seen)
    found = tree.found[0]
    found.nodes = 1
    found.endings = found.best = 0
    tree.nodes[0].parent = -1
    tree.nodes[0].promise = 0.0


@generic
def try_next_move(tree: Tree, deck: np.ndarray, node: int) -> bool:
    """Play one of the node's untried moves, and add the result as a child unless that position is already in the tree.

    Return whether a child was added.
    """
    tables, nodes = tree.tables, tree.nodes
    child = tree.found[0].nodes
    action = highest(nodes[node].untried)
    nodes[node].untried = without(nodes[node].untried, action)
    tables[child] = tables[node]
    game.apply(tables[child], deck, action)
    if not is_new(tree.seen, game.key(tables[child])):
        return False
    nodes[child].parent = node
    nodes[child].action = action
    nodes[child].promise = nodes[node].promise
    tree.found[0].nodes += 1
    return True


@generic
def add_endings(tree: Tree, deck: np.ndarray, node: int) -> None:
    """Score this node's endings (its moves that reveal a card), and set its search priority, `promise`, to the best.

    A node with no endings keeps the promise that it inherited from its parent.
    """
    table = tree.tables[node]
    here = tree.nodes[node]
    moves = worth_trying(table, game.legal(table))
    here.turning = turns_up(table, moves)
    here.untried = moves & ~here.turning
    if not moves:
        here.promise = CERTAIN if is_won(table) else -CERTAIN
        add_ending(tree, node, NO_MOVE, here.promise)
        return

    unscored = here.turning
    if never_delays and node:  # Delaying a revealing move never helps, so skip those that the parent had.
        unscored &= ~tree.nodes[here.parent].turning
    if unscored:
        here.promise = -np.inf
    while unscored:
        action = highest(unscored)
        unscored = without(unscored, action)
        log_odds = score_ending(tree, deck, node, action)
        here.promise = max(here.promise, log_odds)
        add_ending(tree, node, action, log_odds)


@jitable
def add_ending(tree: Tree, node: int, action: int, log_odds: float) -> None:
    found = tree.found[0]
    if log_odds > best_log_odds(tree):
        found.best = found.endings
    ending = tree.endings[found.endings]
    ending.node = node
    ending.action = action
    ending.log_odds = log_odds
    found.endings += 1


@generic
def score_ending(tree: Tree, deck: np.ndarray, node: int, action: int) -> float:
    tree.afterstate[0] = tree.tables[node]
    begin_move(tree.afterstate[0], deck, action)
    return score(tree.scratch, tree.afterstate[0])


@jitable
def pass_promise_up(nodes: np.ndarray, node: int) -> None:
    """Raise the search priority (`promise`) of each ancestor to just below the node's, so its other moves get tried."""
    promise = nodes[node].promise - DETOUR_PENALTY
    parent = nodes[node].parent
    while parent >= 0 and nodes[parent].promise < promise:
        nodes[parent].promise = promise
        parent = nodes[parent].parent


@jitable
def most_promising(nodes: np.ndarray) -> int:
    """Return the most promising node that has an untried move, or -1 if there is none."""
    chosen, promise = -1, -np.inf
    for node in range(len(nodes)):
        if nodes[node].untried and nodes[node].promise > promise:
            chosen, promise = node, nodes[node].promise
    return chosen


@jitable
def first_action(tree: Tree, ending: Any) -> int:
    """Return the first move on the path from the root to this ending."""
    node, action = ending.node, ending.action
    while node != 0:
        node, action = tree.nodes[node].parent, tree.nodes[node].action
    return action

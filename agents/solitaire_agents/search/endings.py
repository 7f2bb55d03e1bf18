"""Finds the best ways to end a turn, for any game and any compiled scorer. No card of the deck is read."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_agents.search.turn import Guide
from solitaire_env.core.bits import highest, without
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, F, generic, jitable, thin
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
score: Any = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND
worth_trying: Any = UNBOUND
never_delays: bool = UNBOUND

NO_MOVE = -1
"""The move of an ending in which the game is over."""
CERTAIN = 1000.0
"""The log odds of a game that is won."""
DETOUR = 1e-4


def _record(**fields: Any) -> np.dtype:
    return np.dtype((np.record, list(fields.items())))


NODE = _record(parent=np.int64, action=np.int64, untried=np.int64, turning=np.int64, promise=np.float64)
ENDING = _record(node=np.int64, action=np.int64, log_odds=np.float64)
FOUND = _record(nodes=np.int64, endings=np.int64, best=np.int64)


class Scorer(Protocol):
    """Judges positions in which a card is about to be turned up."""

    def bindings(self) -> dict[str, Any]:
        """The jitable `score(scratch, table) -> log odds` and `start_afresh(scratch)`, and whatever those need."""

    def new_scratch(self) -> Any:
        """One thread's."""


class Breadth(NamedTuple):
    """How thoroughly a turn is searched. Margins are in log odds, below the best ending."""

    positions: int
    search_margin: float
    """Positions that are less promising than this are not played on."""
    kept: int = 1
    """The most endings that are listed, to be looked past."""
    keep_margin: float = 0.0
    room: int = 0
    """While every ending so far is lost, the search goes on to this many positions."""


class Tree(NamedTuple):
    """One thread's scratch space: a turn's positions, each of which comes from its parent by its action."""

    tables: np.ndarray
    nodes: np.ndarray
    endings: np.ndarray
    found: np.ndarray
    """One record: how many nodes and endings there are, and which ending is best."""
    seen: np.ndarray
    afterstate: np.ndarray
    """One table: an ending as the scorer sees it, with its move begun."""
    breadth: Breadth
    scratch: Any


def new_tree(ruleset: Ruleset, scorer: Scorer, breadth: Breadth) -> Tree:
    size = max(breadth.positions, breadth.room)
    return Tree(
        np.empty(size, ruleset.game.TABLE),
        np.empty(size, NODE),
        np.empty(size * ruleset.action_count, ENDING),
        np.zeros(1, FOUND),
        new_transpositions(max(breadth.positions.bit_length() + 3, breadth.room.bit_length() + 1)),
        ruleset.blank.copy(),
        breadth,
        scorer.new_scratch(),
    )


def search_kernel(ruleset: Ruleset, guide: Guide, scorer: Scorer, function: F) -> F:
    """Compile a generic function that calls `explore`."""
    hints = guide.hints
    return ruleset.kernel(
        function,
        explore=explore_nearest_first if hints.never_delays else explore_most_promising_first,
        worth_trying=hints.worth_trying,
        never_delays=hints.never_delays,
        **guide.turns._asdict(),
        **scorer.bindings(),
    )


@thin
def explore_nearest_first(tree: Tree, deck: np.ndarray) -> None:
    """For a game that `never_delays`, where most positions have no ending to judge them by."""
    found, node = plant(tree, deck), 0
    while node < found.nodes and has_room(tree):
        if tree.nodes[node].untried:
            grow(tree, deck, node)
        else:
            node += 1


@thin
def explore_most_promising_first(tree: Tree, deck: np.ndarray) -> None:
    """Digging into a pile often looks bad until it is done. So each line is played greedily to its end, and the next
    one branches off at the most promising position so far.
    """
    found, node = plant(tree, deck), 0
    while has_room(tree):
        if not tree.nodes[node].untried:
            node = most_promising(tree.nodes[: found.nodes])
            if node < 0 or tree.nodes[node].promise < best_log_odds(tree) - tree.breadth.search_margin:
                return
        node = grow(tree, deck, node)


@jitable
def has_room(tree: Tree) -> bool:
    count = tree.found[0].nodes
    return count < tree.breadth.positions or (count < tree.breadth.room and best_log_odds(tree) <= -CERTAIN)


@jitable
def best_log_odds(tree: Tree) -> float:
    return tree.endings[tree.found[0].best].log_odds if tree.found[0].endings else -np.inf


@thin
def plant(tree: Tree, deck: np.ndarray) -> Any:
    """Start a tree at `tree.tables[0]`, and return its record of what is found."""
    forget_all(tree.seen)
    found, root = tree.found[0], tree.nodes[0]
    found.nodes, found.endings, found.best = 1, 0, 0
    root.parent, root.promise = -1, 0.0
    add_endings(tree, deck, 0)
    return found


@thin
def grow(tree: Tree, deck: np.ndarray, node: int) -> int:
    """Try a node's next move. Return the new node, or the same one if that position has been met before."""
    tables, nodes, child = tree.tables, tree.nodes, tree.found[0].nodes
    action = highest(nodes[node].untried)
    nodes[node].untried = without(nodes[node].untried, action)
    tables[child] = tables[node]
    game.apply(tables[child], deck, action)
    if not is_new(tree.seen, game.key(tables[child])):
        return node
    nodes[child].parent, nodes[child].action, nodes[child].promise = node, action, nodes[node].promise
    tree.found[0].nodes += 1
    add_endings(tree, deck, child)
    pass_promise_up(nodes, child)
    return child


@generic
def add_endings(tree: Tree, deck: np.ndarray, node: int) -> None:
    """Score a node's endings. The best of them is its promise; with none, it keeps its parent's."""
    table, here, found = tree.tables[node], tree.nodes[node], tree.found[0]
    moves, first = worth_trying(table, game.legal(table)), found.endings
    unscored = here.turning = turns_up(table, moves)
    here.untried = moves & ~here.turning
    if never_delays and node:
        unscored &= ~tree.nodes[here.parent].turning
    while unscored or (not moves and found.endings == first):
        ending = tree.endings[found.endings]
        ending.node, ending.action = node, highest(unscored)  # NO_MOVE if there is none.
        if moves:
            unscored = without(unscored, ending.action)
            ending.log_odds = score_ending(tree, deck, ending)
        else:
            ending.log_odds = CERTAIN if is_won(table) else -CERTAIN
        if found.endings == first or ending.log_odds > here.promise:
            here.promise = ending.log_odds
        if ending.log_odds > best_log_odds(tree):
            found.best = found.endings
        found.endings += 1


@thin
def score_ending(tree: Tree, deck: np.ndarray, ending: Any) -> float:
    tree.afterstate[0] = tree.tables[ending.node]
    begin_move(tree.afterstate[0], deck, ending.action)
    return score(tree.scratch, tree.afterstate[0])


@jitable
def pass_promise_up(nodes: np.ndarray, node: int) -> None:
    """The positions on the way to a good ending are worth another try, though a little less than the ending itself."""
    promise, parent = nodes[node].promise - DETOUR, nodes[node].parent
    while parent >= 0 and nodes[parent].promise < promise:
        nodes[parent].promise, parent = promise, nodes[parent].parent


@jitable
def most_promising(nodes: np.ndarray) -> int:
    """The most promising node that has a move left to try, or -1."""
    chosen, promise = -1, -np.inf
    for node in range(len(nodes)):
        if nodes[node].untried and nodes[node].promise > promise:
            chosen, promise = node, nodes[node].promise
    return chosen


@jitable
def first_action(tree: Tree, ending: Any) -> int:
    """The move that starts towards an ending."""
    node, action = ending.node, ending.action
    while node != 0:
        node, action = tree.nodes[node].parent, tree.nodes[node].action
    return action

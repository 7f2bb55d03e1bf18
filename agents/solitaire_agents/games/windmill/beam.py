"""Beam search for Windmill with every card visible. It can find a win, but can never prove a loss.

Each level of the search is one turn: the moves up to and including the next draw. Only the highest-scoring positions of
each level are kept.
"""

from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.games.windmill.beam_tree import DRAW, TurnTree, explore, new_turn_tree
from solitaire_agents.search.depth_first import UNKNOWN, WON
from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_env.core.bits import has
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, generic, jitable
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
score: Any = UNBOUND
"""A function `(scratch, table) -> float` that scores a position just before a draw. Higher is better."""

TURN_SIZE = 512
MAX_LEVELS = 128


class Beam(NamedTuple):
    """The working memory of a beam search. A *place* is an index into one level of the beam."""

    tables: np.ndarray
    """Two rows of tables: the level being expanded, and the next level."""
    scores: np.ndarray
    heap: np.ndarray
    """The places of the next level, as a min-heap with the lowest score first."""
    parents: np.ndarray
    """For each level and place, the place in the previous level that the position came from."""
    nodes: np.ndarray
    """For each level and place, the node of the parent's turn tree at which the draw was made."""
    seen: np.ndarray
    turn: TurnTree


def new_beam(ruleset: Ruleset, width: int) -> Beam:
    tables = ruleset.blank.repeat(2 * width).reshape(2, width)
    parents, nodes = np.zeros((2, MAX_LEVELS, width), np.int32)
    seen = new_transpositions(min(width.bit_length() + 7, 22))
    return Beam(
        tables, np.zeros(width), np.zeros(width, np.int32), parents, nodes, seen, new_turn_tree(ruleset, TURN_SIZE)
    )


@jitable
def sift_down(heap: np.ndarray, scores: np.ndarray) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and scores[heap[child + 1]] < scores[heap[child]]:
            child += 1
        if scores[heap[at]] <= scores[heap[child]]:
            break
        heap[at], heap[child] = heap[child], heap[at]
        at = child


@generic
def sweep(
    beam: Beam, scratch: Any, start: np.ndarray, deck: np.ndarray, budget: int, line: np.ndarray
) -> tuple[int, int]:
    """Run one beam search from `start[0]`, and return the verdict (WON or UNKNOWN) and the remaining budget.

    If the verdict is WON, the winning moves are written to `line`.
    """
    turn, scores, heap = beam.turn, beam.scores, beam.heap
    beam.tables[0, 0] = start[0]
    scores[0] = 0
    for level in range(MAX_LEVELS):
        here, after = beam.tables[level & 1], beam.tables[~level & 1]
        forget_all(beam.seen)
        for place in range(len(heap)):
            heap[place], scores[place] = place, -np.inf
            after[place].moves = -1
        for place in range(len(heap) if level else 1):
            if here[place].moves < 0:
                continue
            turn.tables[0] = here[place]
            count = explore(turn, deck)
            budget -= count
            if budget < 0:
                return UNKNOWN, 0
            for node in range(count):
                table = turn.tables[node]
                if is_won(table):
                    beam.parents[level, 0], beam.nodes[level, 0] = place, node
                    retrace(beam, level, start, deck, line)
                    return WON, budget
                if has(game.legal(table), DRAW) and is_new(beam.seen, game.key(table)):
                    value = score(scratch, table)
                    worst = heap[0]
                    if value > scores[worst]:
                        after[worst], scores[worst] = table, value
                        game.apply(after[worst], deck, DRAW)
                        beam.parents[level, worst], beam.nodes[level, worst] = place, node
                        sift_down(heap, scores)
    return UNKNOWN, budget


@generic
def retrace(beam: Beam, last_level: int, start: np.ndarray, deck: np.ndarray, line: np.ndarray) -> None:
    """Write the winning moves to `line`, by replaying the path that leads to index 0 of the beam's last level."""
    turn, place = beam.turn, 0
    for level in range(last_level, -1, -1):
        beam.nodes[level, 0], place = beam.nodes[level, place], beam.parents[level, place]
    turn.tables[0], moves = start[0], 0
    for level in range(last_level + 1):
        explore(turn, deck)
        node = end = beam.nodes[level, 0]
        while node:
            node = turn.parents[node]
            moves = moves + 1
        node, at = end, moves
        while node:
            at -= 1
            line[at], node = turn.actions[node], turn.parents[node]
        line[moves] = DRAW if level < last_level else -1
        if level < last_level:
            turn.tables[0] = turn.tables[end]
            moves = moves + 1
            game.apply(turn.tables[0], deck, DRAW)

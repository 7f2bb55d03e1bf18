"""Exhaustive depth-first search with every card in view, for any game."""

from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_env.bits import has
from solitaire_env.engine import is_won
from solitaire_env.game import MAX_MOVES, Game, Table
from solitaire_env.jit import UNBOUND, generic, jitable
from solitaire_env.records import VERDICTS
from solitaire_env.ruleset import Ruleset

game: Game = UNBOUND
policy: Any = UNBOUND
"""Picks the move to try next from the untried ones."""
prune: Any = UNBOUND
"""`(table, legal) -> actions`: some of the legal actions, of which one wins if any does."""
is_dead: Any = UNBOUND
"""`(judge, table) -> bool`: true only if the position cannot be won."""

LOST, WON, UNKNOWN = map(VERDICTS.index, ("lost", "won", "unknown"))


class Stack(NamedTuple):
    tables: np.ndarray
    untried: np.ndarray
    seen: np.ndarray


def new_stack(ruleset: Ruleset, memory_bits: int) -> Stack:
    seen = new_transpositions(memory_bits)
    return Stack(np.empty(MAX_MOVES + 1, ruleset.game.TABLE), np.zeros(MAX_MOVES + 1, np.int64), seen)


@jitable
def prune_nothing(table: Table, legal: int) -> int:
    return legal


@jitable
def never_dead(judge: Any, table: Table) -> bool:
    return False


@generic
def search(stack: Stack, judge: Any, deck: np.ndarray, budget: int, line: np.ndarray) -> tuple[int, int]:
    """Search from `stack.tables[0]`. Return the verdict and what is left of the budget. A won `line` ends at a -1."""
    tables, untried, seen = stack
    forget_all(seen)
    untried[0] = prune(tables[0], game.legal(tables[0]))
    depth, branched = 0, False
    while depth >= 0:
        if is_won(tables[depth]):
            line[depth] = -1
            return WON, budget
        if not untried[depth]:
            depth -= 1
            continue
        if budget == 0:
            return UNKNOWN, 0
        budget -= 1
        action = policy(tables[depth], untried[depth], np.uint64(0))
        if not (0 <= action < len(game.ACTIONS) and has(untried[depth], action)):
            raise ValueError("the game's heuristic chose an action that it was not offered")
        untried[depth] ^= 1 << action
        branched |= untried[depth] != 0
        line[depth] = action
        tables[depth + 1] = tables[depth]
        game.apply(tables[depth + 1], deck, action)
        # No game repeats a position, so one that was met before has failed. None can recur before the first choice.
        if not branched or is_new(seen, game.key(tables[depth + 1])):
            depth += 1
            untried[depth] = 0 if is_dead(judge, tables[depth]) else prune(tables[depth], game.legal(tables[depth]))
    return LOST, budget


@generic
def search_undecided(
    stack: Stack,
    judge: Any,
    tables: np.ndarray,
    decks: np.ndarray,
    verdicts: np.ndarray,
    budgets: np.ndarray,
    lines: np.ndarray,
) -> None:
    for i in range(len(tables)):
        if verdicts[i] == UNKNOWN:
            stack.tables[0] = tables[i]
            verdicts[i], budgets[i] = search(stack, judge, decks[i], budgets[i], lines[i])

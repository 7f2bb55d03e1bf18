"""Exhaustive depth-first search for any game, with every card visible.

The globals below are placeholders. `Ruleset.kernel` fills them in when it compiles the search for a game.
"""

from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.transpositions import forget_all, is_new, new_transpositions
from solitaire_env.core.bits import without
from solitaire_env.core.engine import is_among
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import ENDLESS, MAX_MOVES, Game, Table, is_won
from solitaire_env.core.jit import UNBOUND, generic, jitable
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import VERDICTS

game: Game = UNBOUND
policy: Any = UNBOUND
"""A function `(table, untried, noise) -> action` that picks the next move to try."""
prune: Any = UNBOUND
"""A function `(table, legal) -> actions` that returns the moves to search. If any legal move wins, one of these must.
"""
is_dead: Any = UNBOUND
"""A function `(scratch, table) -> bool` that may return True only for a position that cannot be won.

`scratch` is the working memory that the caller passed to the search.
"""

LOST, WON, UNKNOWN = map(VERDICTS.index, ("lost", "won", "unknown"))


class Stack(NamedTuple):
    """The search's working memory: the table and the untried moves at each depth, and the set of visited positions."""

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
def never_dead(scratch: Any, table: Table) -> bool:
    return False


@generic
def search(stack: Stack, scratch: Any, deck: np.ndarray, budget: int, line: np.ndarray) -> tuple[int, int]:
    """Search from `stack.tables[0]`, and return the verdict and the remaining budget of positions.

    If the verdict is WON, `line` holds the winning moves, followed by -1.
    """
    forget_all(stack.seen)
    return descend(stack, scratch, deck, budget, line, np.uint64(0), False)


@generic
def descend(
    stack: Stack, scratch: Any, deck: np.ndarray, budget: int, line: np.ndarray, noise: np.uint64, branched: bool
) -> tuple[int, int]:
    """Search like `search`, but skip the positions that are already in `stack.seen`.

    If the budget runs out, `line` holds the moves to the position where the search stopped.

    `branched` says whether the search has already had a choice of moves. A fresh search cannot reach a position twice
    before its first choice, so it does not look positions up until then.
    """
    tables, untried, seen = stack
    untried[0] = prune(tables[0], game.legal(tables[0]))
    depth = 0
    while depth >= 0:
        if is_won(tables[depth]):
            line[depth] = -1
            return WON, budget
        if not untried[depth]:
            depth -= 1
            continue
        if budget == 0:
            line[depth] = -1
            return UNKNOWN, 0
        if depth == MAX_MOVES:
            raise InputError(ENDLESS)
        budget -= 1
        action = policy(tables[depth], untried[depth], noise)
        if not is_among(untried[depth], action):
            raise InputError("the game's heuristic chose an action that it was not offered: return one from `legal`")
        untried[depth] = without(untried[depth], action)
        branched |= untried[depth] != 0
        line[depth] = action
        tables[depth + 1] = tables[depth]
        game.apply(tables[depth + 1], deck, action)
        # No position can repeat within an episode, so a position that was visited before has already failed.
        if not branched or is_new(seen, game.key(tables[depth + 1])):
            depth += 1
            is_over = is_dead(scratch, tables[depth])
            untried[depth] = 0 if is_over else prune(tables[depth], game.legal(tables[depth]))
    return LOST, budget


@generic
def search_undecided(
    stack: Stack,
    scratch: Any,
    tables: np.ndarray,
    decks: np.ndarray,
    verdicts: np.ndarray,
    budgets: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Run `search` on each table whose verdict is UNKNOWN, updating its verdict, budget and line in place."""
    for i in range(len(tables)):
        if verdicts[i] == UNKNOWN:
            stack.tables[0] = tables[i]
            verdicts[i], budgets[i] = search(stack, scratch, decks[i], budgets[i], lines[i])

"""The general solver, which decides whether a deal can be won with every card visible.

It uses depth-first search. A game's kit can supply a move order and a pruning rule, or replace the search entirely.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.depth_first import UNKNOWN, WON, never_dead, new_stack, prune_nothing, search_undecided
from solitaire_env.core.checks import whole_count
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import MAX_MOVES
from solitaire_env.core.ruleset import Ruleset

MAX_BUDGET = 10**12


class Solutions(NamedTuple):
    """The solver's results for a batch of positions, with one row per position."""

    verdicts: np.ndarray
    """WON, LOST or UNKNOWN."""
    budgets: np.ndarray
    """The number of positions that the solver may still visit."""
    lines: np.ndarray
    """The winning moves, followed by -1."""


class Solver:
    """Decides whether positions can be won with every card visible, by depth-first search.

    To write a solver for your own game, subclass this class and override `decide`. You may also override the class
    attributes.

    Args:
        ruleset: The game and its rule options.
        budget: The most positions to visit for each deal. The default is `default_budget`.
        order: A jitable function `(table, untried, noise) -> action` that picks the next move to try.
        prune: A jitable function `(table, legal) -> actions` that returns the moves to search. If any legal move wins,
            one of the returned moves must win.
    """

    default_budget = 10_000_000
    """The most positions to visit for each deal, if the caller gives no budget."""
    memory_bits = 22
    """Sets the size of the cache of visited positions, which holds `2**memory_bits` keys of 8 bytes each."""
    chunk_size = 64
    """The number of deals that a worker solves in one batch."""
    is_quick = False
    """Whether the solver is fast enough for `evaluate` to run it by default, to report the upper bound."""

    def __init__(
        self,
        ruleset: Ruleset,
        budget: int | None = None,
        order: Callable[..., int] = greedy,
        prune: Callable[..., int] = prune_nothing,
    ) -> None:
        self.ruleset, self.order, self.prune = ruleset, order, prune
        self.budget = self.default_budget if budget is None else whole_count("budget", budget, 1, MAX_BUDGET)

    def solve(self, tables: np.ndarray, decks: np.ndarray) -> Solutions:
        """Solve a batch of positions.

        Args:
            tables: The public game states.
            decks: The order of the hidden cards, with one row per table.

        Returns:
            A named tuple of three arrays with one row per table: `verdicts` (`WON`, `LOST` or `UNKNOWN`), `budgets`
            (the unused budget) and `lines` (the winning moves, followed by -1).
        """
        count = len(tables)
        found = Solutions(
            np.full(count, UNKNOWN, np.int8), np.full(count, self.budget), np.empty((count, MAX_MOVES + 1), np.int8)
        )
        self.decide(tables, decks, found)
        found.lines[found.verdicts != WON, 0] = -1
        return found

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        """Work out the verdicts and write them to `found`. Override this method in a game's own solver.

        Args:
            tables: The public game states.
            decks: The order of the hidden cards, with one row per table.
            found: The arrays that `solve` will return, to be updated in place. Every verdict starts as `UNKNOWN`.
        """
        self.search(tables, decks, found, self.order, self.prune)

    def search(
        self,
        tables: np.ndarray,
        decks: np.ndarray,
        found: Solutions,
        order: Callable[..., int],
        prune: Callable[..., int],
        is_dead: Callable[..., bool] = never_dead,
        scratch: Any = None,
    ) -> None:
        """Run depth-first search on each position whose verdict is still `UNKNOWN`, and update `found` in place.

        Args:
            tables: The public game states.
            decks: The order of the hidden cards, with one row per table.
            found: The verdicts, remaining budgets and winning moves so far.
            order: A jitable function `(table, untried, noise) -> action` that picks the next move to try.
            prune: A jitable function `(table, legal) -> actions` that returns the moves to search.
            is_dead: A jitable function `(scratch, table) -> bool` that may return True only for a position that cannot
                be won. The search does not expand such a position.
            scratch: Working memory that is passed to `is_dead`.
        """
        if (found.verdicts == UNKNOWN).any():
            search = self.ruleset.kernel(search_undecided, policy=order, prune=prune, is_dead=is_dead)
            search(new_stack(self.ruleset, self.memory_bits), scratch, tables, decks, *found)

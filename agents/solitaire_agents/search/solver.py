"""The solver for any game: depth-first search, which a game's kit may guide, prune or replace."""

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
    verdicts: np.ndarray
    budgets: np.ndarray
    """How many more positions each may visit."""
    lines: np.ndarray
    """The moves that win, up to a -1."""


class Solver:
    """A game's own solver is a subclass that overrides `decide`, and any of the numbers here."""

    default_budget = 10_000_000
    memory_bits = 22
    """The transposition table holds 2**memory_bits keys of 8 bytes."""
    chunk_size = 64
    is_quick = False
    """Whether evaluations solve their deals unasked."""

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
        """Each table's verdict with its deck in view, the budget that is left, and the moves that win."""
        count = len(tables)
        found = Solutions(
            np.full(count, UNKNOWN, np.int8), np.full(count, self.budget), np.empty((count, MAX_MOVES + 1), np.int8)
        )
        self.decide(tables, decks, found)
        found.lines[found.verdicts != WON, 0] = -1
        return found

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        """Fill in `found`, whose verdicts are all UNKNOWN at first."""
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
        """Search depth first wherever the verdict is UNKNOWN. `depth_first` explains the functions."""
        if (found.verdicts == UNKNOWN).any():
            search = self.ruleset.kernel(search_undecided, policy=order, prune=prune, is_dead=is_dead)
            search(new_stack(self.ruleset, self.memory_bits), scratch, tables, decks, *found)

"""The solver for any game: depth-first search, with the game's own `heuristic` and `prune` if it has them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.depth_first import UNKNOWN, WON, never_dead, new_stack, prune_nothing, search_undecided
from solitaire_env.checks import whole_number
from solitaire_env.engine import greedy
from solitaire_env.game import MAX_MOVES
from solitaire_env.ruleset import Ruleset

MAX_BUDGET = 10**12


class Solutions(NamedTuple):
    verdicts: np.ndarray
    budgets: np.ndarray
    """How many more positions each may visit."""
    lines: np.ndarray
    """The moves that win, up to a -1."""


class Solver:
    default_budget = 10_000_000
    memory_bits = 22
    """The transposition table holds 2**memory_bits keys of 8 bytes."""
    chunk_size = 64
    is_quick = False
    """Whether evaluations solve their deals unasked."""

    def __init__(self, ruleset: Ruleset, budget: int | None = None) -> None:
        self.ruleset = ruleset
        self.budget = self.default_budget if budget is None else whole_number("budget", budget, 1, MAX_BUDGET)

    def solve(self, tables: np.ndarray, decks: np.ndarray) -> Solutions:
        count = len(tables)
        found = Solutions(
            np.full(count, UNKNOWN, np.int8), np.full(count, self.budget), np.empty((count, MAX_MOVES + 1), np.int8)
        )
        self._decide(tables, decks, found)
        found.lines[found.verdicts != WON, 0] = -1
        return found

    def _decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        game = self.ruleset.game
        self._search(tables, decks, found, getattr(game, "heuristic", greedy), getattr(game, "prune", prune_nothing))

    def _search(
        self,
        tables: np.ndarray,
        decks: np.ndarray,
        found: Solutions,
        order: Callable[..., int],
        prune: Callable[..., int],
        is_dead: Callable[..., bool] = never_dead,
        judge: Any = None,
    ) -> None:
        if (found.verdicts == UNKNOWN).any():
            search = self.ruleset.kernel(search_undecided, policy=order, prune=prune, is_dead=is_dead)
            search(new_stack(self.ruleset, self.memory_bits), judge, tables, decks, *found)

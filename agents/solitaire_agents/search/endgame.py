"""Solves endgames exactly.

An *endgame* is a position in which the order of the hidden cards no longer matters, for example because only one card
is hidden. The player then knows as much as the solver, so a fair agent may use the solver's answer.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.depth_first import UNKNOWN, WON
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_agents.search.turn import Hints
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import Table, count_unseen
from solitaire_env.core.jit import jitable
from solitaire_env.core.ruleset import Ruleset

QUICK_BUDGET, FULL_BUDGET = 50_000, 2_000_000


class QuickSolver(Solver):
    """A small depth-first solver that starts quickly and decides nearly every endgame."""

    memory_bits = 15

    def __init__(self, ruleset: Ruleset, hints: Hints) -> None:
        super().__init__(ruleset, QUICK_BUDGET)
        self._hints = hints

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        self.search(tables, decks, found, greedy, self._hints.worth_trying, _once_all_is_seen(self._hints.is_dead))


class Endgames(NamedTuple):
    """Solves endgames exactly. An endgame is a position in which the order of the hidden cards no longer matters."""

    ruleset: Ruleset
    hints: Hints
    make_solver: Callable[[Ruleset, int], Solver]
    """Creates the game's full solver from a ruleset and a budget, for endgames that `QuickSolver` cannot decide."""

    def solve(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return two arrays: each table's result (1 won, 0 lost, NaN undecided), and its winning move (or -1)."""
        decks = self.ruleset.sampled_packs(tables, np.zeros(len(tables), np.uint64))  # The order does not matter.
        verdicts, _, lines = QuickSolver(self.ruleset, self.hints).solve(tables, decks)
        hard = np.flatnonzero(verdicts == UNKNOWN)
        if len(hard):
            solver = self.make_solver(self.ruleset, FULL_BUDGET)
            verdicts[hard], _, lines[hard] = solver.solve(tables.take(hard), decks[hard])
        return np.where(verdicts == UNKNOWN, np.nan, verdicts == WON), lines[:, 0]

    def move_chances(self, tables: np.ndarray) -> np.ndarray:
        """Return the result after each action, with one row per table: 1 won, 0 lost, NaN illegal or undecided."""
        rows, actions = self.ruleset.legal_moves(tables)
        outcomes = self.ruleset.outcomes(tables.take(rows), actions)
        of_outcomes, _ = self.solve(outcomes.tables)
        chances = np.full((len(tables), self.ruleset.action_count), np.nan)
        chances[rows, actions] = outcomes.means(of_outcomes)
        return chances


@functools.cache
def _once_all_is_seen(is_dead: Callable[[Any, Table], bool]) -> Callable[[Any, Table], bool]:
    """Wrap `is_dead` so that it is called only when no card is hidden."""

    @jitable
    def is_dead_with_all_seen(unused: Any, table: Table) -> bool:
        return count_unseen(table) == 0 and is_dead(unused, table)

    return is_dead_with_all_seen

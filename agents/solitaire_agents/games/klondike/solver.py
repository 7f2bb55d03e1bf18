"""Klondike's solver, which runs many short depth-first searches. docs/solver.md explains why it is sound."""

import bisect

import numpy as np

from solitaire_agents.core.agent import random
from solitaire_agents.games.klondike.pruning import moves_that_matter
from solitaire_agents.games.klondike.turns import turns_up
from solitaire_agents.search.attempts import Attempts
from solitaire_agents.search.depth_first import LOST, UNKNOWN
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_env.core.bits import splitmix
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.rules import ONE_BY_ONE

FIRST_ATTEMPT, GROWTH = 2000, 1.05  # The first attempt's budget in positions, and its growth factor per attempt.


@jitable
def turning_up_first(table: Table, untried: int, noise: np.uint64) -> int:
    """Choose a random untried move, preferring the moves that reveal a card."""
    return random(table, turns_up(table, untried) or untried, splitmix(noise, untried))


class KlondikeSolver(Solver):
    default_budget = 20_000_000
    chunk_size = 32

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        real, easier = (Attempts(self.ruleset, self.memory_bits, turning_up_first, moves_that_matter) for _ in range(2))
        for i, deck in enumerate(decks):
            real.start_deal(deck)
            easier.start_deal(deck)
            _decide_one(real, easier, tables[i : i + 1], Solutions(*(array[i : i + 1] for array in found)))


def _decide_one(real: Attempts, easier: Attempts, table: np.ndarray, found: Solutions) -> None:
    """Solve one deal, with longer and longer attempts. `table` and `found` each have a single row.

    `real` searches under the deal's own rules, and `easier` searches the same deal with `draw=1`.
    """
    size = float(FIRST_ATTEMPT)

    def attempt(attempts: Attempts, start: np.ndarray) -> int:
        verdict, used = attempts.attempt(start, min(int(size), found.budgets[0]), found.lines[0])
        found.budgets[0] -= used
        return verdict

    def is_lost_one_by_one(step: int) -> bool:
        """Return whether the position at this step of the last attempt is proved lost with `draw=1`.

        Such a position is also lost with `draw=3`, and the proof is much faster with `draw=1`.
        """
        start = real.path[step : step + 1].copy()
        start["draw"] = ONE_BY_ONE
        return attempt(easier, start) == LOST

    while found.verdicts[0] == UNKNOWN and found.budgets[0] > 0:
        found.verdicts[0] = attempt(real, table)
        if found.verdicts[0] == UNKNOWN and table[0].draw != ONE_BY_ONE:
            first_lost = bisect.bisect_left(range(len(real.path)), True, key=is_lost_one_by_one)
            if first_lost == 0:
                found.verdicts[0] = LOST
            elif first_lost < len(real.path):
                real.note_lost(real.path[first_lost : first_lost + 1])
        size *= GROWTH

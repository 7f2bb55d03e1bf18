"""Eagle Wing's solver. docs/solver.md explains why each of its passes is sound."""

import numpy as np

from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON, prune_nothing
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_env.core.bits import highest, only
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.eagle_wing.rules import OPTIONAL, PLAY, REQUIRED


@jitable
def play_at_once(table: Table, legal: int) -> int:
    """A pruning rule: if a card can go to a foundation, search only that move."""
    return only(highest(legal)) if highest(legal) >= PLAY else legal


@jitable
def play_at_once_until_the_body_opens(table: Table, legal: int) -> int:
    return play_at_once(table, legal) if table.body_size > 1 else legal


class EagleWingSolver(Solver):
    default_budget = 1_000_000_000
    memory_bits = 18
    chunk_size = 4096
    is_quick = True

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        # First solve the easier game in which gaps may stay open. There, playing a card at once is always safe.
        # A deal that is lost in the easier game is also lost when gaps must be refilled.
        relaxed = tables.copy()
        relaxed["refill"] = OPTIONAL
        self.search(relaxed, decks, found, greedy, play_at_once)

        undecided = (found.verdicts == WON) & (tables["refill"] == REQUIRED)
        # Search the remaining deals under the real rules, pruning less each time. Only the last pass proves a loss.
        for prune in (play_at_once, play_at_once_until_the_body_opens, prune_nothing):
            found.verdicts[undecided] = UNKNOWN
            self.search(tables, decks, found, greedy, prune)
            undecided &= found.verdicts == LOST

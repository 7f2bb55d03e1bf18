"""Uses the solver to point out blunders in training, and keeps their positions to be tried again.

It shapes rewards and chooses where games start. The network still gets nothing but observations and masks.
"""

import numpy as np

from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset

BUDGET = 1000  # Enough for nearly every position; the rest get the benefit of the doubt.
KEPT = 2**17


class Blunders:
    def __init__(self, ruleset: Ruleset, rng: np.random.Generator) -> None:
        self._ruleset = ruleset
        self._solver = kit_for(ruleset).make_solver(ruleset, BUDGET)
        self._rng = rng
        self._tables = np.empty(KEPT, ruleset.game.TABLE)
        self._decks = np.empty((KEPT, ruleset.cards), np.int8)
        self.count = 0

    def find_lost(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """The games that can no longer be won."""
        doubtful = np.flatnonzero(~is_won(self._ruleset.play_out(tables, decks)))
        return doubtful[self._solver.solve(tables.take(doubtful), decks[doubtful]).verdicts == LOST]

    def remember(self, tables: np.ndarray, decks: np.ndarray) -> None:
        places = (self.count + np.arange(len(tables))) % KEPT
        self._tables[places], self._decks[places] = tables, decks
        self.count += len(tables)

    def recall(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        places = self._rng.integers(min(self.count, KEPT), size=count)
        return self._tables.take(places), self._decks[places]

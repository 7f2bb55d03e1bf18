"""Uses the solver to point out blunders in training, and keeps their positions to be tried again.

It shapes rewards and chooses where games start. The network still gets nothing but observations and masks.
"""

import numpy as np

from solitaire_agents.search.depth_first import LOST
from solitaire_agents.solver import solver_for
from solitaire_env.ruleset import Ruleset

BUDGET = 1000  # Enough for nearly every position; the rest get the benefit of the doubt.
KEPT = 2**17


class Coach:
    def __init__(self, ruleset: Ruleset, rng: np.random.Generator) -> None:
        self._ruleset, self._solver, self._rng = ruleset, solver_for(ruleset, BUDGET), rng
        self._tables, self._decks = np.empty(KEPT, ruleset.game.TABLE), np.empty((KEPT, ruleset.cards), np.int8)
        self.blunders = 0

    def find_lost(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """The games that can no longer be won."""
        self._ruleset.play_out(played := tables.copy(), decks)
        doubtful = np.flatnonzero(played["foundation_cards"] < self._ruleset.cards)
        return doubtful[self._solver.solve(tables.take(doubtful), decks[doubtful]).verdicts == LOST]

    def remember(self, tables: np.ndarray, decks: np.ndarray) -> None:
        places = (self.blunders + np.arange(len(tables))) % KEPT
        self._tables[places], self._decks[places] = tables, decks
        self.blunders += len(tables)

    def recall(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        places = self._rng.integers(min(self.blunders, KEPT), size=count)
        return self._tables.take(places), self._decks[places]

"""The search that the value networks of release 1.1 play by, so that they keep their moves. Advice never uses it."""

import numpy as np

from solitaire_agents.search.depth_first import WON
from solitaire_agents.search.endgame import QuickSolver
from solitaire_agents.search.endings import Breadth
from solitaire_agents.search.lookahead import Endings, Lookahead


class FirstLookahead(Lookahead):
    """It takes a turn with no ending in reach for even odds, and an endgame that it cannot decide for a loss."""

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        is_endgame = tables["unseen"].sum(axis=1) == 0
        found, _ = self._explore(tables, is_endgame, breadth._replace(room=0))
        found.chances[np.isnan(found.chances)] = 0.5
        if len(rows := np.flatnonzero(is_endgame[found.owners])):
            solver, decks = (
                QuickSolver(self.ruleset, self.guide.hints),
                np.zeros((len(rows), self.ruleset.cards), np.int8),
            )
            verdicts, _, lines = solver.solve(tables.take(found.owners[rows]), decks)
            found.chances[rows], found.first_actions[rows] = verdicts == WON, lines[:, 0]
        return found

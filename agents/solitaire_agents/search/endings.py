"""The ways to end a turn, as the expectimax gets them from either of its two listers.

A *turn* is all that a player can do before the next card is turned up. An *ending* is a position of the turn together
with a move that turns up a card, or else a position in which the game is over.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logit

NO_MOVE = -1


class Breadth(NamedTuple):
    """How thoroughly a turn is searched. Margins are in log odds, below the best ending.

    The batched lister reads only `positions` and `kept`.
    """

    positions: int
    """How many are played on from: in all by the compiled lister, and after each move by the batched one."""
    kept: int = 1
    """The most endings that are listed, to be looked past."""
    keep_margin: float = 0.0
    search_margin: float = 1.0
    """Positions that are less promising than this are not played on."""
    room: int = 2**10
    """While every ending so far is lost, the search goes on to this many positions."""


@dataclass(frozen=True)
class Endings:
    """Of some turns. All but the last part have a row for each ending, in the order of the turns."""

    turn_numbers: np.ndarray
    """Which of the turns it ends."""
    tables: np.ndarray
    actions: np.ndarray
    """The move that turns up a card, or NO_MOVE where the game is over."""
    lines: np.ndarray
    """The moves that lead to it from the turn's start, or only the first. NO_MOVE fills the row."""
    chances: np.ndarray
    """Its win probability, as far as that has been worked out; NaN if not at all."""
    is_partial: np.ndarray
    """For each turn: whether an ending that was left out might win, where none of these does."""

    def take(self, rows: np.ndarray) -> "Endings":
        columns = (self.turn_numbers, self.tables, self.actions, self.lines, self.chances)
        turns, tables, actions, lines, chances = (column.take(rows, axis=0) for column in columns)
        return Endings(turns, tables, actions, lines, chances, self.is_partial)

    def best_chances(self) -> np.ndarray:
        """For each turn; 0 if it has none."""
        best = np.zeros(len(self.is_partial))
        np.maximum.at(best, self.turn_numbers, np.nan_to_num(self.chances))
        return best

    def turn_chances(self) -> np.ndarray:
        """Each turn's win probability. That is its best ending's, or NaN for a loss that is not proved."""
        best = self.best_chances()
        return np.where(self.is_partial & (best == 0), np.nan, best)

    def near_best(self, margin: float) -> "Endings":
        """Without those that trail their turn's best by more than `margin`, in log odds."""
        if margin == np.inf:
            return self
        floors = logit(self.best_chances()) - margin
        trails = logit(self.chances) < floors[self.turn_numbers]
        return self.take(np.flatnonzero(~trails))


class EndingLister(Protocol):
    """All that the expectimax knows of how good positions are. It hands over only games that are still open."""

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        """The endings of each table's turn that are worth looking past."""

    def cut_off(self, tables: np.ndarray, breadth: Breadth) -> np.ndarray:
        """Each table's win probability with no look past a card; NaN if it cannot tell."""

    def estimates(self, tables: np.ndarray) -> np.ndarray:
        """The same with no search at all, for where a search leaves it unknown."""

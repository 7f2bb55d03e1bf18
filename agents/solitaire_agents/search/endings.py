"""The data types that describe the ways to end a turn.

A *turn* is the moves up to and including the next move that reveals a hidden card. An *ending* is one way to finish a
turn: a position together with a move that reveals a card, or else a position in which the game is over.

A *lister* finds the endings of a turn for the expectimax search. compiled_lister.py does so for the compiled value
networks, and batched_lister.py for a user's value function.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logit

NO_MOVE = -1


class Breadth(NamedTuple):
    """Limits on the search of one *turn*: the moves up to and including the next move that reveals a card.

    An *ending* is one way to finish the turn. Each margin is a distance below the best ending's score, in log odds.

    The batched lister uses only `positions` and `kept`.
    """

    positions: int
    """The most positions to expand: per turn in the compiled lister, and per move of the turn in the batched one."""
    kept: int = 1
    """The most endings to return as candidates for lookahead."""
    keep_margin: float = 0.0
    """Endings that trail the best by more than this are not returned."""
    search_margin: float = 1.0
    """Positions whose estimated score trails the best ending by more than this are not expanded."""
    room: int = 2**10
    """A higher limit on `positions`, which applies as long as every ending found so far loses."""


@dataclass(frozen=True)
class Endings:
    """The ways to play on from a batch of positions until a hidden card is revealed or the game is over.

    Each way is an *ending*, and the endings from one starting position belong to one *turn*. Every array except
    `is_partial` has one row per ending, sorted by turn.
    """

    turn_numbers: np.ndarray
    """The index of the turn that the ending belongs to."""
    tables: np.ndarray
    """The position in which the ending's last move is made."""
    actions: np.ndarray
    """The move that reveals a card, or NO_MOVE if the game is over."""
    lines: np.ndarray
    """The moves from the start of the turn, padded with NO_MOVE. The compiled lister gives only the first move."""
    chances: np.ndarray
    """The current estimate of the ending's win probability, or NaN if the ending has not been scored."""
    is_partial: np.ndarray
    """For each turn, whether the search was cut short, so that a winning ending may be missing."""

    def take(self, rows: np.ndarray) -> "Endings":
        columns = (self.turn_numbers, self.tables, self.actions, self.lines, self.chances)
        turns, tables, actions, lines, chances = (column.take(rows, axis=0) for column in columns)
        return Endings(turns, tables, actions, lines, chances, self.is_partial)

    def best_chances(self) -> np.ndarray:
        """Return the highest win probability among each turn's endings, or 0 for a turn with no endings."""
        best = np.zeros(len(self.is_partial))
        np.maximum.at(best, self.turn_numbers, np.nan_to_num(self.chances))
        return best

    def turn_chances(self) -> np.ndarray:
        """Return each turn's win probability, which is that of its best ending.

        The result is NaN (unknown) if every listed ending loses but the turn was searched only partly.
        """
        best = self.best_chances()
        return np.where(self.is_partial & (best == 0), np.nan, best)

    def near_best(self, margin: float) -> "Endings":
        """Return the endings that are within `margin`, in log odds, of the best ending of their turn."""
        if margin == np.inf:
            return self
        floors = logit(self.best_chances()) - margin
        trails = logit(self.chances) < floors[self.turn_numbers]
        return self.take(np.flatnonzero(~trails))


class EndingLister(Protocol):
    """The interface through which expectimax scores positions, and lists their *endings*.

    An ending is one way to play on until a hidden card is revealed or the game is over. Expectimax passes a lister only
    positions in which the game is not over.
    """

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        """Return the endings of each table's turn that are candidates for lookahead."""

    def cut_off(self, tables: np.ndarray, breadth: Breadth) -> np.ndarray:
        """Return each table's win probability at the depth limit, without looking past a card. NaN is unknown."""

    def estimates(self, tables: np.ndarray) -> np.ndarray:
        """Return each table's win probability without searching. This is the fallback when a search returns NaN."""

"""Expectimax: a position is worth its turn's best ending, and an ending the mean over the cards that it may turn up.

It reads only public tables. Each step works on a whole batch, so the recursion is in Python. A *chance* is a win
probability, and `depth` counts the moves that turn up a card.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from solitaire_agents.search.endgame import Endgames
from solitaire_agents.search.endings import NO_MOVE, Breadth, EndingLister, Endings
from solitaire_agents.search.turn import try_moves
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset

VERDICT_GAP = 0.001
"""An estimate that stands in for an unknown result keeps this far from 0 and 1, which are verdicts."""
TURNS_PER_CHUNK = 512
"""Turns to look past, which keeps memory bounded at any depth."""


class Verdicts(NamedTuple):
    chances: np.ndarray
    """1 or 0 for a game that is over or solved, and else NaN."""
    winning_moves: np.ndarray
    is_open: np.ndarray
    """Whether the game goes on, and its hidden cards leave doubt."""


@dataclass(frozen=True)
class Expectimax:
    ruleset: Ruleset
    lister: EndingLister
    endgames: Endgames
    later_turns: Breadth
    """For those that are looked ahead to."""

    def position_chances(self, tables: np.ndarray, depth: int, breadth: Breadth) -> np.ndarray:
        """Each table's chance. `breadth` is for its own turn."""
        chances, _, is_open = self.verdicts(tables)
        rows = np.flatnonzero(is_open)
        if depth == 0 and len(rows):
            chances[rows] = self.lister.cut_off(tables.take(rows), breadth)
        elif depth > 0:
            for start in range(0, len(rows), TURNS_PER_CHUNK):
                chunk = rows[start : start + TURNS_PER_CHUNK]
                endings = self.lister.list_endings(tables.take(chunk), breadth)
                self.look_past(endings, np.arange(len(endings.turn_numbers)), depth)
                chances[chunk] = endings.turn_chances()

        unknown = np.flatnonzero(np.isnan(chances))
        if len(unknown):
            chances[unknown] = self.lister.estimates(tables.take(unknown)).clip(VERDICT_GAP, 1 - VERDICT_GAP)
        return chances

    def chances_after(self, tables: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        """The chance node: for each table's move, the mean over the cards that it may turn up, with their odds."""
        outcomes = self.ruleset.outcomes(tables, actions)
        return outcomes.means(self.position_chances(outcomes.tables, depth - 1, self.later_turns))

    def look_past(self, endings: Endings, rows: np.ndarray, depth: int) -> None:
        """Replace these endings' chances with their means over the next `depth` cards."""
        rows = rows[endings.actions[rows] != NO_MOVE]
        if len(rows):
            endings.chances[rows] = self.chances_after(endings.tables.take(rows), endings.actions[rows], depth)

    def move_chances(self, tables: np.ndarray, depth: int, breadth: Breadth) -> np.ndarray:
        """A row for each table and a column for each action, with NaN for the illegal ones."""
        rows, actions = self.ruleset.legal_moves(tables)
        parents = tables.take(rows)
        children, is_turning = try_moves(self.ruleset, parents, actions)
        of_moves = np.empty(len(rows))
        of_moves[is_turning] = self.chances_after(parents[is_turning], actions[is_turning], depth)
        of_moves[~is_turning] = self.position_chances(children[~is_turning], depth, breadth)

        chances = np.full((len(tables), self.ruleset.action_count), np.nan)
        chances[rows, actions] = of_moves.clip(0, 1)
        return chances

    def verdicts(self, tables: np.ndarray) -> Verdicts:
        goes_on = self.ruleset.legal(tables) != 0
        is_endgame = goes_on & self.endgames.hints.leaves_no_doubt(tables)
        chances = np.where(goes_on, np.nan, is_won(tables))
        moves = np.full(len(tables), NO_MOVE)
        if is_endgame.any():
            chances[is_endgame], moves[is_endgame] = self.endgames.solve(tables.take(np.flatnonzero(is_endgame)))
        return Verdicts(chances, moves, is_open=goes_on & ~is_endgame)

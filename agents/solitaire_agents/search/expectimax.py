"""Expectimax search, which takes the best of the player's moves and averages over the hidden cards.

See endings.py for what a turn and an ending are.

The value of a position is that of the best ending of its turn. The value of an ending is the mean over the cards that
it could reveal, weighted by their probabilities. In the names here, a *chance* is a win probability, and `depth` is the
number of card-revealing moves to look ahead.

The search reads only public tables. Each step handles a whole batch, so recursing in Python costs little.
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
"""Fallback estimates are kept at least this far from 0 and 1, because exactly 0 and 1 mean proved results."""
TURNS_PER_CHUNK = 512
"""The number of turns to search at a time, which bounds memory use at any depth."""


class Verdicts(NamedTuple):
    """What is known exactly about a batch of positions, before any value function is used."""

    chances: np.ndarray
    """1 or 0 if the game is over or has been solved, and NaN otherwise."""
    winning_moves: np.ndarray
    """The solver's winning move, or NO_MOVE if there is none."""
    is_open: np.ndarray
    """Whether the game is unfinished and the order of its hidden cards still matters."""


@dataclass(frozen=True)
class Expectimax:
    ruleset: Ruleset
    lister: EndingLister
    endgames: Endgames
    later_turns: Breadth
    """How widely to search the moves that come after the next hidden card has been revealed."""

    def position_chances(self, tables: np.ndarray, depth: int, breadth: Breadth) -> np.ndarray:
        """Return each table's win probability.

        `breadth` limits the search up to the next hidden card, and `self.later_turns` limits the search beyond that
        card.
        """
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
        """Return the win probability after each table's action: the mean over the cards that it could reveal.

        This is the chance node of the search.
        """
        outcomes = self.ruleset.outcomes(tables, actions)
        return outcomes.means(self.position_chances(outcomes.tables, depth - 1, self.later_turns))

    def look_past(self, endings: Endings, rows: np.ndarray, depth: int) -> None:
        """Replace the win probabilities of the endings in `rows` with the results of looking `depth` cards ahead."""
        rows = rows[endings.actions[rows] != NO_MOVE]
        if len(rows):
            endings.chances[rows] = self.chances_after(endings.tables.take(rows), endings.actions[rows], depth)

    def move_chances(self, tables: np.ndarray, depth: int, breadth: Breadth) -> np.ndarray:
        """Return the win probability after each action, with one row per table and NaN for illegal actions."""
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
        """Return the exact results of the finished games, and of the endgames that the solver can decide."""
        goes_on = self.ruleset.legal(tables) != 0
        is_endgame = goes_on & self.endgames.hints.leaves_no_doubt(tables)
        chances = np.where(goes_on, np.nan, is_won(tables))
        moves = np.full(len(tables), NO_MOVE)
        if is_endgame.any():
            chances[is_endgame], moves[is_endgame] = self.endgames.solve(tables.take(np.flatnonzero(is_endgame)))
        return Verdicts(chances, moves, is_open=goes_on & ~is_endgame)

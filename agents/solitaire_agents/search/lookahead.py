"""The compiled search: each turn's best endings by a scorer, and a look past them over every card that may come."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.search.endgame import solve_endgames
from solitaire_agents.search.endings import NO_MOVE, Breadth, Scorer, Tree, first_action, new_tree, search_kernel
from solitaire_agents.search.turn import Guide
from solitaire_agents.search.valuing import LEAST_DOUBT, Search
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset

explore: Any = UNBOUND
score: Any = UNBOUND
start_afresh: Any = UNBOUND


class Endings(NamedTuple):
    """A row for each ending, in the order of the positions that they belong to, and the best of each first."""

    owners: np.ndarray
    """The row of the position in which its turn began."""
    tables: np.ndarray
    actions: np.ndarray
    """The move that turns up a card, or NO_MOVE."""
    first_actions: np.ndarray
    chances: np.ndarray

    def take(self, rows: np.ndarray) -> "Endings":
        return Endings(*(column.take(rows) for column in self))

    def best_chances(self, count: int) -> np.ndarray:
        """For each of the `count` positions."""
        np.maximum.at(best := np.zeros(count), self.owners, self.chances)
        return best

    def near_best(self, count: int, margin: float) -> "Endings":
        return self.take(np.flatnonzero(logit(self.chances) >= logit(self.best_chances(count))[self.owners] - margin))


class Lookahead(Search):
    def __init__(self, ruleset: Ruleset, guide: Guide, scorer: Scorer, first: Breadth, later: Breadth) -> None:
        """`first` is for the turn that is being played, and `later` for those that are looked ahead to."""
        super().__init__(ruleset, guide)
        self._scorer, self.first, self.later = scorer, first, later

    def position_chances(self, tables: np.ndarray, depth: int, is_first_turn: bool = False) -> np.ndarray:
        breadth = self.first if is_first_turn else self.later
        endings = self.list_endings(tables, breadth if depth else breadth._replace(kept=1))
        self.look_past(endings, np.arange(len(endings.owners)), depth)
        return endings.best_chances(len(tables))

    def look_past(self, endings: Endings, rows: np.ndarray, depth: int) -> None:
        """Replace these endings' chances with their means over the next `depth` cards."""
        rows = rows[endings.actions[rows] != NO_MOVE]
        if depth and len(rows):
            endings.chances[rows] = self.chances_after(endings.tables.take(rows), endings.actions[rows], depth)

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        """The best ways to end each table's turn. Where no doubt is left, that is a way to win, if there is one.

        If the search runs out of room with no ending that can be won, or an endgame stays undecided, that proves
        nothing. The position then gets the scorer's estimate of it as it stands.
        """
        is_endgame = self.guide.hints.leaves_no_doubt(tables)
        found, ran_out = self._explore(tables, is_endgame, breadth)
        found.chances[ran_out[found.owners] & (found.chances == 0)] = np.nan
        if len(rows := np.flatnonzero(is_endgame[found.owners])):
            endgames = tables.take(found.owners[rows])
            found.chances[rows], found.first_actions[rows] = solve_endgames(self.ruleset, self.guide, endgames)
        if len(rows := np.flatnonzero(np.isnan(found.chances))):
            found.chances[rows] = self._estimates(tables.take(found.owners[rows]))
            found.actions[rows] = found.first_actions[rows] = NO_MOVE
        return found

    def _explore(self, tables: np.ndarray, is_skipped: np.ndarray, breadth: Breadth) -> tuple[Endings, np.ndarray]:
        """The endings, and whether each table's search ran out of room. One with no ending gets a row with NaN."""
        size, ran_out = len(tables) * breadth.kept, np.zeros(len(tables), np.bool_)
        owners, actions, first_actions = np.empty((3, size), np.int64)
        found = Endings(owners, np.empty(size, tables.dtype), actions, first_actions, np.empty(size))
        tree, deck = new_tree(self.ruleset, self._scorer, breadth), np.zeros(self.ruleset.cards, np.int8)
        count = self._kernel(list_best_endings)(tree, tables, is_skipped, deck, found, ran_out)
        expit(found.chances[:count], out=found.chances[:count])
        return Endings(*(column[:count] for column in found)), ran_out

    def _estimates(self, tables: np.ndarray) -> np.ndarray:
        self._kernel(list_scores)(self._scorer.new_scratch(), tables, log_odds := np.empty(len(tables)))
        return expit(log_odds).clip(LEAST_DOUBT, 1 - LEAST_DOUBT)

    def _kernel(self, function: Any) -> Any:
        return search_kernel(self.ruleset, self.guide, self._scorer, function)


@generic
def list_best_endings(
    tree: Tree, tables: np.ndarray, is_skipped: np.ndarray, deck: np.ndarray, out: Endings, ran_out: np.ndarray
) -> int:
    """Write the chances as log odds, and return how many rows there are."""
    found, row = tree.found[0], 0
    for i in range(len(tables)):
        if not is_skipped[i]:
            start_afresh(tree.scratch)
            tree.tables[0] = tables[i]
            explore(tree, deck)
            ran_out[i] = found.nodes == len(tree.tables)
        if is_skipped[i] or not found.endings:
            out.owners[row], out.actions[row], out.first_actions[row], out.chances[row] = i, NO_MOVE, NO_MOVE, np.nan
            row += 1
            continue
        best = found.best
        floor = tree.endings[best].log_odds - tree.breadth.keep_margin
        for _ in range(min(found.endings, tree.breadth.kept)):
            for other in range(found.endings):
                best = other if tree.endings[other].log_odds > tree.endings[best].log_odds else best
            ending = tree.endings[best]
            if ending.log_odds < floor:
                break
            out.owners[row], out.tables[row], out.actions[row] = i, tree.tables[ending.node], ending.action
            out.first_actions[row], out.chances[row] = first_action(tree, ending), ending.log_odds
            ending.log_odds, row = -np.inf, row + 1
    return row


@generic
def list_scores(scratch: Any, tables: np.ndarray, log_odds: np.ndarray) -> None:
    for i in range(len(tables)):
        start_afresh(scratch)
        log_odds[i] = score(scratch, tables[i])

"""Lists the best ways to play on until the next hidden card is revealed, as scored by a compiled value network.

See endings.py for what a turn and an ending are. The scorer reads each ending's *afterstate*: the position just before
the hidden card is revealed.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from solitaire_agents.search.ending_tree import Scorer, Tree, explore, first_action, new_tree, search_kernel
from solitaire_agents.search.endings import Breadth, Endings
from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset

score: Any = UNBOUND
start_afresh: Any = UNBOUND


class Listed(NamedTuple):
    """The output arrays of `list_best_endings`. They become an `Endings`, with each turn's best ending first."""

    turn_numbers: np.ndarray
    tables: np.ndarray
    actions: np.ndarray
    first_actions: np.ndarray
    log_odds: np.ndarray
    is_partial: np.ndarray


@dataclass(frozen=True)
class CompiledLister:
    """Lists the best ways to play on until the next hidden card is revealed, in compiled code.

    It implements the `EndingLister` protocol, and searches from one position at a time.
    """

    ruleset: Ruleset
    turns: Turns
    hints: Hints
    scorer: Scorer

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        size = len(tables) * breadth.kept
        listed = Listed(
            turn_numbers=np.empty(size, np.int64),
            tables=np.empty(size, tables.dtype),
            actions=np.empty(size, np.int64),
            first_actions=np.empty(size, np.int64),
            log_odds=np.empty(size),
            is_partial=np.empty(len(tables), np.bool_),
        )
        tree = new_tree(self.ruleset, self.scorer, breadth)
        no_deck = np.zeros(self.ruleset.cards, np.int8)
        count = self._kernel(list_best_endings)(tree, tables, no_deck, listed)
        return Endings(
            turn_numbers=listed.turn_numbers[:count],
            tables=listed.tables[:count],
            actions=listed.actions[:count],
            lines=listed.first_actions[:count, None],
            chances=expit(listed.log_odds[:count]),
            is_partial=listed.is_partial,
        )

    def cut_off(self, tables: np.ndarray, breadth: Breadth) -> np.ndarray:
        return self.list_endings(tables, breadth._replace(kept=1)).turn_chances()

    def estimates(self, tables: np.ndarray) -> np.ndarray:
        log_odds = np.empty(len(tables))
        self._kernel(list_scores)(self.scorer.new_scratch(), tables, log_odds)
        return expit(log_odds)

    def _kernel(self, function: Any) -> Any:
        return search_kernel(self.ruleset, self.turns, self.hints, self.scorer, function)


@generic
def list_best_endings(tree: Tree, tables: np.ndarray, deck: np.ndarray, out: Listed) -> int:
    """Search each table's turn, write its best endings to `out`, and return the number of rows written."""
    found = tree.found[0]
    row = 0
    for turn in range(len(tables)):
        start_afresh(tree.scratch)
        tree.tables[0] = tables[turn]
        explore(tree, deck)
        out.is_partial[turn] = found.nodes == len(tree.tables) or not found.endings
        best = found.best
        floor = tree.endings[best].log_odds - tree.breadth.keep_margin
        for _ in range(min(found.endings, tree.breadth.kept)):
            for other in range(found.endings):
                if tree.endings[other].log_odds > tree.endings[best].log_odds:
                    best = other
            ending = tree.endings[best]
            if ending.log_odds < floor:
                break
            out.turn_numbers[row] = turn
            out.tables[row] = tree.tables[ending.node]
            out.actions[row] = ending.action
            out.first_actions[row] = first_action(tree, ending)
            out.log_odds[row] = ending.log_odds
            ending.log_odds = -np.inf  # Exclude this ending, so that the next pass finds the next best.
            row += 1
    return row


@generic
def list_scores(scratch: Any, tables: np.ndarray, log_odds: np.ndarray) -> None:
    for i in range(len(tables)):
        start_afresh(scratch)
        log_odds[i] = score(scratch, tables[i])

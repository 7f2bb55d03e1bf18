"""The search over a user's value function, for any game.

A turn is searched breadth first, since the function wants large batches. Only where a turn is too large to search
whole does the function choose which of its positions to go on from, and which endings to look past.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from solitaire_agents.search.endgame import solve_endgames
from solitaire_agents.search.endings import NO_MOVE
from solitaire_agents.search.turn import Guide
from solitaire_agents.search.valuing import LEAST_DOUBT, Search
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset, joined, listed_actions

game: Game = UNBOUND
worth_trying: Any = UNBOUND

WIDTH = 24
"""The most positions of one turn that are played on from, for each number of moves made."""
FIRST_KEPT, LATER_KEPT = 24, 3
"""The most endings that are looked past, in the turn that is being played and in later ones."""
DEEPER = 0.01
"""In log odds for each move. A position is worth what its best ending is, so of equal ones the deepest is that."""
AT_A_TIME = 512
"""Turns, which keeps memory bounded at any depth."""


class Nodes(NamedTuple):
    """Positions of several turns. Each comes from its parent, an earlier row or -1, by its action."""

    owners: np.ndarray
    """The row of the position in which its turn began."""
    tables: np.ndarray
    parents: np.ndarray
    actions: np.ndarray
    depths: np.ndarray
    values: np.ndarray
    """The function's, or NaN until it has been asked."""

    def take(self, rows: np.ndarray) -> "Nodes":
        return Nodes(*(column.take(rows) for column in self))


class BestEndings(NamedTuple):
    """For each turn: its best ending's chance, position among `nodes`, and move. Both are -1 if it has none."""

    chances: np.ndarray
    rows: np.ndarray
    actions: np.ndarray
    nodes: Nodes

    def line(self, turn: int) -> list[tuple[int, int]]:
        """The way to that ending, from the last move back: each position's row, and the move to make in it."""
        row, action, line = self.rows[turn], self.actions[turn], []
        while row >= 0:
            line += [(row, int(action))] if action != NO_MOVE else []
            row, action = self.nodes.parents[row], self.nodes.actions[row]
        return line


class FunctionSearch(Search):
    def __init__(self, ruleset: Ruleset, guide: Guide, value: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(ruleset, guide)
        self._value = value

    def position_chances(self, tables: np.ndarray, depth: int, is_first_turn: bool = False) -> np.ndarray:
        chances = self.solved(tables)[0]
        is_endgame, rows = self.guide.hints.leaves_no_doubt(tables), np.flatnonzero(np.isnan(chances))
        if depth:
            for start in range(0, len(rows), AT_A_TIME):
                part = rows[start : start + AT_A_TIME]
                chances[part] = self.best_endings(tables.take(part), depth, is_first_turn).chances
        elif len(rows):
            values = self._value(tables.take(rows))
            chances[rows] = np.where(is_endgame[rows], values.clip(LEAST_DOUBT, 1 - LEAST_DOUBT), values)
        return chances

    def solved(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each game that is finished or can be solved, and else NaN; and the move that wins it."""
        chances, actions = np.where(self.ruleset.legal(tables), np.nan, is_won(tables)), np.full(len(tables), NO_MOVE)
        if len(rows := np.flatnonzero(np.isnan(chances) & self.guide.hints.leaves_no_doubt(tables))):
            chances[rows], actions[rows] = solve_endgames(self.ruleset, self.guide, tables.take(rows))
        return chances, actions

    def best_endings(self, tables: np.ndarray, depth: int, is_first_turn: bool) -> BestEndings:
        """Of games that are not finished."""
        nodes, rows, actions, was_cut = self._list_turns(tables)
        is_over = actions == NO_MOVE
        going_on = np.flatnonzero(~is_over)
        kept = going_on[self._best(nodes, rows[going_on], FIRST_KEPT if is_first_turn else LATER_KEPT)]
        chances = np.where(is_over, is_won(nodes.tables)[rows], -1.0)
        chances[kept] = self.chances_after(nodes.tables.take(rows[kept]), actions[kept], depth)

        order = np.lexsort((-actions, -chances, nodes.owners[rows]))
        owners, firsts = np.unique(nodes.owners[rows[order]], return_index=True)
        best = BestEndings(np.zeros(len(tables)), np.full(len(tables), -1), np.full(len(tables), NO_MOVE), nodes)
        best.chances[owners], best.rows[owners], best.actions[owners] = (
            column[order[firsts]] for column in (chances, rows, actions)
        )
        was_cut[nodes.owners[rows[chances < 0]]] = True
        if len(unknown := np.flatnonzero(was_cut & (best.chances <= 0))):  # What was left out might have won.
            best.chances[unknown] = self._value(tables.take(unknown)).clip(LEAST_DOUBT, 1 - LEAST_DOUBT)
        return best

    def _list_turns(self, tables: np.ndarray) -> tuple[Nodes, np.ndarray, np.ndarray, np.ndarray]:
        """The turns' positions; each ending's row among them, and its move; and whether each turn was cut short."""
        count, none = len(tables), np.full(len(tables), -1)
        level = Nodes(np.arange(count), tables, none, none, np.zeros(count, np.int64), np.full(count, np.nan))
        levels, endings, first_row, was_cut = [], [], 0, np.zeros(count, np.bool_)
        seen, put_off = np.empty(0, np.uint64), np.zeros(count, np.int64)
        while len(level.owners):
            moves = self._moves(level.tables)
            rows, actions = listed_actions(moves & ~put_off)
            children, is_turning = self.try_moves(level.tables.take(rows), actions)
            over = np.flatnonzero(moves == 0)
            endings += [
                (first_row + rows[is_turning], actions[is_turning]),
                (first_row + over, np.full(len(over), NO_MOVE)),
            ]
            if self.guide.hints.never_delays:
                np.bitwise_or.at(put_off, rows[is_turning], 1 << actions[is_turning])
            levels.append(level)

            keys = self.ruleset.keys(children) + level.owners[rows].astype(np.uint64)
            quiet = np.flatnonzero(~is_turning & ~np.isin(keys, seen))
            quiet = quiet[np.sort(np.unique(keys[quiet], return_index=True)[1])]
            seen, rows = np.concatenate([seen, keys[quiet]]), rows[quiet]
            links = first_row + rows, actions[quiet], level.depths[rows] + 1
            following = Nodes(level.owners[rows], children.take(quiet), *links, np.full(len(rows), np.nan))
            was_cut |= np.bincount(following.owners, minlength=count) > WIDTH
            kept = self._best(following, np.arange(len(rows)), WIDTH)
            first_row, level, put_off = first_row + len(level.owners), following.take(kept), put_off[rows[kept]]
        rows, actions = map(np.concatenate, zip(*endings, strict=True))
        return Nodes(*map(joined, zip(*levels, strict=True))), rows, actions, was_cut

    def _moves(self, tables: np.ndarray) -> np.ndarray:
        moves = np.empty(len(tables), np.int64)
        self.ruleset.kernel(list_moves, worth_trying=self.guide.hints.worth_trying)(tables, moves)
        return moves

    def _best(self, nodes: Nodes, rows: np.ndarray, most: int) -> np.ndarray:
        """Which of `rows` to keep, so that no turn has more than `most`. The function is asked only if one has."""
        owners = nodes.owners[rows]
        crowded = np.unique(rows[np.bincount(owners)[owners] > most])
        if len(unasked := crowded[np.isnan(nodes.values[crowded])]):
            tables = nodes.tables.take(unasked)
            nodes.values[unasked], playing = is_won(tables), np.flatnonzero(self.ruleset.legal(tables))
            if len(playing):
                nodes.values[unasked[playing]] = self._value(tables.take(playing))
        promise = logit(nodes.values[rows].clip(1e-9, 1 - 1e-9)) + DEEPER * nodes.depths[rows]
        order = np.lexsort((-promise, owners))
        return np.sort(order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < most])


@generic
def list_moves(tables: np.ndarray, moves: np.ndarray) -> None:
    for i in range(len(tables)):
        moves[i] = worth_trying(tables[i], game.legal(tables[i]))

"""Lists the ways to play on until the next hidden card is revealed, for a search with a user's value function.

See endings.py for what a turn and an ending are. A user's function is fastest on large batches, so this module searches
all the turns together, breadth first. It calls the function only when a turn is too large to search completely, to
choose which positions to expand and which endings to keep.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from solitaire_agents.search.endings import NO_MOVE, Breadth, Endings
from solitaire_agents.search.turn import Hints, try_moves
from solitaire_env.core.game import Game, is_won
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset, joined, listed_actions

game: Game = UNBOUND
worth_trying: Any = UNBOUND

DEPTH_BONUS = 0.01
"""A tie-break, in log odds per move, that favours positions later in the turn.

A position has the value of its best ending, so all the positions on the way to that ending have equal values. The
deepest of them is the closest to the ending.
"""


class Nodes(NamedTuple):
    """A batch of positions from the search trees of several turns, with one row per position."""

    turn_numbers: np.ndarray
    tables: np.ndarray
    lines: np.ndarray
    """The moves that lead to the position from the start of its turn."""
    actions: np.ndarray
    """The last move of each line."""
    values: np.ndarray
    """The value function's output for the position, or NaN if it has not been computed."""

    def take(self, rows: np.ndarray) -> "Nodes":
        return Nodes(*(column.take(rows, axis=0) for column in self))

    def with_moves(self, rows: np.ndarray, actions: np.ndarray) -> "Nodes":
        """Return the given rows with one action appended to each line. The tables are not changed."""
        chosen = self.take(rows)
        return chosen._replace(lines=_extended(chosen.lines, actions), actions=actions)


@dataclass(frozen=True)
class BatchedLister:
    """Lists the ways to play on until the next hidden card is revealed, using a Python value function.

    It implements the `EndingLister` protocol. `value` maps an array of tables (public game states) to win
    probabilities.
    """

    ruleset: Ruleset
    hints: Hints
    value: Callable[[np.ndarray], np.ndarray]

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        """Return the endings for each table: the ways to play on until a card is revealed or the game is over.

        An ending in which the game is over gets a win probability of 1 or 0. The others get NaN, for "not scored yet".
        """
        is_partial = np.zeros(len(tables), np.bool_)
        turning, over = self._search(tables, breadth.positions, is_partial)
        turning = turning.take(self._best_rows(turning, breadth.kept, is_partial))
        nodes = _joined([turning, *over])
        chances = np.where(nodes.actions == NO_MOVE, is_won(nodes.tables), np.nan)
        endings = Endings(nodes.turn_numbers, nodes.tables, nodes.actions, nodes.lines, chances, is_partial)
        return endings.take(np.lexsort((-nodes.actions, nodes.turn_numbers)))  # Ties go to the highest action.

    def cut_off(self, tables: np.ndarray, breadth: Breadth) -> np.ndarray:
        return self.value(tables)

    def estimates(self, tables: np.ndarray) -> np.ndarray:
        return self.value(tables)

    def _search(self, tables: np.ndarray, width: int, is_partial: np.ndarray) -> tuple[Nodes, list[Nodes]]:
        """Search each turn breadth first, keeping at most `width` of its positions after each move.

        Return the endings that reveal a card, and a list of batches of endings in which the game is over.
        """
        count = len(tables)
        level = Nodes(
            turn_numbers=np.arange(count),
            tables=tables,
            lines=np.empty((count, 0), np.int8),
            actions=np.full(count, NO_MOVE),
            values=np.full(count, np.nan),
        )
        put_off = np.zeros(count, np.int64)  # For each node: revealing moves that an ancestor already had.
        seen = np.empty(0, np.uint64)
        turning, over = [], []
        while len(level.turn_numbers):
            moves = self._moves_worth_trying(level.tables)
            stuck = np.flatnonzero(moves == 0)
            if len(stuck):
                over.append(level.with_moves(stuck, np.full(len(stuck), NO_MOVE)))

            parents, actions = listed_actions(moves & ~put_off)
            children, is_turning = try_moves(self.ruleset, level.tables.take(parents), actions)
            turning.append(level.with_moves(parents[is_turning], actions[is_turning]))
            if self.hints.never_delays:
                np.bitwise_or.at(put_off, parents[is_turning], 1 << actions[is_turning])

            # Two turns may reach the same position. Adding the turn's number to the key keeps them apart.
            keys = self.ruleset.keys(children) + level.turn_numbers[parents].astype(np.uint64)
            new = _first_of_each(np.flatnonzero(~is_turning & ~np.isin(keys, seen)), by=keys)
            seen = np.concatenate([seen, keys[new]])
            following = Nodes(
                turn_numbers=level.turn_numbers[parents[new]],
                tables=children.take(new),
                lines=_extended(level.lines[parents[new]], actions[new]),
                actions=actions[new],
                values=np.full(len(new), np.nan),
            )

            kept = self._best_rows(following, width, is_partial)
            level = following.take(kept)
            put_off = put_off[parents[new[kept]]]
        return _joined(turning), over

    def _moves_worth_trying(self, tables: np.ndarray) -> np.ndarray:
        moves = np.empty(len(tables), np.int64)
        self.ruleset.kernel(list_moves, worth_trying=self.hints.worth_trying)(tables, moves)
        return moves

    def _best_rows(self, nodes: Nodes, most: int, is_partial: np.ndarray) -> np.ndarray:
        """Return the rows to keep so that no turn has more than `most` nodes, preferring the highest values.

        A turn that loses some of its nodes is marked in `is_partial`.
        """
        is_crowded = np.bincount(nodes.turn_numbers, minlength=len(is_partial)) > most
        if not is_crowded.any():
            return np.arange(len(nodes.turn_numbers))
        is_partial |= is_crowded
        self._fill_values(nodes, np.flatnonzero(is_crowded[nodes.turn_numbers] & np.isnan(nodes.values)))

        depths = np.count_nonzero(nodes.lines != NO_MOVE, axis=1)
        promise = logit(nodes.values.clip(1e-9, 1 - 1e-9)) + DEPTH_BONUS * depths
        best_first = np.lexsort((-promise, nodes.turn_numbers))
        turns = nodes.turn_numbers[best_first]
        place_in_turn = np.arange(len(turns)) - np.searchsorted(turns, turns)
        return np.sort(best_first[place_in_turn < most])

    def _fill_values(self, nodes: Nodes, rows: np.ndarray) -> None:
        """Compute `nodes.values` for the given rows. A finished game gets 1 or 0 without a call to the function."""
        if not len(rows):
            return
        tables = nodes.tables.take(rows)
        nodes.values[rows] = is_won(tables)
        playing = np.flatnonzero(self.ruleset.legal(tables))
        if len(playing):
            nodes.values[rows[playing]] = self.value(tables.take(playing))


def _extended(lines: np.ndarray, actions: np.ndarray) -> np.ndarray:
    return np.concatenate([lines, actions[:, None].astype(np.int8)], axis=1)


def _first_of_each(rows: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Return the first of `rows` for each distinct value of `by`, in the original order."""
    _, firsts = np.unique(by[rows], return_index=True)
    return rows[np.sort(firsts)]


def _joined(groups: Sequence[Nodes]) -> Nodes:
    """Concatenate batches of nodes, padding the shorter lines with NO_MOVE."""
    turns, tables, lines, actions, values = zip(*groups, strict=True)
    padded = np.full((sum(map(len, lines)), max(block.shape[1] for block in lines)), NO_MOVE, np.int8)
    row = 0
    for block in lines:
        padded[row : row + len(block), : block.shape[1]] = block
        row += len(block)
    return Nodes(np.concatenate(turns), joined(tables), padded, np.concatenate(actions), np.concatenate(values))


@generic
def list_moves(tables: np.ndarray, moves: np.ndarray) -> None:
    for i in range(len(tables)):
        moves[i] = worth_trying(tables[i], game.legal(tables[i]))

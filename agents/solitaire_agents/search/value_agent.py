"""Agents that play by a value network, for any game: alone, or with a look past the next cards."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.core.agent import Agent, Positions, best_actions
from solitaire_agents.core.weights import Weights
from solitaire_agents.search.endings import NO_MOVE, Breadth, Scorer
from solitaire_agents.search.frozen import FirstLookahead
from solitaire_agents.search.lookahead import Endings, Lookahead
from solitaire_agents.search.turn import Guide
from solitaire_env.core.ruleset import Ruleset, ruleset_of

SEARCH_VERSION = 2
"""Weight files record the one that they play by. Those of release 1.1 have none, and play by the frozen one."""
REMEMBERED = 2**15
ROOM, LATER_ROOM = 2**15, 2**10
VALUE_BREADTH = Breadth(positions=128, search_margin=1.0, room=LATER_ROOM)


class Effort(NamedTuple):
    """How hard an agent searches. All but the first matter only where it looks past a card."""

    this_turn: Breadth = Breadth(positions=512, search_margin=1.5, kept=4, keep_margin=0.2, room=ROOM)
    later_turns: Breadth = Breadth(positions=32, search_margin=0.7, room=LATER_ROOM)
    first_doubt: float = 0.004
    second_doubt: float = 0.15
    """Each look is taken only in a game whose chance is at least this far from both 0 and 1."""
    close_call: float = 0.03
    """The margin, in log odds, within which endings get the second look."""
    last_cards: int = 4
    """With no more than these hidden, it looks to the end of the game."""
    edge: float = 0.0
    """The network learned the chances of a weaker player. Stated chances add these log odds for each hidden card."""


class ValueAgent(Agent):
    """Makes the first move towards the ending that the network likes best. With no doubt left, it solves the game."""

    chunk_size = 256
    thread_safe = True

    def __init__(self, weights: Weights, guide: Guide, network: Scorer, effort: Effort = Effort()) -> None:
        self.env_id, self.trained_rules = weights.about["env"], weights.about["rules"]
        self._guide, self._network, self._effort = guide, network, effort
        self._plays_by = Lookahead if "search" in weights.about else FirstLookahead

    def act(self, positions: Positions) -> np.ndarray:
        actions, choices = best_actions(positions.masks), np.flatnonzero(positions.masks.sum(axis=1) > 1)
        if len(choices):
            tables = positions.tables.take(choices)
            search = self._search(ruleset_of(tables), self._plays_by)
            best = self._reconsider(search, tables, search.list_endings(tables, search.first)).near_best(len(tables), 0)
            chosen = best.first_actions[np.unique(best.owners, return_index=True)[1]]
            actions[choices] = np.where(chosen == NO_MOVE, actions[choices], chosen)  # A lost game is played out.
        return actions

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Each move's chance of winning, from a look past the next card. NaN for the illegal ones."""
        chances = self._search(ruleset_of(tables)).move_chances(tables, 1)
        hidden_after_next = np.maximum(tables["unseen"].sum(axis=1, keepdims=True) - 1, 0)
        return expit(logit(chances) + self._effort.edge * hidden_after_next)

    def values(self, tables: np.ndarray) -> np.ndarray:
        """The network's own chance for each table's best ending."""
        search = self._search(ruleset_of(tables))
        return search.list_endings(tables, VALUE_BREADTH).best_chances(len(tables))

    def _search(self, ruleset: Ruleset, kind: type[Lookahead] = Lookahead) -> Lookahead:
        return kind(ruleset, self._guide, self._network, self._effort.this_turn, self._effort.later_turns)

    def _reconsider(self, search: Lookahead, tables: np.ndarray, endings: Endings) -> Endings:
        return endings


class ValueExpert(ValueAgent):
    """Where the best endings start with different moves, it looks one card past them, and then two past the closest."""

    chunk_size = 32

    def __init__(self, weights: Weights, guide: Guide, network: Scorer, effort: Effort = Effort()) -> None:
        super().__init__(weights, guide, network, effort)
        self._remembered: dict[tuple[bytes, int, int], float] = {}

    def _reconsider(self, search: Lookahead, tables: np.ndarray, endings: Endings) -> Endings:
        effort = self._effort
        is_late = tables["unseen"].sum(axis=1) <= effort.last_cards
        rows = _contested(endings, len(tables), effort.first_doubt)
        self._look_past(search, endings, rows[is_late[endings.owners[rows]]], effort.last_cards)
        self._look_past(search, endings, rows[~is_late[endings.owners[rows]]], 1)
        endings = endings.near_best(len(tables), effort.close_call)
        rows = _contested(endings, len(tables), effort.second_doubt)
        self._look_past(search, endings, rows[~is_late[endings.owners[rows]]], 2)
        return endings

    def _look_past(self, search: Lookahead, endings: Endings, rows: np.ndarray, depth: int) -> None:
        """Each move of a turn meets the same endings again, so their chances are remembered. That changes no result."""
        if len(self._remembered) > REMEMBERED:
            self._remembered = {}
        remembered, tables = self._remembered, endings.tables.take(rows)
        tables[["moves", "last_action", "last_card"]] = 0
        keys = [(table.tobytes(), action, depth) for table, action in zip(tables, endings.actions[rows], strict=True)]
        is_new = np.array([key not in remembered for key in keys], np.bool_)
        endings.chances[rows[~is_new]] = [remembered[key] for key in compress(keys, ~is_new)]
        search.look_past(endings, rows[is_new], depth)
        remembered.update(zip(keys, endings.chances[rows].tolist(), strict=True))


def _contested(endings: Endings, count: int, doubt: float) -> np.ndarray:
    """The rows of the positions that are in doubt, and whose endings do not all start with the same move."""
    differs = (np.diff(endings.owners) == 0) & (np.diff(endings.first_actions) != 0)
    in_doubt = np.abs(endings.best_chances(count) - 0.5) <= 0.5 - doubt
    return np.flatnonzero(np.isin(endings.owners, endings.owners[1:][differs]) & in_doubt[endings.owners])

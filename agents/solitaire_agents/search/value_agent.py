"""Agents that play by a value network, for any game: alone, or with a look past the next cards."""

from itertools import compress

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.core.agent import Agent, Positions, best_actions
from solitaire_agents.core.weights import Weights
from solitaire_agents.search.endings import GAME_OVER
from solitaire_agents.search.lookahead import Breadth, Endings, Lookahead
from solitaire_agents.search.value_network import Features, read_layers
from solitaire_env.core.ruleset import Ruleset, ruleset_of

REMEMBERED = 2**15


class ValueAgent(Agent):
    """Makes the first move towards the ending that the network likes best. With no card hidden, it solves the game."""

    chunk_size = 256
    thread_safe = True
    this_turn = Breadth(positions=512, search_margin=1.5, kept=1, keep_margin=0.0)
    later_turns = Breadth(positions=32, search_margin=0.7, kept=1, keep_margin=0.0)
    endgame_budget = 50_000

    def __init__(self, weights: Weights, features: Features) -> None:
        self.env_id, self.trained_rules = weights.about["env"], weights.about["rules"]
        self._features, self._layers = features, read_layers(weights.arrays)

    def act(self, positions: Positions) -> np.ndarray:
        actions, choices = best_actions(positions.masks), np.flatnonzero(positions.masks.sum(axis=1) > 1)
        if len(choices):
            tables = positions.tables.take(choices)
            search = self._search(ruleset_of(tables))
            endings = self._reconsider(search, tables, search.list_endings(tables, self.this_turn))
            best = endings.near_best(len(tables), 0)
            chosen = best.first_actions[np.unique(best.owners, return_index=True)[1]]
            actions[choices] = np.where(chosen == GAME_OVER, actions[choices], chosen)  # A lost game is played out.
        return actions

    def _search(self, ruleset: Ruleset) -> Lookahead:
        return Lookahead(ruleset, self._features, self._layers, self.later_turns, self.endgame_budget)

    def _reconsider(self, search: Lookahead, tables: np.ndarray, endings: Endings) -> Endings:
        return endings


class ValueExpert(ValueAgent):
    """Where the best endings start with different moves, it looks one card past them, and then two past the closest."""

    chunk_size = 32
    this_turn = Breadth(positions=512, search_margin=1.5, kept=4, keep_margin=0.2)
    close_call = 0.03
    """The margin, in log odds, within which endings get the second look."""
    first_doubt, second_doubt = 0.004, 0.15
    """Each look is taken only in a game whose chance is at least this far from both 0 and 1."""
    last_cards = 4
    """With no more than these hidden, it looks to the end of the game."""

    def __init__(self, weights: Weights, features: Features, edge: float = 0.0) -> None:
        """The network learned the chances of a weaker player. `edge` is the log odds to add for each hidden card."""
        super().__init__(weights, features)
        self._edge = edge
        self._remembered: dict[tuple[bytes, int, int], float] = {}

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Each move's chance of winning, from a look past the next card. NaN for the illegal ones."""
        ruleset = ruleset_of(tables)
        search, chances = self._search(ruleset), np.full((len(tables), ruleset.action_count), np.nan)
        children, owners, actions = ruleset.expand(
            tables, ruleset.sampled_decks(tables, np.zeros(len(tables), np.uint64))
        )
        turns_up = search.turning_up(tables)[owners] >> actions & 1 == 1
        found = np.empty(len(owners))
        found[turns_up] = search.move_chances(tables.take(owners[turns_up]), actions[turns_up], 1)
        found[~turns_up] = search.position_chances(children[~turns_up], 1, self.this_turn)
        hidden_after_next = np.maximum(tables["unseen"].sum(axis=1)[owners] - 1, 0)
        chances[owners, actions] = expit(logit(found.clip(0, 1)) + self._edge * hidden_after_next)
        return chances

    def _reconsider(self, search: Lookahead, tables: np.ndarray, endings: Endings) -> Endings:
        is_late = tables["unseen"].sum(axis=1) <= self.last_cards
        rows = _contested(endings, len(tables), self.first_doubt)
        self._look_past(search, endings, rows[is_late[endings.owners[rows]]], self.last_cards)
        self._look_past(search, endings, rows[~is_late[endings.owners[rows]]], 1)
        endings = endings.near_best(len(tables), self.close_call)
        rows = _contested(endings, len(tables), self.second_doubt)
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

"""The agent that chooses its moves by expectimax search.

It plays the shipped `value` and `expert` agents, any trained value network, and a user's function in `search_agent`.

A *turn* is the moves up to and including the next move that reveals a hidden card. An *ending* is one way to finish the
turn. A *look* is a lookahead that re-scores some endings by averaging over the cards that could be revealed.
"""

from collections.abc import Callable
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.core.agent import Agent, Positions, best_actions, check_chances, check_positions, for_rules
from solitaire_agents.search.effort import Effort
from solitaire_agents.search.endings import NO_MOVE, Endings
from solitaire_agents.search.expectimax import Expectimax
from solitaire_env.core.ruleset import Ruleset, read_tables, ruleset_of


class SearchAgent(Agent):
    """An agent that searches its moves up to the next hidden card, and plays towards the highest win probability.

    Once the order of the hidden cards no longer matters, the agent asks the solver for a winning move instead.
    """

    def __init__(self, search_for: Callable[[Ruleset], Expectimax], effort: Effort) -> None:
        self.search_for = search_for
        self.effort = effort
        self.chunk_size = effort.games_at_once
        self._remembered: dict[tuple[bytes, int, int], float] = {}
        """Cached lookahead results: an ending's win probability, keyed by its table, its move and the depth."""
        self._plans: dict[int, dict[int, int]] = {}
        """For each episode, the remaining moves of the chosen ending, as a map from position key to action."""

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        tables = positions.tables
        ruleset = ruleset_of(tables)
        player = for_rules(self, ruleset)
        if player is not self:
            return player.act(positions)
        search = self.search_for(ruleset)
        actions = self._planned_moves(search.ruleset, positions)  # Only the batched lister produces plans.
        rows = np.flatnonzero((actions == NO_MOVE) & (positions.masks.sum(axis=1) > 1))

        verdicts = search.verdicts(tables.take(rows))
        actions[rows] = verdicts.winning_moves
        rows = rows[np.isnan(verdicts.chances)]
        if len(rows):
            best = self._best_endings(search, tables.take(rows))
            rows = rows[best.turn_numbers]
            actions[rows] = best.lines[:, 0]
            self._plan(search.ruleset, tables.take(rows), positions.games[rows], best.lines)
        # A forced move, or a position that is already lost, gets the greedy action.
        return np.where(actions == NO_MOVE, best_actions(positions.masks), actions)

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Return the win probability after each action, with one row per table and NaN for illegal actions."""
        ruleset, tables = read_tables(tables)
        agent = for_rules(self, ruleset)
        check_chances(agent, ruleset)
        effort = agent.effort
        depth = effort.looks[0].depth if effort.looks else 1
        chances = agent.search_for(ruleset).move_chances(tables, depth, effort.this_turn)
        hidden_after_next = np.maximum(_hidden_counts(tables) - 1, 0)
        return expit(logit(chances) + effort.edge * hidden_after_next[:, None]) if effort.edge else chances

    def _best_endings(self, search: Expectimax, tables: np.ndarray) -> Endings:
        """Return the best ending for each table: the best way to play on until the next hidden card is revealed.

        If a turn was searched only partly and every ending found loses, no ending is returned for that turn, because an
        unsearched move might still win.
        """
        effort = self.effort
        endings = search.lister.list_endings(tables, effort.this_turn)
        is_late = _hidden_counts(tables) <= effort.last_cards
        for look in effort.looks:
            endings = endings.near_best(look.margin)
            is_contested = _is_contested(endings, look.least_risk)
            self._look_past(search, endings, (is_contested & is_late)[endings.turn_numbers], effort.last_cards)
            self._look_past(search, endings, (is_contested & ~is_late)[endings.turn_numbers], look.depth)
        best = endings.near_best(0)
        _, firsts = np.unique(best.turn_numbers, return_index=True)
        is_hopeless = (best.chances == 0) & best.is_partial[best.turn_numbers]
        return best.take(firsts[~is_hopeless[firsts]])

    def _look_past(self, search: Expectimax, endings: Endings, is_chosen: np.ndarray, depth: int) -> None:
        """Re-score the chosen endings in place, by averaging over the next `depth` hidden cards that could appear.

        Cached results are reused, which changes only the speed.
        """
        rows = np.flatnonzero(is_chosen)
        if not self.effort.remembered_looks:
            search.look_past(endings, rows, depth)
            return
        if len(self._remembered) > self.effort.remembered_looks:
            self._remembered = {}
        remembered = self._remembered  # Keep a reference, because another thread may replace the cache.
        tables = endings.tables.take(rows)
        tables[["moves", "last_action", "last_card"]] = 0
        keys = [(table.tobytes(), action, depth) for table, action in zip(tables, endings.actions[rows], strict=True)]
        is_known = np.array([key in remembered for key in keys], np.bool_)
        endings.chances[rows[is_known]] = [remembered[key] for key in compress(keys, is_known)]
        search.look_past(endings, rows[~is_known], depth)
        remembered.update(zip(keys, endings.chances[rows].tolist(), strict=True))

    def _plan(self, ruleset: Ruleset, tables: np.ndarray, games: np.ndarray, lines: np.ndarray) -> None:
        """Store each episode's planned moves (its row of `lines`) after the first, so they need not be searched again.

        The compiled lister returns only first moves, so with that lister nothing is stored and every move is searched.
        """
        no_decks = np.zeros((len(tables), ruleset.cards), np.int8)  # Unused: only a line's last move reveals a card.
        for move in range(1, lines.shape[1]):
            rows = np.flatnonzero(lines[:, move] != NO_MOVE)
            if not len(rows):
                return
            ruleset.move(tables, no_decks, rows, lines[rows, move - 1].astype(np.int64))
            keys = ruleset.keys(tables.take(rows))
            for game, key, action in zip(games[rows].tolist(), keys.tolist(), lines[rows, move].tolist(), strict=True):
                self._plans.setdefault(game, {})[key] = action

    def _planned_moves(self, ruleset: Ruleset, positions: Positions) -> np.ndarray:
        """Return the stored next move for each position, or NO_MOVE where there is none."""
        actions = np.full(len(positions.tables), NO_MOVE)
        if self._plans:
            keys = ruleset.keys(positions.tables).tolist()
            for row, game in enumerate(positions.games.tolist()):
                plan = self._plans.pop(game, {})
                actions[row] = plan.pop(keys[row], NO_MOVE)
                if plan and actions[row] != NO_MOVE:
                    self._plans[game] = plan
        return actions


def _hidden_counts(tables: np.ndarray) -> np.ndarray:
    return tables["unseen"].sum(axis=1)


def _is_contested(endings: Endings, least_risk: float) -> np.ndarray:
    """Return, for each turn, whether lookahead could change the decision and is worth its time.

    That is so if the turn's endings are reached by different moves, and the best win probability is at least
    `least_risk` away from both 0 and 1.
    """
    shares_a_turn = np.diff(endings.turn_numbers) == 0
    lines_differ = np.diff(endings.lines, axis=0).any(axis=1)
    has_a_choice = np.zeros(len(endings.is_partial), np.bool_)
    has_a_choice[endings.turn_numbers[1:][shares_a_turn & lines_differ]] = True
    return has_a_choice & (np.abs(endings.best_chances() - 0.5) <= 0.5 - least_risk)

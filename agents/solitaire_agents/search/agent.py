"""The agent that plays by expectimax: `value`, `expert`, a value run, and `search_agent` over a user's function."""

from collections.abc import Callable
from itertools import compress

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.core.agent import Agent, Positions, best_actions, check_chances, for_rules
from solitaire_agents.search.effort import Effort
from solitaire_agents.search.endings import NO_MOVE, Endings
from solitaire_agents.search.expectimax import Expectimax
from solitaire_env.core.ruleset import Ruleset, read_tables, ruleset_of


class SearchAgent(Agent):
    """Heads for the turn's best ending. With no doubt left, it solves the game."""

    def __init__(self, search_for: Callable[[Ruleset], Expectimax], effort: Effort) -> None:
        self.search_for = search_for
        self.effort = effort
        self.chunk_size = effort.games_at_once
        self._remembered: dict[tuple[bytes, int, int], float] = {}
        """An ending's chance, by its table, its move and the look's depth."""
        self._plans: dict[int, dict[int, int]] = {}
        """For each game, the rest of the line that it follows: a move for each position's key."""

    def act(self, positions: Positions) -> np.ndarray:
        tables = positions.tables
        ruleset = ruleset_of(tables)
        player = for_rules(self, ruleset)
        if player is not self:
            return player.act(positions)
        search = self.search_for(ruleset)
        actions = self._planned_moves(search.ruleset, positions)  # Only over a user's function is there a plan.
        rows = np.flatnonzero((actions == NO_MOVE) & (positions.masks.sum(axis=1) > 1))

        verdicts = search.verdicts(tables.take(rows))
        actions[rows] = verdicts.winning_moves
        rows = rows[np.isnan(verdicts.chances)]
        if len(rows):
            best = self._best_endings(search, tables.take(rows))
            rows = rows[best.turn_numbers]
            actions[rows] = best.lines[:, 0]
            self._plan(search.ruleset, tables.take(rows), positions.games[rows], best.lines)
        return np.where(actions == NO_MOVE, best_actions(positions.masks), actions)  # A lost game is played out.

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Each move's chance of winning: a row for each table, with NaN for the illegal moves."""
        ruleset, tables = read_tables(tables)
        agent = for_rules(self, ruleset)
        check_chances(agent, ruleset)
        effort = agent.effort
        depth = effort.looks[0].depth if effort.looks else 1
        chances = agent.search_for(ruleset).move_chances(tables, depth, effort.this_turn)
        hidden_after_next = np.maximum(_hidden_counts(tables) - 1, 0)
        return expit(logit(chances) + effort.edge * hidden_after_next[:, None]) if effort.edge else chances

    def _best_endings(self, search: Expectimax, tables: np.ndarray) -> Endings:
        """One for each turn. A partial turn whose listed endings all lose gets none, since any other line is better."""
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
        """What is remembered saves time, and changes no result."""
        rows = np.flatnonzero(is_chosen)
        if not self.effort.remembered_looks:
            search.look_past(endings, rows, depth)
            return
        if len(self._remembered) > self.effort.remembered_looks:
            self._remembered = {}
        remembered = self._remembered  # Another thread may replace it meanwhile.
        tables = endings.tables.take(rows)
        tables[["moves", "last_action", "last_card"]] = 0
        keys = [(table.tobytes(), action, depth) for table, action in zip(tables, endings.actions[rows], strict=True)]
        is_known = np.array([key in remembered for key in keys], np.bool_)
        endings.chances[rows[is_known]] = [remembered[key] for key in compress(keys, is_known)]
        search.look_past(endings, rows[~is_known], depth)
        remembered.update(zip(keys, endings.chances[rows].tolist(), strict=True))

    def _plan(self, ruleset: Ruleset, tables: np.ndarray, games: np.ndarray, lines: np.ndarray) -> None:
        """Note the moves after each line's first. The compiled lister gives none, so it searches anew at each move."""
        no_decks = np.zeros((len(tables), ruleset.cards), np.int8)  # Only a line's last move turns up a card.
        for move in range(1, lines.shape[1]):
            rows = np.flatnonzero(lines[:, move] != NO_MOVE)
            if not len(rows):
                return
            ruleset.move(tables, no_decks, rows, lines[rows, move - 1].astype(np.int64))
            keys = ruleset.keys(tables.take(rows))
            for game, key, action in zip(games[rows].tolist(), keys.tolist(), lines[rows, move].tolist(), strict=True):
                self._plans.setdefault(game, {})[key] = action

    def _planned_moves(self, ruleset: Ruleset, positions: Positions) -> np.ndarray:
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
    """For each turn: whether its endings' lines differ, in a game that could go either way."""
    shares_a_turn = np.diff(endings.turn_numbers) == 0
    lines_differ = np.diff(endings.lines, axis=0).any(axis=1)
    has_a_choice = np.zeros(len(endings.is_partial), np.bool_)
    has_a_choice[endings.turn_numbers[1:][shares_a_turn & lines_differ]] = True
    return has_a_choice & (np.abs(endings.best_chances() - 0.5) <= 0.5 - least_risk)

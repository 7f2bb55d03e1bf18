"""Looks past the end of a turn, over every card that may be turned up and with its exact odds, for any game.

It reads only public tables. Each step works on a whole batch, so the recursion is here and the loops are compiled.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from solitaire_agents.search.depth_first import WON
from solitaire_agents.search.endings import GAME_OVER, Turn, explore, first_action, new_turn, value_kernel
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_agents.search.value_network import Features, Layers, start_afresh
from solitaire_env.core.cards import CARD_CODES, PACK
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
turns_up: Any = UNBOUND


class Breadth(NamedTuple):
    """How thoroughly a turn is searched. Margins are in log odds, below the best ending."""

    positions: int
    search_margin: float
    kept: int
    """The most endings that are then looked past."""
    keep_margin: float


class Endings(NamedTuple):
    """A row for each ending, in the order of the positions that they belong to, and the best of each first."""

    owners: np.ndarray
    """The row of the position in which its turn began."""
    tables: np.ndarray
    actions: np.ndarray
    """The move that turns up a card, or GAME_OVER."""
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


class Endgame(Solver):
    """Once no card is hidden, a player knows as much as the solver."""

    memory_bits = 15

    def __init__(self, ruleset: Ruleset, features: Features, budget: int) -> None:
        super().__init__(ruleset, budget)
        self._features = features

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        self.search(tables, decks, found, greedy, self._features.prune, self._features.is_dead)


class Lookahead:
    """Holds scratch space, so each thread needs its own."""

    def __init__(self, ruleset: Ruleset, features: Features, layers: Layers, inner: Breadth, budget: int) -> None:
        """`inner` is for the turns after the first, and `budget` for each endgame."""
        self._ruleset, self._features, self._layers, self._inner = ruleset, features, layers, inner
        self._endgame, self._deck = Endgame(ruleset, features, budget), np.zeros(ruleset.cards, np.int8)

    def list_endings(self, tables: np.ndarray, breadth: Breadth) -> Endings:
        """The best ways to end each table's turn. With no card hidden, that is a way to win, if there is one."""
        is_open = tables["unseen"].sum(axis=1) == 0
        turn = new_turn(self._ruleset, self._features, self._layers, breadth.positions, breadth.search_margin)
        room = len(tables) * breadth.kept
        owners, actions, first_actions = np.empty((3, room), np.int64)
        found = Endings(owners, np.empty(room, tables.dtype), actions, first_actions, np.empty(room))
        kernel = value_kernel(self._ruleset, self._features, list_best_endings)
        count = kernel(turn, tables, is_open, self._deck, breadth.kept, breadth.keep_margin, found)
        found = Endings(*(column[:count] for column in found))
        expit(found.chances, out=found.chances)
        if len(solved := np.flatnonzero(is_open[found.owners])):
            decks = np.zeros((len(solved), self._ruleset.cards), np.int8)
            verdicts, _, lines = self._endgame.solve(tables.take(found.owners[solved]), decks)
            found.chances[solved], found.first_actions[solved] = verdicts == WON, lines[:, 0]
        return found

    def position_chances(self, tables: np.ndarray, depth: int, breadth: Breadth) -> np.ndarray:
        """Each table's chance of winning, from a look past the next `depth` cards."""
        endings = self.list_endings(tables, breadth if depth else breadth._replace(kept=1))
        self.look_past(endings, np.arange(len(endings.owners)), depth)
        return endings.best_chances(len(tables))

    def look_past(self, endings: Endings, rows: np.ndarray, depth: int) -> None:
        """Replace these endings' chances with their means over the next `depth` cards."""
        rows = rows[endings.actions[rows] != GAME_OVER]
        if depth and len(rows):
            endings.chances[rows] = self.move_chances(endings.tables.take(rows), endings.actions[rows], depth)

    def move_chances(self, tables: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        """The chance of winning after each table's move, which turns up a card."""
        room = len(tables) * len(PACK)
        outcomes, owners, copies = np.empty(room, tables.dtype), np.empty(room, np.int64), np.empty(room, np.int64)
        keys = np.empty(room, np.uint64)
        count = self._ruleset.kernel(turn_up_each)(tables, actions, self._deck, outcomes, owners, copies, keys)
        chances = self.position_chances(outcomes[:count], depth - 1, self._inner)
        return np.bincount(owners[:count], copies[:count] * chances) / np.bincount(owners[:count], copies[:count])

    def turning_up(self, tables: np.ndarray) -> np.ndarray:
        """For each table, the set of legal moves that turn up a card."""
        value_kernel(self._ruleset, self._features, list_turning_up)(tables, moves := np.empty(len(tables), np.int64))
        return moves


@generic
def list_best_endings(
    turn: Turn, tables: np.ndarray, is_open: np.ndarray, deck: np.ndarray, most: int, margin: float, out: Endings
) -> int:
    """Write the chances as log odds. A table with no card hidden, or no ending in reach, gets one blank row."""
    row = 0
    for i in range(len(tables)):
        count = best = 0
        if not is_open[i]:
            start_afresh(turn.layers, turn.sums)
            turn.tables[0] = tables[i]
            count, best = explore(turn, deck)
        if not count:
            out.owners[row], out.actions[row], out.first_actions[row], out.chances[row] = i, GAME_OVER, GAME_OVER, 0
            row += 1
        floor = turn.endings[best].log_odds - margin
        for _ in range(min(count, most)):
            for other in range(count):
                best = other if turn.endings[other].log_odds > turn.endings[best].log_odds else best
            ending = turn.endings[best]
            if ending.log_odds < floor:
                break
            out.owners[row], out.tables[row], out.actions[row] = i, turn.tables[ending.node], ending.action
            out.first_actions[row], out.chances[row] = first_action(turn, ending), ending.log_odds
            ending.log_odds, row = -np.inf, row + 1
    return row


@generic
def turn_up_each(
    tables: np.ndarray,
    actions: np.ndarray,
    deck: np.ndarray,
    outcomes: np.ndarray,
    owners: np.ndarray,
    copies: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Make each table's move once for every unseen card. Outcomes that play alike are listed once, with their count."""
    count = 0
    for i in range(len(tables)):
        first = count
        for card in range(CARD_CODES):
            if tables[i].unseen[card]:
                for place in range(len(deck)):
                    deck[place] = card  # Whichever place the move reads.
                outcomes[count] = tables[i]
                game.apply(outcomes[count], deck, actions[i])
                keys[count], owners[count], copies[count], same = game.key(outcomes[count]), i, 0, first
                while keys[same] != keys[count]:
                    same += 1
                copies[same] += tables[i].unseen[card]
                count += same == count
    return count


@generic
def list_turning_up(tables: np.ndarray, moves: np.ndarray) -> None:
    for i in range(len(tables)):
        moves[i] = turns_up(tables[i], game.legal(tables[i]))

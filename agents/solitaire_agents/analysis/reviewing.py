"""Splits a game's outcome into what the choices gave away and what the cards brought."""

import bisect
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents.analysis.advice import move_chances
from solitaire_agents.core.agent import best_actions
from solitaire_agents.core.libraries import require_plotting
from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST
from solitaire_env import GameRecord
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.records import replay_record

SHOWN_MOVES, LEAST_SHOWN_ERROR = 5, 0.001
HINDSIGHT_BUDGET = 3_000_000
"""The solver's, for each position that it is asked about."""


@dataclass(frozen=True, eq=False)
class Review:
    """Made by `review`. `start - sum(errors) + sum(luck)` is 1 for a won game and 0 for a lost one."""

    start: float
    """The expert's chance of winning at the deal."""
    errors: np.ndarray
    """For each move, the chance that the choice gave away."""
    luck: np.ndarray
    """For each move, the chance that the cards brought."""
    best_actions: np.ndarray
    """For each move, the one with the best chance."""
    lost_at: int | None
    """Hindsight: the index of the move after which the solver, seeing every card, proves the game lost.

    -1 if the deal was lost. None if the game was won, or is not proved lost.
    """
    _ruleset: Ruleset = field(repr=False)
    _tables: np.ndarray = field(repr=False)

    @property
    def chances(self) -> np.ndarray:
        """The chance of winning at the deal, and after each move."""
        return (self.start + np.cumsum([0, *(self.luck - self.errors)])).clip(0, 1)

    def plot(self) -> Any:
        """A Matplotlib figure of the chance through the game."""
        return require_plotting("solitaire_agents.analysis.plots").draw_review(self.chances, self.errors, self.lost_at)

    def __str__(self) -> str:
        last, describe, chances = self._tables[-1:], self._ruleset.game.describe, self.chances
        outcome = "Won" if is_won(last[0]) else "Unfinished" if self._ruleset.legal(last)[0] else "Lost"
        lines = [
            f"{outcome} after {len(self.errors)} moves. At the deal, the expert's chance was {self.start:.1%}.",
            f"The choices gave away {100 * self.errors.sum():.1f} points.",
            f"The cards brought {100 * self.luck.sum():+.1f} points.",
        ]
        for move in np.argsort(-self.errors, kind="stable")[:SHOWN_MOVES].tolist():
            if self.errors[move] >= LEAST_SHOWN_ERROR:
                table, played = self._tables[move], int(self._tables["last_action"][move + 1])
                lines += [
                    f"Move {move + 1} cost {100 * self.errors[move]:.1f} points: {describe(table, played)}",
                    f"    better, for {chances[move]:.1%}: {describe(table, int(self.best_actions[move]))}",
                ]
        if self.lost_at is not None:
            when = "from the deal" if self.lost_at < 0 else f"after move {self.lost_at + 1}"
            lines.append(f"In hindsight, with every card in view, the solver proves the game lost {when}.")
        return "\n".join(lines)


def review(record: GameRecord) -> Review:
    """Judge each move of anyone's game by what the player could know. Only `lost_at` uses the hidden cards."""
    if not isinstance(record, GameRecord):
        raise InputError(f"review takes one game from read_games, not a {type(record).__name__}")
    ruleset, deck, tables = replay_record(record)
    start, errors, luck, best = judge_moves(ruleset, tables)
    return Review(start, errors, luck, best, _lost_at(ruleset, deck, tables), ruleset, tables)


def judge_moves(ruleset: Ruleset, tables: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The start, errors, luck and best actions of a game with these tables, from the deal on."""
    chances, played = np.nan_to_num(move_chances(ruleset, tables), nan=-1), tables["last_action"][1:]
    best = np.where(ruleset.legal(tables) == 0, is_won(tables), chances.max(axis=1))
    turned_up = np.diff(tables["unseen"].sum(axis=1)) != 0
    for move in reversed(range(len(played))):
        if not turned_up[move]:  # No luck was involved, so the move is worth what the position after it is.
            chances[move, played[move]] = best[move + 1]
            best[move] = chances[move].max()
    taken = chances[np.arange(len(played)), played]
    errors = best[:-1] - taken
    return float(best[0]), errors, best[1:] - taken, np.where(errors > 0, best_actions(chances[:-1]), played)


def _lost_at(ruleset: Ruleset, deck: np.ndarray, tables: np.ndarray) -> int | None:
    """A game that is lost stays lost, so bisect for the first position that the solver proves so."""
    if is_won(tables[-1]):
        return None
    solver = kit_for(ruleset).make_solver(ruleset, HINDSIGHT_BUDGET)

    def is_lost(position: int) -> bool:
        return bool(solver.solve(tables[position : position + 1].copy(), deck[None]).verdicts[0] == LOST)

    if is_lost(0):
        return -1
    first_lost = bisect.bisect_left(range(len(tables)), True, lo=1, key=is_lost)
    return first_lost - 1 if first_lost < len(tables) else None

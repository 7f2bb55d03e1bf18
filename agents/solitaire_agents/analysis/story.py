"""A review in words, for its text and its page alike."""

from typing import Any, NamedTuple

import numpy as np

from solitaire_env import GameRecord
from solitaire_env.core.cards import card_label
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset

SHOWN_ERRORS, LEAST_SHOWN_ERROR = 5, 0.001
SHOWN_SWINGS, LEAST_SHOWN_SWING = 3, 0.02


class Remark(NamedTuple):
    move: int
    """The index of the move that it is about."""
    text: str


class Story(NamedTuple):
    """What is told of a game beside a `Review`'s figures."""

    ruleset: Ruleset
    record: GameRecord
    tables: np.ndarray
    move_chances: np.ndarray
    """A row for each table, with -1 for the illegal moves."""
    judge: str
    caveat: str | None
    rescue: int | None
    """A move that keeps the win, in place of the one that lost it."""

    @property
    def beginning(self) -> str:
        return "deal" if self.record.position is None else "start"

    def describe(self, move: int, action: int | None = None) -> str:
        """That action at this point of the game, by default the one that was played."""
        return self.ruleset.game.describe(
            self.tables[move], int(self.record.actions[move] if action is None else action)
        )

    @property
    def outcome(self) -> str:
        last = self.tables[-1:]
        ending = "Won" if is_won(last[0]) else "Unfinished" if self.ruleset.legal(last)[0] else "Lost"
        moves = len(self.tables) - 1
        return f"{ending} after {moves} move{'s' * (moves != 1)}"

    def summary(self, review: Any) -> list[str]:
        return [
            f"{self.outcome}. At the {self.beginning}, {self.judge}'s chance was {review.start:.1%}.",
            f"The choices gave away {100 * review.errors.sum():.1f} points.",
            f"The cards brought {100 * review.luck.sum():+.1f} points.",
            "A point is one percentage point of the chance of winning.",
            *([f"Note: {self.caveat}."] if self.caveat else []),
        ]

    def costliest(self, review: Any) -> list[Remark]:
        return [
            Remark(
                move,
                f"Move {move + 1} cost {100 * review.errors[move]:.1f} points: {self.describe(move)}\n"
                f"    better, for {review.chances[move]:.1%}: {self.describe(move, review.best_actions[move])}",
            )
            for move in _largest(review.errors, SHOWN_ERRORS, LEAST_SHOWN_ERROR)
        ]

    def luckiest(self, review: Any) -> list[Remark]:
        """The largest swings, either way."""
        return [
            Remark(
                move,
                f"Move {move + 1} turned up {self.turned_up(move)}, which took the chance from "
                f"{max(review.chances[move] - review.errors[move], 0):.1%} to {review.chances[move + 1]:.1%}",
            )
            for move in _largest(np.abs(review.luck), SHOWN_SWINGS, LEAST_SHOWN_SWING)
        ]

    def turned_up(self, move: int) -> str:
        cards = np.flatnonzero(self.tables["unseen"][move] != self.tables["unseen"][move + 1])
        return " and ".join(map(card_label, cards.tolist()))

    def hindsight(self, review: Any) -> list[Remark]:
        move = review.lost_at
        if move is None:
            return []
        proof = "In hindsight, with every card in view, the solver proves the game lost"
        if move < 0:
            return [Remark(0, f"{proof} from the {self.beginning}.")]
        instead = (
            "it could not decide whether the game could be won before that"
            if self.rescue is None
            else f"it wins with: {self.describe(move, self.rescue)}"
        )
        return [Remark(move, f"{proof} after move {move + 1}: {self.describe(move)}\n    {instead}")]


def _largest(amounts: np.ndarray, count: int, least: float) -> list[int]:
    return [move for move in np.argsort(-amounts, kind="stable")[:count].tolist() if amounts[move] >= least]

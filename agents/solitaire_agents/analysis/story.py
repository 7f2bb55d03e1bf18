"""Puts a review into words. Both the printed summary and the web page use these sentences."""

from typing import Any, NamedTuple

import numpy as np

from solitaire_env import GameRecord
from solitaire_env.core.cards import card_label, rank_label, rank_of
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.notation import notation_of

LEAST_SHOWN = 0.0005
"""Smaller differences in win probability are not reported, because they would round to 0.0 percentage points."""
SHOWN_ERRORS = 5
SHOWN_SWINGS, LEAST_SHOWN_SWING = 3, 0.02


class Story(NamedTuple):
    """The details of an episode that are needed to describe it, beyond the public fields of `Review`."""

    ruleset: Ruleset
    record: GameRecord
    tables: np.ndarray
    chances: np.ndarray
    """The win probability of each position, which is that of its best move."""
    move_chances: np.ndarray
    """The win probability after each action, with one row per position and -1 for illegal actions."""
    judge: str
    """The name of the agent that estimated the win probabilities."""
    caveat: str | None
    """A warning that the estimating agent was trained with other rule options than the episode's, or None."""
    rescue: int | None
    """An action that would have kept the game winnable in place of the losing move, or None if none was found."""

    @property
    def beginning(self) -> str:
        return "deal" if self.record.position is None else "start"

    @property
    def shows_suits(self) -> bool:
        """Whether to show suits.

        They are hidden if the episode began from a position and suits do not matter in the game, because a position's
        text may then give only ranks, and the parser makes up the suits.
        """
        return self.record.position is None or notation_of(self.ruleset).suits_matter

    def describe(self, move: int, action: int | None = None) -> str:
        """Describe in words an action at the given move of the episode. The default is the action that was played."""
        return self.ruleset.game.describe(
            self.tables[move], int(self.record.actions[move] if action is None else action)
        )

    @property
    def ending(self) -> str:
        last = self.tables[-1:]
        return "Won" if is_won(last[0]) else "Unfinished" if self.ruleset.legal(last)[0] else "Lost"

    @property
    def outcome(self) -> str:
        moves = len(self.tables) - 1
        return f"{self.ending} after {moves} move{'s' * (moves != 1)}"

    def text(self, review: Any) -> str:
        lines = self.summary(review)
        for move in costliest(review):
            lines.append(f"Move {move + 1} cost {points(review.errors[move])} percentage points: {self.describe(move)}")
            better = self.describe(move, review.best_actions[move])
            lines.append(f"    better, for a win probability of {self.chances[move]:.1%}: {better}")
        for move in luckiest(review):
            swing = self.swing(move)
            lines.append(
                f"Move {move + 1} turned up {self.turned_up(move)}, which moved the win probability from {swing}"
            )
        if hindsight := self.hindsight(review):
            lines.append("\n    ".join(hindsight))
        return "\n".join(lines)

    def summary(self, review: Any) -> list[str]:
        given_away = f"The player's errors cost {points(review.errors.sum())} points in all."
        return [
            f"{self.outcome}. At the {self.beginning}, {self.judge} put the win probability at {review.start:.1%}.",
            given_away if costliest(review) else "The player made no error.",
            f"The luck of the cards changed the win probability by {100 * review.luck.sum():+z.1f} points.",
            "A point is one percentage point of win probability.",
            *([f"Note: {self.caveat}."] if self.caveat else []),
        ]

    def swing(self, move: int) -> str:
        """Return text that gives the win probability before and after the move's cards were revealed."""
        return f"{self.move_chances[move, self.record.actions[move]]:.1%} to {self.chances[move + 1]:.1%}"

    def turned_up(self, move: int) -> str:
        """Return the names of the cards that the move revealed."""
        cards = np.flatnonzero(self.tables["unseen"][move] != self.tables["unseen"][move + 1]).tolist()
        return " and ".join(card_label(card) if self.shows_suits else rank_label(rank_of(card)) for card in cards)

    def hindsight(self, review: Any) -> list[str]:
        """Return the sentences that say where the solver proves the game lost, and what would have won instead."""
        move = review.lost_at
        if move is None:
            return []
        proof = "In hindsight, with every card visible, the solver proves the game lost"
        if move < 0:
            return [f"{proof} from the {self.beginning}."]
        instead = (
            "The solver could not decide whether the game was winnable before that move."
            if self.rescue is None
            else f"This move would have kept the game winnable: {self.describe(move, self.rescue)}."
        )
        return [f"{proof} after move {move + 1}: {self.describe(move)}.", instead]


def points(chance: float) -> str:
    """Format a probability as percentage points."""
    return f"{100 * chance:z.1f}"


def costliest(review: Any) -> list[int]:
    """Return the indices of the moves with the largest errors, largest first."""
    return _largest(review.errors, SHOWN_ERRORS, LEAST_SHOWN)


def luckiest(review: Any) -> list[int]:
    """Return the indices of the moves whose revealed cards changed the win probability most, largest change first."""
    return _largest(np.abs(review.luck), SHOWN_SWINGS, LEAST_SHOWN_SWING)


def _largest(amounts: np.ndarray, count: int, least: float) -> list[int]:
    return [move for move in np.argsort(-amounts, kind="stable")[:count].tolist() if amounts[move] >= least]

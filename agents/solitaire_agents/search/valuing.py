"""What both searches do alike: from the chances of positions to those of moves."""

from abc import ABC, abstractmethod

import numpy as np

from solitaire_agents.search.turn import Guide
from solitaire_env.core.ruleset import Ruleset, copy_of

LEAST_DOUBT = 0.001
"""An estimate that stands in for an unknown result keeps this far from 0 and 1, which are verdicts."""


class Search(ABC):
    """It reads only public tables. Each step works on a whole batch, so the recursion is in Python."""

    def __init__(self, ruleset: Ruleset, guide: Guide) -> None:
        self.ruleset, self.guide = ruleset, guide

    @abstractmethod
    def position_chances(self, tables: np.ndarray, depth: int, is_first_turn: bool = False) -> np.ndarray:
        """Each table's chance of winning, from a look past the next `depth` moves that turn up a card."""

    def chances_after(self, tables: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        """The same for each table's move, which is the first of those: the mean over its cards, with their odds."""
        outcomes = self.ruleset.outcomes(tables, actions)
        return outcomes.means(self.position_chances(outcomes.tables, depth - 1))

    def move_chances(self, tables: np.ndarray, depth: int) -> np.ndarray:
        """A row for each table and a column for each action, with NaN for the illegal ones."""
        rows, actions = self.ruleset.legal_moves(tables)
        parents = tables.take(rows)
        children, is_turning = self.try_moves(parents, actions)
        chances = np.full((len(tables), self.ruleset.action_count), np.nan)
        chances[rows[is_turning], actions[is_turning]] = self.chances_after(
            parents[is_turning], actions[is_turning], depth
        )
        chances[rows[~is_turning], actions[~is_turning]] = self.position_chances(children[~is_turning], depth, True)
        return chances.clip(0, 1)

    def try_moves(self, tables: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each move's result, and whether it turns up a card. If it does, the result is only one of those possible."""
        decks, children = self.ruleset.sampled_decks(tables, np.zeros(len(tables), np.uint64)), copy_of(tables)
        self.ruleset.move(children, decks, np.arange(len(tables)), actions)
        return children, (children["unseen"] != tables["unseen"]).any(axis=1)

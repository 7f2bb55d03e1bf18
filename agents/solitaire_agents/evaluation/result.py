"""How one agent did."""

from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.statistics import Interval, wilson
from solitaire_env.core.ruleset import Ruleset


class Result:
    """How one agent did. `won` and `cards` follow the list of deals. In all else, a repeated deal counts once."""

    def __init__(
        self, ruleset: Ruleset, deals: Deals, agent: str, trained_rules: Any, cards: np.ndarray, seconds: float
    ) -> None:
        self._all_cards = ruleset.cards
        self._cards = cards
        self.agent = agent
        self.trained_rules = trained_rules
        self.games = deals.counted
        self.card_counts = np.zeros(ruleset.cards + 1, np.int64)
        """How many games ended with each number of cards on the foundations."""
        np.add.at(self.card_counts, deals.once_each(cards), 1)  # `bincount` would widen up to 100 million numbers.
        self.seconds = seconds
        """Of one core, in all."""

    @property
    def won(self) -> np.ndarray:
        """One bool for each deal."""
        return self._cards == self._all_cards

    @property
    def cards(self) -> np.ndarray:
        """The cards placed in each deal."""
        return self._cards.astype(np.int64)

    @property
    def wins(self) -> int:
        """How many games were won."""
        return int(self.card_counts[-1])

    @property
    def win_rate(self) -> float:
        """The share of the games that were won."""
        return self.wins / self.games

    @property
    def interval(self) -> Interval:
        """Wilson's 95% interval of the win rate."""
        return wilson(self.wins, self.games)

    @property
    def mean_cards(self) -> float:
        """The mean number of cards on the foundations at the end."""
        return int(self.card_counts @ np.arange(len(self.card_counts))) / self.games

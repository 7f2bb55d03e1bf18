"""The solver's verdicts on a list of deals: the clairvoyant bound."""

from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.deal_set import DealSet
from solitaire_agents.evaluation.job import heading, json_heading
from solitaire_agents.evaluation.statistics import Interval, wilson
from solitaire_agents.search.depth_first import LOST, WON
from solitaire_env.core.ruleset import Ruleset

LETTERS = "LW?"  # In the order of the verdicts' numbers.
MAX_LETTERS = 100_000


class Winnability:
    """Made by `solve`. `won`, `lost` and `unknown` have one bool for each deal."""

    def __init__(self, ruleset: Ruleset, deals: Deals, budget: int) -> None:
        self._ruleset, self._deals = ruleset, deals
        self._won, self._lost = DealSet(len(deals)), DealSet(len(deals))
        self.budget = budget
        self.seconds = 0.0
        """Of one core, in all."""

    @property
    def won(self) -> np.ndarray:
        """The deals for which a win was found."""
        return self._won.flags()

    @property
    def lost(self) -> np.ndarray:
        """The deals that are proved lost."""
        return self._lost.flags()

    @property
    def unknown(self) -> np.ndarray:
        """The deals on which the budget ran out."""
        return ~(self.won | self.lost)

    @property
    def counts(self) -> dict[str, int]:
        """How many deals have each verdict."""
        won, lost = len(self._won), len(self._lost)
        return {"won": won, "lost": lost, "unknown": len(self._deals) - won - lost}

    @property
    def interval(self) -> Interval:
        """The 95% interval of the winnable share. Unknown deals count against both ends."""
        games = len(self._deals)
        return wilson(len(self._won), games)[0], wilson(games - len(self._lost), games)[1]

    def as_json(self) -> dict[str, Any]:
        """Every figure and, unless the deals are very many, a letter for each."""
        is_short = len(self._deals) <= MAX_LETTERS
        letters = "".join(LETTERS[code] for code in self.won + 2 * self.unknown) if is_short else None
        return json_heading(self._ruleset, self._deals) | self._figures() | {"verdicts": letters}

    def __str__(self) -> str:
        return f"{heading(self._ruleset, self._deals)}\n{self._summary()}"

    def _add(self, start: int, verdicts: np.ndarray) -> None:
        self._won.add(start, verdicts == WON)
        self._lost.add(start, verdicts == LOST)

    def _share(self, wins: DealSet) -> Interval | None:
        """A player's share of the winnable deals, at least and at most. An unknown deal that it won is winnable."""
        surely, at_most = len(self._won) + wins.count_outside(self._won), len(self._deals) - len(self._lost)
        return (len(wins) / at_most, len(wins) / surely) if surely else None

    def _figures(self) -> dict[str, Any]:
        return {"budget": self.budget, **self.counts, "interval": list(self.interval)}

    def _summary(self) -> str:
        games, (low, high) = len(self._deals), self.interval
        share = percent_range((len(self._won) / games, 1 - len(self._lost) / games))
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        return f"Clairvoyant bound: {share} winnable, 95% interval {low:.2%} to {high:.2%} ({counts})"


def percent_range(ends: Interval) -> str:
    return " to ".join(dict.fromkeys(f"{end:.2%}" for end in ends))

"""The solver's verdicts on a list of deals: the clairvoyant bound."""

from typing import Any

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.job import heading, json_heading
from solitaire_agents.evaluation.statistics import Interval, wilson
from solitaire_agents.evaluation.table import percent_range
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_env.core.ruleset import Ruleset

LETTERS = "LW?"  # In the order of the verdicts' numbers.
MAX_LETTERS = 100_000


class Winnability:
    """Made by `solve`. `won`, `lost` and `unknown` have one bool for each listed deal. A repeated one counts once."""

    def __init__(self, ruleset: Ruleset, deals: Deals, budget: int) -> None:
        self._ruleset, self._deals = ruleset, deals
        self._verdicts = np.full(len(deals), UNKNOWN, np.int8)
        self.budget = budget
        self.seconds = 0.0
        """Of one core, in all."""

    @property
    def won(self) -> np.ndarray:
        """The deals for which a win was found."""
        return self._verdicts == WON

    @property
    def lost(self) -> np.ndarray:
        """The deals that are proved lost."""
        return self._verdicts == LOST

    @property
    def unknown(self) -> np.ndarray:
        """The deals on which the budget ran out."""
        return self._verdicts == UNKNOWN

    @property
    def counts(self) -> dict[str, int]:
        """How many deals have each verdict."""
        verdicts = self._deals.once_each(self._verdicts)
        codes = {"won": WON, "lost": LOST, "unknown": UNKNOWN}
        return {name: int(np.count_nonzero(verdicts == code)) for name, code in codes.items()}

    @property
    def interval(self) -> Interval:
        """The 95% interval of the winnable share. Unknown deals count against both ends."""
        surely, at_most = self._winnable()
        return wilson(surely, self._deals.counted)[0], wilson(at_most, self._deals.counted)[1]

    def as_json(self) -> dict[str, Any]:
        """Every figure and, unless the deals are very many, a letter for each."""
        is_short = len(self._deals) <= MAX_LETTERS
        letters = "".join(LETTERS[code] for code in self._verdicts) if is_short else None
        return json_heading(self._ruleset, self._deals) | self._figures() | {"verdicts": letters}

    def __str__(self) -> str:
        return f"{heading(self._ruleset, self._deals)}\n{self._summary()}"

    def _add(self, start: int, verdicts: np.ndarray) -> None:
        self._verdicts[start : start + len(verdicts)] = verdicts

    def _winnable(self) -> tuple[int, int]:
        """How many deals are, at least and at most."""
        counts = self.counts
        return counts["won"], counts["won"] + counts["unknown"]

    def _share(self, won: np.ndarray) -> Interval | None:
        """A player's share of the winnable deals, at least and at most. An unknown deal that it won is winnable."""
        wins = int(np.count_nonzero(won))
        surely = int(np.count_nonzero(won | self._deals.once_each(self.won)))
        _, at_most = self._winnable()
        return (wins / at_most, wins / surely) if surely else None

    def _figures(self) -> dict[str, Any]:
        return {"budget": self.budget, **self.counts, "interval": list(self.interval)}

    def _summary(self) -> str:
        low, high = self.interval
        share = percent_range([count / self._deals.counted for count in self._winnable()])
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        return f"Clairvoyant bound: {share} winnable, 95% interval {low:.2%} to {high:.2%} ({counts})"

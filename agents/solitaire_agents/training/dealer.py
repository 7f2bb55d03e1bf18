"""Chooses the train deals of a run, so that it can spend its time where decisions matter."""

import numpy as np

from solitaire_agents.search.depth_first import WON
from solitaire_agents.solver import solver_for
from solitaire_agents.training.config import Config
from solitaire_env.deals import random_train_deals

CANDIDATES, RENAMINGS, MAX_EMPTY_BATCHES = 4096, 4, 100


class Dealer:
    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        self._config, self._ruleset, self._rng = config, config.ruleset(), rng
        self._spare = np.empty((0, self._ruleset.cards), np.int8)

    def take(self, count: int) -> np.ndarray:
        empty_batches = 0
        while len(self._spare) < count:
            decks = self._choose(self._ruleset.numbered_decks(random_train_deals(self._rng, CANDIDATES)))
            self._spare = np.concatenate([self._spare, decks])
            empty_batches = 0 if len(decks) else empty_batches + 1
            if empty_batches == MAX_EMPTY_BATCHES:
                raise ValueError("min_greedy_cards and hard_deals leave no deals to train on")
        decks, self._spare = np.split(self._spare, [count])
        return decks

    def _choose(self, decks: np.ndarray) -> np.ndarray:
        ruleset, least, share = self._ruleset, self._config.min_greedy_cards, self._config.hard_deals
        if not (least or share):
            return decks
        ruleset.play_out(tables := ruleset.deal(decks), decks)
        placed = tables["foundation_cards"]
        if not share:
            return decks[placed >= least]
        easy, lost = decks[placed == ruleset.cards], decks[(least <= placed) & (placed < ruleset.cards)]
        hard = lost[solver_for(ruleset).solve(ruleset.deal(lost), lost).verdicts == WON]
        # Hard deals are dear to find. With its suits renamed, one is as hard, and new to the network.
        hard = np.concatenate(
            [self._rng.permutation(4)[hard >> 4] << 4 | hard & 15 for _ in range(RENAMINGS)], dtype=np.int8
        )
        total = min(len(hard) / share, len(easy) / (1 - share) if share < 1 else np.inf)
        chosen = [hard[: round(total * share)], easy[: round(total * (1 - share))]]
        return self._rng.permutation(np.concatenate(chosen))

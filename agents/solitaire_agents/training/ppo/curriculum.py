"""Chooses the train deals of a run, so that it can spend its time where decisions matter."""

import numpy as np

from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import WON
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_env.core.cards import CARD_CODES, KING, PACK
from solitaire_env.core.deals import random_train_deals
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won

CANDIDATES, RENAMINGS, MAX_EMPTY_BATCHES = 4096, 4, 100


class Curriculum:
    def __init__(self, config: PPOConfig, pool: np.ndarray, rng: np.random.Generator) -> None:
        self._config = config
        self._ruleset = config.ruleset()
        self._pool = pool
        self._rng = rng
        self._spare = np.empty((0, self._ruleset.cards), np.int8)

    def take(self, count: int) -> np.ndarray:
        empty_batches = 0
        while len(self._spare) < count:
            decks = self._choose(self._ruleset.numbered_decks(random_train_deals(self._rng, CANDIDATES), self._pool))
            self._spare = np.concatenate([self._spare, decks])
            empty_batches = 0 if len(decks) else empty_batches + 1
            if empty_batches == MAX_EMPTY_BATCHES:
                raise InputError("min_greedy_cards and hard_deals leave no deals to train on")
        decks, self._spare = np.split(self._spare, [count])
        return decks

    def _choose(self, decks: np.ndarray) -> np.ndarray:
        ruleset = self._ruleset
        least = self._config.min_greedy_cards
        share = self._config.hard_deals
        if not (least or share):
            return decks
        ends = ruleset.play_out(ruleset.deal(decks), decks)
        goes_far = ends["foundation_cards"] >= least
        if not share:
            return decks[goes_far]
        easy, lost = decks[is_won(ends)], decks[goes_far & ~is_won(ends)]
        hard = lost[kit_for(ruleset).make_solver(ruleset).solve(ruleset.deal(lost), lost).verdicts == WON]
        # Hard deals are dear to find. With its suits renamed, one is as hard, and new to the network.
        hard = np.concatenate([self._with_suits_renamed(hard) for _ in range(RENAMINGS)])
        total = min(len(hard) / share, len(easy) / (1 - share) if share < 1 else np.inf)
        chosen = [hard[: round(total * share)], easy[: round(total * (1 - share))]]
        return self._rng.permutation(np.concatenate(chosen))

    def _with_suits_renamed(self, decks: np.ndarray) -> np.ndarray:
        renamed = np.zeros(CARD_CODES, np.int8)
        renamed[PACK] = PACK.reshape(4, KING)[self._rng.permutation(4)].ravel()
        return renamed[decks]

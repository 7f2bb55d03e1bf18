"""A curriculum that picks the training deals, and uses the solver to find blunders (moves that lose a winnable deal).

It was made for Eagle Wing, a game in which most deals are won or lost however the agent plays.
"""

from typing import Any

import numpy as np

from solitaire_agents.games import kit_for
from solitaire_agents.search.depth_first import LOST, WON
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.env import TrainingVecEnv
from solitaire_env.core.cards import CARD_CODES, KING, PACK
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset
from solitaire_env.envs.batch import Step
from solitaire_env.starts import as_new_episodes

RENAMINGS, MAX_EMPTY_BATCHES = 4, 100
BUDGET = 1000  # The solver's budget decides nearly every position. An undecided one counts as winnable.
KEPT = 2**17


class CurriculumVecEnv(TrainingVecEnv):
    """A training env that concentrates on the deals and positions in which the agent's decisions matter."""

    def __init__(self, config: PPOConfig, components: dict[str, Any], pool: np.ndarray, seed: int | None) -> None:
        super().__init__(config, components, pool, seed)
        self._config = config
        self.blunders = Blunders(self.ruleset, self._rng) if config.blunder_penalty else None

    def _more_decks(self) -> np.ndarray:
        for _ in range(MAX_EMPTY_BATCHES):
            decks = self._choose(super()._more_decks())
            if len(decks):
                return decks
        raise InputError("min_greedy_cards and hard_deals leave no deals to train on: lower either key")

    def _choose(self, decks: np.ndarray) -> np.ndarray:
        ruleset = self.ruleset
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
        # Hard deals are slow to find. A deal with its suits renamed is just as hard, but is new to the network.
        hard = np.concatenate([self._with_suits_renamed(hard) for _ in range(RENAMINGS)])
        total = min(len(hard) / share, len(easy) / (1 - share) if share < 1 else np.inf)
        chosen = [hard[: round(total * share)], easy[: round(total * (1 - share))]]
        return self._rng.permutation(np.concatenate(chosen))

    def _with_suits_renamed(self, decks: np.ndarray) -> np.ndarray:
        renamed = np.zeros(CARD_CODES, np.int8)
        renamed[PACK] = PACK.reshape(4, KING)[self._rng.permutation(4)].ravel()
        return renamed[decks]

    def _step(self) -> Step:
        if not self.blunders:
            return super()._step()
        before = self.tables
        step = super()._step()
        lost = self.blunders.find_lost(self.batch.tables, self.batch.decks)
        step.rewards[lost] -= self._config.blunder_penalty
        step.terminated[lost] = True
        new = lost[before["moves"][lost] > 0]  # A retry starts at move 0, and is already stored.
        self.blunders.remember(before.take(new), self.batch.decks[new])
        return step

    def _restart(self, games: np.ndarray) -> None:
        if self.blunders and self.blunders.count:
            is_retry = self._rng.random(len(games)) < self._config.retries
            tables, decks = self.blunders.recall(int(is_retry.sum()))
            as_new_episodes(tables)
            self.batch.start(games[is_retry], tables, decks)
            games = games[~is_retry]
        super()._restart(games)


class Blunders:
    """Finds blunders (moves that make an episode unwinnable) with the solver, and keeps their positions for retries.

    This only shapes rewards and chooses where episodes start. The network still sees only observations and masks.
    """

    def __init__(self, ruleset: Ruleset, rng: np.random.Generator) -> None:
        self._ruleset = ruleset
        self._solver = kit_for(ruleset).make_solver(ruleset, BUDGET)
        self._rng = rng
        self._tables = np.empty(KEPT, ruleset.game.TABLE)
        self._decks = np.empty((KEPT, ruleset.cards), np.int8)
        self.count = 0

    def find_lost(self, tables: np.ndarray, decks: np.ndarray) -> np.ndarray:
        """Return the indices of the episodes that the solver proves lost."""
        doubtful = np.flatnonzero(~is_won(self._ruleset.play_out(tables, decks)))
        return doubtful[self._solver.solve(tables.take(doubtful), decks[doubtful]).verdicts == LOST]

    def remember(self, tables: np.ndarray, decks: np.ndarray) -> None:
        places = (self.count + np.arange(len(tables))) % KEPT
        self._tables[places], self._decks[places] = tables, decks
        self.count += len(tables)

    def recall(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        places = self._rng.integers(min(self.count, KEPT), size=count)
        return self._tables.take(places), self._decks[places]

"""The env of our own runs: it keeps totals instead of an info for each game, and its config chooses the deals."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_agents.training.coach import Coach
from solitaire_agents.training.config import Config
from solitaire_agents.training.dealer import Dealer
from solitaire_agents.training.vec_env import SolitaireVecEnv
from solitaire_env.batch import Step


class TrainingVecEnv(SolitaireVecEnv):
    def __init__(self, config: Config, seed: int) -> None:
        super().__init__(config.settings(), config.n_envs, seed)
        self._config, self._dealer = config, Dealer(config, self._rng)
        self._coach = Coach(self.ruleset, self._rng) if config.blunder_penalty else None
        self._ended_moves = self.games = self.wins = 0

    @property
    def moves(self) -> int:
        """All moves so far, forced ones too."""
        return self._ended_moves + int(self.batch.tables["moves"].sum())

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        return [self.action_masks()]  # MaskablePPO stacks this list and then reshapes it; one piece stacks fastest.

    def _step(self) -> Step:
        if not self._coach:
            return super()._step()
        before, step = self.batch.tables.copy(), super()._step()
        lost = self._coach.find_lost(self.batch.tables, self.batch.decks)
        step.rewards[lost] -= self._config.blunder_penalty
        step.terminated[lost] = True
        new = lost[before["moves"][lost] > 0]  # A retry starts at move 0, and is kept already.
        self._coach.remember(before.take(new), self.batch.decks[new])
        return step

    def _restart(self, games: np.ndarray) -> None:
        if self._coach and self._coach.blunders:
            is_retry = self._rng.random(len(games)) < self._config.retries
            tables, decks = self._coach.recall(int(is_retry.sum()))
            tables["moves"] = 0
            self.batch.start(games[is_retry], tables, decks)
            games = games[~is_retry]
        super()._restart(games)

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        self._ended_moves += int(self.batch.tables["moves"][ended].sum())
        self.games += len(ended)
        self.wins += int(step.won.sum())
        return [{}] * self.num_envs

    def _new_decks(self, count: int) -> np.ndarray:
        return self._dealer.take(count)

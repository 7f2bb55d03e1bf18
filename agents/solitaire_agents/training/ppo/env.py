"""The env of our own runs: it counts wins and moves, shapes rewards, and makes infos only for a callback."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_agents.networks.reading import table_bytes
from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_env.core.deals import random_train_deals
from solitaire_env.envs.batch import Step

DECKS_AT_ONCE = 4096


def own_functions(config: PPOConfig, parts: dict[str, Any]) -> dict[str, Any]:
    """What a `SolitaireVecEnv` is to give in place of its own observation and reward."""
    observation = table_bytes if config.sparse else parts.get("observation")
    return {"own_observation": observation, "own_reward": parts.get("reward")}


class TrainingVecEnv(SolitaireVecEnv):
    def __init__(self, config: PPOConfig, parts: dict[str, Any], pool: np.ndarray, seed: int | None) -> None:
        super().__init__(config.settings(), config.n_envs, seed, **own_functions(config, parts))
        self._pool = pool
        self._spare_decks = self.ruleset.no_pool
        self.gives_infos = "callback" in parts
        self._ended_moves = self.games = self.wins = 0
        self.shaping = 0.0
        """A lost game is worth this times the square of the share of its cards placed."""

    @property
    def moves(self) -> int:
        """All moves so far, forced ones too."""
        return self._ended_moves + int(self.batch.tables["moves"].sum())

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if self.gives_infos:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        return [self.action_masks()]  # MaskablePPO stacks this list and then reshapes it; one piece stacks fastest.

    def _step(self) -> Step:
        step = super()._step()
        if self.shaping:
            step.rewards[:] += (
                (step.terminated & ~step.won) * self.shaping * (step.foundation_cards / self.ruleset.cards) ** 2
            )
        return step

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        self._ended_moves += int(self.batch.tables["moves"][ended].sum())
        self.games += len(ended)
        self.wins += int(step.won.sum())
        return super()._infos(step, ended) if self.gives_infos else [{}] * self.num_envs

    def _deal(self, games: np.ndarray, options: Sequence[Mapping[str, Any]] = ()) -> None:
        while len(self._spare_decks) < len(games):
            self._spare_decks = np.concatenate([self._spare_decks, self._more_decks()])
        decks, self._spare_decks = np.split(self._spare_decks, [len(games)])
        self.batch.start(games, self.ruleset.deal(decks), decks)
        chosen = [row for row, own in enumerate(options) if own]
        if chosen:
            super()._deal(games[chosen], [options[row] for row in chosen])

    def _more_decks(self) -> np.ndarray:
        return self.ruleset.numbered_decks(random_train_deals(self._rng, DECKS_AT_ONCE), self._pool)

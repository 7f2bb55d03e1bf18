"""The vector env that `train` uses. It counts episodes and moves, shapes rewards, and skips unread infos."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from solitaire_agents.sb3.vec_env import SolitaireVecEnv
from solitaire_agents.training.ppo.config import PPOConfig
from solitaire_agents.training.ppo.win_rate import TrainingWinRate
from solitaire_env.core.deals import random_train_deals
from solitaire_env.envs.batch import Step

DECKS_AT_ONCE = 4096


def own_functions(components: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that give a `SolitaireVecEnv` the user's observation and reward functions, if any."""
    return {"own_observation": components.get("observation"), "own_reward": components.get("reward")}


class TrainingVecEnv(SolitaireVecEnv):
    def __init__(self, config: PPOConfig, components: dict[str, Any], pool: np.ndarray, seed: int | None) -> None:
        super().__init__(config.settings(), config.n_envs, seed, **own_functions(components))
        self._pool = pool
        self._spare_decks = self.ruleset.no_pool
        self.gives_infos = "callback" in components
        self._ended_moves = self.episodes = 0
        self.win_rate = TrainingWinRate(config.n_envs)
        self.shaping = 0.0
        """The scale of the extra reward for a lost episode, which earns `shaping * (share of cards placed) ** 2`."""

    @property
    def moves(self) -> int:
        """The number of moves so far, including skipped forced moves."""
        return self._ended_moves + int(self.batch.tables["moves"].sum())

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if self.gives_infos:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        return [self.action_masks()]  # The caller stacks this list and reshapes it, and one item stacks fastest.

    def _step(self) -> Step:
        step = super()._step()
        if self.shaping:
            step.rewards[:] += (
                (step.terminated & ~step.won) * self.shaping * (step.foundation_cards / self.ruleset.cards) ** 2
            )
        return step

    def _infos(self, step: Step, ended: np.ndarray) -> list[dict[str, Any]]:
        self._ended_moves += int(self.batch.tables["moves"][ended].sum())
        self.episodes += len(ended)
        self.win_rate.add(ended, step.won[ended])
        if self.gives_infos:
            return super()._infos(step, ended)
        # Without a callback, only PPO's loop reads the infos, and it reads only the final positions.
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        final = zip(ended.tolist(), step.observations[ended], step.facts.action_mask[ended], strict=True)
        for env, observation, mask in final:
            infos[env] = {"terminal_observation": observation, "action_mask": mask}
        return infos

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

"""A trial's env for Stable-Baselines3."""

from typing import Any

import numpy as np

from solitaire_agents.benchmarking.trial import Trial, check_reset
from solitaire_agents.sb3.vec_env import SolitaireVecEnv, as_infos


class TrialVecEnv(SolitaireVecEnv):
    _trial: Trial

    def reset(self) -> np.ndarray:
        for options in self._options:
            check_reset(options)
        return super().reset()

    def step_wait(self) -> Any:
        if self._trial._ends_sb3s_learning(self.num_envs):
            observations, facts = self.batch.look(np.arange(self.num_envs))
            return observations, np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_), as_infos(facts)
        return self._trial._spending(self.num_envs, super().step_wait)

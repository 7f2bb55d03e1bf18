"""The Stable-Baselines3 `VecEnv` that `Trial.make_sb3_vec_env` returns."""

from typing import Any

import numpy as np

from solitaire_agents.benchmarking.budget import Budget, check_reset
from solitaire_agents.sb3.vec_env import SolitaireVecEnv, as_infos


class TrialVecEnv(SolitaireVecEnv):
    """A `VecEnv` that charges its steps to a trial's budget.

    Once the budget is spent, `step` makes no move, and returns the same observation with a reward of 0. That lets SB3
    finish its rollout.
    """

    budget: Budget

    def reset(self) -> np.ndarray:
        for options in self._options:
            check_reset(options)
        return super().reset()

    def step_wait(self) -> Any:
        if not self.budget.idle_if_spent(self.num_envs):
            return self.budget.spend(self.num_envs, super().step_wait)
        # Report each frozen step as a truncated episode. SB3 then bootstraps from its own value estimate, so the step
        # tells the model nothing new about the game.
        ending = {"TimeLimit.truncated": True, "episode": {"r": 0.0, "l": 1, "t": 0.0}}
        observations, facts = self.batch.look(np.arange(self.num_envs))
        infos = [
            info | ending | {"terminal_observation": observation.copy()}
            for info, observation in zip(as_infos(facts), observations, strict=True)
        ]
        return observations, np.zeros(self.num_envs, np.float32), np.ones(self.num_envs, np.bool_), infos

"""A user's reward: a function of the tables before and after a step."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.core.observing import probe_of, probe_steps
from solitaire_agents.core.parts import checked_output, name_of
from solitaire_env.core.errors import blaming
from solitaire_env.core.ruleset import Ruleset, copy_of
from solitaire_env.envs.batch import Batch, Step

Reward: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]


def rewards_by(reward: Reward, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    part = f"the reward {name_of(reward)}"
    with blaming(part):
        rewards = reward(copy_of(before), copy_of(after))
    return checked_output(part, rewards, len(before), ())


def probe_reward(reward: Reward, ruleset: Ruleset) -> float | None:
    before, after = probe_steps(ruleset)
    return probe_of(lambda: rewards_by(reward, before, after))


class RewardedBatch(Batch):
    """A batch whose rewards are that function's."""

    def __init__(self, reward: Reward, batch: Batch) -> None:
        super().__init__(batch.settings, batch.size, batch.step_limit, batch.threads)
        self._reward = reward

    def step(self, actions: Any, restart: bool) -> Step:
        before = copy_of(self.tables)
        moving = np.flatnonzero(~(self.slots["ended"].astype(np.bool_) & restart))  # The others are only dealt anew.
        step = super().step(actions, restart)
        if len(moving):
            step.rewards[moving] = rewards_by(self._reward, before.take(moving), self.tables.take(moving))
        return step

"""Double DQN with action masks, on the vector env.

It shows where the mask and autoreset matter off policy. It is untuned, and wins less than greedy play, so it says
nothing of what DQN can do, and has no entry in the benchmark.

solitaire-rl benchmark windmill-features-4M examples.masked_dqn:learn --raw --split validation --out dqn.json
Or for a quick try with one seed: python examples/masked_dqn.py [STEPS]
"""

import copy
import sys

import numpy as np
import torch
from torch import nn

from solitaire_agents import benchmark

ENVS, MEMORY, MINIBATCH, GAMMA, EXPLORATION, POINTS = 512, 100_000, 512, 0.9, 0.1, 10


class DQN:
    def __init__(self, inputs, outputs):
        self.network = nn.Sequential(
            nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, outputs)
        )
        self.target, self.optimiser = (
            copy.deepcopy(self.network),
            torch.optim.Adam(self.network.parameters(), fused=True),
        )
        self.memory, self.stored = [], 0

    @torch.no_grad()
    def __call__(self, observations, masks):
        return np.where(masks, self.network(torch.as_tensor(observations)).numpy(), -np.inf).argmax(axis=1)

    def remember(self, columns):
        self.memory = self.memory or [column.new_empty((MEMORY, *column.shape[1:])) for column in columns]
        places = torch.arange(self.stored, self.stored + len(columns[0])) % MEMORY
        for store, column in zip(self.memory, columns, strict=True):
            store[places] = column
        self.stored += len(places)

    def update(self, rate):
        rows = torch.randint(min(self.stored, MEMORY), (MINIBATCH,))
        observations, actions, rewards, next_observations, next_masks, terminated = (
            store[rows] for store in self.memory
        )
        with torch.no_grad():
            next_actions = torch.as_tensor(self(next_observations, next_masks))  # The mask matters in the target too.
            future = self.target(next_observations).gather(1, next_actions[:, None])[:, 0]
        values = self.network(observations).gather(1, actions[:, None])[:, 0]
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        nn.functional.smooth_l1_loss(values, 10 * rewards.float() + GAMMA * future * ~terminated).backward()
        self.optimiser.step()


def learn(trial):
    torch.manual_seed(trial.seed)
    torch.set_flush_denormal(True)  # Adam's averages for rare inputs would become very slow to work with.
    rng, envs, steps = (
        np.random.default_rng(trial.seed),
        trial.make_vec(ENVS),
        trial.steps_left // ENVS,
    )
    dqn = DQN(envs.single_observation_space.shape[0], int(envs.single_action_space.n))
    (observations, info), resetting = envs.reset(), np.zeros(ENVS, bool)
    for step in range(1, steps + 1):
        masks = info["action_mask"]
        random_actions = (rng.random(masks.shape) * masks).argmax(axis=1)
        actions = np.where(rng.random(ENVS) < EXPLORATION, random_actions, dqn(observations, masks))
        next_observations, rewards, terminated, truncated, info = envs.step(actions)

        # The step after a game's end only deals a new game. It is no transition, and must not be learned from.
        columns = (observations, actions, rewards, next_observations, info["action_mask"], terminated)
        dqn.remember([torch.as_tensor(column[~resetting]) for column in columns])
        observations, resetting = next_observations, terminated | truncated

        dqn.update(rate=1e-3 * (1 - step / steps))
        if step % 50 == 1:
            dqn.target.load_state_dict(dqn.network.state_dict())
        if step * POINTS % steps < POINTS:
            yield dqn


if __name__ == "__main__":
    quick = {"split": "validation", "seeds": [0], "steps": int(sys.argv[1]) if len(sys.argv) > 1 else 500_000}
    print(benchmark("windmill-features-4M", learn, "DQN", **quick, test_deals=2000, progress=True))

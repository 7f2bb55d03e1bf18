"""Enters Double DQN with action masks in the benchmark, using the Gymnasium vector env.

The example shows where an off-policy algorithm must handle the action mask and autoreset. It is not tuned, and wins
less often than the `greedy` baseline. It therefore says nothing about what DQN can achieve, and is not on the
leaderboards.

To train five seeds and score them on validation deals:
    solitaire-rl benchmark windmill-features-4M examples.masked_dqn:learn --raw --split validation --out dqn.json
To train only one seed:
    python examples/masked_dqn.py [STEPS]
"""

import copy
import sys

import numpy as np
import torch
from torch import nn

from solitaire_agents import benchmark

ENVS = 512
MEMORY = 100_000  # The number of transitions in the replay buffer.
MINIBATCH = 512
GAMMA = 0.9
EXPLORATION = 0.1  # The probability of taking a random legal action.
POINTS = 10  # The number of points on the learning curve.


class DQN:
    """A Q-network with its target network and replay buffer. Calling it returns the best legal actions."""

    def __init__(self, inputs, outputs):
        self.network = nn.Sequential(
            nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, outputs)
        )
        self.target = copy.deepcopy(self.network)
        self.optimiser = torch.optim.Adam(self.network.parameters(), fused=True)
        self.memory = []  # The replay buffer, with one tensor for each field of a transition.
        self.stored = 0

    @torch.no_grad()
    def __call__(self, observations, masks):
        return np.where(masks, self.network(torch.as_tensor(observations)).numpy(), -np.inf).argmax(axis=1)

    def remember(self, columns):
        """Add a batch of transitions to the replay buffer, overwriting the oldest ones when it is full."""
        self.memory = self.memory or [column.new_empty((MEMORY, *column.shape[1:])) for column in columns]
        places = torch.arange(self.stored, self.stored + len(columns[0])) % MEMORY
        for store, column in zip(self.memory, columns, strict=True):
            store[places] = column
        self.stored += len(places)

    def update(self, rate):
        """Take one gradient step on a random minibatch, with the learning rate `rate`."""
        rows = torch.randint(min(self.stored, MEMORY), (MINIBATCH,))
        observations, actions, rewards, next_observations, next_masks, terminated = (
            store[rows] for store in self.memory
        )
        with torch.no_grad():
            next_actions = torch.as_tensor(self(next_observations, next_masks))  # The target uses only legal actions.
            future = self.target(next_observations).gather(1, next_actions[:, None])[:, 0]
        values = self.network(observations).gather(1, actions[:, None])[:, 0]
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        nn.functional.smooth_l1_loss(values, 10 * rewards.float() + GAMMA * future * ~terminated).backward()
        self.optimiser.step()


def learn(trial):
    """Train one seed within the trial's step budget, and yield the policy for each point of the learning curve."""
    torch.manual_seed(trial.seed)
    # Adam's running averages for rarely seen inputs decay into denormal floats, which are very slow on a CPU.
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(trial.seed)
    envs = trial.make_vec(ENVS)
    steps = trial.steps_left // ENVS
    dqn = DQN(envs.single_observation_space.shape[0], int(envs.single_action_space.n))
    observations, info = envs.reset()
    resetting = np.zeros(ENVS, bool)
    for step in range(1, steps + 1):
        masks = info["action_mask"]
        random_actions = (rng.random(masks.shape) * masks).argmax(axis=1)
        actions = np.where(rng.random(ENVS) < EXPLORATION, random_actions, dqn(observations, masks))
        next_observations, rewards, terminated, truncated, info = envs.step(actions)

        # The step after an episode ends only resets that env. It is not a real transition, so it is not stored.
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

"""Double DQN with action masks, on the vector env: `python examples/masked_dqn.py [STEPS]`."""

import copy
import sys

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from solitaire_agents import evaluate

ENV_ID = "Solitaire/Windmill-v0"
ENVS, MEMORY, MINIBATCH, GAMMA, EXPLORATION = 256, 100_000, 512, 0.9, 0.1
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000

torch.manual_seed(0)
rng = np.random.default_rng(0)
envs = gym.make_vec(ENV_ID, ENVS, skip_forced=True)
inputs, outputs = envs.single_observation_space.shape[0], int(envs.single_action_space.n)
network = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, outputs))
target, optimiser = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 1e-3)


@torch.no_grad()
def policy(observations, masks):
    return np.where(masks, network(torch.as_tensor(observations)).numpy(), -np.inf).argmax(axis=1)


def learn(observations, actions, rewards, next_observations, next_masks, terminated):
    with torch.no_grad():
        next_actions = torch.as_tensor(policy(next_observations, next_masks))  # The mask matters in the target too.
        future = target(next_observations).gather(1, next_actions[:, None])[:, 0]
    values = network(observations).gather(1, actions[:, None])[:, 0]
    optimiser.zero_grad()
    nn.functional.smooth_l1_loss(values, 10 * rewards.float() + GAMMA * future * ~terminated).backward()
    optimiser.step()


memory, stored = [], 0
observations, info = envs.reset(seed=0)
resetting = np.zeros(ENVS, bool)
for step in range(steps // ENVS):
    masks = info["action_mask"]
    random_actions = (rng.random(masks.shape) * masks).argmax(axis=1)
    actions = np.where(rng.random(ENVS) < EXPLORATION, random_actions, policy(observations, masks))
    next_observations, rewards, terminated, truncated, info = envs.step(actions)

    # The step after a game's end only deals a new game. It is no transition, and must not be learned from.
    columns = (observations, actions, rewards, next_observations, info["action_mask"], terminated)
    columns = [torch.as_tensor(column[~resetting]) for column in columns]
    memory = memory or [column.new_empty((MEMORY, *column.shape[1:])) for column in columns]
    places = torch.arange(stored, stored := stored + len(columns[0])) % MEMORY
    for store, column in zip(memory, columns, strict=True):
        store[places] = column
    observations, resetting = next_observations, terminated | truncated

    rows = torch.randint(min(stored, MEMORY), (MINIBATCH,))
    learn(*(store[rows] for store in memory))
    if step % 50 == 0:
        target.load_state_dict(network.state_dict())

print(evaluate(ENV_ID, {"random": "random", "dqn": policy, "ppo": "ppo"}, deals=2000))

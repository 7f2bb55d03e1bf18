"""Train a plain PyTorch value network on Windmill by self-play, and then evaluate it with `search_agent`.

Usage: python examples/own_value.py [SECONDS] [DEALS]

SECONDS is the CPU time to train for (default 240), and DEALS is the number of test deals to play (default 1000).
"""

import sys
import time

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from solitaire_agents import evaluate, search_agent
from solitaire_env import SimulatorBatch

ENV_ID, GAMES, STEPS, MINIBATCH, RATE, TRACE = "Solitaire/Windmill-v0", 256, 16, 512, 8e-3, 0.9
seconds, deals = (int(word) for word in [*sys.argv[1:], *["240", "1000"][len(sys.argv) - 1 :]])

torch.set_num_threads(1)
torch.manual_seed(0)
rng, envs = np.random.default_rng(0), gym.make_vec(ENV_ID, GAMES, observation="features", autoreset_mode="SameStep")
inputs = envs.single_observation_space.shape[0]
network = nn.Sequential(nn.Linear(inputs, 96), nn.ReLU(True), nn.Linear(96, 48), nn.ReLU(True), nn.Linear(48, 1))
nn.init.constant_(network[-1].bias, -2)
momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in network[:-1:2]}
adam = torch.optim.Adam([weight for weight in network.parameters() if weight not in momenta])


@torch.no_grad()
def chances(observations):
    return network(torch.from_numpy(observations)).sigmoid()[:, 0].numpy()


def value(tables):
    return chances(SimulatorBatch.sample(tables).observations("features"))


def move_chances(shaping):
    """Return each action's win probability, averaged over the cards that the action could reveal.

    Wins are rare early in training, so while `shaping` is above 0, a lost episode gets credit for the cards it placed.
    """
    children, parents, actions, odds = SimulatorBatch.sample(envs.tables).outcomes()
    ends = np.maximum(children.won, shaping * (children.foundation_cards / 104) ** 2)
    means = np.where(envs.action_masks(), 0.0, -np.inf)
    np.add.at(
        means, (parents, actions), odds * np.where(children.ended, ends, chances(children.observations("features")))
    )
    return means


def fit(observations, targets, rate):
    """Update the hidden layers' matrices with Muon, which learns much faster here, and the other weights with Adam."""
    network.zero_grad()
    nn.functional.binary_cross_entropy_with_logits(network(observations)[:, 0], targets).backward()
    adam.param_groups[0]["lr"] = rate
    adam.step()
    for weight, momentum in momenta.items():
        step = weight.grad.lerp(momentum.lerp_(weight.grad, 0.2), 0.8)
        step /= step.norm() + 1e-7
        for _ in range(5):  # Newton-Schulz iterations, which bring every singular value close to 1.
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        weight.data.mul_(1 - 0.1 * rate).sub_(step, alpha=0.2 * rate * weight.shape[1] ** 0.5)


observations, _ = envs.reset(seed=0)
move_chances(1)  # The first call compiles the game, so make it before starting the clock.
started = time.process_time()
while (done := (time.process_time() - started) / seconds) < 1:
    steps = []
    for _ in range(STEPS):
        means = move_chances(shaping=max(1 - 10 * done, 0))
        explores = rng.random(GAMES) < 0.02 * (1 - done)
        actions = np.where(explores[:, None], rng.random(means.shape) * (means >= 0), means).argmax(axis=1)
        following, _, ended, _, _ = envs.step(actions)
        steps.append((observations, means.max(axis=1), chances(observations), ~(ended | explores)))
        observations = following

    # As in TD(lambda), each target is the best action's value plus the decayed prediction errors of the later steps.
    # Those values average over all the possible cards, so the targets contain little noise from the luck of the draw.
    targets, surprise = [], 0
    for _, best, guess, goes_on in reversed(steps):
        targets.insert(0, best + TRACE * goes_on * surprise)
        surprise = targets[0] - guess
    seen, targets = torch.from_numpy(np.vstack([step[0] for step in steps])), torch.tensor(np.hstack(targets)).float()
    for rows in torch.randperm(len(seen)).split(MINIBATCH):
        fit(seen[rows], targets[rows].clamp(0, 1), RATE * (1 - done))

print(evaluate(ENV_ID, {"heuristic": "heuristic", "mine": search_agent(value)}, deals, progress=True))

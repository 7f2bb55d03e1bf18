"""Collect episodes with Tianshou, using a policy that respects the action mask.

Run it with `python examples/tianshou_collector.py`.
"""

import gymnasium as gym
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.data import Collector
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net

from solitaire_env import with_mask


def make():
    """Make an env with the mask inside its observation. on_illegal="raise" proves that the policy respects the mask."""
    return with_mask(gym.make("solitaire_env:Solitaire/Windmill-v0", on_illegal="raise"), "obs", "mask", bool)


env = make()
network = Net(state_shape=env.observation_space["obs"].shape, action_shape=env.action_space.n, hidden_sizes=[64])
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_inference=0.1)
collector = Collector(policy, DummyVectorEnv([make] * 4), exploration_noise=True)
print("Returns:", collector.collect(n_episode=4, reset_before_collect=True).returns)

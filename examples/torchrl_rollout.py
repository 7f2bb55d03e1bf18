"""Run a TorchRL rollout with a policy that respects the action mask.

Run it with `python examples/torchrl_rollout.py`.
"""

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor

from solitaire_env import with_mask

# on_illegal="raise" turns any illegal action into an error, which proves that the policy respects the mask.
game = gym.make("solitaire_env:Solitaire/Windmill-v0", on_illegal="raise")
env = GymWrapper(with_mask(game, "observation", "action_mask", bool), categorical_action_encoding=True)
env.set_seed(0)
torch.manual_seed(0)

network = torch.nn.Linear(game.observation_space.shape[0], int(game.action_space.n))
actor = ProbabilisticActor(
    TensorDictModule(network, in_keys=["observation"], out_keys=["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    default_interaction_type="random",
)
with torch.no_grad():
    rollout = env.rollout(1000, actor)
legal = rollout["action_mask"].gather(1, rollout["action"].reshape(-1, 1))
print(f"{len(rollout)} moves, {int(legal.sum())} of them legal; return {float(rollout['next', 'reward'].sum()):.2f}")

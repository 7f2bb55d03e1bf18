"""MaskablePPO as it comes, with the stock MlpPolicy: `python examples/stock_ppo.py [STEPS]`."""

import sys
import time

import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import evaluate, make_sb3_vec_env

ENV_ID = "Solitaire/Windmill-v0"
steps, started = int(sys.argv[1]) if len(sys.argv) > 1 else 6_000_000, time.perf_counter()
torch.set_num_threads(1)

# gym.make(ENV_ID) works here too. The batch, with minibatches to match, is many times faster.
envs = make_sb3_vec_env(ENV_ID, n_envs=512, seed=0, observation="features", skip_forced=True)
model = MaskablePPO(
    "MlpPolicy",
    envs,
    n_steps=16,
    batch_size=1024,
    n_epochs=1,
    learning_rate=lambda remaining: 0.003 * remaining,
    gamma=1,
    gae_lambda=0.85,
    ent_coef=0.05,
    seed=0,
)
model.learn(steps)
print(f"{model.num_timesteps:,} steps in {time.perf_counter() - started:.0f} s")
print(evaluate(ENV_ID, {"greedy": "greedy", "mine": model}, deals=min(steps, 10_000)))

"""MaskablePPO as it comes, with no wrapper: `python examples/stock_ppo.py [STEPS]`."""

import sys

from sb3_contrib import MaskablePPO

from solitaire_agents import evaluate, make_sb3_vec_env

ENV_ID = "Solitaire/Windmill-v0"
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000

# gym.make(ENV_ID) works here too. The batch, with minibatches to match, is many times faster.
envs = make_sb3_vec_env(ENV_ID, n_envs=256, seed=0, skip_forced=True)
model = MaskablePPO("MlpPolicy", envs, n_steps=32, batch_size=1024, n_epochs=2, learning_rate=1e-3, seed=0)
model.learn(steps)
print(evaluate(ENV_ID, {"random": "random", "greedy": "greedy", "mine": model}, deals=2000))

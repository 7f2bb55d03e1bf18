"""MaskablePPO as it comes, with the stock MlpPolicy, as an entry to the benchmark.

solitaire-rl benchmark windmill-features-4M examples.stock_ppo:learn --out stock.json
Or for a quick try with one seed: python examples/stock_ppo.py [STEPS]
"""

import sys
from functools import partial

from sb3_contrib import MaskablePPO

from solitaire_agents import benchmark

ENVS, ROLLOUT, POINTS = 512, 16, 10


def learn(trial, most_steps=sys.maxsize):
    total = min(trial.steps_left, most_steps)
    model = MaskablePPO(
        "MlpPolicy",
        trial.make_sb3_vec_env(ENVS),  # trial.make() works here too. The batch is many times faster.
        n_steps=ROLLOUT,
        batch_size=1024,
        n_epochs=1,
        learning_rate=lambda _: 0.003 * max(1 - trial.steps / total, 0),  # SB3's own schedule would begin anew below.
        gamma=1,
        gae_lambda=0.85,
        ent_coef=0.05,
        seed=trial.seed,
    )
    updates = max(total // (ENVS * ROLLOUT), 1)  # SB3 would round up, and so pass the budget.
    for point in range(1, POINTS + 1):
        if steps := updates * point // POINTS * ENVS * ROLLOUT - trial.steps:
            yield model.learn(steps, reset_num_timesteps=False)


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else sys.maxsize
    entrant, deals = partial(learn, most_steps=steps), min(steps, 10_000)
    print(benchmark("windmill-features-4M", entrant, "stock MaskablePPO", seeds=[0], test_deals=deals, progress=True))

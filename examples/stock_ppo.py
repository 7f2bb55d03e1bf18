"""Enters sb3-contrib's unmodified MaskablePPO, with its default MlpPolicy, in the benchmark.

This is the code behind the "stock MaskablePPO" entries. To train five seeds and score them on validation deals:
    solitaire-rl benchmark windmill-features-4M examples.stock_ppo:learn --raw --split validation --out stock.json
To train only one seed:
    python examples/stock_ppo.py [STEPS]
"""

import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule

from solitaire_agents import benchmark

SETTINGS = {
    "n_envs": 512,
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 1,
    "learning_rate": 0.003,  # The starting value. It decays linearly to 0.
    "gamma": 1,
    "gae_lambda": 0.85,
    "ent_coef": 0.05,
}
POINTS = 10  # The number of points on the learning curve.


def learn(trial):
    """Train one seed within the trial's step budget, and yield the model for each point of the learning curve."""
    settings = dict(SETTINGS)
    envs = trial.make_sb3_vec_env(settings.pop("n_envs"))  # trial.make() also works, but is many times slower.
    model = MaskablePPO("MlpPolicy", envs, **settings, seed=trial.seed, device="cpu")

    # `return model.learn(trial.steps_left)` would be enough for a score. Training in stages gives a learning curve too.
    total = trial.steps_left
    rollout = model.n_envs * model.n_steps
    updates = max(total // rollout, 1)
    for point in range(1, POINTS + 1):
        end = updates * point // POINTS * rollout
        if end > trial.steps:
            # SB3 stretches its schedule from step 0 to the end of this call to learn. To get one linear decay over the
            # whole budget, end each stage's schedule at the rate that the whole decay has reached by then.
            rate = model.learning_rate
            model.lr_schedule = LinearSchedule(rate, rate * max(1 - end / total, 0), end_fraction=1)
            yield model.learn(end - trial.steps, reset_num_timesteps=False)


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000
    quick = {"split": "validation", "seeds": [0], "steps": steps, "test_deals": 1000}
    print(benchmark("windmill-features-4M", learn, "stock MaskablePPO", **quick, progress=True))

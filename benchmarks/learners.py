"""How well the learners use one core: `python benchmarks/learners.py`, on an idle machine.

For PPO, that is its share of the core's peak in matrix multiplication. For the value learner, it is games a second.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from solitaire_agents.games.windmill import PRETRAINED
from solitaire_agents.training.run.plan import plan_run
from solitaire_agents.training.run.trainer import Trainer
from speed import median_with_interval

REPEATS = 11


def rates(recipe, count, **overrides):
    """The learner, and how many of `count` it does a second in each of some updates."""
    with tempfile.TemporaryDirectory() as folder:
        learner = Trainer(plan_run(recipe, {"threads": 1, **overrides}, Path(folder), False)).learner
    found = []
    with learner.learning():
        for _ in range(1 + REPEATS):
            before, started = learner.counts[count], time.perf_counter()
            for _ in range(4):
                learner.update(0.5)
            found.append((learner.counts[count] - before) / (time.perf_counter() - started))
    return learner, np.array(found[1:])


def peak_flops(dtype, size=1024):
    torch.set_num_threads(1)
    matrix, best = torch.randn(size, size).to(dtype), 0
    for _ in range(20):
        started = time.perf_counter()
        matrix @ matrix
        best = max(best, 2 * size**3 / (time.perf_counter() - started))
    return best


def flops_a_step(learner):
    """One pass to act, and three to learn, of which the first layer needs two. Muon's products are not counted."""
    sizes = [weight.numel() for weight in learner.model.policy.parameters() if weight.ndim == 2]
    return 2 * (sum(sizes) + learner.config.n_epochs * (3 * sum(sizes) - sizes[0]))


if __name__ == "__main__":
    for recipe in ("windmill-quick", "windmill-features-quick", "windmill-features"):
        learner, steps = rates(recipe, "decisions")
        peak = peak_flops(torch.bfloat16 if learner.model.policy.in_bfloat16 else torch.float32)
        share = median_with_interval(100 * steps * flops_a_step(learner) / peak)
        print(f"{recipe}: {np.median(steps):,.0f} steps a second, or {share}% of {peak / 1e9:.0f} GFLOPS")
    _, games = rates("windmill-value", "games", start_from=PRETRAINED / "value-v1.safetensors")
    print(f"windmill-value: {median_with_interval(games)} games a second")

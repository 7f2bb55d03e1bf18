"""How well the learners use one core: `python benchmarks/learners.py`, on an idle machine.

For PPO, that is its share of the core's peak in matrix multiplication. For the value learner, it is games a second.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from solitaire_agents.training.run.plan import plan_run
from solitaire_agents.training.run.trainer import Trainer
from speed import median_with_interval

REPEATS = 11


def new_learner(recipe, **overrides):
    with tempfile.TemporaryDirectory() as folder:
        return Trainer(plan_run(recipe, overrides, Path(folder), False)).learner


def rate(learner, count, updates=4):
    """How many of `count` it does a second."""
    before, started = learner.counts[count], time.perf_counter()
    for _ in range(updates):
        learner.update(0.5)
    return (learner.counts[count] - before) / (time.perf_counter() - started)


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


def value_learner():
    """Games a second on one thread and on two, which take turns; and the share of the time that fitting takes."""
    one, two = (new_learner("windmill-value", start_from="value-v1", threads=threads) for threads in (1, 2))
    fit, fitting = one._fit, []

    def timed_fit(*arguments):
        started, loss = time.perf_counter(), fit(*arguments)
        fitting.append(time.perf_counter() - started)
        return loss

    one._fit = timed_fit
    with one.learning(), two.learning():
        alone, together = np.array([[rate(learner, "games", 2) for learner in (one, two)] for _ in range(1 + REPEATS)])[
            1:
        ].T
    share = 100 * np.median(fitting) * np.median(alone) / one.config.n_games
    print(f"windmill-value: {median_with_interval(alone)} games a second, with {share:.0f}% of the time in fitting")
    print(f"Two threads: {median_with_interval(together / alone)} times as many")


if __name__ == "__main__":
    for recipe in ("windmill-quick", "windmill-features-quick", "windmill-features"):
        learner = new_learner(recipe, threads=1)
        with learner.learning():
            steps = np.array([rate(learner, "decisions") for _ in range(1 + REPEATS)][1:])
        peak = peak_flops(torch.bfloat16 if learner.model.policy.in_bfloat16 else torch.float32)
        share = median_with_interval(100 * steps * flops_a_step(learner) / peak)
        print(f"{recipe}: {np.median(steps):,.0f} steps a second, or {share}% of {peak / 1e9:.0f} GFLOPS")
    value_learner()

"""How well the learners use one core: `python benchmarks/learners.py`, on an idle machine.

For PPO, that is its share of the core's peak in matrix multiplication. For the value learner, it is games a second, and
where its time goes. For it and sparse PPO, it is also what a second thread adds.
"""

import time
from collections import Counter
from contextlib import ExitStack
from unittest import mock

import numpy as np
import torch

from solitaire_agents.networks.sparse import Bags
from solitaire_agents.networks.value import NARROW
from solitaire_agents.search.endgame import QuickSolver
from solitaire_agents.training.plan import make_plan
from solitaire_agents.training.td.optimiser import Optimiser
from solitaire_agents.training.td.self_play import SelfPlay
from solitaire_agents.training.trainer import make_learner
from speed import median_with_interval

REPEATS = 11
VALUE_RECIPE = "windmill-value-v2"
PARTS = {
    "Playing": (SelfPlay, "play"),
    "  solving the endgames": (QuickSolver, "decide"),
    "Fitting": (Optimiser, "fit"),
    "  adding the inputs' rows": (Bags, "sums"),
    "  spreading gradients to them": (Bags, "spread"),
    "  Adam": (Optimiser, "_step"),
}


def new_learner(recipe, **overrides):
    return make_learner(make_plan(recipe, overrides))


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


def on_one_thread_and_two(recipe, count, **overrides):
    """Print its rate on one thread and on two, which take turns. Return the learner that has one."""
    one, two = (new_learner(recipe, threads=threads, **overrides) for threads in (1, 2))
    with one.learning(), two.learning():
        rates = np.array([[rate(learner, count) for learner in (one, two)] for _ in range(1 + REPEATS)])
    alone, together = rates[1:].T
    print(f"{recipe}: {median_with_interval(alone)} {count} a second")
    print(f"Two threads: {median_with_interval(together / alone)} times as many")
    return one


def profile(learner):
    """Where one thread's time goes, and how near fitting comes to the core's peak."""
    seconds, inputs, turns_before = Counter(), Counter(), learner.counts["decisions"]

    def timed(part, function):
        def run(*arguments):
            started, result = time.perf_counter(), function(*arguments)
            seconds[part] += time.perf_counter() - started
            inputs[part] += (arguments[0].ends - arguments[0].starts).sum() if isinstance(arguments[0], Bags) else 0
            return result

        return run

    with ExitStack() as patches:
        for part, (owner, name) in PARTS.items():
            patches.enter_context(mock.patch.object(owner, name, timed(part, getattr(owner, name))))
        total = 2 * REPEATS * learner.config.n_games / rate(learner, "games", 2 * REPEATS)
    print(*(f"{part}: {seconds[part] / total:.0%}" for part in PARTS), sep="\n")
    width, turns = learner.config.width, learner.counts["decisions"] - turns_before
    flops = 2 * inputs["  adding the inputs' rows"] * width + 6 * turns * width * NARROW
    print(f"Fitting runs at {flops / seconds['Fitting'] / peak_flops(torch.float32):.0%} of the peak")


if __name__ == "__main__":
    for recipe in ("windmill-quick", "windmill-features-quick", "windmill-features"):
        learner = new_learner(recipe, threads=1)
        with learner.learning():
            steps = np.array([rate(learner, "decisions") for _ in range(1 + REPEATS)][1:])
        peak = peak_flops(torch.bfloat16 if learner.model.policy.in_bfloat16 else torch.float32)
        share = median_with_interval(100 * steps * flops_a_step(learner) / peak)
        print(f"{recipe}: {np.median(steps):,.0f} steps a second, or {share}% of {peak / 1e9:.0f} GFLOPS")
    on_one_thread_and_two("windmill-sparse-quick", "decisions")
    learner = on_one_thread_and_two(VALUE_RECIPE, "games", start_from="value-v2")
    with learner.learning():
        profile(learner)

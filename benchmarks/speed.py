"""Measure our envs' steps per second, and compare them with other libraries' envs in the same run.

Run `python benchmarks/speed.py` on an idle Linux machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy import stats
from tabulate import tabulate

import workloads
from solitaire_agents import evaluate, solve
from solitaire_env.core.registry import GAMES, SHORT_NAMES

FIRST_STEP = "import gymnasium as gym; env = gym.make('solitaire_env:{}'); env.reset(); env.step(0)"


def rate(run):
    started = time.perf_counter()
    return run() / (time.perf_counter() - started)


def median_with_interval(values):
    low, high = stats.bootstrap([values], np.median, method="percentile", random_state=0).confidence_interval
    return f"{np.median(values):.3g} ({low:.3g} to {high:.3g})"


def compare(label, ours, peer_name, peer, repeats):
    """Time two workloads and return a row of results. They alternate, so that changes in machine speed affect both."""
    if peer is None:
        return [label, "", peer_name, "missing", ""]
    ours(), peer()
    our_rates, peer_rates = np.array([(rate(ours), rate(peer)) for _ in range(repeats)]).T
    medians = [f"{np.median(rates):,.0f}" for rates in (our_rates, peer_rates)]
    return [label, medians[0], peer_name, medians[1], median_with_interval(our_rates / peer_rates)]


def if_installed(workload, *arguments):
    try:
        return workload(*arguments)
    except ModuleNotFoundError:
        return None


def one_core():
    cart_pole = workloads.single("CartPole-v1")
    cart_poles = {size: workloads.batch("CartPole-v1", size) for size in (256, 1024)}
    open_spiel, pgx = if_installed(workloads.open_spiel), if_installed(workloads.pgx_2048, 1024)
    for game, env_id in SHORT_NAMES.items():
        single, batch = workloads.single(env_id), workloads.batch(env_id, 1024)
        yield f"{game}, single env", single, "CartPole-v1", cart_pole
        yield f"{game}, single env", single, "OpenSpiel solitaire", open_spiel
        yield f"{game}, batch of 256", workloads.batch(env_id, 256), "CartPole, 256", cart_poles[256]
        yield f"{game}, batch of 1,024", batch, "CartPole, 1,024", cart_poles[1024]
        yield f"{game}, batch of 1,024", batch, "Pgx 2048, 1,024", pgx
        yield f"{game}, batch of 1,024", batch, "OpenSpiel solitaire", open_spiel
        yield f"{game}, batch of 1,024", batch, "filling an array", workloads.filling(env_id, 1024)
        yield f"{game}, greedy games", workloads.greedy_games(env_id), "our batch of 1,024", batch
        yield f"{game}, SimulatorBatch's children", workloads.planning(env_id), "our batch of 1,024", batch
        for name in GAMES[env_id].OTHER_OBSERVATIONS:
            other = workloads.batch(env_id, 1024, observation=name)
            yield f"{game}, batch of 1,024 on {name}", other, "our batch of 1,024", batch


def two_threads():
    def stepping(env_id, threads):
        return workloads.batch(env_id, 8192, 200, threads=threads)

    def evaluating(env_id, threads):
        return lambda: evaluate(env_id, "heuristic", 2**16, bound="none", threads=threads)["heuristic"].games

    def solving(env_id, threads):
        # A small budget stops one hard deal from keeping a thread busy after all the other deals are done.
        deals, budget = (2**16, None) if "EagleWing" in env_id else (96, 200_000)
        return lambda: len(solve(env_id, deals, budget=budget, threads=threads).won)

    for game, env_id in SHORT_NAMES.items():
        for name, work in (("batch of 8,192", stepping), ("evaluation", evaluating), ("solving", solving)):
            yield f"{game}, {name}, two threads", work(env_id, 2), "one thread", work(env_id, 1)


def start_up(repeats):
    for game, env_id in SHORT_NAMES.items():
        seconds = np.empty((2, repeats))
        for repeat in range(repeats):
            with tempfile.TemporaryDirectory() as cache:
                for is_cached in (0, 1):
                    started, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
                    subprocess.run([sys.executable, "-c", FIRST_STEP.format(env_id)], env=environment, check=True)
                    seconds[is_cached, repeat] = time.perf_counter() - started
        yield [game, *map(median_with_interval, seconds)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=11)
    repeats, cores = parser.parse_args().repeats, os.sched_getaffinity(0)

    os.sched_setaffinity(0, {min(cores)})
    rows = [compare(*measure, repeats) for measure in one_core()]
    os.sched_setaffinity(0, cores)
    rows += [compare(*measure, repeats) for measure in two_threads()]
    print(f"Medians of {repeats} interleaved repeats, with bootstrapped 95% intervals\n")
    print(tabulate(rows, ["Ours", "a second", "Peer", "a second", "Ratio"], "github"), "\n", flush=True)
    print(tabulate(start_up(5), ["Seconds to the first step, 5 repeats", "Cold", "From the cache"], "github"))

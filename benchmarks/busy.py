"""Two default runs side by side, against one alone: `python benchmarks/busy.py`, on an idle machine with two cores."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from scale import measure


def seconds_for(runs, recipe, steps):
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(runs) as pool:
        started = time.perf_counter()
        list(pool.map(measure, (f"train {recipe} --total-steps {steps} --out {folder}/{run}" for run in range(runs))))
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="windmill-quick")
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for _ in range(args.repeats):
        alone, together = (seconds_for(runs, args.recipe, args.steps) for runs in (1, 2))
        print(
            f"One run: {alone:.0f} s. Two at once: {together:.0f} s, or {together / alone:.2f} times as long.",
            flush=True,
        )

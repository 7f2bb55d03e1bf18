"""Two default runs side by side, against one alone: `python benchmarks/busy.py`, on an idle machine with two cores."""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

RUN = "import torch, solitaire_agents as s; s.train({recipe!r}, {folder!r}, total_steps={steps}, progress=False)"
"""Like most programs, it imports torch first."""


def seconds_for(runs, recipe, steps):
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(runs) as pool:
        programs = (RUN.format(recipe=recipe, folder=f"{folder}/{run}", steps=steps) for run in range(runs))
        started = time.perf_counter()
        list(pool.map(subprocess.check_output, ([sys.executable, "-c", program] for program in programs)))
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

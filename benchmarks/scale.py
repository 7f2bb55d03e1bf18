"""Measure how the time and peak memory of `evaluate` and `solve` change with ten times as many deals.

Run `python benchmarks/scale.py` on an idle Linux machine.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from tabulate import tabulate

COMMAND = Path(sys.executable).with_name("solitaire-rl")
JOBS = {
    "evaluate eagle-wing --agents greedy heuristic": (10**6, 10**7),
    "solve eagle-wing": (10**6, 10**7),
    "solve windmill": (200, 2000),
}


def measure(line):
    """Run a `solitaire-rl` command, and return its duration in seconds and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([COMMAND, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"solitaire-rl {line} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    rows = []
    for job, counts in JOBS.items():
        measure(f"{job} --deals {counts[0]}")  # Warm up Numba's cache, including the code for hard deals.
        rows += [[f"`{job}`", count, *measure(f"{job} --deals {count}")] for count in counts]
    print(tabulate(rows, ["Command", "Deals", "Seconds", "Peak MB"], "github", floatfmt=".1f", intfmt=","))

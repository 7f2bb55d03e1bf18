"""Wall time to 35% on Windmill's validation deals, and what stock MaskablePPO reaches in that time.

`python benchmarks/training.py`, on an idle Linux machine with two cores.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from tabulate import tabulate

from scale import measure
from solitaire_agents import evaluate
from solitaire_agents.training.run.config import load_config
from solitaire_agents.training.run.folder import RunFolder

ENV_ID, TARGET, CONFIG = "Solitaire/Windmill-v0", 0.35, load_config("windmill-quick")


def ours(seed, folder):
    seconds, memory = measure(f"train windmill-quick --seed {seed} --out {folder}")
    rows = RunFolder(folder).read_metrics()
    reached = next((row for row in rows if float(row["validation_win_rate"] or 0) >= TARGET), {"seconds": "inf"})
    # The run's own clock starts after the imports and stops before the last table. Both are charged here.
    unclocked = seconds - float(rows[-1]["seconds"])
    return [seed, float(reached["seconds"]) + unclocked, seconds, memory]


def stock(seconds):
    torch.set_num_threads(CONFIG.threads)
    deadline = time.perf_counter() + seconds
    model = MaskablePPO("MlpPolicy", gym.make(ENV_ID), seed=0)
    model.learn(10**9, callback=lambda *_: time.perf_counter() < deadline)
    print(f"\nStock MaskablePPO took {model.num_timesteps:,} steps in {seconds:.0f} s")
    print(evaluate(ENV_ID, {"stock": model}, CONFIG.validation_deals, "validation", bound="none"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="how many")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, f"seed-{seed}") for seed in range(args.seeds)]
        rows = [ours(seed, folder) for seed, folder in enumerate(folders)]
        print(tabulate(rows, ["Seed", "Seconds to 35%", "Seconds in all", "Peak MB"], "github", floatfmt=".0f"), "\n")
        print(evaluate(ENV_ID, {"greedy": "greedy", "windmill-quick": folders if args.seeds > 1 else folders[0]}))
    stock(median(row[1] for row in rows))

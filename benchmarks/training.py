"""Time the quick training recipes over several seeds.

The script reports how long each run takes to reach a target win rate on validation deals, and its final win rate on
test deals. Run `python benchmarks/training.py` on an idle Linux machine with two cores.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from scale import measure
from solitaire_agents import evaluate
from solitaire_agents.storage.metrics import read_metrics
from solitaire_agents.storage.run_folder import RunFolder

TARGETS = {"windmill-quick": 0.35, "windmill-features-quick": 0.60, "windmill-sparse-quick": 0.60}


def timed_run(recipe, seed, folder):
    started = time.time()
    seconds, memory = measure(f"train {recipe} --seed {seed} --out {folder}")
    metrics = read_metrics(RunFolder(folder))
    reached = np.min(metrics["seconds"][metrics["validation_win_rate"] >= TARGETS[recipe]], initial=np.inf)
    # The run's clock starts after the imports. Recover their duration from when metrics.csv was last saved.
    imports = (folder / "metrics.csv").stat().st_mtime - started - metrics["seconds"][-1]
    return [recipe, seed, f"{TARGETS[recipe]:.0%}", reached + imports, seconds, memory]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="the number of seeds for each recipe")
    parser.add_argument("--recipes", nargs="+", choices=TARGETS, default=list(TARGETS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        # Alternate the recipes, so that changes in the machine's speed affect them all equally.
        rows = [
            timed_run(recipe, seed, Path(temporary, recipe, f"seed-{seed}"))
            for seed in range(args.seeds)
            for recipe in args.recipes
        ]
        titles = ["Recipe", "Seed", "Target", "Seconds to it", "Seconds in all", "Peak MB"]
        print(tabulate(sorted(rows), titles, "github", floatfmt=".0f"), "\n")
        runs = {recipe: Path(temporary, recipe) for recipe in args.recipes}
        print(evaluate("windmill", {"greedy": "greedy"} | runs))

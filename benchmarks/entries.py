"""Remakes the benchmark's shipped entries that are missing from a folder: `python benchmarks/entries.py DIR`."""

import argparse
import sys
from pathlib import Path

from solitaire_agents import benchmark
from solitaire_agents.benchmarking.tracks import TRACKS

RECIPES = {"windmill": "windmill-features-quick", "klondike": "klondike-quick"}


def entrants(track):
    yield "ppo", "our PPO", RECIPES[track.partition("-")[0]]
    yield "stock-ppo", "stock MaskablePPO", "examples.stock_ppo:learn"
    if track == "windmill-features-4M":
        yield "dqn", "DQN", "examples.masked_dqn:learn"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    sys.path.append(str(Path(__file__).parents[1]))
    for track in TRACKS:
        (folder / track).mkdir(parents=True, exist_ok=True)
        for file, name, entrant in entrants(track):
            if not (out := folder / track / f"{file}.json").exists():
                print(benchmark(track, entrant, name, out=out, progress=True), flush=True)

"""Remakes the benchmark's shipped entries that are missing from a folder: `python benchmarks/entries.py DIR`."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from solitaire_agents import benchmark
from solitaire_agents.benchmarking.tracks import TRACKS

sys.path.append(str(Path(__file__).parents[1]))
from examples import card_networks, stock_ppo


def entrants(track):
    """Each one's file, and its arguments for `benchmark`."""
    is_windmill = track.startswith("windmill")
    yield "ppo", {"name": "our PPO", "learn": "windmill-features-quick" if is_windmill else "klondike-quick"}
    yield "stock-ppo", example("stock MaskablePPO", stock_ppo, stock_ppo.SETTINGS)
    if track in card_networks.ENTRANTS:
        _, settings = card_networks.ENTRANTS[track]
        yield "card-networks", example("card networks", card_networks, asdict(settings))


def example(name, module, hyperparameters):
    code = f"{module.__name__.replace('.', '/')}.py"
    return {"name": name, "learn": module.learn, "engineered": False, "hyperparameters": hyperparameters, "code": code}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    for track in TRACKS:
        (folder / track).mkdir(parents=True, exist_ok=True)
        for file, arguments in entrants(track):
            out = folder / track / f"{file}.json"
            if not out.exists():
                print(benchmark(track, **arguments, out=out, resume=True, progress=True), flush=True)

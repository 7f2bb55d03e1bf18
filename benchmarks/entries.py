"""Trains each shipped benchmark entry that is missing from a folder: `python benchmarks/entries.py DIR`."""

import argparse
import sys
from pathlib import Path

from solitaire_agents import benchmark
from solitaire_agents.benchmarking.tracks import TRACKS

sys.path.append(str(ROOT := Path(__file__).parents[1]))
from examples import stock_ppo


def entrants(track):
    """Yield the file name and the arguments for `benchmark` of each of the track's entries."""
    if track == "windmill-tops-4M":
        yield "memory", {"name": "learned stack", "learn": "windmill-memory-quick"}
        for file, name, network_kwargs in (
            ("stack-ppo", "stack, PPO alone", {"forecast_weight": 0, "ppo_trains_core": True}),
            ("gru-forecast", "GRU with the forecast loss", {"core": "gru"}),
        ):
            yield (
                file,
                {"name": name, "learn": "windmill-memory-quick", "overrides": {"network_kwargs": network_kwargs}},
            )
        yield "no-memory", {"name": "no memory", "learn": "windmill-tops-quick"}
        yield (
            "gru",
            {"name": "GRU", "learn": ROOT / "examples/gru.toml", "engineered": False, "code": "examples/gru.py"},
        )
        return
    is_windmill = track.startswith("windmill")
    yield "ppo", {"name": "our PPO", "learn": "windmill-features-quick" if is_windmill else "klondike-quick"}
    stock = {"engineered": False, "hyperparameters": stock_ppo.SETTINGS, "code": "examples/stock_ppo.py"}
    yield "stock-ppo", {"name": "stock MaskablePPO", "learn": stock_ppo.learn, **stock}
    if track != "windmill-features-4M":
        yield "card-networks", {"name": "card networks", "learn": f"{track.partition('-')[0]}-cardnet-quick"}
    if "-cards-" in track:
        yield "luck", {"name": "card networks with luck correction", "learn": f"{track.partition('-')[0]}-luck-quick"}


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

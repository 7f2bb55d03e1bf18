"""What each idea of examples/card_networks.py adds, on validation deals: `python benchmarks/ablation.py`."""

import sys
from functools import partial
from pathlib import Path

from solitaire_agents import benchmark, read_entry

sys.path.append(str(Path(__file__).parents[1]))
from examples import card_networks, masked_ppo

WITHOUT_THE_REST = {"windmill-cards-4M": {"layers": 0}, "klondike-cards-4M": {"layers": 0, "stock_channels": 0}}

if __name__ == "__main__":
    for track, less in WITHOUT_THE_REST.items():
        network, settings = card_networks.ENTRANTS[track]
        _, rate = read_entry("our PPO", track).curves[0][-1]
        print(f"an MLP on {track}: {rate:.2%} of 1,000 validation deals, from seed 0 of its shipped entry")
        entrants = {
            "shared weights": partial(masked_ppo.ppo, make_network=partial(network, **less), settings=settings),
            "the rest": card_networks.learn,
        }
        for name, learn in entrants.items():
            print(
                benchmark(track, learn, name, split="validation", seeds=[0], test_deals=5000, progress=True), flush=True
            )

"""The tables and plots of docs/results.md: `python benchmarks/results.py GAME [--retrained DIR]`."""

import argparse
from itertools import pairwise
from pathlib import Path

from solitaire_agents import evaluate
from solitaire_agents.core.weights import read_weights
from solitaire_agents.games import klondike, windmill

DEALS = {"eagle-wing": 1_000_000, "windmill": 10_000, "klondike": 10_000}
# Each shipped agent, from the weakest up, with the recipe of its network.
AGENTS = {
    "eagle-wing": {"ppo-v0": "eagle-wing", "expert-v0": None},
    "windmill": {"ppo-v0": "windmill", "ppo-v1": "windmill-features"}
    | dict.fromkeys(["value-v1", "expert-v1"], "windmill-value"),
    "klondike": {"ppo-v0": "klondike"} | dict.fromkeys(["value-v0", "expert-v0"], "klondike-value"),
}
EXPERTS = {"windmill-value": windmill.make_expert, "klondike-value": klondike.make_expert}
# These are slow, and weaker than the expert.
APART = {
    "eagle-wing": {"rollout": 20_000},
    "windmill": {"rollout": 4000, "expert-v0": 10_000},
    "klondike": {"rollout": 1000},
}


def report(game, agents, deals, save_games=None):
    evaluate(game, agents, 20)  # So that loading the compiled code is not timed.
    results = evaluate(game, agents, deals, progress=True, save_games=save_games)
    times = ", ".join(f"{name} {1000 * result.seconds / deals:.3g}" for name, result in results.items())
    print(f"{results}\nMilliseconds of one core a game: {times}", flush=True)
    return results


def retrained(name, recipe, folder):
    if recipe is None:
        return name
    return EXPERTS[recipe](read_weights(folder / recipe)) if name.startswith("expert") else folder / recipe


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=DEALS)
    parser.add_argument("--retrained", type=Path, metavar="DIR", help="from make reproduce, for the shipped weights")
    parser.add_argument("--save-games", type=Path, metavar="FILE", help="for calibration.py")
    args = parser.parse_args()

    names = ["greedy", "random", "heuristic", *AGENTS[args.game]]
    agents = {
        name: retrained(name, AGENTS[args.game].get(name), args.retrained) if args.retrained else name for name in names
    }
    results = report(args.game, agents, DEALS[args.game], args.save_games)
    for weaker, stronger in pairwise(names[2:]):
        print(f"{stronger} less {weaker}: {results.compare(stronger, weaker)}", flush=True)
    results.plot().savefig((args.retrained or Path("docs/images")) / f"{args.game}-results.png", dpi=130)
    for name, deals in APART[args.game].items():
        report(args.game, ["greedy", name], deals)

"""The tables and plots of docs/results.md: `python benchmarks/results.py GAME [--retrained DIR]`."""

import argparse
from itertools import pairwise
from pathlib import Path

from solitaire_agents import evaluate
from solitaire_agents.core.weights import read_weights
from solitaire_agents.games import windmill
from solitaire_agents.search.value_agent import ValueExpert

DEALS = {"eagle-wing": 1_000_000, "windmill": 10_000}
AGENTS = {"eagle-wing": ["ppo", "expert"], "windmill": ["ppo-v0", "ppo-v1", "value-v1", "expert-v1"]}
# These are slow, and weaker than the expert.
APART = {"eagle-wing": {"rollout": 20_000}, "windmill": {"rollout": 4000, "expert-v0": 10_000}}
RECIPES = {"ppo": "eagle-wing", "ppo-v0": "windmill", "ppo-v1": "windmill-features", "value-v1": "windmill-value"}


def report(game, agents, deals):
    evaluate(game, agents, 20)  # So that loading the compiled code is not timed.
    results = evaluate(game, agents, deals, progress=True)
    times = ", ".join(f"{name} {1000 * result.seconds / deals:.3g}" for name, result in results.items())
    print(f"{results}\nMilliseconds of one core a game: {times}", flush=True)
    return results


def retrained(name, folder):
    if name == "expert-v1":
        return ValueExpert(read_weights(folder / RECIPES["value-v1"]), windmill.FEATURES)
    return folder / RECIPES[name] if name in RECIPES else name


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=DEALS)
    parser.add_argument("--retrained", type=Path, metavar="DIR", help="from make reproduce, for the shipped weights")
    args = parser.parse_args()

    names = ["greedy", "random", "heuristic", *AGENTS[args.game]]
    agents = {name: retrained(name, args.retrained) if args.retrained else name for name in names}
    results = report(args.game, agents, DEALS[args.game])
    for weaker, stronger in pairwise(names[2:]):
        print(f"{stronger} less {weaker}: {results.compare(stronger, weaker)}", flush=True)
    results.plot().savefig((args.retrained or Path("docs/images")) / f"{args.game}-results.png", dpi=130)
    for name, deals in APART[args.game].items():
        report(args.game, ["greedy", name], deals)

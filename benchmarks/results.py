"""The tables and plots of docs/results.md: `python benchmarks/results.py GAME [--retrained DIR]`."""

import argparse
from pathlib import Path

from solitaire_agents import evaluate, load_agent
from solitaire_agents.experts.windmill import WindmillExpert
from solitaire_agents.core.weights import Weights, shipped_weights
from solitaire_agents.evaluation.plots import plot_evaluation
from solitaire_env.core.registry import find_ruleset

DEALS = {"eagle-wing": 1_000_000, "windmill": 10_000}
ROLLOUT_DEALS = {"eagle-wing": 20_000, "windmill": 4000}  # It is slow, and weaker than the expert.


def report(game, agents, deals):
    evaluate(game, agents, 20)  # So that loading the compiled code is not timed.
    results = evaluate(game, agents, deals, progress=True)
    times = ", ".join(f"{name} {1000 * result.seconds / deals:.3g}" for name, result in results.items())
    print(f"{results}\nMilliseconds of one core a game: {times}\n", flush=True)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=DEALS)
    parser.add_argument("--retrained", type=Path, metavar="DIR", help="from make reproduce, for the shipped weights")
    args = parser.parse_args()

    agents = {name: name for name in ("greedy", "random", "heuristic", "ppo")}
    if args.retrained:
        agents["ppo"] = load_agent(args.retrained / args.game, args.game)
    if args.game == "windmill":
        value = shipped_weights(find_ruleset(args.game), "expert-v0")
        if args.retrained:
            value = Weights.read(args.retrained / "value.safetensors")
        agents["no look-ahead"] = WindmillExpert(value, candidates=1)
        agents["no look-ahead"].version = None
        agents["expert"] = WindmillExpert(value)
    else:
        agents["expert"] = "expert"
    results = report(args.game, agents, DEALS[args.game])
    plot_evaluation(results.as_json(), (args.retrained or Path("docs/images")) / f"{args.game}-results.png")
    report(args.game, ["greedy", "rollout"], ROLLOUT_DEALS[args.game])

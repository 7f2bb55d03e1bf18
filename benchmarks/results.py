"""Reproduce a results table of docs/results.md: `python benchmarks/results.py TABLE [--retrained DIR]`."""

import argparse
from itertools import pairwise
from pathlib import Path

from solitaire_agents import evaluate, load_agent
from solitaire_agents.assembly import network_agent
from solitaire_agents.games.models import models_named
from solitaire_agents.storage.run_folder import read_weights
from solitaire_env.core.registry import find_ruleset

TABLES = {
    "eagle-wing": ("eagle-wing", {}, 1_000_000),
    "windmill": ("windmill", {}, 10_000),
    "windmill-auto": ("windmill", {"refill": "auto"}, 3000),
    "windmill-runs": ("windmill", {"corner_runs": True}, 3000),
    "windmill-auto-runs": ("windmill", {"refill": "auto", "corner_runs": True}, 3000),
    "klondike": ("klondike", {}, 10_000),
    "klondike-draw1": ("klondike", {"draw": 1}, 5000),
}
# The shipped agents of each results table, weakest first, with the recipe that trains each agent's network.
AGENTS = {
    "eagle-wing": {"ppo-v0": "eagle-wing", "expert-v0": None},
    "windmill": {"memorynet-v0": None, "cardnet-v0": "windmill-cardnet", "cardnet-v1": "windmill-luck"}
    | {"ppo-v2": "windmill-sparse"}
    | dict.fromkeys(["value-v2", "expert-v2"], "windmill-value-v2"),
    "klondike": {"ppo-v1": "klondike-moves", "cardnet-v0": "klondike-cardnet"}
    | dict.fromkeys(["value-v1", "expert-v1"], "klondike-value-v1"),
    "windmill-auto": {"expert-auto-v0": "windmill-value-auto"},
    "windmill-runs": {"expert-runs-v0": "windmill-value-runs"},
    "windmill-auto-runs": {"expert-auto-runs-v0": "windmill-value-auto-runs"},
    "klondike-draw1": {"expert-draw1-v1": "klondike-value-draw1-v1"},
}
ROLLOUT_DEALS = {"windmill": 4000, "klondike": 1000}  # The rollout agent is slow, so it plays fewer deals.


def report(game, rules, agents, deals, save_games=None):
    evaluate(game, agents, 4, rules=rules)  # Warm up, so that loading the compiled code is not timed.
    results = evaluate(game, agents, deals, rules=rules, progress=True, save_games=save_games)
    times = ", ".join(f"{name} {1000 * result.seconds / deals:.3g}" for name, result in results.items())
    print(f"{results}\nCPU milliseconds per episode: {times}", flush=True)
    return results


def retrained(game, name, recipe, folder):
    if recipe is None:
        return name
    (model,) = models_named(name, find_ruleset(game))
    if model.effort is None:
        return load_agent(folder / recipe, game)
    return network_agent(read_weights(folder / recipe), recipe, effort=model.effort)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument(
        "--retrained",
        type=Path,
        metavar="DIR",
        help="use the runs that make reproduce wrote here, in place of the shipped weights",
    )
    parser.add_argument("--save-games", type=Path, metavar="FILE", help="save the episodes, for calibration.py")
    parser.add_argument("--main-only", action="store_true", help="skip the slow rollout agent")
    args = parser.parse_args()

    (game, rules, deals), recipes = TABLES[args.table], AGENTS[args.table]
    names = ["greedy", "random", "heuristic", *recipes]
    agents = {
        name: retrained(game, name, recipes.get(name), args.retrained) if args.retrained else name for name in names
    }
    results = report(game, rules, agents, deals, args.save_games)
    for weaker, stronger in pairwise(names[2:]):
        print(f"{stronger} minus {weaker}: {results.compare(stronger, weaker)}", flush=True)
    if args.table in ROLLOUT_DEALS and not args.main_only:
        report(game, rules, ["greedy", "rollout"], ROLLOUT_DEALS[args.table])

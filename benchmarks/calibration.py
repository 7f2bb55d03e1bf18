"""An expert's stated chances, against what then happens: `python benchmarks/calibration.py TABLE`.

With `--split validation`, it fits the correction that the kit calls `edge` instead of drawing the plot.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter
from scipy import optimize
from scipy.special import expit, logit
from tabulate import tabulate

from results import TABLES
from solitaire_agents import advise, evaluate, load_agent
from solitaire_agents.core.figures import Plot
from solitaire_env import read_games
from solitaire_env.records import replay_record

# A share of all positions: a fixed number from each game would favour the short games, which are the lost ones.
SAMPLED_SHARES = {"windmill": 1 / 25, "klondike": 1 / 50}


def sample_positions(games_file, expert, share):
    """For each sampled position: the best stated chance, the cards hidden, its game, and whether that was won."""
    rng, sampled = np.random.default_rng(0), []
    for game, record in enumerate(read_games(games_file)):
        if record.agent == expert.version:
            played = replay_record(record)[2][:-1]
            sampled += [(table, game, record.won) for table in played if rng.random() < share]
    tables, games, won = map(np.array, zip(*sampled, strict=True))
    return np.nanmax(advise(tables, expert), axis=1), tables["unseen"].sum(axis=1), games, won


def tenths(stated, games, won):
    """Each tenth's mean stated chance, its share of wins, and the 95% margin of their difference, by whole games."""
    for inside in np.array_split(stated.argsort(kind="stable"), 10):
        misses = won[inside] - stated[inside]
        by_game = np.bincount(games[inside], misses - misses.mean())
        yield stated[inside].mean(), won[inside].mean(), 1.96 * np.linalg.norm(by_game) / len(inside)


def more_edge(stated, hidden, won):
    def surprise(change):
        chances = expit(logit(stated) + change * np.maximum(hidden - 1, 0)).clip(1e-6, 1 - 1e-6)
        return -np.log(np.where(won, chances, 1 - chances)).mean()

    return optimize.minimize_scalar(surprise, bounds=(-0.1, 0.1)).x


def draw(rows, path):
    stated, won, margins = rows.T
    axes = (plot := Plot((4.6, 4.4))).subplots()
    axes.plot([0, 1], [0, 1], color="0.7")
    axes.errorbar(stated, won, margins, fmt="o", markersize=4)
    axes.set(xlabel="stated chance, by tenths of the positions", ylabel="games won, with 95% interval")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    plot.savefig(path, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(TABLES)[1:])
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--deals", type=int, default=10_000)
    parser.add_argument("--games", type=Path, metavar="FILE", help="from results.py, to save playing them again")
    args = parser.parse_args()
    game, rules, _ = TABLES[args.table]
    expert = load_agent("expert", game, rules=rules)
    with tempfile.TemporaryDirectory() as folder:
        if args.games is None:
            args.games = Path(folder, "games.jsonl")
            evaluate(
                game, expert, args.deals, args.split, rules=rules, bound="none", save_games=args.games, progress=True
            )
        stated, hidden, games, won = sample_positions(args.games, expert, SAMPLED_SHARES[game])
    rows = np.array(list(tenths(stated, games, won)))
    print(
        tabulate(100 * rows, ["Stated, %", "Won, %", "95%: ±"], "github", floatfmt=".1f"), f"\n{len(won):,} positions"
    )
    if args.split == "validation":
        print(f"edge={expert.effort.edge + more_edge(stated, hidden, won):.4f}")
    else:
        draw(rows, f"docs/images/{args.table}-calibration.png")

"""An expert's stated chances, against what then happens: `python benchmarks/calibration.py TABLE`.

With `--split validation`, it also fits the correction that the kit calls `edge`.
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import optimize
from scipy.special import expit, logit
from tabulate import tabulate

from results import TABLES
from solitaire_agents import advise, evaluate, load_agent, load_value
from solitaire_env import read_games
from solitaire_env.records import replay_record

# A share of all positions: a fixed number from each game would favour the short games, which are the lost ones.
SAMPLED_SHARES = {"windmill": 1 / 12, "klondike": 1 / 25}


def results_less_luck(ruleset, tables, won, value):
    """For each position: the game's result, less what the later cards brought beyond the mean of all that could come.

    Whatever `value` says, that luck is 0 on average. So the mean is that of the results, with far less noise.
    """
    turning = np.flatnonzero(np.diff(tables["unseen"].sum(axis=1)))
    luck = np.zeros(len(tables) - 1)
    if len(turning):
        came = tables.take(turning + 1)
        possible = ruleset.outcomes(tables.take(turning), came["last_action"].astype(np.int64))
        luck[turning] = value(came) - possible.means(value(possible.tables))
    return won - luck[::-1].cumsum()[::-1]


def sample_positions(games_file, count, expert, share):
    """For each sampled position: the best stated chance, the cards hidden, its game, and its result."""
    rng, sampled = np.random.default_rng(0), []
    records = (record for record in read_games(games_file) if record.agent == expert.version)
    for game, record in enumerate(islice(records, count)):
        ruleset, _, tables = replay_record(record)
        results = results_less_luck(ruleset, tables, record.won, load_value("value", record.env))
        sampled += [(tables[move], game, result) for move, result in enumerate(results) if rng.random() < share]
    tables, games, results = map(np.array, zip(*sampled, strict=True))
    return np.nanmax(advise(tables, expert), axis=1), tables["unseen"].sum(axis=1), games, results


def tenths(stated, games, won):
    """Each tenth's mean stated chance, its share of wins, and the 95% margin of their difference, by whole games."""
    for inside in np.array_split(stated.argsort(kind="stable"), 10):
        misses = won[inside] - stated[inside]
        by_game = np.bincount(games[inside], misses - misses.mean())
        yield stated[inside].mean(), won[inside].mean(), 1.96 * np.linalg.norm(by_game) / len(inside)


def fitted_edge_change(stated, hidden, won):
    def log_loss(change):
        chances = expit(logit(stated) + change * np.maximum(hidden - 1, 0)).clip(1e-6, 1 - 1e-6)
        return -(won * np.log(chances) + (1 - won) * np.log(1 - chances)).mean()

    return optimize.minimize_scalar(log_loss, bounds=(-0.1, 0.1)).x


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(TABLES)[1:])
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--deals", type=int, default=1500)
    parser.add_argument(
        "--games", type=Path, metavar="FILE", help="reuse the episodes saved by results.py --save-games"
    )
    args = parser.parse_args()
    game, rules, _ = TABLES[args.table]
    expert = load_agent("expert", game, rules=rules)
    with tempfile.TemporaryDirectory() as folder:
        if args.games is None:
            args.games = Path(folder, "games.jsonl")
            evaluate(
                game, expert, args.deals, args.split, rules=rules, bound="none", save_games=args.games, progress=True
            )
        stated, hidden, games, won = sample_positions(args.games, args.deals, expert, SAMPLED_SHARES[game])
    rows = np.array(list(tenths(stated, games, won)))
    print(tabulate(100 * rows, ["Stated, %", "Won, %", "95%: ±"], "github", floatfmt=".1f"))
    print(f"{len(won):,} positions")
    if args.split == "validation":
        print(f"edge={expert.effort.edge + fitted_edge_change(stated, hidden, won):.4f}")

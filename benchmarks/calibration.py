"""Check an expert's win probabilities against its actual results: `python benchmarks/calibration.py TABLE`.

TABLE names a game and its rules, as in results.py. With `--split validation`, the script also fits the expert's
calibration term, `Effort.edge`.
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

# Sample a fixed share of all positions. A fixed number per episode would overweight short episodes, which are losses.
SAMPLED_SHARES = {"windmill": 1 / 12, "klondike": 1 / 25}


def results_less_luck(ruleset, tables, won, value):
    """Return, for each position, the episode's result (1 or 0) minus the luck of the cards revealed after it.

    A card's luck is the value after that card minus the mean value over all the cards that could have appeared. Luck
    averages 0 for any `value` function, so subtracting it keeps the mean of the results and removes much of their
    noise.
    """
    turning = np.flatnonzero(np.diff(tables["unseen"].sum(axis=1)))
    luck = np.zeros(len(tables) - 1)
    if len(turning):
        came = tables.take(turning + 1)
        possible = ruleset.outcomes(tables.take(turning), came["last_action"].astype(np.int64))
        luck[turning] = value(came) - possible.means(value(possible.tables))
    return won - luck[::-1].cumsum()[::-1]


def sample_positions(games_file, count, expert, share):
    """Sample positions from the expert's saved episodes, and return four arrays with one entry per position.

    The arrays hold the win probability of the best move, the number of hidden cards, the index of the episode, and the
    episode's result minus its luck.
    """
    rng, sampled = np.random.default_rng(0), []
    records = (record for record in read_games(games_file) if record.agent == expert.version)
    for game, record in enumerate(islice(records, count)):
        ruleset, _, tables = replay_record(record)
        results = results_less_luck(ruleset, tables, record.won, load_value("value", record.env))
        sampled += [(tables[move], game, result) for move, result in enumerate(results) if rng.random() < share]
    tables, games, results = map(np.array, zip(*sampled, strict=True))
    return np.nanmax(advise(tables, expert), axis=1), tables["unseen"].sum(axis=1), games, results


def tenths(stated, games, won):
    """Split the positions into ten groups by predicted win probability, and yield a row for each group.

    A row holds the mean prediction, the actual win rate, and the 95% margin of error of their difference. The margin
    treats each episode, not each position, as an independent sample.
    """
    for inside in np.array_split(stated.argsort(kind="stable"), 10):
        misses = won[inside] - stated[inside]
        by_game = np.bincount(games[inside], misses - misses.mean())
        yield stated[inside].mean(), won[inside].mean(), 1.96 * np.linalg.norm(by_game) / len(inside)


def fitted_edge_change(stated, hidden, won):
    """Return the change to `Effort.edge` that minimises the log loss of the predictions."""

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

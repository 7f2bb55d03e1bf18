"""Show where an agent loses win probability in Windmill, by stage of the game and by kind of move.

Usage: python examples/where_points_go.py [AGENT] [DEALS]

Each cell of the output is the mean cost of the agent's errors per episode, in percentage points.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
from tabulate import tabulate

from solitaire_agents import evaluate, review
from solitaire_env import read_games

ENV_ID, DRAW = "Solitaire/Windmill-v0", 0
STAGES = {"draws 1 to 32": 0, "33 to 64": 33, "65 to 95": 65}
agent, deals = sys.argv[1] if len(sys.argv) > 1 else "ppo", int(sys.argv[2]) if len(sys.argv) > 2 else 50

kinds = [re.sub(r"reserve \S to", "reserve to", name) for name in gym.make(ENV_ID).unwrapped.action_names]
points = defaultdict(lambda: np.zeros((deals, len(STAGES))))
with tempfile.TemporaryDirectory() as folder:
    evaluate(ENV_ID, agent, deals, save_games=Path(folder, "games.jsonl"))
    for game, record in enumerate(read_games(Path(folder, "games.jsonl"))):
        stages = np.searchsorted(list(STAGES.values()), np.cumsum(np.equal(record.actions, DRAW)), "right") - 1
        for action, stage, error in zip(record.actions, stages, review(record).errors, strict=True):
            points[kinds[action]][game, stage] += 100 * error

points["all"] = sum(points.values())
rows = [
    [kind, *lost.mean(axis=0), lost.sum(axis=1).mean(), 1.96 * lost.sum(axis=1).std() / deals**0.5]
    for kind, lost in sorted(points.items(), key=lambda item: -item[1].sum())
]
print(tabulate(rows, ["The move made", *STAGES, "Whole game", "95%: ±"], "github", floatfmt=".1f"))

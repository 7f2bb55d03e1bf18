"""The speed of values, outcomes and a trial's counting: `python benchmarks/values.py`, on an idle Linux machine."""

import os

import gymnasium as gym
import numpy as np
from tabulate import tabulate

import workloads
from solitaire_agents import Positions, Trial, advise, load_agent, load_value
from solitaire_agents.benchmarking.tracks import TRACKS
from solitaire_env import SimulatorBatch
from speed import compare

MIDDLE = {"Solitaire/Windmill-v0": 120, "Solitaire/Klondike-v0": 12}  # In moves.


def mid_game_tables(env_id, count=256):
    envs, agent = gym.make_vec(env_id, count), load_agent("heuristic", env_id)
    envs.reset(seed=0)
    games = SimulatorBatch.sample(envs.tables, 0)
    for _ in range(MIDDLE[env_id]):
        games = games[~games.ended]
        games.step(agent.act(Positions(games.tables, np.zeros(len(games), np.uint64), np.arange(len(games)))))
    return games[~games.ended].tables


def measures():
    for env_id in MIDDLE:
        tables, value = mid_game_tables(env_id), load_value("value", env_id)
        games, expert = SimulatorBatch.sample(tables, 0, copies=8), load_agent("expert", env_id)
        yield f"{env_id}, load_value", lambda: len(value(tables)), "advise", lambda: len(advise(tables[:32], expert))  # noqa: B023
        yield f"{env_id}, outcomes", lambda: len(games.outcomes()[0]), "expand", lambda: len(games.expand()[0])  # noqa: B023
    track = TRACKS["windmill-features-4M"]._replace(steps=10**12)
    counted = workloads.replaying(Trial(track, 0, lambda _: None).make_vec(256), 100)
    plain = workloads.batch(track.env_id, 256, 100, observation=track.observation, skip_forced=True)
    yield "a trial's batch of 256", counted, "our batch", plain


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = [compare(*measure, 11) for measure in measures()]
    print(tabulate(rows, ["Ours", "a second", "Peer", "a second", "Ratio"], "github"))

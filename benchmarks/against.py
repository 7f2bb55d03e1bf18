"""Compare this checkout's speed with another checkout's: `python benchmarks/against.py FOLDER`.

The two checkouts are timed alternately, each in a new process, so that changes in the machine's speed affect both
equally. Run it on an idle Linux machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np
from tabulate import tabulate

import workloads

HERE = Path(__file__).resolve().parent
GAMES = {"windmill": "Solitaire/Windmill-v0", "klondike": "Solitaire/Klondike-v0"}
BATCHES = [(env_id, name) for env_id in GAMES.values() for name in ("standard", "features", "cards")]
FIRST_STEP = "import gymnasium as gym; env = gym.make('solitaire_env:{env_id}'); env.reset(seed=0); env.step(0)"
FIRST_USES = {
    "step": FIRST_STEP,
    "advise": FIRST_STEP + "; from solitaire_agents import advise; advise(env)",
    "value update": "from solitaire_agents import train; "
    "train('{game}-value-quick', total_steps=1, validation_deals=1, test_deals=0)",
}


def seconds_of(work, tries=3):
    """Return the shortest CPU time of several runs, after one warm-up run. Interference can only add time."""
    times = []
    for _ in range(1 + tries):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times[1:])


def time_batches():
    for env_id, name in [*BATCHES, ("Solitaire/EagleWing-v0", "cards")]:
        yield f"{env_id}, a batch on {name}", seconds_of(workloads.batch(env_id, 1024, 200, observation=name), 7)


def time_searches():
    from solitaire_agents import advise, search_agent

    for env_id in GAMES.values():
        envs = gym.make_vec(env_id, 64)
        envs.reset(seed=0)
        tables, mine = envs.tables, search_agent(lambda tables: tables["foundation_cards"] / 105)
        yield f"{env_id}, advise", seconds_of(lambda: advise(tables[:16], progress=False))  # noqa: B023
        yield f"{env_id}, search_agent", seconds_of(lambda: advise(tables, mine, progress=False))  # noqa: B023


def run(checkout, code, **variables):
    paths = os.pathsep.join(map(str, [checkout, checkout / "agents", HERE]))
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": paths} | variables
        return subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment)


def warm(checkout, timer):
    code = f"import json, against; print(json.dumps(dict(against.{timer.__name__}())))"
    return json.loads(run(checkout, code)).items()


def cold(checkout, use):
    for game, env_id in GAMES.items():
        with tempfile.TemporaryDirectory() as cache:
            started = time.perf_counter()
            run(checkout, FIRST_USES[use].format(game=game, env_id=env_id), NUMBA_CACHE_DIR=cache)
            yield f"{env_id}, first {use}", time.perf_counter() - started


MEASURES = {"batches": (warm, time_batches), "searches": (warm, time_searches)}
MEASURES |= {f"first-{use.replace(' ', '-')}": (cold, use) for use in FIRST_USES}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    rows = []
    for measure, what in map(MEASURES.get, args.only):
        times = defaultdict(list)
        for checkout in [HERE.parent, args.other.resolve()] * args.repeats:
            for label, seconds in measure(checkout, what):
                times[label].append(seconds)
        for label, seconds in times.items():
            ours, theirs = np.reshape(seconds, (-1, 2)).T
            ratios = ours / theirs
            rows.append([label, *np.median([ours, theirs, ratios], axis=1), ratios.min(), ratios.max()])
    print(tabulate(rows, ["Seconds", "This", "The other", "Ratio", "Least", "Most"], "github", floatfmt=".3g"))

"""Uses rliable to compute two benchmark entries' interquartile mean win rates over four tracks, with 95% intervals.

Install rliable, then run: python examples/rliable_scores.py
"""

import numpy as np
from rliable import library, metrics

from solitaire_agents import read_entry

TRACKS = [f"{game}-{observation}-4M" for game in ("windmill", "klondike") for observation in ("features", "cards")]

# rliable expects an array with a row for each seed and a column for each task. Here, a task is a track.
scores = {
    name: np.column_stack([read_entry(name, track=track).won.mean(axis=1) for track in TRACKS])
    for name in ("our PPO", "stock MaskablePPO")
}
means, intervals = library.get_interval_estimates(scores, lambda runs: metrics.aggregate_iqm(runs)[None], reps=2000)
for name in scores:
    low, high = intervals[name].ravel()
    print(f"{name}: {means[name][0]:.1%} ({low:.1%} to {high:.1%})")

"""Compute the stored solver results for Windmill's non-default rules: `python benchmarks/verdicts.py FOLDER`.

Any sequence of moves that is legal with `refill=auto` can also be played with `refill=optional`, and any that is legal
without `corner_runs` can be played with it. So a deal that is won stays won under looser rules, and a deal that is lost
stays lost under stricter rules. Only the remaining deals need to be solved.
"""

import json
import sys
from pathlib import Path

import numpy as np

from solitaire_agents import solve
from solitaire_agents.evaluation.deal_list import choose_deals
from solitaire_agents.evaluation.winnability import Winnability, stored_bound
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_env.core.files import create_file
from solitaire_env.core.registry import find_ruleset

DEALS, BUDGET = 10_000, 400_000


def settle(name, rules, won=False, lost=False):
    ruleset = find_ruleset("windmill", rules)
    verdicts = np.select([won, lost], [WON, LOST], np.full(DEALS, UNKNOWN))
    others = np.flatnonzero(verdicts == UNKNOWN)
    solved = solve("windmill", others.tolist(), rules=rules, budget=BUDGET, progress=True)
    verdicts[others] = np.select([solved.won, solved.lost], [WON, LOST], UNKNOWN)
    bound = Winnability(ruleset, choose_deals(ruleset, DEALS), BUDGET, verdicts)
    create_file(Path(sys.argv[1], f"verdicts-{name}.json"), json.dumps(bound.as_json(), indent=2) + "\n")
    print(bound, flush=True)
    return bound


if __name__ == "__main__":
    default = stored_bound(find_ruleset("windmill"), choose_deals(find_ruleset("windmill"), DEALS))
    runs = settle("runs", {"corner_runs": True}, won=default.won)
    auto = settle("auto", {"refill": "auto"}, lost=default.lost)
    settle("auto-runs", {"corner_runs": True, "refill": "auto"}, won=auto.won, lost=runs.lost)

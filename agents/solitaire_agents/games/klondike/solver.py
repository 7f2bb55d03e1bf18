"""Solves Klondike by many short searches. docs/solver.md argues why that is sound."""

import bisect
from functools import partial

import numpy as np

from solitaire_agents.core.baselines import random
from solitaire_agents.games.klondike.features import turns_up
from solitaire_agents.games.klondike.pruning import prune
from solitaire_agents.search.attempts import Attempts
from solitaire_agents.search.depth_first import LOST, UNKNOWN
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_env.core.bits import splitmix
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.rules import ONE_BY_ONE

FIRST_ATTEMPT, GROWTH, EASY = 2000, 1.05, 1.0


@jitable
def turning_up_first(table: Table, untried: int, noise: np.uint64) -> int:
    return random(table, turns_up(table, untried) or untried, splitmix(noise, untried))


class KlondikeSolver(Solver):
    default_budget = 20_000_000
    chunk_size = 32

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        real, easier = (Attempts(self.ruleset, self.memory_bits, turning_up_first, prune) for _ in range(2))
        for i, deck in enumerate(decks):
            real.start_deal(deck)
            easier.start_deal(deck)
            this, size = Solutions(*(array[i : i + 1] for array in found)), float(FIRST_ATTEMPT)
            while this.verdicts[0] == UNKNOWN and this.budgets[0] > 0:
                this.verdicts[0], used = real.attempt(tables[i : i + 1], min(int(size), this.budgets[0]), this.lines[0])
                this.budgets[0] -= used
                if this.verdicts[0] == UNKNOWN and tables[i].draw != ONE_BY_ONE and EASY:
                    is_lost = partial(_is_lost_one_by_one, easier, real.path, this, int(size * EASY))
                    first_lost = bisect.bisect_left(range(len(real.path)), True, key=is_lost)
                    if first_lost == 0:
                        this.verdicts[0] = LOST
                    elif first_lost < len(real.path):
                        real.note_lost(real.path[first_lost : first_lost + 1])
                size *= GROWTH


def _is_lost_one_by_one(easier: Attempts, path: np.ndarray, found: Solutions, budget: int, step: int) -> bool:
    """What is lost with the whole stock within reach is lost by threes, and far quicker to prove so."""
    table = path[step : step + 1].copy()
    table["draw"] = ONE_BY_ONE
    verdict, used = easier.attempt(table, min(budget, found.budgets[0]), found.lines[0])
    found.budgets[0] -= used
    return verdict == LOST

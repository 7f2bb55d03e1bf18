"""Solves Windmill: a counting argument proves the losses, and ever wider beams find the wins."""

from typing import Any

import numpy as np

from solitaire_agents.networks.weights import shipped_weights
from solitaire_agents.search.beam import new_beam, sweep
from solitaire_agents.search.depth_first import LOST, UNKNOWN, prune_nothing
from solitaire_agents.solver.any_game import Solutions, Solver
from solitaire_agents.windmill.refutation import is_refuted, new_workspace
from solitaire_agents.windmill.tightness import IMPOSSIBLE, clearing_cost, new_schedules
from solitaire_agents.windmill.value import log_odds, new_network
from solitaire_env.engine import greedy
from solitaire_env.game import Table
from solitaire_env.games.windmill.rules import SAILS
from solitaire_env.jit import jitable

SHORT_SEARCH = 20_000


@jitable
def learned_score(judge: Any, table: Table) -> float:
    network, schedules = judge
    cost = clearing_cost(schedules, table)
    return -np.inf if cost >= IMPOSSIBLE else log_odds(network, table) - 0.005 * cost


@jitable
def counted_score(judge: Any, table: Table) -> float:
    """Far cheaper than the network, and with other blind spots."""
    cost, gaps = clearing_cost(judge[1], table), 0
    for sail in range(SAILS):
        gaps += not table.reserve[sail]
    return -np.inf if cost >= IMPOSSIBLE else table.foundation_cards + gaps - 0.3 * cost


BEAMS = [
    *((learned_score, width) for width in (1, 4, 16, 64, 256)),
    *((counted_score, 2**bits) for bits in (11, 14, 17)),
]


class WindmillSolver(Solver):
    default_budget = 25_000_000
    memory_bits = 16
    chunk_size = 16

    def _decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        ruleset, (verdicts, budgets, lines) = self.ruleset, found
        for i, deck in enumerate(decks):
            is_lost, budgets[i] = ruleset.kernel(is_refuted)(new_workspace(deck), deck, budgets[i])
            verdicts[i] = LOST if is_lost else UNKNOWN

        # The tree is too large to exhaust unless the game is nearly over, so this gets only a little of the budget.
        kept_back = np.maximum(budgets - SHORT_SEARCH, 0)
        budgets -= kept_back
        self._search(tables, decks, found, greedy, prune_nothing)
        budgets += kept_back

        network = new_network(shipped_weights(ruleset, "expert-v0"))
        for i in np.flatnonzero(verdicts == UNKNOWN):
            judge = network, new_schedules(decks[i])
            for score, width in BEAMS:
                if verdicts[i] == UNKNOWN and budgets[i] > 100 * width:  # With less it could not reach the last draw.
                    search = ruleset.kernel(sweep, score=score)
                    beam = new_beam(ruleset, width)
                    verdicts[i], budgets[i] = search(beam, judge, tables[i : i + 1], decks[i], budgets[i], lines[i])

"""Windmill's solver. Counting arguments prove the losses, and beam searches of increasing width find the wins."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.games.windmill import encoder_v1
from solitaire_agents.games.windmill.beam import new_beam, sweep
from solitaire_agents.games.windmill.refutation import is_refuted, new_scratch
from solitaire_agents.games.windmill.tightness import IMPOSSIBLE, Schedules, clearing_cost, new_schedules
from solitaire_agents.networks.value import ValueNetwork, log_odds, read_parameters
from solitaire_agents.search.depth_first import LOST, UNKNOWN, prune_nothing
from solitaire_agents.search.solver import Solutions, Solver
from solitaire_agents.storage.weights import read_shipped
from solitaire_env.core.engine import greedy
from solitaire_env.core.game import Table
from solitaire_env.core.jit import generic, jitable
from solitaire_env.games.windmill.rules import SAILS

PRETRAINED = Path(__file__).with_name("pretrained")
NARROW_BEAMS, WIDE_BEAMS, COUNTED_BEAMS = (1, 4, 16, 64, 256), (2**10, 2**12), (2**11, 2**14, 2**17)
POSITIONS_A_WIDTH = 1000  # Roughly how many positions a beam visits, per unit of width, to reach the last draw.


@functools.cache
def guiding_network() -> ValueNetwork:
    """Return the network that ranks the beam's positions. It is fixed, so every release gives the same verdicts."""
    return ValueNetwork(encoder_v1.ENCODER, read_parameters(read_shipped(PRETRAINED / "value-v1.safetensors").arrays))


@generic
def learned_score(scratch: Any, table: Table) -> float:
    """Score a position for the beam search by the value network, with a penalty for a waste that is hard to clear."""
    accumulator, schedules = scratch
    cost = clearing_cost(schedules, table)
    if cost >= IMPOSSIBLE:
        return -np.inf
    return log_odds(accumulator, table) - 0.005 * cost


@jitable
def counted_score(schedules: Schedules, table: Table) -> float:
    """Score a position for the beam search by counting cards.

    This is much cheaper than the network, and it misjudges different positions, so it finds wins that the network
    misses.
    """
    cost = clearing_cost(schedules, table)
    gaps = 0
    for sail in range(SAILS):
        gaps += not table.reserve[sail]
    return -np.inf if cost >= IMPOSSIBLE else table.foundation_cards + gaps - 0.3 * cost


@jitable
def cannot_clear_waste(schedules: Schedules, table: Table) -> bool:
    return clearing_cost(schedules, table) >= IMPOSSIBLE


class WindmillSolver(Solver):
    default_budget = 28_000_000
    memory_bits = 21
    chunk_size = 16

    def decide(self, tables: np.ndarray, decks: np.ndarray, found: Solutions) -> None:
        is_a_deal = self.ruleset.keys(tables) == self.ruleset.keys(self.ruleset.deal(decks))
        for i, deck in enumerate(decks):
            one = slice(i, i + 1)
            this = Solutions(*(array[one] for array in found))
            # The counting proof reads the whole deck in order. For a position in mid-game, the deck may not list the
            # seen cards in the order they were drawn, so the proof applies only to a fresh deal.
            if is_a_deal[i]:
                is_lost, this.budgets[0] = self.ruleset.kernel(is_refuted)(new_scratch(deck), deck, this.budgets[0])
                this.verdicts[0] = LOST if is_lost else UNKNOWN
            schedules = new_schedules(deck)
            learned = (guiding_network().new_scratch(), schedules)
            self._sweep(tables[one], deck, this, learned_score, learned, NARROW_BEAMS)

            # Depth-first search can finish only if nearly every line fails early, so it gets a tenth of the budget.
            kept_back = this.budgets[0] - min(this.budgets[0], max(this.budgets[0] // 10, POSITIONS_A_WIDTH))
            this.budgets[0] -= kept_back
            self.search(tables[one], decks[one], this, greedy, prune_nothing, cannot_clear_waste, schedules)
            this.budgets[0] += kept_back
            self._sweep(tables[one], deck, this, learned_score, learned, WIDE_BEAMS)
            self._sweep(tables[one], deck, this, counted_score, schedules, COUNTED_BEAMS)

    def _sweep(
        self,
        table: np.ndarray,
        deck: np.ndarray,
        found: Solutions,
        score: Callable[..., float],
        scratch: Any,
        widths: tuple[int, ...],
    ) -> None:
        """Run a beam search at each width in turn, while the deal is undecided and the budget allows."""
        verdicts, budgets, lines = found
        for width in widths:
            if verdicts[0] == UNKNOWN and budgets[0] > POSITIONS_A_WIDTH * width:
                search = self.ruleset.kernel(sweep, score=score, write_inputs=encoder_v1.write)
                beam = new_beam(self.ruleset, width)
                verdicts[0], budgets[0] = search(beam, scratch, table, deck, budgets[0], lines[0])

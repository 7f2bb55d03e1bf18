"""Depth-first search with restarts, for any game.

A single search can spend its whole budget below one early mistake. Restarting with a different move order escapes that
mistake, and each restart skips the positions that earlier attempts proved lost.
"""

from collections.abc import Callable

import numpy as np

from solitaire_agents.search.depth_first import LOST, descend, never_dead, new_stack
from solitaire_agents.search.transpositions import forget, forget_all, is_new
from solitaire_env.core.jit import compiled
from solitaire_env.core.ruleset import Ruleset, copy_of


class Attempts:
    """Runs repeated short searches of one deal, which share a record of the positions proved lost."""

    def __init__(
        self, ruleset: Ruleset, memory_bits: int, order: Callable[..., int], prune: Callable[..., int]
    ) -> None:
        """Compile the search. `order` picks the next move to try, and gets different random noise in each attempt."""
        self._ruleset = ruleset
        self._stack = new_stack(ruleset, memory_bits)
        self._descend = ruleset.kernel(descend, policy=order, prune=prune, is_dead=never_dead)
        self.start_deal(np.empty(0, np.int8))

    def start_deal(self, deck: np.ndarray) -> None:
        forget_all(self._stack.seen)
        self._deck, self._count = deck, 0

    def attempt(self, table: np.ndarray, budget: int, line: np.ndarray) -> tuple[int, int]:
        """Search from `table[0]`, and return the verdict and the number of positions visited.

        Unless the verdict is LOST, `line` then holds the moves that the search was following when it stopped, and
        `self.path` holds the tables along those moves.
        """
        stack, line[0] = self._stack, -1
        stack.tables[0] = table[0]
        verdict, left = self._descend(stack, None, self._deck, budget, line, np.uint64(self._count), True)
        self._count += 1
        if verdict != LOST:
            self.path = copy_of(stack.tables[: np.argmax(line < 0) + 1])
            forget(stack.seen, self._ruleset.keys(self.path))  # These positions were visited, but not proved lost.
        return verdict, budget - left

    def note_lost(self, table: np.ndarray) -> None:
        """Record that `table[0]` is lost, so that later attempts skip it."""
        compiled(is_new)(self._stack.seen, self._ruleset.keys(table)[0])

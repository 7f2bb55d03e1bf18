"""Short depth-first searches of one deal, each of which skips what the earlier ones proved lost, for any game.

A single search can spend all its time beneath one early mistake. Starting again in another order gets away from it.
"""

from collections.abc import Callable

import numpy as np

from solitaire_agents.search.depth_first import LOST, descend, never_dead, new_stack
from solitaire_agents.search.transpositions import forget, forget_all, is_new
from solitaire_env.core.jit import compiled
from solitaire_env.core.ruleset import Ruleset, copy_of


class Attempts:
    def __init__(
        self, ruleset: Ruleset, memory_bits: int, order: Callable[..., int], prune: Callable[..., int]
    ) -> None:
        """`order` is given other noise in each attempt."""
        self._ruleset = ruleset
        self._stack = new_stack(ruleset, memory_bits)
        self._descend = ruleset.kernel(descend, policy=order, prune=prune, is_dead=never_dead)
        self.start_deal(np.empty(0, np.int8))

    def start_deal(self, deck: np.ndarray) -> None:
        forget_all(self._stack.seen)
        self._deck, self._count = deck, 0

    def attempt(self, table: np.ndarray, budget: int, line: np.ndarray) -> tuple[int, int]:
        """Return the verdict, and how much of the budget was used. `self.path` is then the line's tables."""
        stack, line[0] = self._stack, -1
        stack.tables[0] = table[0]
        verdict, left = self._descend(stack, None, self._deck, budget, line, np.uint64(self._count), True)
        self._count += 1
        if verdict != LOST:
            self.path = copy_of(stack.tables[: np.argmax(line < 0) + 1])
            forget(stack.seen, self._ruleset.keys(self.path))  # They were met, but have not failed.
        return verdict, budget - left

    def note_lost(self, table: np.ndarray) -> None:
        compiled(is_new)(self._stack.seen, self._ruleset.keys(table)[0])

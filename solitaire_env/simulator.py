"""A playable copy of a position for users' planners, which knows only what the player knows."""

import operator
from typing import Any

import numpy as np

from solitaire_env import engine
from solitaire_env.bits import has, members
from solitaire_env.game import Table
from solitaire_env.registry import ruleset_of
from solitaire_env.ruleset import Ruleset, as_array


class Simulator:
    """Made by `Simulator.sample`."""

    def __init__(self, ruleset: Ruleset, tables: np.ndarray, deck: np.ndarray) -> None:
        self._ruleset, self._tables, self._deck = ruleset, tables, deck

    @classmethod
    def sample(cls, table: Table, rng: np.random.Generator | int | None = None) -> "Simulator":
        """Copy a public table, such as `env.unwrapped.table`, and deal its unseen cards at random."""
        ruleset, tables = ruleset_of(table), as_array(table)
        noise = np.random.default_rng(rng).integers(2**64, size=1, dtype=np.uint64)
        return cls(ruleset, tables, ruleset.sampled_decks(tables, noise)[0])

    def copy(self) -> "Simulator":
        """A copy with the same sample of the unseen cards."""
        return Simulator(self._ruleset, self._tables.copy(), self._deck)

    __copy__ = copy

    @property
    def table(self) -> Table:
        return self._tables.copy()[0]

    @property
    def foundation_cards(self) -> int:
        return int(self._tables["foundation_cards"][0])

    @property
    def won(self) -> bool:
        return self.foundation_cards == self._ruleset.cards

    @property
    def ended(self) -> bool:
        return not self._ruleset.legal(self._tables)

    def legal_actions(self) -> list[int]:
        """Empty once the game has ended."""
        return members(self._ruleset.legal(self._tables))

    def step(self, action: Any) -> None:
        """Make a legal move."""
        action = operator.index(action)
        if action < 0 or not has(self._ruleset.legal(self._tables), action):
            raise ValueError("the game has ended") if self.ended else self._ruleset.refusal(self._tables[0], action)
        self._ruleset.kernel(engine.move_single)(self._tables, self._deck, action)

    def observation(self) -> np.ndarray:
        return self._ruleset.show(self._tables)[0][0]

    def action_masks(self) -> np.ndarray:
        return self._ruleset.masks(self._tables)[0]

    def key(self) -> int:
        """A 64-bit hash of the public position, equal for positions that play alike."""
        return int(self._ruleset.kernel(engine.key_single)(self._tables))

    def playout(self) -> int:
        """Play a copy greedily to the end, and return how many cards are then on the foundations."""
        tables = self._tables.copy()
        self._ruleset.play_out(tables, self._deck[None])
        return int(tables["foundation_cards"][0])

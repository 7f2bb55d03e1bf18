"""Playable copies of positions for users' planners. They know only what the player knows."""

import operator
from functools import cached_property
from typing import Any

import numpy as np

from solitaire_env.core.bits import splitmix
from solitaire_env.core.checks import whole_number, whole_numbers
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_ACTIONS, Table, is_won
from solitaire_env.core.ruleset import IllegalMoveError, Ruleset, copy_of, read_table, read_tables

MAX_SAMPLES = 2**24
_FIRST = np.zeros(1, np.int64)


def _noise(rng: np.random.Generator | int | None, count: int) -> np.ndarray:
    return np.random.default_rng(rng).integers(2**64, size=count, dtype=np.uint64)


class Simulator:
    """One game. Made by `Simulator.sample`."""

    def __init__(self, ruleset: Ruleset, tables: np.ndarray, decks: np.ndarray) -> None:
        self._ruleset, self._tables, self._decks = ruleset, tables, decks

    @classmethod
    def sample(cls, table: Table, rng: np.random.Generator | int | None = None) -> "Simulator":
        """Copy a public table, such as `env.unwrapped.table`, and deal its unseen cards at random."""
        ruleset, tables = read_table(table)
        return cls(ruleset, tables, ruleset.sampled_decks(tables, _noise(rng, 1)))

    def copy(self) -> "Simulator":
        """A copy with the same sample of the unseen cards."""
        return Simulator(self._ruleset, copy_of(self._tables), self._decks)

    __copy__ = copy

    @property
    def table(self) -> Table:
        """A copy of the public position."""
        return copy_of(self._tables)[0]

    @property
    def foundation_cards(self) -> int:
        """How many cards are on the foundations."""
        return int(self._tables["foundation_cards"][0])

    @property
    def won(self) -> bool:
        """Whether every card is on a foundation."""
        return bool(is_won(self._tables[0]))

    @property
    def ended(self) -> bool:
        """Whether no move is legal."""
        return not self._ruleset.legal(self._tables)[0]

    def legal_actions(self) -> list[int]:
        """Empty once the game has ended."""
        return self._ruleset.legal_actions(self._tables)

    def step(self, action: Any) -> None:
        """Make a legal move."""
        action = operator.index(action)
        if not 0 <= action < MAX_ACTIONS:
            raise InputError(self._ruleset.refusal(self._tables[0], action))
        self._ruleset.move(self._tables, self._decks, _FIRST, np.array([action]))

    def observation(self, observation: str = "standard") -> np.ndarray:
        """What an env with that `observation` would show."""
        return self._ruleset.observer(observation)(self._tables)[0]

    def action_masks(self) -> np.ndarray:
        """A bool for each action: whether it is legal."""
        return self._ruleset.masks(self._tables)[0]

    def key(self) -> int:
        """A 64-bit hash of the public position, equal for positions that play alike. Their observations may differ."""
        return int(self._ruleset.keys(self._tables)[0])

    def playout(self) -> int:
        """Play a copy greedily to the end, and return how many cards are then on the foundations."""
        return int(self._ruleset.play_out(self._tables, self._decks)["foundation_cards"][0])


class SimulatorBatch:
    """Many games, worked on in one compiled call. Made by `SimulatorBatch.sample`. Results have a row for each game."""

    def __init__(self, ruleset: Ruleset, tables: np.ndarray, noise: np.ndarray) -> None:
        self._ruleset, self._tables, self._noise = ruleset, tables, noise

    @classmethod
    def sample(
        cls, tables: "np.ndarray | SimulatorBatch", rng: np.random.Generator | int | None = None, copies: int = 1
    ) -> "SimulatorBatch":
        """Copy public tables, and deal the unseen cards of each copy at random. Each table's copies lie together."""
        ruleset, tables = read_tables(tables._tables if isinstance(tables, SimulatorBatch) else tables)
        tables = tables.repeat(whole_number("copies", copies, 1, MAX_SAMPLES // max(len(tables), 1)))
        return cls(ruleset, tables, _noise(rng, len(tables)))

    @cached_property
    def _decks(self) -> np.ndarray:
        """Dealt when first needed: a search on `outcomes` never needs them."""
        return self._ruleset.sampled_decks(self._tables, self._noise)

    def _following(self, rows: np.ndarray, tables: np.ndarray) -> "SimulatorBatch":
        """A batch of these tables, with the samples of those rows."""
        batch = SimulatorBatch(self._ruleset, tables, self._noise[rows])
        batch._decks = self._decks.take(rows, axis=0)
        return batch

    def __len__(self) -> int:
        return len(self._tables)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self))

    def __getitem__(self, rows: Any) -> "SimulatorBatch":
        """A copy of the games that a NumPy index chooses, with the same samples of the unseen cards."""
        rows = self._rows[rows].reshape(-1)
        return self._following(rows, self._tables.take(rows))

    def __copy__(self) -> "SimulatorBatch":
        return self[:]

    @property
    def tables(self) -> np.ndarray:
        """A copy of the public positions."""
        return copy_of(self._tables)

    @property
    def foundation_cards(self) -> np.ndarray:
        """How many cards are on the foundations."""
        return self._tables["foundation_cards"].astype(np.int64)

    @property
    def won(self) -> np.ndarray:
        """Whether every card is on a foundation."""
        return is_won(self._tables)

    @property
    def ended(self) -> np.ndarray:
        """Whether no move is legal."""
        return self._ruleset.legal(self._tables) == 0

    def step(self, actions: Any) -> None:
        """Make a legal move in each game that has not ended. If one is illegal, no game changes."""
        actions, playing = whole_numbers("the actions", actions, len(self)), np.flatnonzero(~self.ended)
        try:
            self._ruleset.move(self._tables, self._decks, playing, actions[playing])
        except IllegalMoveError as error:
            raise InputError(f"game {error.game}: {error}") from None

    def expand(self) -> tuple["SimulatorBatch", np.ndarray, np.ndarray]:
        """A batch of every legal move's result, each one's row in this batch, and its move."""
        children, parents, actions = self._ruleset.expand(self._tables, self._decks)
        return self._following(parents, children), parents, actions

    def outcomes(self) -> tuple["SimulatorBatch", np.ndarray, np.ndarray, np.ndarray]:
        """As `expand`, over every card that a move may turn up, and with each result's exact odds.

        The odds of one parent and move sum to 1, and results that play alike come once. Each gets a new sample.
        """
        parents, actions = self._ruleset.legal_moves(self._tables)
        found = self._ruleset.outcomes(self._tables.take(parents), actions)
        parents, actions = parents[found.moves], actions[found.moves]
        noise = np.asarray(splitmix(self._noise[parents], np.arange(len(parents))))
        return SimulatorBatch(self._ruleset, found.tables, noise), parents, actions, found.odds()

    def observations(self, observation: str = "standard") -> np.ndarray:
        """What an env with that `observation` would show."""
        return self._ruleset.observer(observation)(self._tables)

    def action_masks(self) -> np.ndarray:
        """A bool for each action: whether it is legal."""
        return self._ruleset.masks(self._tables)

    def keys(self) -> np.ndarray:
        """A 64-bit hash of each public position, as `Simulator.key` gives."""
        return self._ruleset.keys(self._tables)

    def playout(self) -> np.ndarray:
        """Play copies greedily to the end, and return how many cards each then has on the foundations."""
        return self._ruleset.play_out(self._tables, self._decks)["foundation_cards"].astype(np.int64)

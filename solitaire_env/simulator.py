"""Simulators for writing your own planner. They never see the real hidden cards, so a planner cannot cheat."""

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
    """A playable copy of one position, in which the hidden cards are a random guess.

    Create one with `Simulator.sample`.
    """

    def __init__(self, ruleset: Ruleset, tables: np.ndarray, decks: np.ndarray) -> None:
        self._ruleset, self._tables, self._decks = ruleset, tables, decks

    @classmethod
    def sample(cls, table: Table, rng: np.random.Generator | int | None = None) -> "Simulator":
        """Make a simulator from a public position, by shuffling the unseen cards into the hidden places.

        Args:
            table: The public game state, such as `env.unwrapped.table`. It is copied.
            rng: A NumPy generator or a seed for the shuffle. If this is None, the shuffle differs every time.

        Returns:
            A new simulator at that position.
        """
        ruleset, tables = read_table(table)
        return cls(ruleset, tables, ruleset.sampled_decks(tables, _noise(rng, 1)))

    def copy(self) -> "Simulator":
        """Copy the simulator, for example to try out a move.

        Returns:
            An independent simulator with the same position and the same guess at the hidden cards.
        """
        return Simulator(self._ruleset, copy_of(self._tables), self._decks)

    __copy__ = copy

    @property
    def table(self) -> Table:
        """A copy of the table, which is the public game state."""
        return copy_of(self._tables)[0]

    @property
    def foundation_cards(self) -> int:
        """The number of cards on the foundations."""
        return int(self._tables["foundation_cards"][0])

    @property
    def won(self) -> bool:
        """Whether every card is on a foundation."""
        return bool(is_won(self._tables[0]))

    @property
    def ended(self) -> bool:
        """Whether the episode is over, which means that no move is legal."""
        return not self._ruleset.legal(self._tables)[0]

    def legal_actions(self) -> list[int]:
        """List the legal actions.

        Returns:
            The action numbers in increasing order. The list is empty once the episode has ended.
        """
        return self._ruleset.legal_actions(self._tables)

    def step(self, action: Any) -> None:
        """Make a move, changing this simulator in place.

        Args:
            action: A legal action. An illegal one raises `InputError`.
        """
        action = operator.index(action)
        if not 0 <= action < MAX_ACTIONS:
            raise InputError(self._ruleset.refusal(self._tables[0], action))
        self._ruleset.move(self._tables, self._decks, _FIRST, np.array([action]))

    def observation(self, observation: str = "standard") -> np.ndarray:
        """Compute the observation that an env would return in this position.

        Args:
            observation: The observation's name, as in `gym.make`.

        Returns:
            A flat float32 array.
        """
        return self._ruleset.observer(observation)(self._tables)[0]

    def action_masks(self) -> np.ndarray:
        """Compute the action mask.

        Returns:
            A bool array that is True for each legal action. If the episode has ended, only action 0 is True, as in the
            envs.
        """
        return self._ruleset.masks(self._tables)[0]

    def key(self) -> int:
        """Hash the public position, for example for a transposition table.

        Returns:
            A 64-bit hash. Positions that are equivalent for the rest of the episode share a hash, although their
            observations may differ.
        """
        return int(self._ruleset.keys(self._tables)[0])

    def playout(self) -> int:
        """Play a copy to the end with the greedy policy, which always takes the highest-numbered legal action.

        Returns:
            The number of cards on the foundations at the end. This simulator does not change.
        """
        return int(self._ruleset.play_out(self._tables, self._decks)["foundation_cards"][0])


class SimulatorBatch:
    """Many simulators that are processed together in compiled calls. Create one with `SimulatorBatch.sample`.

    Each result has one row per simulator. `len(batch)` counts the simulators, and `batch[rows]` copies those that a
    NumPy index selects.
    """

    def __init__(self, ruleset: Ruleset, tables: np.ndarray, noise: np.ndarray) -> None:
        self._ruleset, self._tables, self._noise = ruleset, tables, noise

    @classmethod
    def sample(
        cls, tables: "np.ndarray | SimulatorBatch", rng: np.random.Generator | int | None = None, copies: int = 1
    ) -> "SimulatorBatch":
        """Make a batch from public positions, with an independent random guess at the hidden cards for each simulator.

        Args:
            tables: An array or list of public game states, such as `envs.unwrapped.tables`, or another batch.
            rng: A NumPy generator or a seed for the shuffles. If this is None, the shuffles differ every time.
            copies: How many simulators to make from each table.

        Returns:
            A batch of `len(tables) * copies` simulators. Those made from the same table are in adjacent rows.
        """
        ruleset, tables = read_tables(tables._tables if isinstance(tables, SimulatorBatch) else tables)
        tables = tables.repeat(whole_number("copies", copies, 1, MAX_SAMPLES // max(len(tables), 1)))
        return cls(ruleset, tables, _noise(rng, len(tables)))

    @cached_property
    def _decks(self) -> np.ndarray:
        """Each simulator's guess at the order of the hidden cards.

        The guesses are made on first use, because a search that uses only `outcomes` never needs them.
        """
        return self._ruleset.sampled_decks(self._tables, self._noise)

    def _following(self, rows: np.ndarray, tables: np.ndarray) -> "SimulatorBatch":
        """Return a batch of `tables` that keeps the hidden cards of the given rows of this batch."""
        batch = SimulatorBatch(self._ruleset, tables, self._noise[rows])
        batch._decks = self._decks.take(rows, axis=0)
        return batch

    def __len__(self) -> int:
        return len(self._tables)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self))

    def __getitem__(self, rows: Any) -> "SimulatorBatch":
        """Copy the simulators that a NumPy index selects. The copies keep the same guesses at the hidden cards."""
        rows = self._rows[rows].reshape(-1)
        return self._following(rows, self._tables.take(rows))

    def __copy__(self) -> "SimulatorBatch":
        return self[:]

    @property
    def tables(self) -> np.ndarray:
        """A copy of each simulator's table, which is its public game state."""
        return copy_of(self._tables)

    @property
    def foundation_cards(self) -> np.ndarray:
        """The number of cards on the foundations in each simulator."""
        return self._tables["foundation_cards"].astype(np.int64)

    @property
    def won(self) -> np.ndarray:
        """For each simulator, whether every card is on a foundation."""
        return is_won(self._tables)

    @property
    def ended(self) -> np.ndarray:
        """For each simulator, whether its episode is over, which means that no move is legal."""
        return self._ruleset.legal(self._tables) == 0

    def step(self, actions: Any) -> None:
        """Make one move, in place, in each simulator whose episode has not ended.

        Args:
            actions: One action per simulator. The actions for ended episodes are ignored. If any other action is
                illegal, this raises `InputError` and no simulator changes.
        """
        actions, playing = whole_numbers("the actions", actions, len(self)), np.flatnonzero(~self.ended)
        try:
            self._ruleset.move(self._tables, self._decks, playing, actions[playing])
        except IllegalMoveError as error:
            raise InputError(f"simulator {error.game}: {error}") from None

    def expand(self) -> tuple["SimulatorBatch", np.ndarray, np.ndarray]:
        """Make every legal move of every simulator, each on a copy with the same guess at the hidden cards.

        Returns:
            A tuple `(children, parents, actions)`. `children` is a batch with one simulator per legal move. For each
            child, `parents` gives its parent's row in this batch, and `actions` gives the move that was made.
        """
        children, parents, actions = self._ruleset.expand(self._tables, self._decks)
        return self._following(parents, children), parents, actions

    def outcomes(self) -> tuple["SimulatorBatch", np.ndarray, np.ndarray, np.ndarray]:
        """List every possible result of every legal move, over all the cards that the move might reveal.

        Unlike `expand`, this does not use the guessed hidden cards, and it gives exact probabilities. Results of the
        same move that are equivalent (they have the same hash in `keys`) are merged. Each result gets a new guess at
        its hidden cards.

        Returns:
            A tuple `(children, parents, actions, probabilities)`. `children` is a batch with one simulator per result.
            For each child, the arrays give its parent's row in this batch, the move that was made, and the result's
            probability. The probabilities for one parent and move sum to 1.
        """
        parents, actions = self._ruleset.legal_moves(self._tables)
        found = self._ruleset.outcomes(self._tables.take(parents), actions)
        parents, actions = parents[found.moves], actions[found.moves]
        noise = np.asarray(splitmix(self._noise[parents], np.arange(len(parents))))
        return SimulatorBatch(self._ruleset, found.tables, noise), parents, actions, found.odds()

    def observations(self, observation: str = "standard") -> np.ndarray:
        """Compute the observations that an env would return in these positions.

        Args:
            observation: The observation's name, as in `gym.make`.

        Returns:
            A float32 array with one row per simulator.
        """
        return self._ruleset.observer(observation)(self._tables)

    def action_masks(self) -> np.ndarray:
        """Compute the action masks.

        Returns:
            A bool array with one row per simulator, which is True for each legal action. If an episode has ended, only
            action 0 is True, as in the envs.
        """
        return self._ruleset.masks(self._tables)

    def keys(self) -> np.ndarray:
        """Hash each public position, as `Simulator.key` does.

        Returns:
            A uint64 array with one hash per simulator.
        """
        return self._ruleset.keys(self._tables)

    def playout(self) -> np.ndarray:
        """Play a copy of each simulator to the end, always taking the highest-numbered legal action.

        Returns:
            For each simulator, the number of cards on the foundations at the end. This batch does not change.
        """
        return self._ruleset.play_out(self._tables, self._decks)["foundation_cards"].astype(np.int64)

"""The agent that plays with a recurrent network, and keeps one hidden state for each episode."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.core.agent import Positions, best_legal_actions, check_positions
from solitaire_agents.core.observing import ObservationChoice
from solitaire_agents.core.stateful import DOES_NOT_FOLLOW, StatefulAgent
from solitaire_env.core.errors import InputError


class MemoryNetwork(ABC):
    """A recurrent policy network, as `MemoryAgent` calls it: with NumPy arrays, one step at a time."""

    observation: ObservationChoice

    @property
    @abstractmethod
    def state_size(self) -> int: ...

    @abstractmethod
    def step(self, tables: np.ndarray, starts: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits for each table, and each episode's next hidden state.

        `starts` is true where a table is the first of its episode. `state` has one row for each episode.
        """


class _Asked(NamedTuple):
    """The episodes that were in the last batch passed to `act`, with their move counts and hidden states."""

    rows: dict[int, int]
    """Maps an episode's index in the list of deals to its row in `moves` and `state`."""
    moves: np.ndarray
    state: np.ndarray


class MemoryAgent(StatefulAgent):
    """Plays the legal action to which a recurrent network gives the highest logit.

    `skip_forced` must be the value used in training, so that the network sees forced moves (moves that are the only
    legal one) only if it saw them in training.
    """

    def __init__(self, network: MemoryNetwork, skip_forced: bool) -> None:
        self.network = network
        self.skip_forced = skip_forced
        self._asked = _Asked({}, np.zeros(0, np.int16), self._blank(0))

    def _reads(self) -> ObservationChoice:
        return self.network.observation

    def act(self, positions: Positions) -> np.ndarray:
        """Return an action for each position. An episode that is under way must have been in the previous batch."""
        check_positions(positions)
        asked = self._asked
        games, moves = positions.games.tolist(), positions.tables["moves"].copy()
        going_on = np.flatnonzero(moves)
        rows = np.array([asked.rows.get(games[row], -1) for row in going_on], np.int64)
        if (rows < 0).any() or not self._is_next(moves[going_on] - asked.moves[rows]).all():
            raise InputError(DOES_NOT_FOLLOW)
        state = self._blank(len(games))
        state[going_on] = asked.state[rows]
        logits, state = self.network.step(positions.tables, moves == 0, state)
        self._asked = _Asked({game: row for row, game in enumerate(games)}, moves, state)
        return best_legal_actions(logits, positions.masks)

    def _step(self, position: Positions, state: Any) -> tuple[int, Any]:
        is_start = state is None
        logits, state = self.network.step(position.tables, np.array([is_start]), self._blank(1) if is_start else state)
        return int(best_legal_actions(logits, position.masks)[0]), state

    def _is_next(self, moves_since: np.ndarray) -> np.ndarray:
        return moves_since >= 1 if self.skip_forced else moves_since == 1

    def _blank(self, games: int) -> np.ndarray:
        return np.zeros((games, self.network.state_size), np.float32)

"""The agent that plays by a network with a memory. It keeps a state for each game."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.core.agent import Agent, Positions, best_legal_actions, for_rules, read_position
from solitaire_agents.core.observing import ObservationChoice
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset

_OUT_OF_TURN = (
    "this network has a memory, and the position does not follow the last one that it was shown: "
    "show it every position of one game from the start, and use skip_forced only if its training did"
)


class MemoryNetwork(ABC):
    observation: ObservationChoice

    @property
    @abstractmethod
    def state_size(self) -> int: ...

    @abstractmethod
    def step(self, tables: np.ndarray, starts: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each table's logits, and its game's next state."""


class _Asked(NamedTuple):
    """The games that `act` was last asked about."""

    rows: dict[int, int]
    """By each game's place in the list of deals."""
    moves: np.ndarray
    state: np.ndarray


class _Chosen(NamedTuple):
    """The position that `choose` was last shown."""

    tables: np.ndarray
    state: np.ndarray
    action: int


class MemoryAgent(Agent):
    """Plays the legal action with the highest logit. The network is shown forced moves only if it was in training."""

    def __init__(self, network: MemoryNetwork, skip_forced: bool) -> None:
        self.network = network
        self.skip_forced = skip_forced
        self._asked = _Asked({}, np.zeros(0, np.int16), self._blank(0))
        self._chosen: _Chosen | None = None

    def _reads(self) -> ObservationChoice:
        return self.network.observation

    def act(self, positions: Positions) -> np.ndarray:
        """A game that goes on must have been among those of the call before."""
        asked = self._asked
        games, moves = positions.games.tolist(), positions.tables["moves"].copy()
        going_on = np.flatnonzero(moves)
        rows = np.array([asked.rows.get(games[row], -1) for row in going_on], np.int64)
        if (rows < 0).any() or not self._is_next(moves[going_on] - asked.moves[rows]).all():
            raise InputError(_OUT_OF_TURN)
        state = self._blank(len(games))
        state[going_on] = asked.state[rows]
        logits, state = self.network.step(positions.tables, moves == 0, state)
        self._asked = _Asked({game: row for row, game in enumerate(games)}, moves, state)
        return best_legal_actions(logits, positions.masks)

    def choose(self, env: Any) -> int:
        """Any legal move may have been made since the last call. The same position again gets the same answer."""
        ruleset, tables = read_position(env)
        for_rules(self, ruleset)
        is_start = not tables["moves"][0]
        last = self._chosen
        if is_start:
            state = self._blank(1)
        elif last and last.tables.tobytes() == tables.tobytes():
            return last.action
        elif last and self._follows(ruleset, last.tables, tables, env):
            state = last.state
        else:
            raise InputError(_OUT_OF_TURN)

        legal = ruleset.legal_actions(tables)
        if not legal or (len(legal) == 1 and self.skip_forced and not is_start):
            action = max(legal, default=0)
        else:
            logits, state = self.network.step(tables, np.array([is_start]), state)
            action = int(best_legal_actions(logits, ruleset.masks(tables))[0])
        self._chosen = _Chosen(tables, state, action)
        return action

    def _is_next(self, moves_since: np.ndarray) -> np.ndarray:
        return moves_since >= 1 if self.skip_forced else moves_since == 1

    def _follows(self, ruleset: Ruleset, last: np.ndarray, tables: np.ndarray, env: Any) -> bool:
        """Forced moves that were skipped cannot be told, so after those only the cards that have been seen can."""
        moves_since = tables["moves"] - last["moves"]
        if not self._is_next(moves_since)[0] or (tables["unseen"] > last["unseen"]).any():
            return False
        if moves_since[0] > 1:
            return bool(getattr(getattr(env, "unwrapped", None), "skip_forced", True))
        action = tables["last_action"].astype(np.int64)
        if action[0] not in ruleset.legal_actions(last):
            return False
        return ruleset.keys(tables)[0] in ruleset.keys(ruleset.outcomes(last, action).tables)

    def _blank(self, games: int) -> np.ndarray:
        return np.zeros((games, self.network.state_size), np.float32)

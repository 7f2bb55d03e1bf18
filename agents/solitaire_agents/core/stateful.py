"""The base class of agents whose policy may have a hidden state, which `choose` must carry from call to call."""

from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.core.agent import Agent, Positions, for_rules, read_position
from solitaire_agents.core.continuity import can_follow
from solitaire_env.core.errors import InputError

DOES_NOT_FOLLOW = (
    "this agent has a hidden state, and the position does not follow the last one that the agent was shown. "
    "Show it every position of one episode in order; forced moves may be left out only if it was trained with "
    "skip_forced. To start a new episode in mid-game, call env.reset(options={'position': table})"
)


class _Choice(NamedTuple):
    """The position that `choose` was last shown, with the action and the hidden state that the policy returned."""

    tables: np.ndarray
    action: int
    state: Any


class StatefulAgent(Agent):
    """An agent whose policy may have a hidden state. If it does, show it every position of an episode, in order."""

    _last_choice: _Choice | None = None

    def _step(self, position: Positions, state: Any) -> tuple[int, Any]:
        """Return the action and the next hidden state for a batch of one position. None stands for no state."""
        raise NotImplementedError

    def choose(self, env: Any) -> int:
        """Return an action for the first position of an episode, or for the position after the one last shown.

        The caller may have made any legal move in between. Asking twice about a position leaves the state unchanged.
        """
        ruleset, tables = read_position(env)
        for_rules(self, ruleset)
        position = Positions(tables, np.zeros(1, np.uint64), np.zeros(1, np.int64), self.observation)
        is_start = not tables["moves"][0]
        last = self._last_choice
        if is_start or last is None or last.state is None:
            action, state = self._step(position, None)
            if state is not None and not is_start:
                raise InputError(DOES_NOT_FOLLOW)
        elif last.tables.tobytes() == tables.tobytes():
            return last.action
        elif not can_follow(ruleset, last.tables, tables, self.skip_forced):
            raise InputError(DOES_NOT_FOLLOW)
        elif len(legal := ruleset.legal_actions(tables)) > 1 or (legal and not self.skip_forced):
            action, state = self._step(position, last.state)
        else:
            action, state = max(legal, default=0), last.state
        self._last_choice = _Choice(tables, action, state)
        return action

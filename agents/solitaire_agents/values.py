"""Value functions: ours for users to call, and theirs for our search to play by."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.catalogue import load_agent, warn_of_other_rules
from solitaire_agents.core.agent import Agent, Positions, best_actions
from solitaire_agents.core.parts import checked_output, name_of
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import guide_of
from solitaire_agents.search.endings import NO_MOVE
from solitaire_agents.search.function_search import FunctionSearch
from solitaire_agents.search.value_agent import ValueAgent
from solitaire_env import SimulatorBatch
from solitaire_env.core.checks import whole_number
from solitaire_env.core.errors import BadOutputError, InputError, blaming
from solitaire_env.core.files import PathLike
from solitaire_env.core.ruleset import Ruleset, copy_of, read_tables, ruleset_of

CHUNK = 4096  # Tables at a time, so that memory does not grow with the batch.
MAX_DEPTH = 4


def load_value(name: PathLike, env_id: str, rules: dict[str, Any] | None = None) -> Callable[[np.ndarray], np.ndarray]:
    """A value network as a function from an array of tables to each one's chance of winning. It needs no torch.

    That is the network's own chance for the best end of the turn, with no lookahead and no calibration. It is 1 or 0
    for a game that is finished, or in which the hidden cards leave no doubt.

    name: "value", an exact version, a value run's folder or its weight file.
    rules: the rule options for which to choose a shipped version.
    """
    agent = load_agent(name, env_id, rules=rules)
    if not isinstance(agent, ValueAgent):
        raise InputError(f"{name} has no value network: give 'value', or a run of the td learner")
    return partial(_values, agent)


def _values(agent: ValueAgent, given: Any) -> np.ndarray:
    tables = np.asarray(given.tables if isinstance(given, SimulatorBatch) else given)
    flat, values = tables.reshape(-1), np.empty(tables.size)
    for start in range(0, len(flat), CHUNK):
        ruleset, checked = read_tables(flat[start : start + CHUNK], start)
        agent._check_game(ruleset)
        warn_of_other_rules(agent, ruleset)
        values[start : start + CHUNK] = agent.values(checked)
    return values.reshape(tables.shape)


def search_agent(value: Callable[[np.ndarray], Any], depth: int = 1) -> Agent:
    """An agent that plays any game by searching over your value function. `advise` and `review` take it too.

    It sees through the turn, takes the exact odds of each card, and solves the game once no doubt is left.

    value: `tables -> each one's chance of winning`, with the player to move. It is shown only unfinished games.
    depth: how many moves that turn up a card to look past, from 1 to 4. Each takes some tens of times longer.
    """
    if not callable(value):
        raise InputError(f"search_agent takes a function of tables, such as load_value gives, not {value!r}")
    return SearchAgent(value, whole_number("depth", depth, 1, MAX_DEPTH))


class SearchAgent(Agent):
    chunk_size = 128

    def __init__(self, value: Callable[[np.ndarray], Any], depth: int) -> None:
        self._value, self._depth = value, depth
        self._plans: dict[int, list[tuple[int, int]]] = {}
        """For each game, the rest of its turn from the last move back: a position's key, and the move to make."""

    def act(self, positions: Positions) -> np.ndarray:
        tables, games, actions = positions.tables, positions.games.tolist(), best_actions(positions.masks)
        search = self._search(ruleset_of(tables))
        planned = np.array(list(map(self._follow_plan, games, search.ruleset.keys(tables).tolist())))
        rows = np.flatnonzero((planned == NO_MOVE) & (positions.masks.sum(axis=1) > 1))
        chances, planned[rows] = search.solved(tables.take(rows))
        if len(rows := rows[np.isnan(chances)]):
            best = search.best_endings(tables.take(rows), self._depth, is_first_turn=True)
            keys = search.ruleset.keys(best.nodes.tables).tolist()
            for turn, row in enumerate(rows.tolist()):
                self._plans[games[row]] = [(keys[node], action) for node, action in best.line(turn)]
                planned[row] = self._follow_plan(games[row], keys[turn])
        return np.where(planned == NO_MOVE, actions, planned)  # A lost game is played out.

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Each move's chance of winning: a row for each table, with NaN for the illegal moves."""
        ruleset, tables = read_tables(tables)
        return self._search(ruleset).move_chances(tables, self._depth)

    def _search(self, ruleset: Ruleset) -> FunctionSearch:
        return FunctionSearch(ruleset, guide_of(kit_for(ruleset)), self._checked_value)

    def _follow_plan(self, game: int, key: int) -> int:
        plan = self._plans.pop(game, None)
        if not plan or plan[-1][0] != key:
            return NO_MOVE
        if len(plan) > 1:
            self._plans[game] = plan[:-1]
        return plan[-1][1]

    def _checked_value(self, tables: np.ndarray) -> np.ndarray:
        part = f"the value function {name_of(self._value)}"
        with blaming(part):
            output = self._value(copy_of(tables))
        values = checked_output(part, output, len(tables), (), np.float64)
        if len(outside := values[(values < 0) | (values > 1)]):
            raise BadOutputError(f"{part} returned {outside[0]:g}, but a chance lies from 0 to 1")
        return values

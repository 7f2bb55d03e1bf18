"""Estimates the win probability after each legal move, using only the public game state."""

import warnings
from typing import Any

import numpy as np

from solitaire_agents.catalogue import as_agent, shipped_agent, strongest
from solitaire_agents.core.agent import other_rules_note, read_position, vouch_for_chances
from solitaire_agents.core.components import name_of
from solitaire_agents.core.console import progress_bar
from solitaire_agents.games import kit_for
from solitaire_agents.games.kit import endgames_of
from solitaire_agents.parallel.workers import map_chunks, open_workers
from solitaire_env import SimulatorBatch
from solitaire_env.core.errors import BadOutputError, InputError
from solitaire_env.core.ruleset import Ruleset, read_tables

CHUNK = 32  # The number of tables searched at a time, so that memory use does not grow with the batch.


def advise(position: Any, agent: Any = None, progress: bool = True) -> Any:
    """Estimate the win probability after each legal move of a position.

    The estimate uses no hidden card. It is exact once the order of the hidden cards no longer matters.

    Args:
        position: A single env, a table (the public game state), a `Simulator`, or a position written as text. For a
            batch, pass a list of these, an array of tables, or a `SimulatorBatch`.
        agent: The agent that estimates the probabilities, or its name. It must have a `chances(tables)` method, as the
            experts and the result of `search_agent` do. The default is the shipped expert for the position's rules, and
            `InputError` is raised if there is no such expert.
        progress: Whether to show a progress bar when a batch takes more than a second.

    Returns:
        For one position, a dict from each legal action to its win probability. For a batch, an array with one row per
        position and one column per action, with NaN for illegal actions.
    """
    if isinstance(position, SimulatorBatch):
        position = position.tables
    if isinstance(position, list | tuple):
        if not position:
            return np.empty((0, 0))
        position = [one if hasattr(one, "dtype") else read_position(one)[1][0] for one in position]
    if isinstance(position, list) or (isinstance(position, np.ndarray) and position.ndim > 0):
        ruleset, tables = read_tables(position)
        return move_chances(ruleset, tables, adviser(ruleset, agent), progress)
    ruleset, tables = read_position(position)
    chances = move_chances(ruleset, tables, adviser(ruleset, agent))[0]
    return {action: chance for action, chance in enumerate(chances.tolist()) if not np.isnan(chance)}


def has_adviser(ruleset: Ruleset) -> bool:
    """Return whether the game has a shipped agent that estimates win probabilities for the ruleset's rule options."""
    expert = shipped_agent(strongest(ruleset), ruleset)
    return hasattr(expert, "chances") and not other_rules_note(expert, ruleset)


def adviser(ruleset: Ruleset, given: Any) -> Any:
    """Return the agent that will estimate win probabilities: `given`, or the game's expert if `given` is None."""
    agent = shipped_agent(strongest(ruleset), ruleset) if given is None else as_agent(given, ruleset)
    if given is None and not hasattr(agent, "chances"):
        raise InputError(
            f"{ruleset.env_id} has no expert that estimates win probabilities: "
            "pass agent=search_agent(your_value_function)"
        )
    if not hasattr(agent, "chances"):
        name = agent.version or (given if isinstance(given, str) else name_of(given))
        raise InputError(
            f"{name} does not estimate win probabilities: as the agent, pass an expert, "
            "a run trained with learner = 'td', or the result of search_agent"
        )
    vouch_for_chances(agent, ruleset)
    return agent


def move_chances(ruleset: Ruleset, tables: np.ndarray, agent: Any, progress: bool = False) -> np.ndarray:
    """Return the win probability after each action, with one row per table and NaN for illegal actions.

    The solver gives exact results where the order of the hidden cards no longer matters. The agent estimates the rest.
    """
    endgames = endgames_of(kit_for(ruleset), ruleset)

    def advise_on(start: int) -> tuple[np.ndarray, int]:
        chunk = tables[start : start + CHUNK]
        is_legal = ruleset.masks(chunk)
        is_legal[ruleset.legal(chunk) == 0] = False
        found = np.full(is_legal.shape, np.nan)
        solved = np.flatnonzero(endgames.hints.leaves_no_doubt(chunk))
        found[solved] = endgames.move_chances(chunk.take(solved))
        is_missing = np.isnan(found) & is_legal
        asked = np.flatnonzero(is_missing.any(axis=1))
        if len(asked):
            found[is_missing] = _agent_probabilities(agent, chunk.take(asked), is_legal[asked])[is_missing[asked]]
        return found, int(is_missing[solved].sum())

    chances = np.empty((len(tables), ruleset.action_count))
    starts = range(0, len(tables), CHUNK)
    undecided = 0
    with open_workers() as workers, progress_bar("advice", len(tables), "tables", progress, leave=False) as bar:
        results = map_chunks(workers, advise_on, starts, agent.thread_safe and len(starts) > 1)
        for (found, count), start in zip(results, starts, strict=True):
            chances[start : start + CHUNK] = found
            undecided += count
            bar.update(len(found))
    if undecided:
        warnings.warn(
            f"the solver could not decide {undecided} move(s) within its budget, "
            "so their win probabilities are estimates, not exact results",
            stacklevel=3,
        )
    return chances


def _agent_probabilities(agent: Any, tables: np.ndarray, is_legal: np.ndarray) -> np.ndarray:
    chances = np.asarray(agent.chances(tables))
    if chances.shape != is_legal.shape or not ((chances[is_legal] >= 0) & (chances[is_legal] <= 1)).all():
        raise BadOutputError(
            f"{type(agent).__name__}.chances must return an array of shape {is_legal.shape}, with a win probability "
            f"between 0 and 1 for every legal action. It returned an array of shape {chances.shape}"
        )
    return chances

"""The expert's chances of winning, from the public table alone."""

from typing import Any

import numpy as np

from solitaire_agents.catalogue import as_agent, shipped_version
from solitaire_agents.core.agent import read_position
from solitaire_env import SimulatorBatch
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset, read_tables

CHUNK = 128  # Tables at a time, so that a search's memory does not grow with the batch.


def advise(position: Any) -> Any:
    """The expert's chance of winning after each legal move, as `{action: chance}`.

    position: a single env, a table or a `Simulator`. For a batch, give an array of tables or a `SimulatorBatch`: the
        result then has a row for each table and a column for each action, with NaN for the illegal ones.
    """
    if isinstance(position, SimulatorBatch):
        position = position.tables
    if isinstance(position, list | tuple) or (isinstance(position, np.ndarray) and position.ndim > 0):
        return move_chances(*read_tables(position))
    chances = move_chances(*read_position(position))[0]
    return {action: chance for action, chance in enumerate(chances.tolist()) if not np.isnan(chance)}


def adviser(ruleset: Ruleset) -> Any:
    """The newest expert, if the game has one that states its chances."""
    expert = as_agent("expert", ruleset) if shipped_version("expert", ruleset) else None
    return expert if hasattr(expert, "chances") else None


def move_chances(ruleset: Ruleset, tables: np.ndarray) -> np.ndarray:
    expert = adviser(ruleset)
    if expert is None:
        raise InputError(f"{ruleset.env_id} has no expert that can tell the chances of winning")
    return np.concatenate([expert.chances(tables[start : start + CHUNK]) for start in range(0, len(tables), CHUNK)])

"""Observations for agents and learners: a game's own by name, or a user's function of the tables."""

from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from solitaire_agents.core.parts import checked_output, name_of
from solitaire_env.core.errors import BadOutputError, InputError, blaming
from solitaire_env.core.ruleset import Ruleset, copy_of, ruleset_of

ObservationChoice: TypeAlias = str | Callable[[np.ndarray], Any]

_PROBES = 5


def observe(choice: ObservationChoice, tables: np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A function must give each table's row in `shape`, if that is given."""
    if isinstance(choice, str):
        return ruleset_of(tables).observer(choice)(tables)
    part = f"the observation {name_of(choice)}"
    with blaming(part):
        output = choice(copy_of(tables))
    rows = checked_output(part, output, len(tables), shape)
    if rows.ndim < 2 or not rows.size:
        raise BadOutputError(f"{part} must return a row of numbers for each table, not an array of shape {rows.shape}")
    return rows


def observation_space(choice: ObservationChoice, ruleset: Ruleset) -> gym.spaces.Box:
    if isinstance(choice, str):
        return ruleset.observer(choice).space()
    return gym.spaces.Box(-np.inf, np.inf, observe(choice, probe_tables(ruleset)).shape[1:], np.float32)


def probe_tables(ruleset: Ruleset) -> np.ndarray:
    """Always the same few deals and their ends, to try a user's function on."""
    decks = ruleset.numbered_decks(range(_PROBES))
    return np.concatenate([tables := ruleset.deal(decks), ruleset.play_out(tables, decks)]).view(tables.dtype)


def describe_observation(choice: ObservationChoice, ruleset: Ruleset) -> dict[str, Any]:
    """What a weight file records, so that the weights are never played on another observation."""
    if isinstance(choice, str):
        parts = ruleset.observer(choice).parts().items()
        return {"observation": " ".join(f"{name}:{part.stop - part.start}" for name, part in parts)}
    first, again = (observe(choice, probe_tables(ruleset)) for _ in range(2))
    probe = float(np.sqrt(np.arange(first.size) + 1) @ first.ravel()) if np.array_equal(first, again) else None
    return {"observation": f"rows of shape {first.shape[1:]}", "observation_probe": probe}


def check_observation(choice: ObservationChoice, ruleset: Ruleset, recorded: dict[str, Any], source: object) -> None:
    now = describe_observation(choice, ruleset)
    is_same = np.isclose(now.get("observation_probe") or 0, recorded.get("observation_probe") or 0)
    if now["observation"] != recorded["observation"] or not is_same:
        name = choice if isinstance(choice, str) else name_of(choice)
        raise InputError(f"{source} was trained for another observation than {name} gives now on {ruleset.env_id}")

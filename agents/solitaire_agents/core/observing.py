"""Observations for agents and learners: a game's own by name, or a user's function of the tables."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from solitaire_agents.core.parts import checked_output, name_of
from solitaire_env.core.bits import highest
from solitaire_env.core.errors import BadOutputError, InputError, blaming
from solitaire_env.core.ruleset import Ruleset, copy_of, joined, ruleset_of

ObservationChoice: TypeAlias = str | Callable[[np.ndarray], Any]

_PROBES, _PROBED_GAMES = 5, 32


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


def probe_steps(ruleset: Ruleset) -> tuple[np.ndarray, np.ndarray]:
    """The tables before and after every move of some greedy games, which are always the same."""
    decks, steps = ruleset.numbered_decks(range(_PROBED_GAMES)), []
    tables = ruleset.deal(decks)
    while len(games := np.flatnonzero(legal := ruleset.legal(tables))):
        before = tables.take(games)
        ruleset.move(tables, decks, games, np.array([highest(bits) for bits in legal[games]]))
        steps.append((before, tables.take(games)))
    before, after = map(joined, zip(*steps, strict=True))
    return before, after


def probe_of(numbers: Callable[[], np.ndarray]) -> float | None:
    """One number that tells a user's function from another, or None if it does not repeat itself."""
    first, again = numbers(), numbers()
    return math.fsum(np.sqrt(np.arange(first.size) + 1) * first.ravel()) if np.array_equal(first, again) else None


def describe_observation(choice: ObservationChoice, ruleset: Ruleset) -> dict[str, Any]:
    """What a weight file records, so that the weights are never played on another observation."""
    if isinstance(choice, str):
        parts = ruleset.observer(choice).parts().items()
        return {"observation": " ".join(f"{name}:{part.stop - part.start}" for name, part in parts)}
    probe = probe_of(lambda: observe(choice, probe_tables(ruleset)))
    return {"observation": f"rows of shape {observation_space(choice, ruleset).shape}", "observation_probe": probe}


def check_observation(choice: ObservationChoice, ruleset: Ruleset, recorded: dict[str, Any], source: object) -> None:
    now = describe_observation(choice, ruleset)
    is_same = np.isclose(now.get("observation_probe") or 0, recorded.get("observation_probe") or 0)
    if now["observation"] != recorded["observation"] or not is_same:
        name = choice if isinstance(choice, str) else name_of(choice)
        raise InputError(f"{source} was trained for another observation than {name} gives now on {ruleset.env_id}")

"""Computes observations and rewards, which are built into a game or are a user's functions of the public game state."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np

from solitaire_agents.core.components import checked_output, name_of
from solitaire_env.core.bits import highest
from solitaire_env.core.errors import BadOutputError, blaming
from solitaire_env.core.ruleset import Ruleset, copy_of, joined, ruleset_of
from solitaire_env.envs.batch import Batch, Step

ObservationChoice: TypeAlias = str | Callable[[np.ndarray], Any]

_PROBES, _PROBED_GAMES = 5, 32
Reward: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]


def observe(choice: ObservationChoice, tables: np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return one observation per table (public game state). A user's function must give rows of `shape`, if given."""
    if isinstance(choice, str):
        return ruleset_of(tables).observer(choice)(tables)
    source = f"the observation {name_of(choice)}"
    with blaming(source):
        output = choice(copy_of(tables))
    rows = checked_output(source, output, len(tables), shape)
    if rows.ndim < 2 or not rows.size:
        raise BadOutputError(
            f"{source} must return a row of numbers for each table, not an array of shape {rows.shape}"
        )
    return rows


def observe_as(ruleset: Ruleset, choice: ObservationChoice, tables: np.ndarray) -> np.ndarray:
    """Return the observations that the env of `ruleset` would give, even for positions from another version of it."""
    return ruleset.observer(choice)(tables) if isinstance(choice, str) else observe(choice, tables)


def observation_space(choice: ObservationChoice, ruleset: Ruleset) -> gym.spaces.Box:
    if isinstance(choice, str):
        return ruleset.observer(choice).space()
    return gym.spaces.Box(-np.inf, np.inf, observe(choice, probe_tables(ruleset)).shape[1:], np.float32)


def probe_tables(ruleset: Ruleset) -> np.ndarray:
    """Return the first and the last position of a few fixed deals, on which a user's function can be tried."""
    decks = ruleset.numbered_decks(range(_PROBES))
    tables = ruleset.deal(decks)
    return joined([tables, ruleset.play_out(tables, decks)])


def probe_steps(ruleset: Ruleset) -> tuple[np.ndarray, np.ndarray]:
    """Return the public game states before and after every move of some fixed episodes, played by `greedy`."""
    decks = ruleset.numbered_decks(range(_PROBED_GAMES))
    tables = ruleset.deal(decks)
    steps = []
    while (legal := ruleset.legal(tables)).any():
        games = np.flatnonzero(legal)
        before = tables.take(games)
        ruleset.move(tables, decks, games, np.array([highest(bits) for bits in legal[games]]))
        steps.append((before, tables.take(games)))
    before, after = map(joined, zip(*steps, strict=True))
    return before, after


def probe_of(numbers: Callable[[], np.ndarray]) -> float | None:
    """Reduce a function's outputs to one number that identifies it. Return None if the outputs are random."""
    first, again = numbers(), numbers()
    return math.fsum(np.sqrt(np.arange(first.size) + 1) * first.ravel()) if np.array_equal(first, again) else None


def same_probe(one: float | None, other: float | None) -> bool:
    return bool(np.isclose(one or 0, other or 0))


class Observed(NamedTuple):
    """A description of an observation. Weight files store it, so that they are never played on another observation."""

    layout: str
    probe: float | None = None

    def matches(self, other: "Observed") -> bool:
        return self.layout == other.layout and same_probe(self.probe, other.probe)


def describe_observation(choice: ObservationChoice, ruleset: Ruleset) -> Observed:
    if isinstance(choice, str):
        slices = ruleset.observer(choice).parts()
        return Observed(" ".join(f"{name}:{columns.stop - columns.start}" for name, columns in slices.items()))
    shape = observation_space(choice, ruleset).shape
    return Observed(f"rows of shape {shape}", probe_of(lambda: observe(choice, probe_tables(ruleset))))


def rewards_by(reward: Reward, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    source = f"the reward {name_of(reward)}"
    with blaming(source):
        rewards = reward(copy_of(before), copy_of(after))
    return checked_output(source, rewards, len(before), ())


def probe_reward(reward: Reward, ruleset: Ruleset) -> float | None:
    before, after = probe_steps(ruleset)
    return probe_of(lambda: rewards_by(reward, before, after))


class RewardedBatch(Batch):
    """A `Batch` (the core of a vector env) whose rewards come from a user's function."""

    def __init__(self, reward: Reward, batch: Batch) -> None:
        super().__init__(batch.settings, batch.size, batch.step_limit, batch.threads)
        self._reward = reward

    def step(self, actions: Any, restart: bool) -> Step:
        before = copy_of(self.tables)
        moving = np.flatnonzero(~(self.slots["ended"].astype(np.bool_) & restart))  # The other envs only reset.
        step = super().step(actions, restart)
        if len(moving):
            step.rewards[moving] = rewards_by(self._reward, before.take(moving), self.tables.take(moving))
        return step

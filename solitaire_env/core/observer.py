"""Looks up a game's observations by name, and computes them for arrays of public game states (tables)."""

import functools
from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym
import numpy as np

from solitaire_env.core import engine
from solitaire_env.core.checks import one_of
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import FleetingObservation, Game, Observation
from solitaire_env.core.jit import compiled
from solitaire_env.core.table_observation import table_observation

_BYTES = np.dtype(np.float32).itemsize


def observations_of(game: Game) -> dict[str, Observation]:
    """Return all of a game's observations, by name."""
    standard = Observation(game.OBSERVATION, game.OBSERVATION_RANGE, game.observe)
    others = getattr(game, "OTHER_OBSERVATIONS", {})
    if "table" in others:
        raise InputError(
            f"{game.__name__}.OTHER_OBSERVATIONS uses the name 'table', which is reserved for the observation that "
            "every game has: rename yours"
        )
    return {"standard": standard, **others, "table": table_observation(game.TABLE)}


class Observer:
    """One named observation of one game. Call it with an array of game states to get one row of numbers for each."""

    def __init__(self, game: Game, name: str) -> None:
        choices = observations_of(game)
        self.name = one_of(f"{game.ENV_ID}'s observation", name, choices)
        self._observation = choices[self.name]
        observe, dtype = self._observation.observe, self._observation.dtype
        self.kernel = functools.cache(
            lambda function: compiled(function, game=game, observe=observe, OBSERVATION=dtype)
        )
        """Compiles a generic function for this observation. It is cached because a vector env calls it every step."""
        self.size = self._observation.dtype.itemsize // _BYTES
        self.needs_every_move = isinstance(self._observation, FleetingObservation)

    def __call__(self, tables: np.ndarray) -> np.ndarray:
        observations = np.empty((len(tables), self.size), np.float32)
        self.kernel(engine.write_observations)(tables, observations)
        return observations

    def check_skipping(self, skip_forced: bool) -> None:
        """Raise InputError if `skip_forced` is true and this observation needs the agent to see every move."""
        if skip_forced and self.needs_every_move:
            raise InputError(
                f"the {self.name!r} observation cannot go with skip_forced, which would hide drawn cards from the "
                "agent: set skip_forced to false, or choose another observation"
            )

    def space(self) -> gym.spaces.Box:
        return gym.spaces.Box(*self._observation.range, (self.size,), np.float32)

    def parts(self) -> dict[str, slice]:
        """Return the observation's slices, by name."""
        fields = cast(Mapping[str, Any], self._observation.dtype.fields)
        return {name: slice(at // _BYTES, (at + field.itemsize) // _BYTES) for name, (field, at) in fields.items()}

"""Many games stepped in one compiled call: the core of the Gymnasium and Stable-Baselines3 vector envs."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from solitaire_env import engine
from solitaire_env.checks import MAX_ENVS, MAX_THREADS, whole_number
from solitaire_env.game import MAX_MOVES
from solitaire_env.settings import Settings


class Step(NamedTuple):
    observations: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    won: np.ndarray
    foundation_cards: np.ndarray
    illegal: np.ndarray


class Batch:
    def __init__(self, settings: Settings, size: int, step_limit: int | None = MAX_MOVES, threads: int = 1) -> None:
        self.settings, self.ruleset = settings, settings.ruleset
        self.size = whole_number("the number of envs", size, 1, MAX_ENVS)
        self.step_limit = 2**62 if step_limit in (None, -1) else whole_number("max_episode_steps", step_limit, 1, 2**62)
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), self.size)
        self.tables = self.ruleset.blank.repeat(self.size)
        self.decks = np.zeros((self.size, self.ruleset.cards), np.int8)
        self.slots = np.zeros(self.size, engine.SLOT)

    def deal(self, games: np.ndarray, decks: np.ndarray) -> None:
        """Start the chosen games anew."""
        self.start(games, self.ruleset.deal(decks), decks)

    def start(self, games: np.ndarray, tables: np.ndarray, decks: np.ndarray) -> None:
        self.tables[games], self.decks[games] = tables, decks
        self.slots["steps"][games] = self.slots["legal"][games] = self.slots["ended"][games] = 0

    def step(self, actions: Any, restart: bool) -> Step:
        """Take one action in each game. With `restart`, a game that ended on the step before is dealt anew instead."""
        ruleset, settings, size = self.ruleset, self.settings, self.size
        actions = self._checked(actions, restart)
        out = Step(
            np.empty((size, ruleset.observation_size), np.float32),
            np.empty((size, ruleset.action_count), np.int8),
            np.empty(size, np.float64),
            np.empty(size, np.bool_),
            np.empty(size, np.bool_),
            np.empty(size, np.bool_),
            np.empty(size, np.int64),
            np.empty(size, np.bool_),
        )
        kernel: Any = ruleset.kernel(engine.step_batch)
        shared = (ruleset.blank, settings.card_reward, settings.skip_forced, self.step_limit, restart)
        arrays = (self.tables, self.decks, self.slots, actions, *out)
        if self.threads == 1:
            kernel(*shared, *arrays)
            return out
        ends = [size * thread // self.threads for thread in range(self.threads + 1)]
        mine, *others = ([array[start:end] for array in arrays] for start, end in pairwise(ends))
        running = [_pool(os.getpid(), len(others)).submit(kernel, *shared, *part) for part in others]
        kernel(*shared, *mine)
        for future in running:
            future.result()
        return out

    def _checked(self, given: Any, restart: bool) -> np.ndarray:
        given = np.asarray(given)
        if given.shape != (self.size,) or given.dtype.kind not in "iu":
            raise ValueError(f"expected {self.size} whole-number actions, not {given.dtype} of shape {given.shape}")
        actions = given.astype(np.int64)
        refused = self.ruleset.kernel(engine.first_refused)(
            self.tables, self.slots, actions, self.settings.strict, restart
        )
        if refused >= 0:
            raise ValueError(f"game {refused}: {self.ruleset.refusal(self.tables[refused], given[refused])}")
        return actions


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Kept by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads)

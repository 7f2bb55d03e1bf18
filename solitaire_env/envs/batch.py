"""Steps many episodes in one compiled call. The Gymnasium vector env and the SB3 VecEnv are both built on this."""

import functools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from solitaire_env.core.cards import card_names
from solitaire_env.core.checks import MAX_ENVS, MAX_THREADS, whole_number, whole_numbers
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import MAX_MOVES, is_won
from solitaire_env.core.observer import Observer
from solitaire_env.core.ruleset import copy_of
from solitaire_env.envs.illegal_actions import WarnsOfIllegalActions
from solitaire_env.envs.settings import Settings, new_metadata
from solitaire_env.envs.stepping import SLOT, first_refused, step_batch

NO_LIMIT = 2**62


class Facts(NamedTuple):
    """The contents of the infos, with one row per sub-env. Each field has the name of its info key."""

    action_mask: np.ndarray
    is_success: np.ndarray
    foundation_cards: np.ndarray
    illegal_action: np.ndarray


class Step(NamedTuple):
    """The results of stepping every sub-env once, with one row per sub-env."""

    observations: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    won: np.ndarray
    foundation_cards: np.ndarray
    illegal: np.ndarray

    @property
    def facts(self) -> Facts:
        return Facts(self.masks, self.won, self.foundation_cards, self.illegal)


class Batch(WarnsOfIllegalActions):
    """The state of all the sub-envs of a vector env. A parameter called `games` holds indices of sub-envs."""

    def __init__(self, settings: Settings, size: int, step_limit: int | None = MAX_MOVES, threads: int = 1) -> None:
        self.settings, self.ruleset = settings, settings.ruleset
        self.size = whole_number("the number of envs", size, 1, MAX_ENVS)
        self.step_limit = whole_number(
            "max_episode_steps", NO_LIMIT if step_limit in (None, -1) else step_limit, 1, NO_LIMIT
        )
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), self.size)
        self.tables = self.ruleset.blank.repeat(self.size)
        self.decks = np.zeros((self.size, self.ruleset.cards), np.int8)
        self.slots = np.zeros(self.size, SLOT)
        self._spare_decks = np.empty_like(self.decks)

    def deal(self, games: np.ndarray, numbers: np.ndarray, options: Sequence[Mapping[str, Any]] = ()) -> None:
        """Start a new episode in each chosen sub-env, given a training deal number and reset options for each.

        If the options of any sub-env are invalid, raise InputError and start no episode.
        """
        settings = self.settings
        tables, decks = settings.drawn_games(numbers)
        for row, own in enumerate(options):
            if own:
                (tables[row],), (decks[row],) = settings.first_game(settings.given_start(own), numbers[row], own)
        self.start(games, tables, decks)

    def start(self, games: np.ndarray, tables: np.ndarray, decks: np.ndarray) -> None:
        """Start a new episode in each chosen sub-env, given its public game state and its cards in dealing order."""
        self.tables[games], self.decks[games] = tables, decks
        self.slots["steps"][games] = self.slots["legal"][games] = self.slots["ended"][games] = 0

    def look(self, games: np.ndarray) -> tuple[np.ndarray, Facts]:
        """Return the observations and infos that a reset gives for the chosen sub-envs."""
        tables = self.tables.take(games)
        masks, placed = self.ruleset.masks(tables).view(np.int8), tables["foundation_cards"].astype(np.int64)
        return self.settings.observer(tables), Facts(masks, is_won(tables), placed, np.zeros(len(games), np.bool_))

    def attribute(self, name: str, game: int) -> Any:
        """Return the value that the attribute `name` would have if sub-env `game` were a single env."""
        ruleset, settings, one = self.ruleset, self.settings, slice(game, game + 1)
        makers = {
            "table": lambda: copy_of(self.tables[one])[0],
            "pack": lambda: card_names(self.decks[game]),
            "action_masks": lambda: lambda: ruleset.masks(self.tables[one])[0],
            "render": lambda: lambda: settings.renderer.render(self.tables[one])[0],
            "observation_space": settings.observer.space,
            "action_space": lambda: gym.spaces.Discrete(ruleset.action_count),
            "observation_parts": settings.observer.parts,
            "action_names": lambda: ruleset.game.ACTIONS,
            "rules": ruleset.options.copy,
            "ruleset": lambda: ruleset,
            "skip_forced": lambda: settings.skip_forced,
            "render_mode": lambda: settings.renderer.mode,
            "metadata": new_metadata,
            "spec": lambda: settings.spec(None if self.step_limit == NO_LIMIT else self.step_limit),
        }
        if name not in makers:
            raise AttributeError(f"the sub-envs have no attribute {name!r}: choose from {', '.join(makers)}")
        return makers[name]()

    def step(self, actions: Any, restart: bool) -> Step:
        """Take one action in each sub-env.

        With `restart`, a sub-env whose episode ended on the previous step ignores its action and starts a new episode.
        """
        ruleset, settings, size = self.ruleset, self.settings, self.size
        observer = settings.observer
        actions = self._checked(actions, observer, restart)
        out = Step(
            np.empty((size, observer.size), np.float32),
            np.empty((size, ruleset.action_count), np.int8),
            np.empty(size, np.float64),
            np.empty(size, np.bool_),
            np.empty(size, np.bool_),
            np.empty(size, np.bool_),
            np.empty(size, np.int64),
            np.empty(size, np.bool_),
        )
        kernel: Any = observer.kernel(step_batch)
        shared = (ruleset.blank, *settings.pool, settings.card_reward, settings.skip_forced, self.step_limit, restart)
        arrays = (self.tables, self.decks, self._spare_decks, self.slots, actions, *out)
        if kernel(*shared, *arrays) if self.threads == 1 else self._step_on_threads(kernel, shared, arrays):
            self._warn_of_illegal_actions()
        return out

    def _step_on_threads(self, kernel: Any, shared: Sequence[Any], arrays: Sequence[np.ndarray]) -> bool:
        """Run the compiled step on one chunk of the sub-envs per thread.

        Return whether illegal actions caused any episode to be truncated.
        """
        ends = [self.size * thread // self.threads for thread in range(self.threads + 1)]
        first, *others = ([array[start:end] for array in arrays] for start, end in pairwise(ends))
        running = [thread_pool(len(others)).submit(kernel, *shared, *chunk) for chunk in others]
        results = [kernel(*shared, *first), *(future.result() for future in running)]
        return any(results)

    def _checked(self, given: Any, observer: Observer, restart: bool) -> np.ndarray:
        actions = whole_numbers("the actions", given, self.size)
        refused = observer.kernel(first_refused)(self.tables, self.slots, actions, self.settings.strict, restart)
        if refused >= 0:
            raise InputError(f"sub-env {refused}: {self.ruleset.refusal(self.tables[refused], given[refused])}")
        return actions


def thread_pool(threads: int) -> ThreadPoolExecutor:
    return _pool(os.getpid(), threads)


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Return a thread pool. The process id is part of the cache key because threads do not survive a fork."""
    return ThreadPoolExecutor(threads)

"""Reads what an episode can start from: a deal (given as a number, a PySolFC name or a pack), or a position."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from solitaire_env.core import pysol
from solitaire_env.core.checks import whole_number
from solitaire_env.core.deals import LAST_DEAL
from solitaire_env.core.errors import InputError
from solitaire_env.core.ruleset import Ruleset, describe_rules, read_table
from solitaire_env.notation import parse_position

Start: TypeAlias = int | bytes | np.void
"""What an episode starts from: a deal number, the bytes of a deck, or the table of a position."""


class Games(NamedTuple):
    """A batch of episodes: the public table and the hidden deck of each."""

    tables: np.ndarray
    decks: np.ndarray


class Pool(NamedTuple):
    """A list of starts in array form, from which episodes are begun.

    A position's hidden cards are shuffled again for each episode that starts from it.
    """

    decks: np.ndarray
    """One deck for each start."""
    positions: np.ndarray
    """One table for each start, all zeros where the start is a deal. The array is empty if every start is a deal."""


def read_deal(ruleset: Ruleset, deal: Any) -> int | bytes:
    """Check a deal number and return it, or return the deck of a deal that is named `pysol:N`."""
    if isinstance(deal, str) and pysol.PREFIX.match(deal):
        return pysol.pysol_deck(ruleset, deal).tobytes()
    return whole_number("a deal number", deal, 0, LAST_DEAL)


def read_position(ruleset: Ruleset, position: Any) -> np.void:
    """Return the table that an episode starts with, given a position's text or table under the same rules."""
    if isinstance(position, str):
        return _read_once(ruleset, position)
    if isinstance(position, np.void):
        return _read_once(ruleset, position.tobytes(), position.dtype)
    return _fitting_table(ruleset, position)


@functools.lru_cache(1024)
def _read_once(ruleset: Ruleset, position: str | bytes, dtype: np.dtype | None = None) -> np.void:
    """Read a position through a cache, since a list may repeat it to have it played with different hidden cards."""
    if isinstance(position, str):
        return parse_position(position, ruleset.env_id, **ruleset.options)
    return _fitting_table(ruleset, np.frombuffer(position, dtype)[0])


def _fitting_table(ruleset: Ruleset, position: Any) -> np.void:
    own, tables = read_table(position)
    if not ruleset.follows(own.game) or own.options != ruleset.options:
        theirs, ours = (f"{one.env_id} {describe_rules(one.options)}".strip() for one in (own, ruleset))
        raise InputError(f"the position is one of {theirs}, not of {ours}: use the same game and rule options for both")
    tables["env_tag"] = ruleset.tag
    as_new_episodes(tables)
    return tables[0]


def as_new_episodes(tables: np.ndarray) -> None:
    """Clear each table's move counter and last move, in place, since an episode that starts there has made no move."""
    tables[["moves", "last_action", "last_card"]] = 0


def read_start(ruleset: Ruleset, given: Any) -> Start:
    """Read one item of a list of deals. A string with a colon is a position's text, since a pack has no colon."""
    is_text = isinstance(given, str)
    if is_text and pysol.PREFIX.match(given):
        return read_deal(ruleset, given)
    if (is_text and ":" in given) or getattr(getattr(given, "dtype", None), "names", None):
        return read_position(ruleset, given)
    return ruleset.read_deck(given).tobytes() if isinstance(given, Iterable) else read_deal(ruleset, given)


def pool_of(ruleset: Ruleset, starts: Sequence[Start]) -> Pool:
    decks = ruleset.numbered_decks([start if isinstance(start, int) else 0 for start in starts])
    rows = [row for row, start in enumerate(starts) if isinstance(start, np.void)]
    positions = np.zeros(len(starts) if rows else 0, ruleset.game.TABLE)
    for row, start in enumerate(starts):
        if isinstance(start, bytes):
            decks[row] = np.frombuffer(start, np.int8)
        elif isinstance(start, np.void):
            positions[row] = start
    if rows:
        decks[rows] = ruleset.sampled_packs(positions.take(rows), np.zeros(len(rows), np.uint64))
    return Pool(decks, positions)


def begin(ruleset: Ruleset, pool: Pool, noise: np.ndarray) -> Games:
    """Begin one episode from each start in a pool. `noise` seeds the shuffle of each position's hidden cards."""
    tables, decks = ruleset.deal(pool.decks), pool.decks.copy()
    if len(rows := np.flatnonzero(pool.positions["cards_in_game"])):
        tables[rows] = pool.positions.take(rows)
        decks[rows] = ruleset.sampled_packs(tables.take(rows), noise[rows])
    return Games(tables, decks)


def begin_one(ruleset: Ruleset, start: Start, noise: int = 0) -> Games:
    return begin(ruleset, pool_of(ruleset, [start]), np.array([noise], np.uint64))

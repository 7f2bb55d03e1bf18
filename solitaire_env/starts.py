"""What a game can start from: a deal, by its number, its PySolFC name or its pack; or a position."""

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
"""A deal's number, a deck, or a position's table."""


class Games(NamedTuple):
    tables: np.ndarray
    decks: np.ndarray


class Pool(NamedTuple):
    """A deck for each start. A position's hidden cards are dealt anew for each game."""

    decks: np.ndarray
    positions: np.ndarray
    """Empty if all are deals. Otherwise there is a table for each start, which is all zeros for a deal."""


def read_deal(ruleset: Ruleset, deal: Any) -> int | bytes:
    if isinstance(deal, str) and pysol.PREFIX.match(deal):
        return pysol.pysol_deck(ruleset, deal).tobytes()
    return whole_number("a deal number", deal, 0, LAST_DEAL)


def read_position(ruleset: Ruleset, position: Any) -> np.void:
    """From a text or a table, which must have these rules."""
    if isinstance(position, str):
        return _read_once(ruleset, position)
    if isinstance(position, np.void):
        return _read_once(ruleset, position.tobytes(), position.dtype)
    return _fitting_table(ruleset, position)


@functools.lru_cache(1024)
def _read_once(ruleset: Ruleset, position: str | bytes, dtype: np.dtype | None = None) -> np.void:
    """A position may be listed many times, to be played with other hidden cards."""
    if isinstance(position, str):
        return parse_position(position, ruleset.env_id, **ruleset.options)
    return _fitting_table(ruleset, np.frombuffer(position, dtype)[0])


def _fitting_table(ruleset: Ruleset, position: Any) -> np.void:
    own, tables = read_table(position)
    if not ruleset.follows(own.game) or own.options != ruleset.options:
        theirs, ours = (f"{one.env_id} {describe_rules(one.options)}".strip() for one in (own, ruleset))
        raise InputError(f"the position is one of {theirs}, not of {ours}")
    tables["env_tag"] = ruleset.tag
    as_new_episodes(tables)
    return tables[0]


def as_new_episodes(tables: np.ndarray) -> None:
    """Clear each table's move counter and last move, in place, since an episode that starts there has made no move."""
    tables[["moves", "last_action", "last_card"]] = 0


def read_start(ruleset: Ruleset, given: Any) -> Start:
    """An item of a list of deals. A position's text has labels, so a colon tells it from a pack."""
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
    """A game for each start of a pool. Its `noise` deals a position's hidden cards."""
    tables, decks = ruleset.deal(pool.decks), pool.decks.copy()
    if len(rows := np.flatnonzero(pool.positions["cards_in_game"])):
        tables[rows] = pool.positions.take(rows)
        decks[rows] = ruleset.sampled_packs(tables.take(rows), noise[rows])
    return Games(tables, decks)


def begin_one(ruleset: Ruleset, start: Start, noise: int = 0) -> Games:
    return begin(ruleset, pool_of(ruleset, [start]), np.array([noise], np.uint64))

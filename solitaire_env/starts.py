"""Reads what an episode can start from: a deal, or a position partway through an episode.

A deal is given as a number, as a name such as `pysol:24`, or as a *pack*, which lists the cards in dealing order.
"""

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
"""What an episode starts from: a deal number, the cards in dealing order (as bytes), or a public game state."""


class Games(NamedTuple):
    """Several episodes. `tables` holds the public game state of each, and `decks` its cards in dealing order."""

    tables: np.ndarray
    decks: np.ndarray


class Pool(NamedTuple):
    """The deals and positions from which an env's episodes may start, stored as arrays.

    A position's hidden cards are shuffled again for each episode that starts from it.
    """

    decks: np.ndarray
    """For each deal or position, all the cards in dealing order."""
    positions: np.ndarray
    """For each position its public game state, and for each deal all zeros. It is empty if there are only deals."""


def read_deal(ruleset: Ruleset, deal: Any) -> int | bytes:
    """Check a deal number and return it. For a deal that is named `pysol:N`, return its cards as bytes instead."""
    if isinstance(deal, str) and pysol.PREFIX.match(deal):
        return pysol.pysol_deck(ruleset, deal).tobytes()
    return whole_number("a deal number", deal, 0, LAST_DEAL)


def read_position(ruleset: Ruleset, position: Any) -> np.void:
    """Return the public game state from which an episode starts, given a position as text or as a game state.

    Raise InputError unless the position has the same game and rule options as `ruleset`.
    """
    if isinstance(position, str):
        return _read_once(ruleset, position)
    if isinstance(position, np.void):
        return _read_once(ruleset, position.tobytes(), position.dtype)
    return _fitting_table(ruleset, position)


@functools.lru_cache(1024)
def _read_once(ruleset: Ruleset, position: str | bytes, dtype: np.dtype | None = None) -> np.void:
    """Parse or validate a position, and cache the result, since a list of deals may hold it many times."""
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
    """Clear the move counter and the last move of each game state, in place, so that an episode can start there."""
    tables[["moves", "last_action", "last_card"]] = 0


def read_start(ruleset: Ruleset, given: Any) -> Start:
    """Validate one item of a `deals` list (a deal number or name, a list of cards, or a position), and return it.

    A string with a colon, other than `pysol:N`, is read as a position's text, since a list of cards has no colon.
    """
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
    """Return the first game state and the deck of one episode for each deal or position in `pool`.

    `noise` seeds the shuffle of each position's hidden cards.
    """
    tables, decks = ruleset.deal(pool.decks), pool.decks.copy()
    if len(rows := np.flatnonzero(pool.positions["cards_in_game"])):
        tables[rows] = pool.positions.take(rows)
        decks[rows] = ruleset.sampled_packs(tables.take(rows), noise[rows])
    return Games(tables, decks)


def begin_one(ruleset: Ruleset, start: Start, noise: int = 0) -> Games:
    return begin(ruleset, pool_of(ruleset, [start]), np.array([noise], np.uint64))

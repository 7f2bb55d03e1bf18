"""Tries a user's value features, since the compiled search and descent check nothing."""

from typing import Any

import numpy as np

from solitaire_agents.search.endings import value_kernel
from solitaire_agents.search.value_network import MEMO_SIZE, Features
from solitaire_env.core.bits import has
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
write_features: Any = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND

GAMES, MAX_ROWS = 200, 2**16


def check_features(ruleset: Ruleset, features: Features) -> None:
    """On every legal move of some random games."""
    if features.rows > MAX_ROWS:
        raise InputError(f"the game's features have {features.rows:,} rows, above the limit of {MAX_ROWS:,}")
    rng, decks = np.random.default_rng(0), ruleset.numbered_decks(range(GAMES))
    tables, memo = ruleset.deal(decks), np.zeros((MEMO_SIZE, 4), np.int64)
    out, kernel = np.zeros(features.slots + MAX_ROWS, np.uint16), value_kernel(ruleset, features, try_features)
    while len(tables):
        children, parents, actions = ruleset.expand(tables, decks)
        before, is_listed = tables.take(parents), np.empty(len(parents), np.bool_)
        turned_up = before["unseen"].sum(axis=1) - children["unseen"].sum(axis=1)
        most, highest = kernel(before, actions, np.zeros(ruleset.cards, np.int8), memo, out, is_listed)
        if (turned_up != is_listed).any():
            raise InputError(
                "the game's turns_up must give just the moves that turn up a card, and none may turn up two"
            )
        if most > features.slots or out[features.slots :].any() or highest >= features.rows:
            raise InputError("the game's features do not keep within their slots and groups")
        order = rng.permutation(len(parents))
        chosen = order[np.unique(parents[order], return_index=True)[1]]
        tables, decks = children.take(chosen), decks[parents[chosen]]


@generic
def try_features(
    tables: np.ndarray, actions: np.ndarray, deck: np.ndarray, memo: np.ndarray, out: np.ndarray, is_listed: np.ndarray
) -> tuple[int, int]:
    """Note which moves are said to turn up a card. Return the most features that one of those has, and the highest."""
    most = highest = 0
    for i in range(len(tables)):
        is_listed[i] = has(turns_up(tables[i], game.legal(tables[i])), actions[i])
        if is_listed[i]:
            begin_move(tables[i], deck, actions[i])
            count = write_features(tables[i], memo, out)
            most = max(most, count)
            for slot in range(min(count, len(out))):
                highest = max(highest, int(np.int64(out[slot])))
    return most, highest

"""Checks a custom game's encoder and its `turns_up` function before training.

The encoder converts a position into sparse input features. `turns_up` lists the moves that reveal a hidden card.

The compiled search and the sparse input layer do not check array bounds, so a mistake would otherwise go unnoticed.
"""

from typing import Any

import numpy as np

from solitaire_agents.games import kit_for
from solitaire_agents.networks.encoder import MAX_INPUTS, Encoder, new_memo
from solitaire_env.core.bits import has
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import Game
from solitaire_env.core.jit import UNBOUND, generic
from solitaire_env.core.ruleset import Ruleset

game: Game = UNBOUND
write_inputs: Any = UNBOUND
turns_up: Any = UNBOUND
begin_move: Any = UNBOUND

GAMES = 200


def check_encoder(ruleset: Ruleset, encoder: Encoder, reads_any_position: bool = False) -> None:
    """Test a custom game's encoder (its sparse input features) and `turns_up` on the legal moves of random episodes.

    A fault raises `InputError`. The value learner encodes only the positions in which a card is about to be turned up.
    Set `reads_any_position` for an algorithm that encodes other positions too.
    """
    turns = kit_for(ruleset).turns
    if turns is None or not hasattr(ruleset.game, "KIT"):
        return
    if encoder.rows > MAX_INPUTS:
        raise InputError(
            f"the game's encoder has {encoder.rows:,} inputs, above the limit of {MAX_INPUTS:,}: use fewer inputs"
        )
    kernel = ruleset.kernel(try_encoder, write_inputs=encoder.write, **turns._asdict())
    rng = np.random.default_rng(0)
    decks = ruleset.numbered_decks(range(GAMES))
    tables = ruleset.deal(decks)
    memo = new_memo()
    out = np.zeros(encoder.slots + MAX_INPUTS, np.uint16)
    deck = np.zeros(ruleset.cards, np.int8)
    while len(tables):
        children, parents, actions = ruleset.expand(tables, decks)
        before = tables.take(parents)
        is_listed = np.empty(len(parents), np.bool_)
        turned_up = before["unseen"].sum(axis=1) - children["unseen"].sum(axis=1)
        most, highest = kernel(before, actions, deck, memo, out, is_listed)
        if reads_any_position:
            more = ruleset.kernel(try_tables, write_inputs=encoder.write)(children, memo, out)
            most, highest = np.maximum((most, highest), more)
        if (turned_up != is_listed).any():
            raise InputError(
                "the game's turns_up disagrees with its rules: turns_up must return exactly the legal moves that turn "
                "up a hidden card, and no move may turn up more than one card"
            )
        if most > encoder.slots or out[encoder.slots :].any() or highest >= encoder.rows:
            raise InputError(
                f"the game's encoder does not keep within its slots and groups: it may write at most {encoder.slots} "
                f"inputs for a position, each below {encoder.rows}. Fix its write function, or declare larger sizes"
            )
        order = rng.permutation(len(parents))
        chosen = order[np.unique(parents[order], return_index=True)[1]]
        tables, decks = children.take(chosen), decks[parents[chosen]]


@generic
def try_encoder(
    tables: np.ndarray, actions: np.ndarray, deck: np.ndarray, memo: np.ndarray, out: np.ndarray, is_listed: np.ndarray
) -> tuple[int, int]:
    """Set `is_listed` for each move that `turns_up` says turns up a card, and encode those moves' afterstates.

    An afterstate is the position with the move made as far as the hidden card. `tables` is overwritten. The result is
    that of `try_tables`.
    """
    count = 0
    for i in range(len(tables)):
        is_listed[i] = has(turns_up(tables[i], game.legal(tables[i])), actions[i])
        if is_listed[i]:
            begin_move(tables[i], deck, actions[i])
            tables[count] = tables[i]
            count += 1
    return try_tables(tables[:count], memo, out)


@generic
def try_tables(tables: np.ndarray, memo: np.ndarray, out: np.ndarray) -> tuple[int, int]:
    """Encode each position in `tables`. Return the most active inputs in one position, and the highest input index."""
    most = highest = 0
    for table in tables:
        count = write_inputs(table, memo, out)
        most = max(most, count)
        for slot in range(min(count, len(out))):
            highest = max(highest, int(np.int64(out[slot])))
    return most, highest

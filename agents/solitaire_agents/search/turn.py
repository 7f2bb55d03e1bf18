"""What a search knows of a game beyond its rules. Nothing here says how good a position is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.search.depth_first import never_dead, prune_nothing
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.core.ruleset import Ruleset, copy_of


@jitable
def nothing_moves(table: Table, deck: np.ndarray, action: int) -> None:
    pass


def at_most_one_is_hidden(tables: np.ndarray) -> np.ndarray:
    return tables["unseen"].sum(axis=1) <= 1


class Turns(NamedTuple):
    """How a turn ends, for the networks that judge a position just before a card is turned up. Both are jitable."""

    turns_up: Callable[[Table, int], int]
    """`(table, legal) -> actions`: those of the legal moves that turn up a card. None may turn up two."""
    begin_move: Callable[[Table, np.ndarray, int], None] = nothing_moves
    """`(table, deck, action)` makes the part of such a move that comes before its card is turned up."""


class Hints(NamedTuple):
    """Facts about a game that spare a fair search some work."""

    worth_trying: Callable[[Table, int], int] = prune_nothing
    """A jitable `(table, legal) -> actions`: some legal moves, among which is a best one for any hidden cards."""
    never_delays: bool = False
    """Whether a move that turns up a card is as good now as after other moves, which could as well follow it."""
    is_dead: Callable[[Any, Table], bool] = never_dead
    """A jitable `(unused, table)`, asked once no card is hidden: true only if the game cannot be won."""
    leaves_no_doubt: Callable[[np.ndarray], np.ndarray] = at_most_one_is_hidden
    """`tables -> bools`: whether every order of the hidden cards plays alike."""


def try_moves(ruleset: Ruleset, tables: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each move's result, and whether it turns up a card. If it does, the result is only one of those possible."""
    decks = ruleset.sampled_decks(tables, np.zeros(len(tables), np.uint64))
    children = copy_of(tables)
    ruleset.move(children, decks, np.arange(len(tables)), actions)
    return children, (children["unseen"] != tables["unseen"]).any(axis=1)

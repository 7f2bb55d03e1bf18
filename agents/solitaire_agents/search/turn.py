"""The facts about a game, beyond its rules, that a search can use. Nothing here evaluates positions.

A *turn* is the moves up to and including the next move that reveals a hidden card.
"""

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
    """Tells the search which of a game's moves reveal a hidden card. Such a move ends a *turn*.

    A game needs a `Turns` to use value networks, because they score the position just before a card is revealed (the
    *afterstate*). Both functions must be jitable.
    """

    turns_up: Callable[[Table, int], int]
    """A function `(table, legal) -> actions` that returns the legal moves that reveal a card, as a bit set.

    No move may reveal more than one card.
    """
    begin_move: Callable[[Table, np.ndarray, int], None] = nothing_moves
    """A function `(table, deck, action)` that plays a revealing move in place, up to just before the card appears.

    The default leaves the table unchanged.
    """


class Hints(NamedTuple):
    """Optional facts about a game that speed up the search agents, which cannot see the hidden cards."""

    worth_trying: Callable[[Table, int], int] = prune_nothing
    """A jitable function `(table, legal) -> actions` that returns the moves to search, as a bit set.

    They must include a best move, whatever the hidden cards are. The default returns every legal move.
    """
    never_delays: bool = False
    """Set this to True if delaying a move that reveals a card never helps.

    That is so when any moves that could be played before the revealing move could equally be played after it.
    """
    is_dead: Callable[[Any, Table], bool] = never_dead
    """A jitable function `(unused, table) -> bool` that may return True only if the game cannot be won.

    It is called only when no card is hidden.
    """
    leaves_no_doubt: Callable[[np.ndarray], np.ndarray] = at_most_one_is_hidden
    """A function `tables -> bools` that says, for each table, whether the order of the hidden cards is irrelevant.

    Agents solve such positions exactly. The default is True when at most one card is hidden.
    """


def try_moves(ruleset: Ruleset, tables: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Play one action on a copy of each table. Return the new tables, and whether each action revealed a card.

    A revealed card is sampled from the unseen cards, so that table is only one of the possible results.
    """
    decks = ruleset.sampled_decks(tables, np.zeros(len(tables), np.uint64))
    children = copy_of(tables)
    ruleset.move(children, decks, np.arange(len(tables)), actions)
    return children, (children["unseen"] != tables["unseen"]).any(axis=1)

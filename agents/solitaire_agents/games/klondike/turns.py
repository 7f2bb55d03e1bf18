"""Tells the search which Klondike moves reveal a card, and which moves it can skip."""

import numpy as np

from solitaire_agents.games.klondike.pruning import moves_that_matter
from solitaire_agents.search.turn import Hints, Turns
from solitaire_env.core.game import Table, allow
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.counting import actions_for
from solitaire_env.games.klondike.rules import COLUMNS, base_of


@jitable
def turns_up(table: Table, legal: int) -> int:
    """Return the legal moves that uncover a face-down card."""
    blockers = 0
    for column in range(COLUMNS):
        blockers |= allow(base_of(table, column), table.face_down[column])
    return legal & actions_for(table, blockers)


@jitable
def begin_move(table: Table, deck: np.ndarray, action: int) -> None:
    rules.move_card(table, action)


TURNS = Turns(turns_up, begin_move)
HINTS = Hints(worth_trying=moves_that_matter, never_delays=True)

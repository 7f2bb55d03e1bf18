"""How hard a search agent works."""

import math
from typing import NamedTuple

from solitaire_agents.search.endings import Breadth

ROOMY = 2**15
"""The room for the turn that is being played, where a way out that is missed loses the game."""


class Look(NamedTuple):
    """A look past the endings that are still in the running. It is skipped where they all start alike."""

    depth: int
    """How many moves that turn up a card it looks past."""
    margin: float = math.inf
    """Endings that trail the best by more than this, in log odds, drop out first."""
    least_risk: float = 0.0
    """It is taken only in a game whose chance is at least this far from both 0 and 1."""


class Effort(NamedTuple):
    """The defaults are those of `value`, which takes its network's word for each ending."""

    this_turn: Breadth = Breadth(positions=512, kept=4, keep_margin=0.2, search_margin=1.5, room=ROOMY)
    later_turns: Breadth = Breadth(positions=32, search_margin=0.7)
    looks: tuple[Look, ...] = ()
    """Taken in turn, to choose a move. Stated chances come from one look, as deep as the first, past every ending."""
    last_cards: int = 0
    """With no more than these hidden, a look goes to the end of the game."""
    remembered_looks: int = 0
    """Each move of a turn meets the same endings again. A user's function may change, so it gets no such memory."""
    edge: float = 0.0
    """The network learned the chances of a weaker player. Stated chances add these log odds for each hidden card."""
    games_at_once: int = 256


EXPERT = Effort(
    looks=(Look(depth=1, least_risk=0.004), Look(depth=2, margin=0.03, least_risk=0.15)),
    last_cards=4,
    remembered_looks=2**15,
    games_at_once=32,
)

"""Settings that control how much searching a search agent does. See endings.py for what a turn and an ending are."""

import math
from typing import NamedTuple

from solitaire_agents.search.endings import Breadth

ROOMY = 2**15
"""The most positions to search for the current move while everything found so far loses (see `Breadth.room`).

It is large because overlooking the only escape loses the game.
"""


class Look(NamedTuple):
    """The settings of one round of lookahead past the next hidden card.

    The candidates are *endings*: ways to play on until a card is revealed. The round re-scores each candidate by
    averaging over the cards that it could reveal.

    The round is skipped if all the candidates start with the same move.
    """

    depth: int
    """The number of card-revealing moves to look ahead."""
    margin: float = math.inf
    """Endings that trail the best ending by more than this, in log odds, are dropped before the round."""
    least_risk: float = 0.0
    """The round is skipped if the best win probability is closer than this to 0 or to 1."""


class Effort(NamedTuple):
    """The search settings of one agent.

    The defaults are those of the `value` agent, which searches only as far as the next hidden card, and trusts the
    network's score there.
    """

    this_turn: Breadth = Breadth(positions=512, kept=4, keep_margin=0.2, search_margin=1.5, room=ROOMY)
    """How widely to search the current turn, which is the moves up to and including the next that reveals a card."""
    later_turns: Breadth = Breadth(positions=32, search_margin=0.7)
    """How widely to search the moves that come after the next hidden card has been revealed."""
    looks: tuple[Look, ...] = ()
    """The rounds of lookahead used to choose a move, in order.

    The win probabilities that `advise` reports come from a single round over every listed ending, at the depth of the
    first round (or depth 1 if there is none).
    """
    last_cards: int = 0
    """When at most this many cards are hidden, lookahead continues to the end of the game."""
    remembered_looks: int = 0
    """The number of lookahead results to cache, or 0 for no cache.

    The cache helps because every move of a turn leads to the same endings. It is off for a user's value function, whose
    output may change between calls.
    """
    edge: float = 0.0
    """A calibration term for reported win probabilities, in log odds per card still hidden after the next one.

    The network learned from a player without lookahead, so it underestimates how often the expert wins.
    """
    games_at_once: int = 256
    """The number of episodes that the agent plays in one batch."""


EXPERT = Effort(
    looks=(Look(depth=1, least_risk=0.004), Look(depth=2, margin=0.03, least_risk=0.15)),
    last_cards=4,
    remembered_looks=2**15,
    games_at_once=32,
)

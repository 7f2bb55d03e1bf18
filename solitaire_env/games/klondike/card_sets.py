"""Sets of cards for Klondike, and which cards may be placed on which.

A set of cards is an integer in which bit n is 1 if the card with code n is a member. A card's *twin* is the other card
of the same rank and colour.
"""

from collections.abc import Callable

import numpy as np

from solitaire_env.core.bits import only
from solitaire_env.core.cards import ACE, CARD_CODES, KING, NO_CARD, PACK, card_of, is_red, rank_of
from solitaire_env.core.jit import jitable

CLUBS, DIAMONDS, HEARTS, SPADES = range(4)


def cards_where(condition: Callable[[int], bool]) -> int:
    return sum(only(card) for card in PACK.tolist() if condition(card))


def _takes(top: int, card: int) -> bool:
    if top == NO_CARD:
        return rank_of(card) == KING
    return rank_of(card) == rank_of(top) - 1 and is_red(card) != is_red(top)


EVERY_CARD = cards_where(lambda card: True)
ACES, KINGS = cards_where(lambda card: rank_of(card) == ACE), cards_where(lambda card: rank_of(card) == KING)
TAKES = np.array([cards_where(lambda card: _takes(top, card)) for top in range(CARD_CODES)])  # noqa: B023
"""TAKES[top] is the set of cards that may be placed on a column whose top card is `top` (NO_CARD if it is empty)."""

_SUIT_BITS = card_of(0, DIAMONDS)
_ONE_SUIT = cards_where(lambda card: card < _SUIT_BITS)
_IN_BLACK, _IN_RED = (only(card_of(0, a)) | only(card_of(0, b)) for a, b in ((CLUBS, SPADES), (DIAMONDS, HEARTS)))


@jitable
def twin_of(card: int) -> int:
    return int(card) ^ card_of(0, SPADES)


@jitable
def ranks_in(cards: int, suit: int) -> int:
    """Return the bit set of the ranks that `cards` has in one suit."""
    return cards >> _SUIT_BITS * suit & _ONE_SUIT


@jitable
def in_the_other_colour(cards: int) -> int:
    """Return the set of cards that have the same rank as one of `cards`, and the opposite colour."""
    black, red = ranks_in(cards, CLUBS) | ranks_in(cards, SPADES), ranks_in(cards, DIAMONDS) | ranks_in(cards, HEARTS)
    return black * _IN_RED | red * _IN_BLACK


@jitable
def with_twins(cards: int) -> int:
    return in_the_other_colour(in_the_other_colour(cards))


@jitable
def hosts_of(cards: int) -> int:
    """Return the set of cards on which at least one of `cards` may be placed."""
    return in_the_other_colour(cards) << 1 & EVERY_CARD


@jitable
def as_indices(cards: int) -> int:
    """Convert a set of card codes to a set of indices from 0 to 51, in sorted order (AC, 2C, ... KS).

    A card's index is also the number of the action that moves the card to a column.
    """
    indices = 0
    for suit in range(4):
        indices |= ranks_in(cards, suit) >> ACE << KING * suit
    return indices

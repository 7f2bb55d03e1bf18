"""Sets of cards, held as bits, and which cards go on which. A card's *twin* has the same rank and colour."""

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
"""The cards that a column takes, by its top card."""

_SUIT_BITS = card_of(0, DIAMONDS)
_ONE_SUIT = cards_where(lambda card: card < _SUIT_BITS)
_IN_BLACK, _IN_RED = (only(card_of(0, a)) | only(card_of(0, b)) for a, b in ((CLUBS, SPADES), (DIAMONDS, HEARTS)))


@jitable
def twin_of(card: int) -> int:
    return int(card) ^ card_of(0, SPADES)


@jitable
def ranks_in(cards: int, suit: int) -> int:
    return cards >> _SUIT_BITS * suit & _ONE_SUIT


@jitable
def in_the_other_colour(cards: int) -> int:
    """For each card, both cards of its rank that have the other colour."""
    black, red = ranks_in(cards, CLUBS) | ranks_in(cards, SPADES), ranks_in(cards, DIAMONDS) | ranks_in(cards, HEARTS)
    return black * _IN_RED | red * _IN_BLACK


@jitable
def with_twins(cards: int) -> int:
    return in_the_other_colour(in_the_other_colour(cards))


@jitable
def hosts_of(cards: int) -> int:
    """The cards on which one of these could lie."""
    return in_the_other_colour(cards) << 1 & EVERY_CARD


@jitable
def as_indices(cards: int) -> int:
    """The same cards, by their places in a sorted pack."""
    indices = 0
    for suit in range(4):
        indices |= ranks_in(cards, suit) >> ACE << KING * suit
    return indices

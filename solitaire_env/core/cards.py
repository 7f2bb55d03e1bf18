"""How cards and piles are stored, and how cards are written as text.

A card is stored as the integer 16 * suit + rank. Suits run from 0 to 3, and ranks from 1 (Ace) to 13 (King). The value
0 means no card. A pile is an array that holds its top card first and is padded with NO_CARD.
"""

import contextlib
import re
from collections.abc import Iterable

import numpy as np

from solitaire_env.core.errors import InputError
from solitaire_env.core.jit import jitable

RANKS = "A23456789TJQK"
SUITS = "CDHS"
SUIT_MARKS = "♣♦♥♠"
NO_CARD, ACE, KING = 0, 1, 13
CARD_CODES, RANK_BITS = 64, 15


@jitable
def card_of(rank: int, suit: int) -> int:
    """Make a card from its rank and suit.

    Args:
        rank: The rank, from 1 for an Ace to 13 for a King.
        suit: The suit: 0 for clubs, 1 for diamonds, 2 for hearts or 3 for spades.

    Returns:
        The card's code, 16 * suit + rank.
    """
    return 16 * int(suit) + int(rank)


@jitable
def rank_of(card: int) -> int:
    """Get a card's rank.

    Args:
        card: A card's code, or NO_CARD.

    Returns:
        The rank, from 1 for an Ace to 13 for a King. It is 0 for NO_CARD.
    """
    return int(card) & RANK_BITS


@jitable
def suit_of(card: int) -> int:
    """Get a card's suit.

    Args:
        card: A card's code.

    Returns:
        0 for clubs, 1 for diamonds, 2 for hearts or 3 for spades.
    """
    return int(card) >> 4


@jitable
def index_of(card: int) -> int:
    """Return the card's index among the 52 sorted cards, from 0 for the Ace of clubs to 51 for the King of spades."""
    return KING * suit_of(card) + rank_of(card) - ACE


@jitable
def push(pile: np.ndarray, card: int) -> None:
    """Put a card on top of a pile, in place.

    Args:
        pile: An array that holds the top card first and is padded with NO_CARD. It must have room for another card.
        card: The card to add.
    """
    for depth in range(len(pile) - 1, 0, -1):
        pile[depth] = pile[depth - 1]
    pile[0] = card


@jitable
def pop(pile: np.ndarray) -> int:
    """Remove the top card from a pile, in place.

    Args:
        pile: An array that holds the top card first and is padded with NO_CARD.

    Returns:
        The card that was removed, or NO_CARD if the pile was empty.
    """
    card = pile[0]
    for depth in range(len(pile) - 1):
        pile[depth] = pile[depth + 1]
    pile[-1] = NO_CARD
    return card


@jitable
def find(places: np.ndarray, value: int) -> int:
    """Find the first occurrence of a value in an array.

    Args:
        places: The array to search, such as a row of cards.
        value: The value to look for.

    Returns:
        The value's first index, or -1 if the array does not contain it.
    """
    found = -1
    for place in range(len(places) - 1, -1, -1):  # An early exit is slower, because the CPU mispredicts it.
        if places[place] == value:
            found = place
    return found


PACK = np.array([card_of(rank, suit) for suit in range(4) for rank in range(ACE, KING + 1)], np.int8)


IS_CARD = np.isin(np.arange(256), PACK)


@jitable
def is_card(code: int) -> bool:
    """Test whether a number is the code of a real card.

    Args:
        code: The number to test, such as a value from a field of the game state.

    Returns:
        True for the 52 card codes, and False for any other byte, including NO_CARD.
    """
    return IS_CARD[np.uint8(code)]


@jitable
def is_pile(pile: np.ndarray, size: int) -> bool:
    """Test whether an array is a valid pile of the given size.

    Args:
        pile: The array to check.
        size: How many cards the pile should have.

    Returns:
        Whether the array holds exactly `size` cards, followed only by NO_CARD.
    """
    is_sound = 0 <= size <= len(pile)
    for depth in range(len(pile)):
        is_sound &= is_card(pile[depth]) if depth < size else pile[depth] == NO_CARD
    return is_sound


def card_name(card: int) -> str:
    """Return the card's two-letter name, such as TH for the 10 of hearts. Saved games use these names."""
    return RANKS[rank_of(card) - 1] + SUITS[suit_of(card)]


def rank_label(card: int) -> str:
    return RANKS[rank_of(card) - 1].replace("T", "10")


def is_red(card: int) -> bool:
    return SUITS[suit_of(card)] in "DH"


def card_label(card: int) -> str:
    """Write a card for people to read.

    Args:
        card: A card's code.

    Returns:
        The rank and the suit symbol, such as "10♥".
    """
    return rank_label(card) + SUIT_MARKS[suit_of(card)]


_NAMES = {card: card_name(card) for card in PACK.tolist()}
_CARDS = {name: card for card, name in _NAMES.items()}
# The two deleted characters are Unicode variation selectors, which make a suit symbol appear as text or as an emoji.
_PLAIN_SUITS = str.maketrans(SUIT_MARKS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


def card_names(cards: np.ndarray) -> list[str]:
    return [_NAMES[card] for card in cards.tolist()]


def plain_spelling(text: str) -> str:
    """Respell the cards in a text as two-letter names, so that "10♥" and "10h" both become "TH"."""
    return text.translate(_PLAIN_SUITS).upper().replace("10", "T")


def read_cards(cards: str | Iterable[str]) -> list[int]:
    """Parse cards written as TH, 10h or 10♥, and separated by white space, commas or semicolons."""
    if not isinstance(cards, Iterable):
        raise InputError(f"cards must be given as a list or a string, not as {cards!r}")
    if isinstance(cards, list):
        # A fast path for saved games, which use two-letter names and may be read by the million.
        with contextlib.suppress(KeyError, TypeError):
            return [_CARDS[name] for name in cards]
    text = cards if isinstance(cards, str) else " ".join(map(str, cards))
    read = []
    for word in re.findall(r"[^\s,;]+", text):
        name = plain_spelling(word)
        if name not in _CARDS:
            raise InputError(f"{word[:40]!r} is not a card: write a rank ({RANKS}) and then a suit ({SUITS})")
        read.append(_CARDS[name])
    return read

"""Cards, their names, and piles of them.

A card is the small integer 16 * suit + rank, with ranks from 1 (Ace) to 13 (King). 0 is no card.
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
    """The card of that rank, from 1, and suit, from 0."""
    return 16 * int(suit) + int(rank)


@jitable
def rank_of(card: int) -> int:
    """From 1 for an Ace to 13 for a King."""
    return int(card) & RANK_BITS


@jitable
def suit_of(card: int) -> int:
    """From 0 to 3, for clubs, diamonds, hearts and spades."""
    return int(card) >> 4


@jitable
def index_of(card: int) -> int:
    """The card's place in a sorted pack, from 0 for AC to 51 for KS."""
    return KING * suit_of(card) + rank_of(card) - ACE


@jitable
def push(pile: np.ndarray, card: int) -> None:
    """Put a card on a pile. Piles are stored top first and padded with NO_CARD, as observations want them."""
    for depth in range(len(pile) - 1, 0, -1):
        pile[depth] = pile[depth - 1]
    pile[0] = card


@jitable
def pop(pile: np.ndarray) -> int:
    """Take the top card from a pile."""
    card = pile[0]
    for depth in range(len(pile) - 1):
        pile[depth] = pile[depth + 1]
    pile[-1] = NO_CARD
    return card


@jitable
def find(places: np.ndarray, value: int) -> int:
    """The first place that holds `value`, or -1."""
    found = -1
    for place in range(len(places) - 1, -1, -1):  # No early exit: it would be mispredicted.
        if places[place] == value:
            found = place
    return found


PACK = np.array([card_of(rank, suit) for suit in range(4) for rank in range(ACE, KING + 1)], np.int8)


IS_CARD = np.isin(np.arange(256), PACK)


@jitable
def is_card(code: int) -> bool:
    """Whether a number stands for a card."""
    return IS_CARD[np.uint8(code)]


@jitable
def is_pile(pile: np.ndarray, size: int) -> bool:
    """Whether `pile` holds just `size` cards, with padding beneath them."""
    is_sound = 0 <= size <= len(pile)
    for depth in range(len(pile)):
        is_sound &= is_card(pile[depth]) if depth < size else pile[depth] == NO_CARD
    return is_sound


def card_name(card: int) -> str:
    """The name in packs and records, such as TH."""
    return RANKS[rank_of(card) - 1] + SUITS[suit_of(card)]


def rank_label(card: int) -> str:
    return RANKS[rank_of(card) - 1].replace("T", "10")


def is_red(card: int) -> bool:
    return SUITS[suit_of(card)] in "DH"


def card_label(card: int) -> str:
    """The name for people, such as 10♥."""
    return rank_label(card) + SUIT_MARKS[suit_of(card)]


_NAMES = {card: card_name(card) for card in PACK.tolist()}
_CARDS = {name: card for card, name in _NAMES.items()}
# The last two characters choose between a suit mark's text and emoji forms.
_PLAIN_SUITS = str.maketrans(SUIT_MARKS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


def card_names(cards: np.ndarray) -> list[str]:
    return [_NAMES[card] for card in cards.tolist()]


def plain_spelling(text: str) -> str:
    """With cards spelled as in packs and records."""
    return text.translate(_PLAIN_SUITS).upper().replace("10", "T")


def read_cards(cards: str | Iterable[str]) -> list[int]:
    """Read cards as people type them: TH, 10h or 10♥, between white space, commas or semicolons."""
    if not isinstance(cards, Iterable):
        raise InputError(f"cards are given as a list or a string, not as {cards!r}")
    if isinstance(cards, list):
        with contextlib.suppress(KeyError, TypeError):  # Saved games spell every card plainly, and come in millions.
            return [_CARDS[name] for name in cards]
    text = cards if isinstance(cards, str) else " ".join(map(str, cards))
    read = []
    for word in re.findall(r"[^\s,;]+", text):
        name = plain_spelling(word)
        if name not in _CARDS:
            raise InputError(f"{word[:40]!r} is not a card: write a rank ({RANKS}) and then a suit ({SUITS})")
        read.append(_CARDS[name])
    return read

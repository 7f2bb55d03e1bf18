"""Helpers that a game uses to read and write positions as text. Errors name the line and the card that caused them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.core.cards import (
    KING,
    NO_CARD,
    PACK,
    RANKS,
    card_name,
    card_of,
    plain_spelling,
    rank_of,
    read_cards,
    suit_of,
)
from solitaire_env.core.errors import InputError
from solitaire_env.core.game import FACE_DOWN, Table

NOTHING, HIDDEN = "-", "??"
_DASH = r"-+|[–—]"  # noqa: RUF001


class Notation(NamedTuple):
    """A description of how a game's positions are written as text, with one labelled line per pile.

    Its functions are ordinary Python, and are not compiled.
    """

    labels: Sequence[str]
    """The label of each line, such as "Waste", in the order in which the lines are written."""
    write: Callable[[Table], Sequence[Any]]
    """A function that takes a game state and returns each line's content: a list of cards, a number or a string."""
    read: Callable[["Sheet", Table], None]
    """A function `(sheet, table)` that fills in a blank game state from a `Sheet`, which holds the text's lines.

    Afterwards, `table.unseen` is set to the cards that the sheet has not recorded as face up.
    """
    other_labels: Mapping[str, str] = {}
    """Other labels to accept when reading, each mapped to the label that it stands for."""
    unlabelled: Sequence[str] = ()
    """The labels to give, in order, to lines that have no label."""
    suits_matter: bool = True
    """Whether suits affect play. If they do not, a card may be written as just its rank."""
    from_pysol: Callable[[list[int]], list[int]] | None = None
    """A function that reorders a deal's cards from the dealing order of the program PySolFC to this game's order.

    It enables deals that are named `pysol:N`.
    """
    must_state: Sequence[str] = ()
    """The rule options that users must give explicitly with a position's text or a PySolFC deal. No default is used."""


class Line(NamedTuple):
    number: int
    text: str


class Sheet:
    """The labelled lines of a position's text, with methods that parse them. A `Notation.read` function receives one.

    The sheet records each face-up card that it parses as seen. It can therefore report a duplicated card, and work out
    which cards are still hidden. Its methods raise an `InputError` that names the line if the text is invalid. Use
    `label in sheet` to test whether a line is present.
    """

    def __init__(self, lines: Mapping[str, Line], packs: int, suits_matter: bool) -> None:
        self._lines, self._packs, self._suits_matter = lines, packs, suits_matter
        self._counted: list[tuple[int, str]] = []

    def __contains__(self, label: str) -> bool:
        return label in self._lines

    def words(self, label: str, default: str | None = None) -> list[str]:
        """Split a line into words.

        Args:
            label: The line's label.
            default: The text to use if the line is missing. If this is None, the line is required.

        Returns:
            The words after the label, in upper case, with suit symbols turned into letters and "10" into "T".
        """
        if label not in self._lines and default is None:
            raise InputError(f"the position needs a line that starts with '{label}:'; write - for an empty pile")
        text = self._lines[label].text if label in self._lines else str(default)
        return re.findall(r"<[^<>]*>|[^\s,;]+", plain_spelling(text))

    def number(self, label: str, low: int, high: int, default: int | None = None) -> int:
        """Parse a line that holds one whole number.

        Args:
            label: The line's label.
            low: The smallest value allowed.
            high: The largest value allowed.
            default: The value to use if the line is missing. If this is None, the line is required.

        Returns:
            The number.
        """
        words = " ".join(self.words(label, None if default is None else str(default)))
        digits = re.fullmatch(r"([0-9T]{1,4})( CARDS?)?", words)
        if not digits or not low <= (number := int(digits[1].replace("T", "10"))) <= high:
            raise self.fault(label, f"write a number from {low} to {high}")
        return number

    def face_down(self, label: str) -> int | None:
        """Parse a face-down pile, which is written either as a number or as one `??` per card.

        Args:
            label: The line's label.

        Returns:
            The number of cards, which is 0 if the line is missing. If the line shows a face-up card, the result is
            None.
        """
        words = self.words(label, "")
        if words and re.fullmatch(r"[0-9T]{1,4}( CARDS?)?", " ".join(words)):
            return self.number(label, 0, self._packs * len(PACK))
        cards = self._cards(label, words)
        return len(cards) if set(cards) <= {FACE_DOWN} else None

    def pile(self, label: str, most: int, has_face_down: bool = False, default: str | None = None) -> list[int]:
        """Parse a line that lists a pile's cards, and record the face-up cards as seen.

        Args:
            label: The line's label.
            most: The largest number of cards that the pile can hold.
            has_face_down: Whether the pile may include face-down cards, written as `??`.
            default: The text to use if the line is missing. If this is None, the line is required.

        Returns:
            The cards in the order in which they are written, with FACE_DOWN for each `??`.
        """
        return self.part_of_pile(label, self.words(label, default), most, has_face_down)

    def part_of_pile(self, label: str, words: list[str], most: int, has_face_down: bool = False) -> list[int]:
        """Parse some of a line's words as a pile, and record the face-up cards as seen.

        Use this when one line holds several piles.

        Args:
            label: The line's label, for error messages.
            words: The words to parse, taken from the result of `words`.
            most: The largest number of cards that the pile can hold.
            has_face_down: Whether the pile may include face-down cards, written as `??`.

        Returns:
            The cards in the order in which they are written, with FACE_DOWN for each `??`.
        """
        cards = self._cards(label, words)
        if FACE_DOWN in cards and not has_face_down:
            raise self.fault(label, "this pile has no face-down cards: write each card's name instead of ??")
        if len(cards) > most:
            raise self.fault(label, f"this pile can hold at most {most} cards, not {len(cards)}")
        return [card if card == FACE_DOWN else self.count(label, card) for card in cards]

    def places(self, label: str, count: int) -> list[int]:
        """Parse a row of places that each hold one face-up card or are empty, and record the cards as seen.

        Args:
            label: The line's label.
            count: How many places the row has.

        Returns:
            The card in each place, with NO_CARD for each empty place, which is written as `-`.
        """
        cards = [self._card(label, word) for word in self.words(label)]
        if len(cards) != count or FACE_DOWN in cards:
            raise self.fault(
                label, f"write {count} face-up cards, with a - for each empty place (the line has {len(cards)} entries)"
            )
        return [card and self.count(label, card) for card in cards]

    def rank(self, label: str) -> int:
        """Parse a line that holds one rank, such as `7` or `Q`. A suit may follow, but no card is recorded as seen.

        Args:
            label: The line's label.

        Returns:
            The rank, from 1 for an Ace to 13 for a King.
        """
        words = self.words(label)
        if len(words) != 1 or not re.fullmatch(f"[{RANKS}][CDHS]?", words[0]):
            raise self.fault(label, "write one rank, such as 7 or Q")
        return RANKS.index(words[0][0]) + 1

    def foundations(self, label: str, first_rank: int) -> list[int]:
        """Parse a line that lists the top card of each suit's foundation, and record the foundations' cards as seen.

        A top card is written as `2S` or as `S-2`. A suit that is left out has an empty foundation.

        Args:
            label: The line's label.
            first_rank: The rank with which every foundation starts. Foundations go up in suit, with Ace after King.

        Returns:
            The sizes of the foundations of clubs, diamonds, hearts and spades.
        """
        sizes = [0] * 4
        words = self.words(label, "")
        for word in [] if words == ["0"] else words:
            card = self._card(
                label, re.sub(r"^([CDHS])-(.)$", lambda top: NOTHING if top[2] == "0" else top[2] + top[1], word)
            )
            if card == FACE_DOWN or (card and sizes[suit_of(card)]):
                raise self.fault(
                    label, f"{word} cannot be here: write just one face-up card per suit, the top of its foundation"
                )
            if card:
                sizes[suit_of(card)] = size = (rank_of(card) - first_rank) % KING + 1
                for height in range(size):
                    self.count(label, card_of((first_rank + height - 1) % KING + 1, suit_of(card)))
        return sizes

    def count(self, label: str, card: int) -> int:
        """Record that a card has been seen, so that it is not treated as hidden.

        Recording more copies of a card than the game has raises an `InputError`.

        Args:
            label: The label of the line that accounts for the card.
            card: The card.

        Returns:
            The card. If suits do not matter and every copy of the card is used, the result is a card of the same rank
            in another suit.
        """
        rank, copies = rank_of(card), Counter(card for card, _ in self._counted)
        alike = [card] if self._suits_matter else [card, *(card_of(rank, suit) for suit in range(4))]
        found = next((card for card in alike if copies[card] < self._packs), None)
        if found is None:
            others = dict.fromkeys(self._where(other) for card, other in self._counted if card in alike)
            name = card_name(card) if self._suits_matter else RANKS[rank - 1]
            times = "twice" if self._suits_matter and self._packs == 1 else "more often than the packs have it"
            raise self.fault(label, f"{name} is there {times}: see {' and '.join(others)}")
        self._counted.append((found, label))
        return found

    def unseen(self) -> list[int]:
        """List the cards that have not been recorded as seen.

        Returns:
            The cards in sorted order. Once every line has been parsed, these are the hidden cards.
        """
        return sorted((Counter(PACK.tolist() * self._packs) - Counter(card for card, _ in self._counted)).elements())

    def check_unseen(self, label: str, face_down: int) -> None:
        """Raise an `InputError` unless the cards not recorded as seen are exactly as many as the face-down cards.

        Args:
            label: The label of the line to name in the error.
            face_down: How many face-down cards the position has.
        """
        unseen = self.unseen()
        if len(unseen) != face_down:
            problem = "a card is missing" if len(unseen) > face_down else "there is one card too many"
            names = written(unseen if self._suits_matter else sorted(unseen, key=rank_of), self._suits_matter)
            counts = f"{face_down} cards are face down, but the text leaves out {len(unseen)}"
            raise self.fault(label, f"{problem}, here or on another line. {counts}: {names}")

    def fault(self, label: str, message: str) -> InputError:
        """Make an error about one line, for the caller to raise.

        Args:
            label: The line's label.
            message: What is wrong with the line, and how to fix it.

        Returns:
            An `InputError` whose message starts with the line's number and label.
        """
        return InputError(f"{self._where(label)}: {message}")

    def _where(self, label: str) -> str:
        return f"line {self._lines[label].number} ({label})" if label in self._lines else label

    def _cards(self, label: str, words: list[str]) -> list[int]:
        """Parse words as the cards of a pile, without recording them as seen. A pile cannot have an empty place."""
        if words == ["0"] or all(re.fullmatch(_DASH, word) for word in words):
            return []
        cards = [self._card(label, word) for word in words]
        if NO_CARD in cards:
            raise self.fault(label, "a dash (-) stands for an empty pile, so write it alone and not among its cards")
        return cards

    def _card(self, label: str, word: str) -> int:
        if re.fullmatch(_DASH, word):
            return NO_CARD
        if re.fullmatch(rf"\?\??|<\s*([{RANKS}][CDHS]|\?\??)\s*>", word):
            return FACE_DOWN
        if not self._suits_matter and re.fullmatch(f"[{RANKS}]", word):
            word += "C"
        try:
            (card,) = read_cards([word])
        except ValueError:
            example = "7H or 10♠" if self._suits_matter else "7 or Q"
            raise self.fault(label, f"{word[:20]!r} is not a card: write a card such as {example}") from None
        return card


def written(cards: Iterable[int], with_suits: bool) -> str:
    """Write cards as text, with - for an empty place or pile and ?? for a face-down card."""
    names = {NO_CARD: NOTHING, FACE_DOWN: HIDDEN}
    return " ".join(names.get(int(card)) or card_name(card)[: 1 + with_suits] for card in cards) or NOTHING


def fill(pile: np.ndarray, cards: Sequence[int]) -> int:
    """Store cards, listed deepest first, in a pile array, which holds its top card first. Return how many there are."""
    pile[: len(cards)] = cards[::-1]
    return len(cards)


def deepest_first(pile: np.ndarray) -> list[int]:
    """List the cards of a pile array from its deepest card to its top card."""
    return [card for card in pile[::-1].tolist() if card != NO_CARD]

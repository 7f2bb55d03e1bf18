"""A position's labelled lines, as a game's notation reads them. Every slip is refused with its line and its card."""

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
    """How a game's positions are written: a few labelled lines, with a pile to a line. It is plain Python."""

    labels: Sequence[str]
    write: Callable[[Table], Sequence[Any]]
    """`table ->` what stands after each label: cards, a number or words."""
    read: Callable[["Sheet", Table], None]
    """`(sheet, table)` fills a blank table. Its `unseen` is then set to the cards that the sheet has not counted."""
    other_labels: Mapping[str, str] = {}
    """What else people call a label."""
    unlabelled: Sequence[str] = ()
    """The labels that lines without one get, in turn."""
    suits_matter: bool = True
    from_pysol: Callable[[list[int]], list[int]] | None = None
    """From the order in which PySolFC deals the cards to the game's own."""
    must_state: Sequence[str] = ()
    """The rule options that get no default, for a text or for one of PySolFC's deals."""


class Line(NamedTuple):
    number: int
    text: str


class Sheet:
    """The lines of one position, by their labels. It counts every card that is read."""

    def __init__(self, lines: Mapping[str, Line], packs: int, suits_matter: bool) -> None:
        self._lines, self._packs, self._suits_matter = lines, packs, suits_matter
        self._counted: list[tuple[int, str]] = []

    def __contains__(self, label: str) -> bool:
        return label in self._lines

    def words(self, label: str, default: str | None = None) -> list[str]:
        """What stands on a line, in capitals. Without a `default`, the line must be there."""
        if label not in self._lines and default is None:
            raise InputError(f"the position needs a line that starts with '{label}:'; write - for an empty pile")
        text = self._lines[label].text if label in self._lines else str(default)
        return re.findall(r"<[^<>]*>|[^\s,;]+", plain_spelling(text))

    def number(self, label: str, low: int, high: int, default: int | None = None) -> int:
        """A line's whole number."""
        words = " ".join(self.words(label, None if default is None else str(default)))
        digits = re.fullmatch(r"([0-9T]{1,4})( CARDS?)?", words)
        if not digits or not low <= (number := int(digits[1].replace("T", "10"))) <= high:
            raise self.fault(label, f"write a number from {low} to {high}")
        return number

    def face_down(self, label: str) -> int | None:
        """How many cards a pile has, if it is given as a number or as ?? for each. None if it shows a card."""
        words = self.words(label, "")
        if words and re.fullmatch(r"[0-9T]{1,4}( CARDS?)?", " ".join(words)):
            return self.number(label, 0, self._packs * len(PACK))
        cards = self._cards(label, words)
        return len(cards) if set(cards) <= {FACE_DOWN} else None

    def pile(self, label: str, most: int, has_face_down: bool = False, default: str | None = None) -> list[int]:
        """A pile's cards as they are written, with FACE_DOWN for each ??."""
        return self.part_of_pile(label, self.words(label, default), most, has_face_down)

    def part_of_pile(self, label: str, words: list[str], most: int, has_face_down: bool = False) -> list[int]:
        """As `pile`, for some of a line's words."""
        cards = self._cards(label, words)
        if FACE_DOWN in cards and not has_face_down:
            raise self.fault(label, "none of these cards is face down")
        if len(cards) > most:
            raise self.fault(label, f"it can hold {most} cards, not {len(cards)}")
        return [card if card == FACE_DOWN else self.count(label, card) for card in cards]

    def places(self, label: str, count: int) -> list[int]:
        """The cards of a row of places, with NO_CARD for each - that marks an empty one."""
        cards = [self._card(label, word) for word in self.words(label)]
        if len(cards) != count or FACE_DOWN in cards:
            raise self.fault(label, f"write {count} face-up cards, with a - for each empty place, not {len(cards)}")
        return [card and self.count(label, card) for card in cards]

    def rank(self, label: str) -> int:
        """A line's one rank. Its card is not counted."""
        words = self.words(label)
        if len(words) != 1 or not re.fullmatch(f"[{RANKS}][CDHS]?", words[0]):
            raise self.fault(label, "write one rank, such as 7 or Q")
        return RANKS.index(words[0][0]) + 1

    def foundations(self, label: str, first_rank: int) -> list[int]:
        """The size of each suit's foundation, which goes up from that rank, from its top card: 2S, or S-2."""
        sizes = [0] * 4
        words = self.words(label, "")
        for word in [] if words == ["0"] else words:
            card = self._card(
                label, re.sub(r"^([CDHS])-(.)$", lambda top: NOTHING if top[2] == "0" else top[2] + top[1], word)
            )
            if card == FACE_DOWN or (card and sizes[suit_of(card)]):
                raise self.fault(label, f"write only each foundation's top card, which {word} is not")
            if card:
                sizes[suit_of(card)] = size = (rank_of(card) - first_rank) % KING + 1
                for height in range(size):
                    self.count(label, card_of((first_rank + height - 1) % KING + 1, suit_of(card)))
        return sizes

    def count(self, label: str, card: int) -> int:
        """Note that a line accounts for a card, and return it. Where suits play no part, a free one is found for it."""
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
        """The cards that have not been counted."""
        return sorted((Counter(PACK.tolist() * self._packs) - Counter(card for card, _ in self._counted)).elements())

    def check_unseen(self, label: str, face_down: int) -> None:
        """Refuse the position, at that line, unless so many cards have not been counted."""
        unseen = self.unseen()
        if len(unseen) != face_down:
            slip = "a card is missing" if len(unseen) > face_down else "there is a card too many"
            names = written(unseen if self._suits_matter else sorted(unseen, key=rank_of), self._suits_matter)
            counts = f"{face_down} are face down, but {len(unseen)} are nowhere in the text"
            raise self.fault(label, f"{slip}, here or on another line: {counts}: {names}")

    def fault(self, label: str, message: str) -> InputError:
        """An error to raise, which names the line."""
        return InputError(f"{self._where(label)}: {message}")

    def _where(self, label: str) -> str:
        return f"line {self._lines[label].number} ({label})" if label in self._lines else label

    def _cards(self, label: str, words: list[str]) -> list[int]:
        """Of a pile, which has no gaps."""
        if words == ["0"] or all(re.fullmatch(_DASH, word) for word in words):
            return []
        cards = [self._card(label, word) for word in words]
        if NO_CARD in cards:
            raise self.fault(label, "a - stands for an empty pile, and not among its cards")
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
            raise self.fault(label, f"{word[:20]!r} is not a card, such as {example}") from None
        return card


def written(cards: Iterable[int], with_suits: bool) -> str:
    names = {NO_CARD: NOTHING, FACE_DOWN: HIDDEN}
    return " ".join(names.get(int(card)) or card_name(card)[: 1 + with_suits] for card in cards) or NOTHING


def fill(pile: np.ndarray, cards: Sequence[int]) -> int:
    """Store cards that are listed from the deepest, and return how many there are."""
    pile[: len(cards)] = cards[::-1]
    return len(cards)


def deepest_first(pile: np.ndarray) -> list[int]:
    return [card for card in pile[::-1].tolist() if card != NO_CARD]

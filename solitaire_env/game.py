"""What a game must provide, and the parts that games are built from. Provisional: it may change between releases.

A position is a public *table* and a hidden *deck*. The deck is the pack in the order dealt, and never changes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from solitaire_env.bits import splitmix
from solitaire_env.cards import CARD_CODES, NO_CARD
from solitaire_env.jit import jitable

Table: TypeAlias = Any
"""One record of a game's TABLE."""

MAX_MOVES = 1000
"""Above any legal game; also the envs' step limit."""


class Option(NamedTuple):
    """A rule option. The table's field of the same name holds the index of the chosen value."""

    default: Any
    choices: Sequence[Any]


class Spot(NamedTuple):
    """A place for cards. `x` and `y` count card widths and heights, gaps included, from the top left."""

    name: str
    x: float
    y: float
    card: int = NO_CARD
    pile_size: int | None = None
    """Shown beside a pile. One that has cards but no `card` is face down."""


class Layout(NamedTuple):
    """All that the renderers draw."""

    spots: Sequence[Spot]
    note: str = ""
    landed: Spot | None = None
    """Where the last move put its card."""


class Game(Protocol):
    """A module with these names. All its functions but `layout` and `describe` are `jitable`."""

    __name__: str
    ENV_ID: str
    PACKS: int
    FIXED_CARDS: int
    """How many cards of the sorted pack (AC, 2C, ...) stay at the front, out of the shuffle."""
    ACTIONS: Sequence[str]
    OPTIONS: Mapping[str, Option]
    TABLE: np.dtype
    OBSERVATION: np.dtype
    OBSERVATION_RANGE: tuple[float, float]

    def deal(self, table: Table, deck: np.ndarray) -> None:
        """Lay the cards out on a table that is blank but for its options."""

    def legal(self, table: Table) -> int:
        """The legal actions as bits; 0 once the game has ended."""

    def apply(self, table: Table, deck: np.ndarray, action: int) -> int:
        """Make a legal move, and return the card that it moved."""

    def is_hidden(self, table: Table, place: int) -> bool:
        """Whether this place of the deck has yet to be turned up."""

    def key(self, table: Table) -> np.uint64:
        """A hash that is equal for positions that play alike."""

    def observe(self, table: Table, out: Any) -> None:
        """Fill a zeroed record of OBSERVATION."""

    def layout(self, table: Table) -> Layout: ...

    def describe(self, table: Table, action: int) -> str:
        """A legal move in a player's words."""


def table_dtype(**fields: int | tuple[int, ...]) -> np.dtype:
    """Make a TABLE from its fields' shapes: () is a number, anything else an array of cards or small counts."""
    shapes = {"foundation_cards": (), "moves": (), "last_action": (), "last_card": (), **fields, "unseen": CARD_CODES}
    formats = [(name, np.int16 if shape == () else np.int8, shape) for name, shape in shapes.items()]
    return np.dtype((np.record, np.dtype(formats, align=True)))


def observation_dtype(**parts: int | tuple[int, ...]) -> np.dtype:
    """Make an OBSERVATION from its parts' shapes. Users get it as one flat array."""
    return np.dtype((np.record, [(name, np.float32, shape) for name, shape in parts.items()]))


@jitable
def turn_up(table: Table, deck: np.ndarray, place: int) -> int:
    """Reveal a card. Rules read the deck in no other way."""
    card = deck[place]
    table.unseen[np.uint8(card)] -= 1
    return card


@jitable
def pile_key(key: np.uint64, pile: np.ndarray, mask: int = -1) -> np.uint64:
    """Add a pile's cards, in order, to a hash. Only the bits of `mask` count."""
    for depth in range(len(pile)):
        if pile[depth] == NO_CARD:
            break
        key = (key ^ key >> np.uint64(29) ^ np.uint64(pile[depth] & mask)) * np.uint64(0x9E3779B97F4A7C15)
    return splitmix(key, 0)

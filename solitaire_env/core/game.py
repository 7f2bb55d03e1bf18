"""What a game must provide, and the parts that games are built from.

A position is a public *table* and a hidden *deck*. The deck is the pack in the order dealt, and never changes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from solitaire_env.core.bits import splitmix
from solitaire_env.core.cards import CARD_CODES, NO_CARD
from solitaire_env.core.jit import jitable

Table: TypeAlias = Any
"""One record of a game's TABLE."""

MAX_MOVES = 1000
"""Above any legal game; also the envs' step limit."""
MAX_ACTIONS = 62
"""The legal actions are the bits of one integer."""
FACE_DOWN = -1
"""Stands for a hidden card in a fan."""
ENDLESS = f"a game went on for {MAX_MOVES:,} moves, so its rules let a position repeat: check_game shows where"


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
    fan: Sequence[int] = ()
    """Cards that overlap downward, in place of `card`: the lowest first, padded with NO_CARD to the most that fit."""
    heading: str = ""
    """Shown above it, such as the number by which moves name a column."""


class Layout(NamedTuple):
    """All that the renderers draw."""

    spots: Sequence[Spot]
    note: str = ""
    landed: Spot | None = None
    """Where the last move put its card."""
    piles: Mapping[str, Sequence[int]] = {}
    """Piles whose order the player has seen, to be spread out below the table: top first, padded with NO_CARD."""
    playable: Sequence[int] = ()
    """Cards of those piles to be marked, since they can be played from where they are."""


class Observation(NamedTuple):
    """One way to turn a table into numbers."""

    dtype: np.dtype
    """From `observation_dtype`."""
    range: tuple[float, float]
    observe: Callable[[Table, Any], None]
    """A jitable function that fills a zeroed record of `dtype`."""


class FleetingObservation(Observation):
    """One that shows a card only in passing, so that `skip_forced` would hide it."""


class Game(Protocol):
    """A module with these names. All its functions but `layout` and `describe` are `jitable`.

    It may also have `OTHER_OBSERVATIONS`, which maps names to `Observation`s; `is_possible(table)`; a `NOTATION`;
    `describe_briefly(table, action)`, for moves that are to be listed beside a tall board; and `route(table, action)`,
    for the arrows of a review: the card that moves, if it is known, and the indices of its spots before and after.
    """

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

    def layout(self, table: Table) -> Layout:
        """Where the cards lie, for every renderer."""

    def describe(self, table: Table, action: int) -> str:
        """A legal move in a player's words."""


def table_dtype(**fields: int | tuple[int, ...]) -> np.dtype:
    """Make a TABLE from its fields' shapes: () is a number, anything else an array of cards or small counts."""
    shapes = {"foundation_cards": (), "moves": (), "last_action": (), "last_card": (), **fields, "unseen": CARD_CODES}
    formats: list[Any] = [(name, np.int16 if shape == () else np.int8, shape) for name, shape in shapes.items()]
    # The tag tells which env a table came from, since several may have tables of one dtype.
    formats += [("cards_in_game", np.int16), ("env_tag", np.uint32)]
    return np.dtype((np.record, np.dtype(formats, align=True)))


def observation_dtype(**parts: int | tuple[int, ...]) -> np.dtype:
    """Make an OBSERVATION from its parts' shapes. Users get it as one flat array."""
    return np.dtype((np.record, [(name, np.float32, shape) for name, shape in parts.items()]))


@jitable
def copy_rows(rows: np.ndarray, part: np.ndarray) -> None:
    """Fill a part of an observation. An assignment to a slice would allocate, in case the two overlap."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            part[row, column] = rows[row, column]


@jitable
def allow(action: int, condition: Any) -> int:
    """`action` as a set of bits if the condition holds, and else the empty set. `legal` joins such sets with |."""
    return int(condition != 0) << int(action)


@jitable
def is_won(table: Table) -> Any:
    """For one table or, in Python, an array of them."""
    return table["foundation_cards"] == table["cards_in_game"]


@jitable
def count_unseen(table: Table) -> int:
    count = 0
    for card in range(len(table.unseen)):
        count += int(table.unseen[card])
    return count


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

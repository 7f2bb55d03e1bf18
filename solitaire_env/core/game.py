"""The interface that a game must implement, and the helpers for implementing it.

A position consists of a *table*, which is the public game state, and a hidden *deck*. The deck holds all the cards in
the order in which they are dealt, and never changes during an episode.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from solitaire_env.core.bits import splitmix
from solitaire_env.core.cards import CARD_CODES, NO_CARD
from solitaire_env.core.jit import jitable

Table: TypeAlias = Any
"""The public game state: one NumPy record whose dtype is the game's TABLE."""

MAX_MOVES = 1000
"""An upper limit on the number of moves in an episode, which no game may reach. It is also the envs' step limit."""
MAX_ACTIONS = 62
"""The most actions that a game may have, because the legal actions are stored as the bits of one 64-bit integer."""
FACE_DOWN = -1
"""The value that stands for a face-down card, both in a column to draw (`Spot.fan`) and in a parsed pile."""
ENDLESS = f"an episode reached {MAX_MOVES:,} moves, so the game's rules may let a position repeat: run check_game on it"


class Option(NamedTuple):
    """A rule option of a game, which users set with a keyword argument of `gym.make`.

    The game's TABLE needs a field with the option's name. That field holds the index of the chosen value in `choices`.
    """

    default: Any
    """The value that is used if the user does not set the option. It must be one of the choices."""
    choices: Sequence[Any]
    """All the allowed values."""


class Spot(NamedTuple):
    """A place on the board where the renderers draw a card, a pile or an empty outline."""

    name: str
    """What the place is called, such as "stock". Short names are drawn as captions."""
    x: float
    """The distance from the board's left edge. One unit is a card's width plus the gap between cards."""
    y: float
    """The distance from the board's top edge. One unit is a card's height plus the gap between cards."""
    card: int = NO_CARD
    """The face-up card to draw, or NO_CARD."""
    pile_size: int | None = None
    """The number of cards in the pile, to show as a caption, or None for no caption.

    If it is above 0 and `card` is NO_CARD, the pile is drawn face down.
    """
    fan: Sequence[int] = ()
    """A column of overlapping cards to draw instead of `card`.

    List the deepest card first, use FACE_DOWN for a hidden card, and pad with NO_CARD to the column's greatest possible
    length.
    """
    heading: str = ""
    """Text to show above the place, such as a column's number."""


class Layout(NamedTuple):
    """A description of everything that the text and image renderers draw for one position."""

    spots: Sequence[Spot]
    """Every place on the board."""
    note: str = ""
    """A short line of text to show below the board, such as the number of redeals left."""
    landed: Spot | None = None
    """The spot that received the last move's card, which is highlighted. It must be one of the objects in `spots`."""
    piles: Mapping[str, Sequence[int]] = {}
    """Piles to spread out below the board, by name, because the player has seen their order.

    Each pile lists its top card first and is padded with NO_CARD.
    """
    playable: Sequence[int] = ()
    """The cards in `piles` to highlight, because they can be played from where they lie."""


class Observation(NamedTuple):
    """One way of encoding the public game state as numbers.

    List a game's extra observations in its OTHER_OBSERVATIONS.
    """

    dtype: np.dtype
    """The names and shapes of the observation's slices, as returned by `observation_dtype`."""
    range: tuple[float, float]
    """The lowest and highest value that any number in the observation can have."""
    observe: Callable[[Table, Any], None]
    """A jitable function `(table, out)` that fills in `out`, a record of `dtype` that starts as all zeros."""


class FleetingObservation(Observation):
    """An observation that shows some cards for only one step, so that the agent has to remember them.

    An env rejects it together with `skip_forced`, because the agent would never see the cards of the skipped steps.
    """


class Game(Protocol):
    """The constants and functions that a module must define to be a game.

    Every function except `layout` and `describe` is compiled, and needs the `@jitable` decorator. A *table* is the
    public game state, and the *deck* is all the cards in dealing order, including the hidden ones.

    The module may also define these:

    - `OTHER_OBSERVATIONS`: a dict from names to `Observation`s, for the envs' `observation` argument.
    - `is_possible(table)`: a jitable function that returns whether a table, which a user may have edited, is
      consistent.
    - `NOTATION`: a `Notation`, which lets positions be written and read as text.
    - `describe_briefly(table, action)`: a shorter form of `describe`, for listing moves beside a tall board.
    - `route(table, action)`: the data for drawing a move as an arrow on the review page. It returns the card that moves
      (NO_CARD if that card is hidden), and the indices in `Layout.spots` of the card's source and destination.
    """

    __name__: str
    ENV_ID: str
    """The Gymnasium id to register, such as "Solitaire/Carpet-v0"."""
    PACKS: int
    """How many 52-card packs the game uses."""
    FIXED_CARDS: int
    """How many cards are dealt first without being shuffled. They are the first in sorted order: AC, 2C, ..."""
    ACTIONS: Sequence[str]
    """A name for each action, in the order of the action numbers. There may be at most 62."""
    OPTIONS: Mapping[str, Option]
    """The game's rule options, by name."""
    TABLE: np.dtype
    """The dtype of the public game state, as returned by `table_dtype`."""
    OBSERVATION: np.dtype
    """The dtype of the standard observation, as returned by `observation_dtype`."""
    OBSERVATION_RANGE: tuple[float, float]
    """The lowest and highest value that any number in the standard observation can have."""

    def deal(self, table: Table, deck: np.ndarray) -> None:
        """Lay out the starting position.

        Args:
            table: The public game state to fill in. The rule options and the fields common to all games are set, and
                the rest is zero.
            deck: The shuffled cards. Read them only through `turn_up`.
        """

    def legal(self, table: Table) -> int:
        """Find the legal actions.

        Args:
            table: The public game state.

        Returns:
            An integer in which bit n is 1 if action n is legal. The value 0 ends the episode.
        """

    def apply(self, table: Table, deck: np.ndarray, action: int) -> int:
        """Make a move.

        Args:
            table: The public game state, which is changed in place.
            deck: The shuffled cards. Read them only through `turn_up`.
            action: The action, which is always legal.

        Returns:
            The card that was moved, or NO_CARD.
        """

    def is_hidden(self, table: Table, place: int) -> bool:
        """Test whether one card of the deck is still face down.

        Args:
            table: The public game state.
            place: An index into the deck.

        Returns:
            True if the card at that index has not yet been revealed by `turn_up`.
        """

    def key(self, table: Table) -> np.uint64:
        """Hash a position, so that a search can recognise positions that it has already visited.

        Args:
            table: The public game state.

        Returns:
            A 64-bit hash. Two positions may share a hash only if they are equivalent for the rest of the episode.
        """

    def observe(self, table: Table, out: Any) -> None:
        """Write the standard observation.

        Args:
            table: The public game state.
            out: The record to fill in. Its dtype is OBSERVATION, and it starts as all zeros.
        """

    def layout(self, table: Table) -> Layout:
        """Say where the renderers should draw the cards.

        Args:
            table: The public game state.

        Returns:
            The layout, which serves both the text and the image renderer.
        """

    def describe(self, table: Table, action: int) -> str:
        """Describe a move in words.

        Args:
            table: The public game state before the move.
            action: A legal action.

        Returns:
            A phrase such as "7♥ from the waste to a gap".
        """


def table_dtype(**fields: int | tuple[int, ...]) -> np.dtype:
    """Make the dtype of a game's table, the public game state.

    Args:
        fields: The shape of each of the game's own fields, by name. The shape `()` makes one int16. A length or a tuple
            makes an int8 array, for cards or small counts.

    Returns:
        The dtype to use as the game's TABLE. It also has the fields that are common to all games.
    """
    shapes = {"foundation_cards": (), "moves": (), "last_action": (), "last_card": (), **fields, "unseen": CARD_CODES}
    formats: list[Any] = [(name, np.int16 if shape == () else np.int8, shape) for name, shape in shapes.items()]
    # env_tag identifies the game that a table belongs to, because several games may use the same dtype.
    formats += [("cards_in_game", np.int16), ("env_tag", np.uint32)]
    return np.dtype((np.record, np.dtype(formats, align=True)))


def observation_dtype(**slices: int | tuple[int, ...]) -> np.dtype:
    """Make the dtype of an observation. `observe` writes to named fields, and the env returns them as one flat array.

    Args:
        slices: The shape of each slice of the observation, by name. Use `()` for a single number.

    Returns:
        A record dtype whose fields are all float32.
    """
    return np.dtype((np.record, [(name, np.float32, shape) for name, shape in slices.items()]))


@jitable
def copy_rows(rows: np.ndarray, target: np.ndarray) -> None:
    """Copy a 2-D array into a field of an observation. Slice assignment would allocate, which compiled code cannot."""
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            target[row, column] = rows[row, column]


@jitable
def allow(action: int, condition: Any) -> int:
    """Make a bit set that holds one action if a condition is true. A game's `legal` combines such sets with `|`.

    Args:
        action: The action's number.
        condition: Whether the action is legal. Any non-zero value counts as true.

    Returns:
        `1 << action` if the condition is true, and 0 otherwise.
    """
    return int(condition != 0) << int(action)


@jitable
def is_won(table: Table) -> Any:
    """Return whether every card is on a foundation. Outside compiled code, `table` may be an array of game states."""
    return table["foundation_cards"] == table["cards_in_game"]


@jitable
def count_unseen(table: Table) -> int:
    count = 0
    for card in range(len(table.unseen)):
        count += int(table.unseen[card])
    return count


@jitable
def turn_up(table: Table, deck: np.ndarray, place: int) -> int:
    """Reveal a hidden card, and remove it from `table.unseen`. A game must not read the deck in any other way.

    Args:
        table: The public game state.
        deck: The shuffled cards.
        place: The index in the deck of the card to reveal.

    Returns:
        The card.
    """
    card = deck[place]
    table.unseen[np.uint8(card)] -= 1
    return card


@jitable
def pile_key(key: np.uint64, pile: np.ndarray, mask: int = -1) -> np.uint64:
    """Mix a pile's cards, in order, into a hash. Use this in a game's `key` function, which hashes a position.

    Args:
        key: The hash so far.
        pile: An array that holds the top card first and is padded with NO_CARD.
        mask: Which bits of each card to include. The default includes all of them, and 15 includes only the rank.

    Returns:
        The new hash.
    """
    for depth in range(len(pile)):
        if pile[depth] == NO_CARD:
            break
        key = (key ^ key >> np.uint64(29) ^ np.uint64(pile[depth] & mask)) * np.uint64(0x9E3779B97F4A7C15)
    return splitmix(key, 0)

"""The rules of Klondike, as stated in docs/klondike.md.

A *run* is a column's face-up cards, and its deepest card is its *base*. A stock or waste card is *within reach* if
turning the stock can bring it to the top of the waste. Sets of cards are bit sets, as in card_sets.py.

`deal`, `legal`, `apply` and `is_hidden` are documented in `solitaire_env.core.game.Game`.
"""

import numpy as np

from solitaire_env.core.bits import has, only, splitmix, without
from solitaire_env.core.cards import (
    ACE,
    CARD_CODES,
    KING,
    NO_CARD,
    PACK,
    card_name,
    card_of,
    find,
    is_pile,
    pop,
    push,
    rank_of,
    suit_of,
)
from solitaire_env.core.game import Option, Table, allow, table_dtype, turn_up
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import TAKES, as_indices, twin_of

PACKS = 1
FIXED_CARDS = 0
CARDS, COLUMNS, STOCK, DEALT_FACE_DOWN = 52, 7, 24, 21

# An action below PLAY moves the card with that index in the sorted pack to a column. The action PLAY + suit moves that
# suit's next card to its foundation.
PLAY = CARDS
ACTIONS = (
    *(f"{card_name(card)} to column" for card in PACK),
    *(f"play {suit}" for suit in ("club", "diamond", "heart", "spade")),
)

OPTIONS = {"draw": Option(3, (3, 1))}
BY_THREES, ONE_BY_ONE = 0, 1
NO_COLUMN = -1

TABLE = table_dtype(
    draw=(),
    stock_size=(),  # The number of cards in the stock and the waste together.
    turned=(),  # How many of those cards are in the waste.
    foundation_sizes=4,
    face_down=COLUMNS,
    run_sizes=COLUMNS,
    runs=(COLUMNS, KING),
    stock=STOCK,  # The waste and then the stock, in the order in which the cards are turned.
)

DEALT_TO = np.array([(row, column) for row in range(COLUMNS) for column in range(row, COLUMNS)])
"""DEALT_TO[place] is the (row, column) to which that card of the deck is dealt. DEALT_FROM is the inverse."""
DEALT_FROM = np.zeros((COLUMNS, COLUMNS), np.int64)
DEALT_FROM[*DEALT_TO.T] = range(len(DEALT_TO))


def _within_reach(draw: int, size: int, turned: int) -> int:
    numbers = {*range(turned, size + 1, draw), *range(draw, size + 1, draw), size}
    return sum(only(number - 1) for number in numbers if number > 0)


REACH = np.array(
    [
        [[_within_reach(draw, size, turned) for turned in range(STOCK + 1)] for size in range(STOCK + 1)]
        for draw in OPTIONS["draw"].choices
    ]
)
"""REACH[table.draw, table.stock_size, table.turned] is the bit set of the stock indices that can be played.

Those are the cards that turning the stock can bring to the top of the waste.
"""


@jitable
def deal(table: Table, deck: np.ndarray) -> None:
    for column in range(COLUMNS):
        table.face_down[column] = column + 1
    turn_up_the_uncovered(table, deck)
    for place in range(STOCK):
        table.stock[place] = turn_up(table, deck, len(DEALT_TO) + place)
    table.stock_size = STOCK


@jitable
def legal(table: Table) -> int:
    reach, tops = cards_within_reach(table), top_cards(table)
    actions = as_indices((reach | bases_that_may_move(table)) & cards_that_a_column_takes(table))
    for suit in range(4):
        card = next_card(table, suit)
        actions |= allow(PLAY + suit, has(reach | tops, card) | can_be_freed(table, card, tops))
    return actions


@jitable
def apply(table: Table, deck: np.ndarray, action: int) -> int:
    card = move_card(table, action)
    turn_up_the_uncovered(table, deck)
    return card


@jitable
def is_hidden(table: Table, place: int) -> bool:
    return place < len(DEALT_TO) and DEALT_TO[place, 0] < table.face_down[DEALT_TO[place, 1]]


# Reading the table


@jitable
def next_card(table: Table, suit: int) -> int:
    """Return the card that a suit's foundation needs next. If the foundation is full, the result is not a real card."""
    return card_of(table.foundation_sizes[suit] + ACE, suit)


@jitable
def card_for(table: Table, action: int) -> int:
    """Return the card that an action moves."""
    return int(PACK[action]) if action < PLAY else next_card(table, action - PLAY)


@jitable
def base_of(table: Table, column: int) -> int:
    """Return the deepest face-up card of a column, or NO_CARD if the column has none."""
    return int(table.runs[column, np.uint8(max(table.run_sizes[column] - 1, 0))])


@jitable
def top_cards(table: Table) -> int:
    cards = 0
    for column in range(COLUMNS):
        cards |= only(table.runs[column, 0])
    return cards


@jitable
def cards_that_a_column_takes(table: Table) -> int:
    cards = 0
    for column in range(COLUMNS):
        cards |= TAKES[np.uint8(table.runs[column, 0])]
    return cards


@jitable
def bases_that_may_move(table: Table) -> int:
    """Return the set that holds each column's deepest face-up card, leaving out a King with no card beneath it."""
    cards = 0
    for column in range(COLUMNS):
        base = base_of(table, column)
        cards |= allow(base, (rank_of(base) != KING) | (table.face_down[column] > 0))
    return cards


@jitable
def can_be_freed(table: Table, card: int, tops: int) -> bool:
    """Return whether a foundation's next card is face up in a column, and the cards on it can move to another column.

    Those cards can move only onto the other card of the same rank and colour, so that card must be among `tops`, the
    columns' top cards.
    """
    is_face_up = (table.unseen[np.uint8(card)] == 0) & (has(stock_cards(table), card) == 0)
    return is_face_up & (has(tops, twin_of(card)) == 1)


@jitable
def column_of(table: Table, card: int) -> int:
    """Return the column in which a card lies face up, or NO_COLUMN."""
    found = NO_COLUMN
    for column in range(COLUMNS):
        depth = rank_of(card) - rank_of(table.runs[column, 0])
        if table.runs[column, np.uint8(min(max(depth, 0), KING - 1))] == card:
            found = column
    return found


@jitable
def first_column_that_takes(table: Table, card: int) -> int:
    found = NO_COLUMN
    for column in range(COLUMNS - 1, -1, -1):
        if has(TAKES[np.uint8(table.runs[column, 0])], card):
            found = column
    return found


@jitable
def places_within_reach(table: Table) -> int:
    return REACH[np.uint8(table.draw), np.uint8(table.stock_size), np.uint8(table.turned)]


@jitable
def cards_within_reach(table: Table) -> int:
    return stock_cards_at(table, places_within_reach(table))


@jitable
def stock_cards_at(table: Table, places: int) -> int:
    cards = 0
    for place in range(STOCK):
        cards |= allow(table.stock[place], has(places, place))
    return cards


@jitable
def stock_cards(table: Table) -> int:
    """Return the set of cards in the stock and the waste."""
    cards = 0
    for place in range(STOCK):
        cards |= only(table.stock[place])
    return without(cards, NO_CARD)


@jitable
def hidden_cards(table: Table) -> int:
    cards = 0
    for card in range(CARD_CODES):
        cards |= allow(card, table.unseen[card])
    return cards


@jitable
def played_cards(table: Table) -> int:
    cards = 0
    for suit in range(4):
        cards |= only(next_card(table, suit)) - only(card_of(ACE, suit))
    return cards


# Moving


@jitable
def move_card(table: Table, action: int) -> int:
    """Make a move, but do not reveal the card that it uncovers. Return the card that was moved."""
    card = card_for(table, action)
    column = column_of(table, card)
    if action < PLAY and column == NO_COLUMN:
        from_stock(table, card)
        to_column(table, first_column_that_takes(table, card), card)
    elif action < PLAY:
        move_top_cards(table, column, table.run_sizes[column])
    elif column == NO_COLUMN:
        from_stock(table, card)
        to_foundation(table, card)
    else:
        move_top_cards(table, column, rank_of(card) - rank_of(table.runs[column, 0]))
        to_foundation(table, from_column(table, column))
    return card


@jitable
def move_top_cards(table: Table, column: int, count: int) -> None:
    if count:
        target = first_column_that_takes(table, table.runs[column, count - 1])
        for depth in range(count - 1, -1, -1):
            to_column(table, target, table.runs[column, depth])
        for _ in range(count):
            from_column(table, column)


@jitable
def turn_up_the_uncovered(table: Table, deck: np.ndarray) -> None:
    for column in range(COLUMNS):
        if (table.run_sizes[column] == 0) & (table.face_down[column] > 0):
            table.face_down[column] -= 1
            to_column(table, column, turn_up(table, deck, DEALT_FROM[table.face_down[column], column]))


@jitable
def from_stock(table: Table, card: int) -> None:
    table.turned = find(table.stock, card)
    table.stock_size -= 1
    pop(table.stock[table.turned :])


@jitable
def from_column(table: Table, column: int) -> int:
    table.run_sizes[column] -= 1
    return pop(table.runs[column])


@jitable
def to_column(table: Table, column: int, card: int) -> None:
    table.run_sizes[column] += 1
    push(table.runs[column], card)


@jitable
def to_foundation(table: Table, card: int) -> None:
    table.foundation_sizes[suit_of(card)] += 1
    table.foundation_cards += 1


# Hashing and validating a table. These functions are not rules, and play never calls them.


STOCK_KEYS = splitmix(np.zeros(1, np.uint64), np.arange(STOCK * CARD_CODES)).reshape(STOCK, CARD_CODES)
BASE_KEYS = splitmix(np.ones(1, np.uint64), np.arange(COLUMNS * CARD_CODES)).reshape(COLUMNS, CARD_CODES)


@jitable
def key(table: Table) -> np.uint64:
    """Hash the position, ignoring the columns' order and which of two same-rank, same-colour cards a card lies on.

    Neither affects the rest of the episode. docs/solver.md explains why.
    """
    total, counts = np.uint64(0), places_within_reach(table)
    for place in range(STOCK):
        total += STOCK_KEYS[place, np.uint8(table.stock[place])]
    for column in range(COLUMNS):
        total += BASE_KEYS[np.uint8(table.face_down[column]), np.uint8(base_of(table, column))]
    for suit in range(4):
        counts = counts << 4 | int(table.foundation_sizes[suit])
    return splitmix(total + splitmix(hidden_cards(table), 0), counts)


@jitable
def is_possible(table: Table) -> bool:
    """Return whether a game state is consistent.

    Each pile must match its recorded size, each column's face-up cards must go down in alternating colours, and every
    card must be in exactly one place.
    """
    if not (is_pile(table.stock, table.stock_size) and 0 <= table.turned <= table.stock_size):
        return False
    cards, count, placed = hidden_cards(table), table.stock_size, 0
    for place in range(table.stock_size):
        cards |= only(table.stock[place])
    for column in range(COLUMNS):
        run, size, face_down = table.runs[column], table.run_sizes[column], table.face_down[column]
        if not (is_pile(run, size) and 0 <= face_down <= (column if size else 0)):
            return False
        for depth in range(size):
            if depth and not has(TAKES[run[depth]], run[depth - 1]):
                return False
            cards |= only(run[depth])
        count += size + face_down
    for suit in range(4):
        if not 0 <= table.foundation_sizes[suit] <= KING:
            return False
        placed += table.foundation_sizes[suit]
    has_every_card = as_indices(cards | played_cards(table)) == only(CARDS) - 1
    return has_every_card and count + placed == CARDS and table.foundation_cards == placed

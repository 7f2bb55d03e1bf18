"""Version 1 of the sparse input features for Klondike's networks.

Each group of inputs is a lookup array of input numbers. A position activates one entry of a group for each item that
the group describes, such as one entry per card. Most groups identify a card by where it is and by the cards it could be
played with, not by its suit, so what the network learns about one card carries over to the others.

A *blocker* is the deepest face-up card of a column that still has face-down cards. A *bridge* is a stock card that a
blocker, or another bridge, could be moved onto. A card's *twin* is the other card of the same rank and colour. A stock
card is *within reach* if turning the stock can bring it to the top of the waste.
"""

import numpy as np

from solitaire_agents.networks.encoder import NO_INPUT, Encoder, Numbering, bands
from solitaire_env.core.bits import has, lowest, only, size_of
from solitaire_env.core.cards import ACE, KING, NO_CARD, card_of, index_of
from solitaire_env.core.game import Table, allow
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.card_sets import CLUBS, DIAMONDS, KINGS, TAKES, twin_of
from solitaire_env.games.klondike.counting import (
    Survey,
    bridges,
    movable_blockers,
    places_after,
    playable_from_stock,
    survey,
)
from solitaire_env.games.klondike.rules import CARDS, COLUMNS, DEALT_FACE_DOWN, STOCK, base_of

# Codes for a card's place. A blocker's code is BOTTOM plus the number of cards beneath it. The five stock codes mean:
# within reach until an earlier stock card is played; within reach for now; within reach after one legal move; and
# one, or two, plays of earlier stock cards away from being the top card of a group of three.
# KIND merges the places into fewer categories, and PAIR numbers the unordered pairs of those categories.
PLAYED, HIDDEN, ON_A_CARD, BOTTOM = range(4)
STAYS_IN_REACH, IN_REACH, A_MOVE_AWAY, ONE_SHORT, TWO_SHORT, PLACES = range(BOTTOM + COLUMNS, BOTTOM + COLUMNS + 6)
KIND = np.array([0, 1, 2, 3, 4, 4, 4, 4, 4, 4, 5, 5, 6, 6, 6], np.uint8)
KINDS = 7
PAIR = np.array([[max(a, b) * (max(a, b) + 1) // 2 + min(a, b) for a in KIND] for b in KIND], np.uint8)
PAIRS = KINDS * (KINDS + 1) // 2
RIVALRY = np.array([0, 1, 0, 0, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3], np.uint8)
"""Maps the place of a card's twin to a category for how the twin competes with the card for a spot in a column."""

# Codes for a card's *route*: the easiest way for it to get a spot in a column. Either a column accepts it now (TAKEN),
# or it first needs one or more stock cards, or hidden cards, to be placed.
TAKEN_TWICE, TAKEN, BY_ONE_IN_REACH, BY_ONE, BY_SEVERAL, BY_TWO_HIDDEN, BY_HIDDEN, BY_FAR_HIDDEN, NO_ROUTE = range(9)
ROUTES = NO_ROUTE + 1

# Codes for what a stock card could be used for.
FOR_FOUNDATION, FOR_BRIDGE, FOR_COLUMN, SOON, LATER_BRIDGE, IDLE, USES = range(7)

RANK, RANKS = bands(0, 3, 6, 9, KING)
# A card's *wait* describes the unplayed lower cards of its suit. It is indexed by how many of them are hidden, how many
# are in the stock, and whether any is a blocker.
WAIT = np.arange(4 * 3 * 2, dtype=np.uint8).reshape(4, 3, 2)
NO_WAIT = WAIT.size
STAGE, STAGES = bands(0, 3, 6, 9, 12, 15, 18)  # The stage of the game, by the number of face-down cards.
MOST_COUNTED = 8

INPUTS = Numbering()
WAITING = INPUTS.group("wait", PLACES, RANKS, NO_WAIT + 1)
ROUTE = INPUTS.group("route", PLACES, RANKS, 4, ROUTES)
TWINS = INPUTS.group("twins", 2 * KING, PAIRS, 2)
STOCK_CARD = INPUTS.group("stock_card", STOCK, USES, 3)
THREE = INPUTS.group("three", USES, USES, USES, 3)
FOUNDATION = INPUTS.group("foundation", KING + 1, 7)
SIZES = INPUTS.group("sizes", DEALT_FACE_DOWN + 1, STOCK // 2 + 1)
COUNTS = INPUTS.group("counts", 7, STAGES, MOST_COUNTED + 1)
ROUTE_SLOTS, TWIN_SLOTS, STOCK_SLOTS, THREE_SLOTS, LAST_SLOTS, SLOTS = np.cumsum(
    [CARDS, CARDS, 2 * KING, STOCK, STOCK // 3, 12]
).tolist()


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    """Write the numbers of the position's active inputs to `out`, and return the number of slots used."""
    seen = survey(table)
    places = memo.reshape(-1)
    find_places(table, seen, places)
    soon = describe_waits(seen, places, out)
    for suit in (CLUBS, DIAMONDS):
        describe_ladder(seen, places, card_of(KING, suit), out)
    describe_stock(table, seen, soon, places, out)
    describe_sizes(table, seen, out[LAST_SLOTS:])
    return SLOTS


@jitable
def find_places(table: Table, seen: Survey, places: np.ndarray) -> None:
    """Write each card's place code to `places`."""
    for card in range(len(table.unseen)):
        places[card] = HIDDEN * has(seen.hidden, card) + ON_A_CARD * has(seen.face_up, card)
    for column in range(COLUMNS):
        places[np.uint8(base_of(table, column))] = BOTTOM + table.face_down[column]
    reach = rules.places_within_reach(table)
    playable = playable_from_stock(seen)
    a_move_away = 0
    lasting = rules.REACH[np.uint8(table.draw), np.uint8(table.stock_size), 0]
    for place in range(table.stock_size):
        a_move_away |= places_after(table, place) * has(playable, int(table.stock[place]))
    for place in range(table.stock_size):
        found = ONE_SHORT if place % 3 == 0 else TWO_SHORT
        found = A_MOVE_AWAY if has(a_move_away, place) else found
        found = IN_REACH if has(reach, place) else found
        places[np.uint8(table.stock[place])] = STAYS_IN_REACH if has(lasting, place) else found


@jitable
def describe_waits(seen: Survey, places: np.ndarray, out: np.ndarray) -> int:
    """Write an input for each unplayed card, describing where the lower cards of its suit are.

    Return the set of cards for which none of those lower cards is hidden.
    """
    soon = 0
    for suit in range(4):
        hidden = in_stock = blocking = 0
        for rank in range(ACE, KING + 1):
            card = card_of(rank, suit)
            wait = NO_WAIT if has(seen.needed, card) else WAIT[min(hidden, 3), min(in_stock, 2), blocking]
            out[index_of(card)] = NO_INPUT if places[card] == PLAYED else WAITING[places[card], RANK[rank], wait]
            soon |= allow(card, hidden == 0)
            hidden = hidden + has(seen.hidden, card)
            in_stock = in_stock + has(seen.stock, card)
            blocking |= has(seen.blockers, card)
    return soon


@jitable
def describe_ladder(seen: Survey, places: np.ndarray, king: int, out: np.ndarray) -> None:
    """Write the inputs for a *ladder*: the two Kings of one colour, the two Queens that go on them, and so on down.

    They say how each card could get a spot in a column (its *route*), and where the two cards of each rank are.
    """
    route = BY_ONE if seen.bottoms & (seen.taken | seen.needed) else BY_HIDDEN if seen.bottoms else NO_ROUTE
    card = king
    for rank in range(KING, ACE - 1, -1):
        route = TAKEN_TWICE if has(seen.taken_twice, card) else TAKEN if has(seen.taken, card) else route
        one, other = places[np.uint8(card)], places[np.uint8(twin_of(card))]
        out[ROUTE_SLOTS + index_of(card)] = route_input(one, other, rank, route)
        out[ROUTE_SLOTS + index_of(twin_of(card))] = route_input(other, one, rank, route)
        pair = index_of(king) - (KING - rank)
        out[TWIN_SLOTS + pair] = TWINS[pair, PAIR[one, other], int(route <= TAKEN)]
        route = route_by(seen, only(card) | only(twin_of(card)), route)
        card = lowest(TAKES[np.uint8(card)])


@jitable
def route_input(place: int, twins_place: int, rank: int, route: int) -> int:
    number = ROUTE[place, RANK[rank], RIVALRY[twins_place], route]
    return NO_INPUT if (place == PLAYED) | (place == ON_A_CARD) else number


@jitable
def route_by(seen: Survey, hosts: int, their_route: int) -> int:
    """Return the code for how a card that goes on one of `hosts` could get a spot in a column.

    `hosts` is the two cards of one rank and colour, neither of which is on top of a column.
    """
    if hosts & seen.stock and their_route <= BY_SEVERAL:
        return BY_SEVERAL if their_route > TAKEN else BY_ONE_IN_REACH if hosts & seen.reach else BY_ONE
    if hosts & seen.hidden:
        return BY_HIDDEN if hosts & ~seen.hidden else BY_TWO_HIDDEN
    return BY_FAR_HIDDEN if hosts & seen.stock and their_route < NO_ROUTE else NO_ROUTE


@jitable
def describe_stock(table: Table, seen: Survey, soon: int, places: np.ndarray, out: np.ndarray) -> None:
    """Write an input for each stock card, and one for each group of three stock cards."""
    bridging = bridges(seen)
    playable_before = 0
    for first in range(0, STOCK, 3):
        uses = (IDLE, IDLE, IDLE)
        shifts = min(playable_before, 2)
        for place in range(first, first + 3):
            card = int(table.stock[place])
            use = use_of(seen, bridging, soon, card)
            reach = has(seen.reach, card) + (places[np.uint8(card)] <= A_MOVE_AWAY)
            out[STOCK_SLOTS + place] = NO_INPUT if card == NO_CARD else STOCK_CARD[place, use, reach]
            uses = (uses[1], uses[2], use)
            playable_before = playable_before + has(playable_from_stock(seen), card)
        out[THREE_SLOTS + first // 3] = THREE[uses][shifts] if first < table.stock_size else NO_INPUT


@jitable
def use_of(seen: Survey, bridging: int, soon: int, card: int) -> int:
    use = LATER_BRIDGE if has(bridging, card) else SOON if has(soon, card) else IDLE
    use = (FOR_BRIDGE if has(bridging, card) else FOR_COLUMN) if has(seen.taken, card) else use
    return FOR_FOUNDATION if has(seen.needed, card) else use


@jitable
def describe_sizes(table: Table, seen: Survey, out: np.ndarray) -> None:
    """Write the inputs for the foundations' sizes, and for several counts over the whole position."""
    sizes = table.foundation_sizes
    face_down = size_of(seen.hidden)
    turning = 0
    for suit in range(4):
        # How far this foundation is ahead of the smaller foundation of the other colour.
        lead = sizes[suit] - min(sizes[suit ^ 1], sizes[suit ^ 2])
        out[suit] = FOUNDATION[sizes[suit], min(max(lead + 1, 0), 6)]
    out[4] = SIZES[face_down, (table.stock_size + 1) // 2]
    for column in range(COLUMNS):
        turning += table.face_down[column] * (table.run_sizes[column] == 0)
    has_a_place = seen.taken | seen.needed
    counts = (
        int(turning),
        size_of(movable_blockers(seen)),
        size_of(seen.blockers),
        size_of(seen.hidden & has_a_place),
        size_of(playable_from_stock(seen)),
        size_of(seen.stock & has_a_place),
        size_of(KINGS & (seen.hidden | seen.stock | seen.blockers)),
    )
    for i in range(len(counts)):
        out[5 + i] = COUNTS[i, STAGE[face_down], min(counts[i], MOST_COUNTED)]


ENCODER = Encoder(INPUTS.groups, SLOTS, write)

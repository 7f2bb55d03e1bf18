"""Version 2 of the sparse input features for Klondike: version 1, plus inputs that say why each blocker cannot move.

A *blocker* is the deepest face-up card of a column that still has face-down cards. Version 1 (encoder_v1.py, which
defines the other terms) has separate inputs for a card's route to a column and its wait for a foundation. But a blocker
is stuck only if both are bad. The cost of that depends on how many cards the blocker covers, and on which cards can be
revealed in the meantime. Version 2 adds inputs for such combinations.
"""

import numpy as np

from solitaire_agents.games.klondike import encoder_v1
from solitaire_agents.games.klondike.encoder_v1 import KIND, KINDS, PAIR, PAIRS, RANK, RANKS, STAGE, STAGES
from solitaire_agents.networks.encoder import Encoder, Numbering, add, bands
from solitaire_env.core.bits import has, only, size_of
from solitaire_env.core.cards import ACE, KING, NO_CARD, card_of, rank_of, suit_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.card_sets import KINGS, hosts_of, twin_of
from solitaire_env.games.klondike.counting import Survey, movable_blockers, survey
from solitaire_env.games.klondike.rules import COLUMNS, base_of, next_card

BENEATH, BENEATHS = bands(0, 1, 2, 4)
LENGTH, LENGTHS = bands(0, 2, 3, 5)
AWAY, AWAYS = bands(0, 1, 2, 3, 5)

INPUTS = Numbering(after=encoder_v1.ENCODER)
HOSTS = INPUTS.group("hosts", BENEATHS, PAIRS, KINDS)
PLAYED_OFF = INPUTS.group("played_off", BENEATHS, AWAYS, 3, LENGTHS)
RUN = INPUTS.group("run", COLUMNS, KING, LENGTHS)
GUESTS = INPUTS.group("guests", RANKS, PAIRS, 2)
NEXT_THREE = INPUTS.group("next_three", KINDS, KINDS, KINDS)
ROOM_FOR_KINGS = INPUTS.group("room_for_kings", 4, 4, 4, 4)
LUCKY_CARDS = INPUTS.group("lucky_cards", STAGES, 7, 4)
SLOTS = 4 * COLUMNS + 6


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    count = encoder_v1.write(table, memo, out)
    seen = survey(table)
    places = memo.reshape(-1)  # encoder_v1.write has just stored each card's place here.
    for column in range(COLUMNS):
        count = add_column(table, seen, places, column, out, count)
    for suit in range(4):
        size = table.foundation_sizes[suit]
        kinds = (
            KIND[places[card_of(min(size + 1, KING), suit)]],
            KIND[places[card_of(min(size + 2, KING), suit)]],
            KIND[places[card_of(min(size + 3, KING), suit)]],
        )
        count = add(out, count, NEXT_THREE[kinds], size < KING)
    return add_counts(table, seen, out, count)


@jitable
def of_the_other_colour(card: int) -> int:
    """Return a card of the same rank and the opposite colour. Flipping a suit's lowest bit changes its colour."""
    return card ^ card_of(0, 1)


@jitable
def cards_before(card: int, first: int) -> int:
    """Return the set of cards from `first` up to, but not including, `card`."""
    return only(card) - only(first)


@jitable
def add_column(table: Table, seen: Survey, places: np.ndarray, column: int, out: np.ndarray, count: int) -> int:
    """Add the inputs for one column, and return the new count.

    They describe its face-up run, where the two cards are that the run could move onto (its *hosts*), where the two
    cards are that could be placed on it (its *guests*), and how far its deepest face-up card is from a foundation.
    """
    base = base_of(table, column)
    top = int(table.runs[column, 0])
    size = table.run_sizes[column]
    beneath = BENEATH[np.uint8(table.face_down[column])]
    length = LENGTH[np.uint8(size)]
    rank = rank_of(base)
    host = of_the_other_colour(base + 1)
    guest = of_the_other_colour(max(top - 1, 0))
    hosts, guests = PAIR[places[host], places[twin_of(host)]], PAIR[places[guest], places[twin_of(guest)]]
    count = add(out, count, HOSTS[beneath, hosts, KIND[places[twin_of(base)]]], (base != NO_CARD) & (rank < KING))
    count = add(out, count, GUESTS[RANK[rank_of(top)], guests, int(has(seen.taken_twice, guest))], rank_of(top) > ACE)
    count = add(out, count, RUN[table.face_down[column], rank - ACE, length], base != NO_CARD)
    earlier = cards_before(base, min(next_card(table, suit_of(base)), base))
    away = AWAY[np.uint8(size_of(earlier))]
    hidden = min(size_of(earlier & seen.hidden), 2)
    return add(out, count, PLAYED_OFF[beneath, away, hidden, length], base != NO_CARD)


@jitable
def add_counts(table: Table, seen: Survey, out: np.ndarray, count: int) -> int:
    empty = 0
    for column in range(COLUMNS):
        empty += (table.run_sizes[column] == 0) & (table.face_down[column] == 0)
    kings = size_of(KINGS & seen.blockers), size_of(KINGS & seen.hidden)
    can_leave = size_of(seen.bottoms & (seen.taken | seen.needed))
    count = add(out, count, ROOM_FOR_KINGS[min(empty, 3), min(can_leave, 3), min(kings[0], 3), min(kings[1], 3)])
    movable = movable_blockers(seen)
    lucky = seen.hidden & (seen.taken | seen.needed | hosts_of(seen.blockers & ~movable))
    hidden = size_of(seen.hidden)
    return add(out, count, LUCKY_CARDS[STAGE[hidden], 6 * size_of(lucky) // max(hidden, 1), min(size_of(movable), 3)])


ENCODER = Encoder(INPUTS.groups, SLOTS + encoder_v1.ENCODER.slots, write)

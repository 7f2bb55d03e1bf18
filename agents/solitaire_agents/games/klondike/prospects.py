"""Estimates what could eventually be done with the visible cards, assuming that no move ever prevents another.

In planning, this is called a relaxation. The result is only an input feature for a network, and proves nothing. Each
`int` here that holds cards is a bit set.
"""

from typing import NamedTuple

from solitaire_env.core.bits import has, lowest, only, without
from solitaire_env.core.game import Table, allow
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.card_sets import EVERY_CARD, KINGS, hosts_of, in_the_other_colour
from solitaire_env.games.klondike.counting import Survey, places_after
from solitaire_env.games.klondike.rules import ONE_BY_ONE, STOCK


class Prospects(NamedTuple):
    at_hand: int
    """The cards that can be reached in the stock, or uncovered in a column."""
    taken: int
    """The cards that some column can be made to accept."""
    played: int
    """The cards that are on a foundation, or can get there."""


@jitable
def next_in_suit(cards: int) -> int:
    return cards << 1


@jitable
def fitting_on(hosts: int) -> int:
    """Return the cards that can be placed on one of `hosts`: one rank lower, and of the opposite colour."""
    return (in_the_other_colour(hosts) >> 1) & EVERY_CARD


@jitable
def as_it_stands(table: Table, seen: Survey) -> Prospects:
    """Return the sets of cards that are available, accepted by a column, and played, before any move is made."""
    on_top = rules.top_cards(table) & EVERY_CARD
    return Prospects(at_hand=seen.reach | on_top, taken=seen.taken, played=rules.played_cards(table))


@jitable
def a_step_further(table: Table, seen: Survey, now: Prospects) -> Prospects:
    """Return the three sets of cards in `now`, enlarged by making every move that they allow."""
    needed = next_in_suit(now.played) | seen.needed
    played = now.played | (needed & now.at_hand)
    moved = now.taken | played

    lying_on_face_up = seen.face_up & ~(seen.blockers | seen.bottoms)
    uncovered = seen.face_up & hosts_of(moved & lying_on_face_up)
    coming_to_a_column = now.at_hand & ((now.taken & seen.stock) | seen.hidden)
    empties_a_column = (moved & seen.bottoms) != 0
    taken = now.taken | fitting_on(uncovered | coming_to_a_column) | (KINGS * empties_a_column)

    at_hand = now.at_hand | uncovered | reach_after_playing(table, moved & now.at_hand)
    return Prospects(at_hand, taken, played)


@jitable
def in_the_end(table: Table, seen: Survey, now: Prospects) -> Prospects:
    """Apply `a_step_further` until the prospects stop growing, and return them."""
    has_grown = True
    while has_grown:
        further = a_step_further(table, seen, now)
        has_grown = further != now
        now = further
    return now


@jitable
def places_from(place: int) -> int:
    """Return the bit set of this stock position and all later ones. A negative number has all its higher bits set."""
    return -only(place)


@jitable
def reach_after_playing(table: Table, cards: int) -> int:
    """Return the stock cards that could come within reach if `cards` were played from the stock.

    Each play uncovers the card before it. The first play also regroups the later cards into new threes. After a second
    play, any later card is assumed to be reachable.
    """
    if table.draw == ONE_BY_ONE:
        return 0
    places = 0
    for place in range(STOCK):
        places |= allow(place, has(cards, table.stock[place]))
    if not places:
        return 0
    first = lowest(places)
    others = without(places, first)
    just_before = places >> 1
    from_the_second = places_from(lowest(others)) if others else 0
    return rules.stock_cards_at(table, just_before | places_after(table, first) | from_the_second) & EVERY_CARD

"""What a Klondike player works out from the table. All sets here are sets of cards.

A run's lowest card is its *base*. A *blocker* is a base that lies on face-down cards, so moving it turns one up.
A *bridge* is a stock card that would take a blocker, or take another bridge.
"""

from typing import NamedTuple

import numpy as np

from solitaire_env.core.bits import has, only, without
from solitaire_env.core.cards import NO_CARD, find, rank_of, suit_of
from solitaire_env.core.game import Table, allow
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike import rules
from solitaire_env.games.klondike.card_sets import ACES, EVERY_CARD, KINGS, TAKES, as_indices, hosts_of, with_twins
from solitaire_env.games.klondike.rules import COLUMNS, PLAY, REACH, base_of, next_card


class Survey(NamedTuple):
    hidden: int
    stock: int
    reach: int
    face_up: int
    blockers: int
    bottoms: int
    """The bases, other than Kings, with nothing beneath them. Moving one empties a column."""
    taken: int
    """The cards that some column takes."""
    taken_twice: int
    needed: int
    """The cards that the foundations take."""


@jitable
def survey(table: Table) -> Survey:
    hidden, stock = rules.hidden_cards(table), rules.stock_cards(table)
    blockers = bottoms = taken = taken_twice = needed = 0
    for column in range(COLUMNS):
        top, base, covers = table.runs[column, 0], base_of(table, column), table.face_down[column] > 0
        takes = 0 if covers & (top == NO_CARD) else TAKES[np.uint8(top)]  # A card may be about to be turned up.
        taken, taken_twice = taken | takes, taken_twice | taken & takes
        blockers, bottoms = blockers | allow(base, covers), bottoms | allow(base, not covers)
    for suit in range(4):
        needed |= only(next_card(table, suit))
    return Survey(
        hidden,
        stock,
        rules.cards_within_reach(table),
        EVERY_CARD & ~(hidden | stock | rules.played_cards(table)),
        blockers & EVERY_CARD,
        bottoms & EVERY_CARD & ~KINGS,
        taken,
        taken_twice,
        needed & EVERY_CARD,
    )


@jitable
def survey_after(table: Table, now: Survey, action: int) -> Survey:
    """What a legal move leaves, before any card is turned up."""
    card = rules.card_for(table, action)
    its_place, place_on_it = KINGS if has(KINGS, card) else with_twins(only(card)), TAKES[np.uint8(card)]
    reach, is_from_stock, is_base = now.reach, has(now.stock, card), has(now.blockers | now.bottoms, card)
    if is_from_stock:
        reach = reach_after(table, find(table.stock, card))
    if action < PLAY:
        closed, opened = its_place, place_on_it * is_from_stock
    else:
        closed, opened = place_on_it * (1 - is_from_stock), its_place * (1 - is_from_stock - is_base)
    opened |= KINGS * has(now.bottoms, card)
    played = allow(card, action >= PLAY)
    return Survey(
        now.hidden,
        without(now.stock, card),
        reach,
        (now.face_up | only(card)) & ~played,
        without(now.blockers, card),
        without(now.bottoms, card),
        now.taken & ~closed | now.taken_twice | opened,
        now.taken_twice & ~closed | now.taken & opened,
        (now.needed ^ played | played << 1) & EVERY_CARD,
    )


@jitable
def places_after(table: Table, place: int) -> int:
    """The stock's places, as they are numbered now, that are within reach once the card in this one has been played."""
    places = REACH[np.uint8(table.draw), np.uint8(table.stock_size - 1), np.uint8(place)]
    before_it = only(place) - 1
    return places & before_it | (places & ~before_it) << 1


@jitable
def reach_after(table: Table, place: int) -> int:
    return rules.stock_cards_at(table, places_after(table, place))


@jitable
def movable_blockers(seen: Survey) -> int:
    uncovered = hosts_of(seen.taken) | ACES  # Or covered by cards that a twin would take.
    return seen.blockers & (seen.taken | seen.needed & uncovered)


@jitable
def playable_from_stock(seen: Survey) -> int:
    return seen.reach & (seen.taken | seen.needed)


@jitable
def chains_from(seen: Survey, cards: int) -> int:
    """The stock cards among `cards`, those that would take one of them, and so on upward."""
    chains, links = 0, cards & seen.stock
    while links:
        chains, links = chains | links, hosts_of(links) & seen.stock
    return chains


@jitable
def bridges(seen: Survey) -> int:
    """Only those to blockers that no column takes yet."""
    return chains_from(seen, hosts_of(seen.blockers & ~seen.taken))


@jitable
def useful_from_stock(seen: Survey) -> int:
    """The cards within reach that can go to a foundation, or to a column as a bridge."""
    return seen.reach & (seen.needed | seen.taken & bridges(seen))


@jitable
def most_face_down(table: Table, blockers: int) -> int:
    """The most cards that one of these blockers lies on."""
    most = 0
    for column in range(COLUMNS):
        most = max(most, int(table.face_down[column]) * has(blockers, base_of(table, column)))
    return most


@jitable
def actions_for(table: Table, cards: int) -> int:
    """The actions that would move one of these cards, legal or not."""
    actions = as_indices(cards)
    for suit in range(4):
        actions |= allow(PLAY + suit, has(cards, next_card(table, suit)))
    return actions


@jitable
def is_unwanted(table: Table, card: int) -> bool:
    """Whether every card that could come to lie on this one can go to its foundation instead."""
    suit, sizes = suit_of(card), table.foundation_sizes
    other_colour, twin = min(sizes[suit ^ 1], sizes[suit ^ 2]), sizes[suit ^ 3]
    return other_colour >= rank_of(card) - 1 or (other_colour >= rank_of(card) - 2 and twin >= rank_of(card) - 3)

"""Facts that a skilled Klondike player works out from the table. The features and the heuristic both use them.

Sets of cards are bit sets, as in card_sets.py. A *run* is a column's face-up cards, and its deepest card is its *base*.
A *blocker* is a base that lies on face-down cards, so moving it reveals a card. A *bridge* is a stock card on which a
blocker, or another bridge, could be placed.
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
    """A summary of a Klondike position. Each field is a set of cards, stored as the bits of an integer."""

    hidden: int
    stock: int
    """The cards in the stock and the waste."""
    reach: int
    """The stock and waste cards that are within reach, which means that turning the stock can bring them to the top."""
    face_up: int
    blockers: int
    bottoms: int
    """The face-up cards, other than Kings, at the very bottom of a column. Moving one empties the column."""
    taken: int
    """The cards that at least one column would accept."""
    taken_twice: int
    """The cards that at least two columns would accept."""
    needed: int
    """The cards that the foundations need next."""


@jitable
def survey(table: Table) -> Survey:
    hidden, stock = rules.hidden_cards(table), rules.stock_cards(table)
    blockers = bottoms = taken = taken_twice = needed = 0
    for column in range(COLUMNS):
        top, base, covers = table.runs[column, 0], base_of(table, column), table.face_down[column] > 0
        # A column whose top card has yet to be revealed accepts nothing.
        takes = 0 if covers & (top == NO_CARD) else TAKES[np.uint8(top)]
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
    """Return the summary of the position after a legal move, before any card that the move uncovers is revealed."""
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
    """Return the set of stock indices that can be turned to the top after the card at index `place` is played.

    The indices refer to the stock as it is now, before that card is removed.
    """
    places = REACH[np.uint8(table.draw), np.uint8(table.stock_size - 1), np.uint8(place)]
    before_it = only(place) - 1
    return places & before_it | (places & ~before_it) << 1


@jitable
def reach_after(table: Table, place: int) -> int:
    return rules.stock_cards_at(table, places_after(table, place))


@jitable
def movable_blockers(seen: Survey) -> int:
    """Return the cards that lie directly on a face-down card and can move now, to a column or a foundation."""
    uncovered = hosts_of(seen.taken) | ACES  # This includes a card whose covering cards can move to its twin.
    return seen.blockers & (seen.taken | seen.needed & uncovered)


@jitable
def playable_from_stock(seen: Survey) -> int:
    return seen.reach & (seen.taken | seen.needed)


@jitable
def chains_from(seen: Survey, cards: int) -> int:
    """Return the stock cards in `cards`, the stock cards on which those could be placed, and so on up the ranks."""
    chains, links = 0, cards & seen.stock
    while links:
        chains, links = chains | links, hosts_of(links) & seen.stock
    return chains


@jitable
def bridges(seen: Survey) -> int:
    """Return the stock cards that could help to move a blocker (a card on a face-down card) that no column accepts.

    These *bridges* are the stock cards on which such a blocker, or another bridge, could be placed.
    """
    return chains_from(seen, hosts_of(seen.blockers & ~seen.taken))


@jitable
def useful_from_stock(seen: Survey) -> int:
    """Return the stock and waste cards that can be played now and would make progress.

    Such a card either goes to a foundation, or goes to a column and helps to uncover a face-down card (see `bridges`).
    """
    return seen.reach & (seen.needed | seen.taken & bridges(seen))


@jitable
def most_face_down(table: Table, blockers: int) -> int:
    """Return the largest number of face-down cards beneath any one card of the set `blockers`."""
    most = 0
    for column in range(COLUMNS):
        most = max(most, int(table.face_down[column]) * has(blockers, base_of(table, column)))
    return most


@jitable
def actions_for(table: Table, cards: int) -> int:
    """Return the set of actions that would move one of these cards, whether or not the actions are legal."""
    actions = as_indices(cards)
    for suit in range(4):
        actions |= allow(PLAY + suit, has(cards, next_card(table, suit)))
    return actions


@jitable
def is_unwanted(table: Table, card: int) -> bool:
    """Return whether every card that might later be placed on this card can go to a foundation instead."""
    suit, sizes = suit_of(card), table.foundation_sizes
    other_colour, twin = min(sizes[suit ^ 1], sizes[suit ^ 2]), sizes[suit ^ 3]
    return other_colour >= rank_of(card) - 1 or (other_colour >= rank_of(card) - 2 and twin >= rank_of(card) - 3)

"""The rules of Eagle Wing, as stated in docs/eagle-wing.md.

    foundations:          [ ] [ ] [ ] [ ]
    wings and body:  [ ] [ ] [ ] [ ] [body] [ ] [ ] [ ] [ ]
    stock and waste:          [ ] [ ]

The *wings* are eight places that each hold one face-up card, and an empty wing is a *gap*. The *body* is a face-down
pile that refills the wings. To *park* is to move the waste's top card into a gap.

`deal`, `legal`, `apply` and `is_hidden` are documented in `solitaire_env.core.game.Game`.
"""

import numpy as np

from solitaire_env.core.bits import has, only, splitmix
from solitaire_env.core.cards import (
    ACE,
    KING,
    NO_CARD,
    PACK,
    card_of,
    find,
    is_card,
    is_pile,
    pop,
    push,
    rank_of,
    suit_of,
)
from solitaire_env.core.game import Option, Table, allow, pile_key, table_dtype, turn_up
from solitaire_env.core.jit import jitable

PACKS = 1
FIXED_CARDS = 0
CARDS, BODY, WINGS, STOCK = 52, 13, 8, 30

DRAW, PARK, PLAY = 0, 1, 2  # The action PLAY + suit moves that suit's next card to its foundation.
ACTIONS = ("draw", "park", "play club", "play diamond", "play heart", "play spade")

OPTIONS = {"refill": Option("required", ("required", "optional")), "redeals": Option(2, range(10))}
REQUIRED, OPTIONAL = 0, 1
GAP = NO_CARD

TABLE = table_dtype(
    refill=(),
    redeals=(),
    redeals_left=(),
    base_rank=(),
    body_size=(),
    body_card=(),  # The body's last card, once it has been turned face up.
    stock_size=(),
    waste_size=(),
    foundation_sizes=4,
    # The card that each foundation needs next. A full foundation needs its own first card, so it accepts nothing.
    needs=4,
    wings=WINGS,
    waste=STOCK + 2,
    stock=STOCK + 2,  # All zeros until the first redeal, because only then has the player seen the stock's order.
)


@jitable
def deal(table: Table, deck: np.ndarray) -> None:
    table.body_size, table.stock_size, table.redeals_left = BODY, STOCK, table.redeals
    base_card = turn_up(table, deck, BODY + WINGS)
    table.base_rank = rank_of(base_card)
    for suit in range(4):
        table.needs[suit] = card_of(table.base_rank, suit)
    to_foundation(table, base_card)
    for wing in range(WINGS):
        table.wings[wing] = turn_up(table, deck, BODY + wing)
        while rank_of(table.wings[wing]) == table.base_rank:
            to_foundation(table, table.wings[wing])
            refill_from_body(table, deck, wing)


@jitable
def legal(table: Table) -> int:
    wings = wing_cards(table)
    has_gap, has_waste = has(wings, GAP) == 1, table.waste_size > 0
    gap_comes_first = has_gap & (table.refill == REQUIRED)
    may_redeal = has_waste & (table.redeals_left > 0) & (not gap_comes_first)
    actions = allow(DRAW, (table.stock_size > 0) | may_redeal) | allow(PARK, has_gap & has_waste)
    playable = wings | only(table.waste[0]) | only(table.body_card)
    for suit in range(4):
        actions |= allow(PLAY + suit, has(playable, int(table.needs[suit])))
    return actions


@jitable
def apply(table: Table, deck: np.ndarray, action: int) -> int:
    if action >= PLAY:
        card = table.needs[action - PLAY]
        take(table, deck, card)
        to_foundation(table, card)
    elif action == PARK:
        card = from_waste(table)
        table.wings[find(table.wings, NO_CARD)] = card
    elif table.stock_size == 0:
        card = NO_CARD
        redeal(table)
    else:
        card = from_stock(table, deck)
        if must_fill_gap(table):
            table.wings[find(table.wings, NO_CARD)] = card
        else:
            push(table.waste, card)
            table.waste_size += 1
    return card


@jitable
def is_hidden(table: Table, place: int) -> bool:
    in_body = table.body_size > 1 and place < table.body_size
    return in_body or (is_first_pass(table) and place >= CARDS - table.stock_size)


@jitable
def wing_cards(table: Table) -> int:
    """Return the bit set of the cards on the wings, the eight face-up places. It includes GAP if a place is empty."""
    cards = 0
    for wing in range(WINGS):
        cards |= only(table.wings[wing])
    return cards


@jitable
def must_fill_gap(table: Table) -> bool:
    return table.body_size <= 1 and table.refill == REQUIRED and find(table.wings, NO_CARD) >= 0


@jitable
def is_first_pass(table: Table) -> bool:
    return table.redeals_left == table.redeals


@jitable
def take(table: Table, deck: np.ndarray, card: int) -> None:
    """Remove a playable card from wherever it lies: the waste, a wing (a face-up place) or the body.

    The body is the face-down pile, and it refills an emptied wing as long as it has at least two cards.
    """
    if card == table.waste[0]:
        from_waste(table)
    elif card == table.body_card:
        table.body_card, table.body_size = NO_CARD, 0
    elif table.body_size > 1:
        refill_from_body(table, deck, find(table.wings, card))
    else:
        table.wings[find(table.wings, card)] = NO_CARD


@jitable
def refill_from_body(table: Table, deck: np.ndarray, wing: int) -> None:
    table.body_size -= 1
    table.wings[wing] = turn_up(table, deck, table.body_size)
    if table.body_size == 1:
        table.body_card = turn_up(table, deck, 0)


@jitable
def from_stock(table: Table, deck: np.ndarray) -> int:
    card = turn_up(table, deck, CARDS - table.stock_size) if is_first_pass(table) else pop(table.stock)
    table.stock_size -= 1
    return card


@jitable
def from_waste(table: Table) -> int:
    table.waste_size -= 1
    return pop(table.waste)


@jitable
def redeal(table: Table) -> None:
    for depth in range(table.waste_size):
        table.stock[table.waste_size - 1 - depth] = table.waste[depth]
        table.waste[depth] = NO_CARD
    table.stock_size, table.waste_size = table.waste_size, 0
    table.redeals_left -= 1


@jitable
def to_foundation(table: Table, card: int) -> None:
    suit = suit_of(card)
    table.needs[suit] = card_of(ACE, suit) if rank_of(card) == KING else card + 1
    table.foundation_sizes[suit] += 1
    table.foundation_cards += 1


# Hashing and validating a table. These functions are not rules, and play never calls them.


@jitable
def key(table: Table) -> np.uint64:
    """Hash the position, ignoring the order of the eight face-up cards (the wings), which does not affect play."""
    counts = int(table.redeals_left) << 16 | int(table.stock_size) << 10 | int(table.body_size) << 6
    counts = (counts | int(table.body_card)) << 4 | int(table.base_rank)
    for suit in range(4):
        counts = counts << 4 | int(table.foundation_sizes[suit])
    return pile_key(pile_key(splitmix(splitmix(wing_cards(table), 0), counts), table.waste), table.stock)


@jitable
def is_possible(table: Table) -> bool:
    """Return whether each pile matches its recorded size, and every card is in exactly one place."""
    seen_stock = 0 if is_first_pass(table) else table.stock_size
    if not (
        is_pile(table.waste, table.waste_size)
        and is_pile(table.stock, seen_stock)
        and 0 <= table.stock_size <= STOCK - table.waste_size
        and 0 <= table.redeals_left <= table.redeals
        and ACE <= table.base_rank <= KING
        and 0 <= table.body_size <= BODY
        and (is_card(table.body_card) if table.body_size == 1 else table.body_card == NO_CARD)
    ):
        return False
    for wing in table.wings:
        if not (is_card(wing) or (wing == GAP and table.body_size <= 1)):
            return False
    placed = 0
    for suit in range(4):
        size = table.foundation_sizes[suit]
        if not 0 <= size <= KING or table.needs[suit] != card_of((table.base_rank + size - ACE) % KING + ACE, suit):
            return False
        placed += size
    for card in PACK:
        is_played = (rank_of(card) - table.base_rank) % KING < table.foundation_sizes[suit_of(card)]
        copies = table.unseen[card] + is_played + (card == table.body_card)
        if copies + copies_in(table.wings, card) + copies_in(table.waste, card) + copies_in(table.stock, card) != 1:
            return False
    return table.foundation_cards == placed


@jitable
def copies_in(places: np.ndarray, card: int) -> int:
    copies = 0
    for other in places:
        copies += other == card
    return copies

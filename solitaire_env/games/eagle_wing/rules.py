"""The rules of Eagle Wing, as docs/eagle-wing.md states them."""

import numpy as np

from solitaire_env.bits import has, splitmix
from solitaire_env.cards import ACE, KING, NO_CARD, card_of, find, pop, push, rank_of, suit_of
from solitaire_env.game import Option, Table, pile_key, table_dtype, turn_up
from solitaire_env.jit import jitable

PACKS = 1
FIXED_CARDS = 0
CARDS, BODY, WINGS, STOCK = 52, 13, 8, 30

DRAW, PARK, PLAY = 0, 1, 2  # PLAY + suit plays that suit's next card.
ACTIONS = ("draw", "park", "play club", "play diamond", "play heart", "play spade")

OPTIONS = {"refill": Option("required", ("required", "optional")), "redeals": Option(2, range(10))}
REQUIRED = 0

TABLE = table_dtype(
    refill=(),
    redeals=(),
    redeals_left=(),
    base_rank=(),
    body_size=(),
    body_card=(),  # The last one, once it is face up.
    stock_size=(),
    waste_size=(),
    foundation_sizes=4,
    needs=4,  # Each foundation's next card. A full one needs its base card, which is nowhere else.
    wings=WINGS,
    waste=STOCK + 2,
    stock=STOCK + 2,  # Blank until a redeal: only then has the player seen its order.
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
    gap, waste = has(wings, NO_CARD), int(table.waste_size > 0)
    may_redeal = waste & int(table.redeals_left > 0) & ~(gap & int(table.refill == REQUIRED))
    actions = (int(table.stock_size > 0) | may_redeal) << DRAW | (gap & waste) << PARK
    playable = wings | 1 << int(table.waste[0]) | 1 << int(table.body_card)
    for suit in range(4):
        actions |= has(playable, int(table.needs[suit])) << PLAY + suit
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
def key(table: Table) -> np.uint64:
    """The wings are interchangeable."""
    counts = int(table.redeals_left) << 16 | int(table.stock_size) << 10 | int(table.body_size) << 6
    counts = (counts | int(table.body_card)) << 4 | int(table.base_rank)
    for suit in range(4):
        counts = counts << 4 | int(table.foundation_sizes[suit])
    return pile_key(pile_key(splitmix(splitmix(wing_cards(table), 0), counts), table.waste), table.stock)


@jitable
def wing_cards(table: Table) -> int:
    """The cards on the wings, as bits. Bit 0 is a gap."""
    cards = 0
    for wing in range(WINGS):
        cards |= 1 << int(table.wings[wing])
    return cards


@jitable
def must_fill_gap(table: Table) -> bool:
    return table.body_size <= 1 and table.refill == REQUIRED and find(table.wings, NO_CARD) >= 0


@jitable
def is_first_pass(table: Table) -> bool:
    return table.redeals_left == table.redeals


@jitable
def take(table: Table, deck: np.ndarray, card: int) -> None:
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

"""The solitaire game Carpet, as an example of adding a game. docs/adding-a-game.md walks through this file.

Twenty cards, the carpet, are dealt face up, and the other 32 are drawn one at a time onto a waste pile. Carpet cards
and the waste's top card may be played to the foundations, which run from Ace to King in suit. The waste's top card may
also fill a gap in the carpet.
"""

from typing import Any

import numpy as np

from solitaire_env.toolkit import (
    ACE,
    KING,
    NO_CARD,
    Layout,
    Notation,
    Option,
    Sheet,
    Spot,
    Table,
    allow,
    card_label,
    card_of,
    find,
    has,
    highest,
    is_card,
    is_pile,
    jitable,
    observation_dtype,
    only,
    pile_key,
    pop,
    push,
    register_game,
    splitmix,
    suit_of,
    table_dtype,
    turn_up,
)  # fmt: skip

ENV_ID = "Solitaire/Carpet-v0"
PACKS, FIXED_CARDS = 1, 0
CARDS, PLACES, STOCK = 52, 20, 32
DRAW, PARK, PLAY = 0, 1, 2  # The action PLAY + suit moves that suit's next card to its foundation.
ACTIONS = ("draw", "park", "play club", "play diamond", "play heart", "play spade")
OPTIONS: dict[str, Option] = {}
TABLE = table_dtype(stock_size=(), waste_size=(), foundation_sizes=4, carpet=PLACES, waste=STOCK)
OBSERVATION = observation_dtype(carpet=(4, KING), waste=(4, KING), foundation_sizes=4, stock_size=())
OBSERVATION_RANGE = (0.0, 1.0)


# The rules


@jitable
def deal(table: Table, deck: np.ndarray) -> None:
    table.stock_size = STOCK
    for place in range(PLACES):
        table.carpet[place] = turn_up(table, deck, place)


@jitable
def legal(table: Table) -> int:
    cards = carpet_cards(table)
    actions = allow(DRAW, table.stock_size > 0) | allow(PARK, has(cards, NO_CARD) & (table.waste_size > 0))
    for suit in range(4):
        actions |= allow(PLAY + suit, has(cards | only(table.waste[0]), needed(table, suit)))
    return actions


@jitable
def apply(table: Table, deck: np.ndarray, action: int) -> int:
    if action == DRAW:
        push(table.waste, turn_up(table, deck, CARDS - table.stock_size))
        table.stock_size -= 1
        table.waste_size += 1
        return table.waste[0]
    card = table.waste[0] if action == PARK else needed(table, action - PLAY)
    if card == table.waste[0]:
        pop(table.waste)
        table.waste_size -= 1
    else:
        table.carpet[find(table.carpet, card)] = NO_CARD
    if action == PARK:
        table.carpet[find(table.carpet, NO_CARD)] = card
    else:
        table.foundation_sizes[action - PLAY] += 1
        table.foundation_cards += 1
    return card


@jitable
def is_hidden(table: Table, place: int) -> bool:
    return place >= CARDS - table.stock_size


@jitable
def needed(table: Table, suit: int) -> int:
    """Return the card that a suit's foundation needs next."""
    return card_of(ACE + int(table.foundation_sizes[suit]), suit)


@jitable
def carpet_cards(table: Table) -> int:
    """Return the bit set of the cards on the carpet. It includes NO_CARD if the carpet has a gap."""
    cards = 0
    for card in table.carpet:
        cards |= only(card)
    return cards


# Observing, hashing, validating and pruning


@jitable
def observe(table: Table, out: Any) -> None:
    """Give each card a slot by its suit, and by how many cards its foundation must take before it."""
    for card in table.carpet:
        if card != NO_CARD:
            out.carpet[suit_of(card), card - needed(table, suit_of(card))] = 1
    for depth in range(table.waste_size):
        card = table.waste[depth]
        out.waste[suit_of(card), card - needed(table, suit_of(card))] = 1 - depth / STOCK
    for suit in range(4):
        out.foundation_sizes[suit] = table.foundation_sizes[suit] / KING
    out.stock_size = table.stock_size / STOCK


@jitable
def key(table: Table) -> np.uint64:
    """Hash the position. The order of the carpet's places does not affect play, so it does not affect the hash."""
    counts = int(table.stock_size)
    for suit in range(4):
        counts = counts << 4 | int(table.foundation_sizes[suit])
    return pile_key(splitmix(splitmix(carpet_cards(table), 0), counts), table.waste)


@jitable
def is_possible(table: Table) -> bool:
    """Return whether every card is in exactly one place. This rejects tables that a user has edited wrongly."""
    if not is_pile(table.waste, table.waste_size) or not 0 <= table.stock_size <= STOCK - table.waste_size:
        return False
    placed = 0
    for suit in range(4):
        placed += table.foundation_sizes[suit]
        for rank in range(ACE, KING + 1):
            copies = table.unseen[card_of(rank, suit)] + (rank <= table.foundation_sizes[suit])
            for card in table.carpet:
                copies += card == card_of(rank, suit)
            for card in table.waste:
                copies += card == card_of(rank, suit)
            if copies != 1 or not 0 <= table.foundation_sizes[suit] <= KING:
                return False
    for card in table.carpet:
        if card != NO_CARD and not is_card(card):
            return False
    return placed == table.foundation_cards


@jitable
def prune(table: Table, legal: int) -> int:
    """Return the legal actions that a search needs to try. Playing to a foundation never hurts, so try only that."""
    return only(highest(legal)) if highest(legal) >= PLAY else legal


# Drawing and describing


def layout(table: Table) -> Layout:
    spots = [Spot("place", place % 5, place // 5, card) for place, card in enumerate(table.carpet)]
    for suit, size in enumerate(table.foundation_sizes.tolist()):
        spots.append(Spot("foundation", 5.5, suit, card_of(size, suit) if size else NO_CARD, size))
    spots += [Spot("stock", 7, 0.5, NO_CARD, table.stock_size), Spot("waste", 7, 2, table.waste[0], table.waste_size)]
    return Layout(spots, landed=next((spot for spot in spots if spot.card == table.last_card != NO_CARD), None))


def describe(table: Table, action: int) -> str:
    if action == DRAW:
        return "draw a card"
    if action == PARK:
        return f"{card_label(table.waste[0])} from the waste to a gap"
    return f"{card_label(needed(table, action - PLAY))} to its foundation"


# Positions as text


def write(table: Table) -> list[Any]:
    tops = [card_of(size, suit) for suit, size in enumerate(table.foundation_sizes.tolist()) if size]
    return [tops, table.carpet, table.waste[: table.waste_size][::-1]]


def read(sheet: Sheet, table: Table) -> None:
    table.foundation_sizes = sheet.foundations("Foundations", ACE)
    table.carpet, waste = sheet.places("Carpet", PLACES), sheet.pile("Waste", STOCK)
    table.waste[: len(waste)], table.waste_size = waste[::-1], len(waste)
    table.foundation_cards, table.stock_size = table.foundation_sizes.sum(), len(sheet.unseen())


NOTATION = Notation(["Foundations", "Carpet", "Waste"], write, read)
register_game(__name__)

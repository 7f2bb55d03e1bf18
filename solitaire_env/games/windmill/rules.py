"""The rules of Windmill, as docs/windmill.md states them."""

import numpy as np

from solitaire_env.bits import has, splitmix
from solitaire_env.cards import ACE, KING, NO_CARD, RANKS, find, pop, push, rank_of
from solitaire_env.game import Option, Table, pile_key, table_dtype, turn_up
from solitaire_env.jit import jitable

PACKS = 2
FIXED_CARDS = 1  # The centre's Ace.
CARDS, SAILS, CORNERS, STOCK = 104, 8, 4, 95

DRAW, PARK, WASTE_TO_CORNER = 0, 1, 2  # WASTE_TO_CORNER + rank plays that rank from the reserve.
CORNER_TO_CENTRE, WASTE_TO_CENTRE, RESERVE_TO_CENTRE = 16, 17, 18
ACTIONS = (
    "draw",
    "park",
    "waste to corner",
    *(f"reserve {rank} to corner" for rank in RANKS),
    "corner to centre",
    "waste to centre",
    "reserve to centre",
)

OPTIONS = {"corner_runs": Option(False, (False, True)), "refill": Option("optional", ("optional", "auto"))}
AUTO = 1

TABLE = table_dtype(
    corner_runs=(),
    refill=(),
    stock_size=(),
    waste_size=(),
    centre_size=(),
    centre_top=(),
    restricted=(),  # One in a row: the centre's next card may not come from a corner.
    reserve=SAILS,
    corner_sizes=CORNERS,
    unseen_ranks=KING + 1,
    waste=STOCK + 1,
    corners=(CORNERS, KING),
)

NO_RANK = 15
CENTRE_NEEDS = np.array([*range(ACE, KING + 1)] * 4 + [NO_RANK], np.uint8)  # By the centre's size.


@jitable
def deal(table: Table, deck: np.ndarray) -> None:
    for rank in range(ACE, KING + 1):
        table.unseen_ranks[rank] = 4 * PACKS
    table.stock_size = CARDS
    to_centre(table, from_stock(table, deck))
    for sail in range(SAILS):
        table.reserve[sail] = from_stock(table, deck)


@jitable
def legal(table: Table) -> int:
    reserve, corners = reserve_ranks(table), corner_needs(table)
    waste, centre = rank_of(table.waste[0]), centre_needs(table)
    corner_tops = corners << 1
    corners &= ~1  # A full corner needs nothing.
    return (
        int(table.stock_size > 0) << DRAW
        | (has(reserve, NO_CARD) & int(waste != NO_CARD)) << PARK
        | has(corners, waste) << WASTE_TO_CORNER
        | (corners & reserve) << WASTE_TO_CORNER
        | (has(corner_tops, centre) & int(not table.restricted)) << CORNER_TO_CENTRE
        | int(waste == centre) << WASTE_TO_CENTRE
        | has(reserve, centre) << RESERVE_TO_CENTRE
    )


@jitable
def apply(table: Table, deck: np.ndarray, action: int) -> int:
    if action == DRAW:
        card = from_stock(table, deck)
        push(table.waste, card)
        table.waste_size += 1
    elif action == PARK:
        card = from_waste(table)
        table.reserve[find(table.reserve, NO_CARD)] = card
    elif action == WASTE_TO_CORNER:
        card = from_waste(table)
        to_corner(table, card)
    elif action == CORNER_TO_CENTRE:
        card = from_corner(table, centre_needs(table))
        to_centre(table, card)
        table.restricted = not table.corner_runs
    elif action == WASTE_TO_CENTRE:
        card = from_waste(table)
        to_centre(table, card)
    elif action == RESERVE_TO_CENTRE:
        card = from_reserve(table, deck, centre_needs(table))
        to_centre(table, card)
    else:
        card = from_reserve(table, deck, action - WASTE_TO_CORNER)
        to_corner(table, card)
    return card


@jitable
def is_hidden(table: Table, place: int) -> bool:
    return place >= CARDS - table.stock_size


@jitable
def key(table: Table) -> np.uint64:
    """Suits play no part, and the sails are interchangeable, as are the corners."""
    reserve = corners = 0
    for sail in range(SAILS):
        reserve += 1 << 4 * rank_of(table.reserve[sail])
    for corner in range(CORNERS):
        corners += 1 << 3 * int(table.corner_sizes[corner])
    counts = int(table.stock_size) << 7 | int(table.centre_size) << 1 | int(table.restricted)
    return pile_key(splitmix(splitmix(reserve, 0), corners << 14 | counts), table.waste, 15)


@jitable
def centre_needs(table: Table) -> int:
    return int(np.int64(CENTRE_NEEDS[np.uint8(table.centre_size)]))


@jitable
def corner_needs(table: Table) -> int:
    """The ranks that the corners need, as bits. Bit 0 is a full corner."""
    ranks = 0
    for corner in range(CORNERS):
        ranks |= 1 << KING - int(table.corner_sizes[corner])
    return ranks


@jitable
def reserve_ranks(table: Table) -> int:
    """The ranks in the reserve, as bits. Bit 0 is a gap."""
    ranks = 0
    for sail in range(SAILS):
        ranks |= 1 << rank_of(table.reserve[sail])
    return ranks


@jitable
def sail_with(table: Table, rank: int) -> int:
    found = 0
    for sail in range(SAILS - 1, -1, -1):
        if rank_of(table.reserve[sail]) == rank:
            found = sail
    return found


@jitable
def from_stock(table: Table, deck: np.ndarray) -> int:
    card = turn_up(table, deck, CARDS - table.stock_size)
    table.unseen_ranks[rank_of(card)] -= 1
    table.stock_size -= 1
    return card


@jitable
def from_waste(table: Table) -> int:
    table.waste_size -= 1
    return pop(table.waste)


@jitable
def from_reserve(table: Table, deck: np.ndarray, rank: int) -> int:
    sail = sail_with(table, rank)
    card = table.reserve[sail]
    if table.refill == AUTO and table.waste_size:
        table.reserve[sail] = from_waste(table)
    elif table.refill == AUTO and table.stock_size:
        table.reserve[sail] = from_stock(table, deck)
    else:
        table.reserve[sail] = NO_CARD
    return card


@jitable
def from_corner(table: Table, rank: int) -> int:
    height = KING - rank
    corner = find(table.corner_sizes, height + 1)
    card = table.corners[corner, height]
    table.corners[corner, height] = NO_CARD
    table.corner_sizes[corner] -= 1
    table.foundation_cards -= 1
    return card


@jitable
def to_corner(table: Table, card: int) -> None:
    height = KING - rank_of(card)
    corner = find(table.corner_sizes, height)
    table.corners[corner, height] = card
    table.corner_sizes[corner] += 1
    table.foundation_cards += 1


@jitable
def to_centre(table: Table, card: int) -> None:
    table.centre_top = card
    table.centre_size += 1
    table.foundation_cards += 1
    table.restricted = False

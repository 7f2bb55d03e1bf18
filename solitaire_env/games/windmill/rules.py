"""The rules of Windmill, as stated in docs/windmill.md.

    corner       sail       corner
                 sail                    stock
    sail  sail  centre  sail  sail
                 sail                    waste
    corner       sail       corner

Each *sail* holds one face-up card, and the eight sails together are the *reserve*. An empty sail is a *gap*, and to
*park* is to move the waste's top card into a gap. The centre and the four corners are the *foundations*. Sets of ranks
are bit sets, as in rank_sets.py.

`deal`, `legal`, `apply` and `is_hidden` are documented in `solitaire_env.core.game.Game`.
"""

import numpy as np

from solitaire_env.core.bits import append_bits, has, only, splitmix, without
from solitaire_env.core.cards import (
    ACE,
    KING,
    NO_CARD,
    RANK_BITS,
    RANKS,
    card_of,
    find,
    is_card,
    is_pile,
    pop,
    push,
    rank_of,
)
from solitaire_env.core.game import Option, Table, allow, pile_key, table_dtype, turn_up
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill.counting import CORNERS, FULL_CENTRE, IN_CENTRE, SAILS, count_in, one
from solitaire_env.games.windmill.rank_sets import one_rank_higher

PACKS = 2
FIXED_CARDS = 1  # The Ace that starts the centre is not shuffled.
CARDS, STOCK = 104, 95

DRAW, PARK, WASTE_TO_CORNER = 0, 1, 2  # The action WASTE_TO_CORNER + rank moves that rank from the reserve to a corner.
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
OPTIONAL, AUTO = 0, 1

TABLE = table_dtype(
    corner_runs=(),
    refill=(),
    stock_size=(),
    waste_size=(),
    centre_size=(),
    centre_top=(),
    restricted=(),  # 1 if the centre's top card came from a corner, and the next card therefore must not.
    reserve=SAILS,
    corner_sizes=CORNERS,
    unseen_ranks=KING + 1,
    waste=STOCK + 1,
    corners=(CORNERS, KING),
)

GAP = FULL = NO_CARD  # In a set of ranks, 0 stands for an empty sail (GAP) or for a full corner's need (FULL).
NO_RANK = 15
CENTRE_NEEDS = np.array([*range(ACE, KING + 1)] * 4 + [NO_RANK], np.uint8)  # Indexed by the centre's size.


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
    reserve, waste_top = reserve_ranks(table), rank_of(table.waste[0])
    corners_take, centre_takes = without(corner_needs(table), FULL), centre_needs(table)
    return (
        allow(DRAW, table.stock_size > 0)
        | allow(PARK, has(reserve, GAP) & (waste_top != NO_CARD))
        | allow(WASTE_TO_CORNER, has(corners_take, waste_top))
        | reserve_to_corner(reserve & corners_take)
        | allow(CORNER_TO_CENTRE, has(corner_tops(table), centre_takes) & (not table.restricted))
        | allow(WASTE_TO_CENTRE, waste_top == centre_takes)
        | allow(RESERVE_TO_CENTRE, has(reserve, centre_takes))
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
def reserve_to_corner(ranks: int) -> int:
    """Return the set of actions that move these ranks from the reserve to a corner foundation."""
    return ranks << WASTE_TO_CORNER


@jitable
def centre_needs(table: Table) -> int:
    return int(np.int64(CENTRE_NEEDS[np.uint8(table.centre_size)]))


@jitable
def corner_needs(table: Table) -> int:
    """Return the set of ranks that the four corner foundations need next. It includes FULL if one is complete."""
    ranks = 0
    for corner in range(CORNERS):
        ranks |= only(KING - table.corner_sizes[corner])
    return ranks


@jitable
def corner_tops(table: Table) -> int:
    """Return the set of ranks on top of the corner foundations. Each is one above the rank that its corner needs."""
    return one_rank_higher(corner_needs(table))


@jitable
def reserve_tally(table: Table) -> int:
    """Return the reserve's cards counted by rank, as a tally (see counting.py). Empty places count as rank GAP."""
    tally = 0
    for sail in range(SAILS):
        tally += one(rank_of(table.reserve[sail]))
    return tally


@jitable
def reserve_ranks(table: Table) -> int:
    """Return the set of ranks in the reserve. It includes GAP if one of the reserve's eight places is empty."""
    ranks = 0
    for sail in range(SAILS):
        ranks |= only(rank_of(table.reserve[sail]))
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


# Hashing and validating a table. These functions are not rules, and play never calls them.


@jitable
def key(table: Table) -> np.uint64:
    """Hash the position, ignoring what does not affect play: suits, and the order of the reserve and the corners."""
    counts = append_bits(corner_size_tally(table), table.stock_size, width=7)
    counts = append_bits(counts, table.centre_size, width=6)
    counts = append_bits(counts, table.restricted, width=1)
    return pile_key(splitmix(splitmix(reserve_tally(table), 0), counts), table.waste, RANK_BITS)


@jitable
def corner_size_tally(table: Table) -> int:
    """Return how many corner foundations have each size, packed into one integer with three bits per size."""
    tally = 0
    for corner in range(CORNERS):
        tally += 1 << 3 * int(table.corner_sizes[corner])
    return tally


@jitable
def is_possible(table: Table) -> bool:
    """Return whether each pile matches its recorded size, and each rank's eight cards are all accounted for."""
    if not (is_pile(table.waste, table.waste_size) and 1 <= table.centre_size <= FULL_CENTRE):
        return False
    on_corners = 0
    for corner in range(CORNERS):
        if not is_pile(table.corners[corner], table.corner_sizes[corner]):
            return False
        on_corners += table.corner_sizes[corner]
    for card in table.reserve:
        if card != NO_CARD and not is_card(card):
            return False
    unseen = 0
    for rank in range(ACE, KING + 1):
        in_stock, on_table = 0, IN_CENTRE[rank, table.centre_size] + count_in(reserve_tally(table), rank)
        for suit in range(4):
            in_stock += table.unseen[card_of(rank, suit)]
        for corner in range(CORNERS):
            on_table += table.corner_sizes[corner] > KING - rank
        for depth in range(table.waste_size):
            on_table += rank_of(table.waste[depth]) == rank
        if in_stock != table.unseen_ranks[rank] or in_stock + on_table != 4 * PACKS:
            return False
        unseen += in_stock
    counts_agree = (
        table.stock_size == unseen <= STOCK - table.waste_size
        and table.foundation_cards == table.centre_size + on_corners
    )
    return counts_agree and 0 <= table.restricted <= 1

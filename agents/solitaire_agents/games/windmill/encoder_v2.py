"""Version 2 of the sparse input features for Windmill: version 1, plus inputs for the plays the next card could start.

Version 1 describes each rank separately, but digging into the waste depends on several ranks together. A *link* is a
rank that a foundation needs before it can take a given card. Version 2 adds how many links are missing for each card,
and how likely the stock is to supply them. A rank is *at hand* if a card of that rank is available to play.
"""

import numpy as np

from solitaire_agents.games.windmill import encoder_v1
from solitaire_agents.games.windmill.encoder_v1 import STAGE, STAGES, band
from solitaire_agents.networks.encoder import Encoder, Numbering, add, bands
from solitaire_env.core.bits import has, only, size_of
from solitaire_env.core.cards import ACE, KING, NO_CARD, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill import rules
from solitaire_env.games.windmill.counting import CORNERS, FULL_CENTRE, count_in
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import GAP

TOP_CARDS, NEXT_RANKS = 6, 3
MISSING, MISSINGS = bands(0, 1, 2, 3, 4, KING)  # The last band means that the foundation can no longer take the card.
ODDS, ODDS_BANDS = bands(0, 1, 3, 5, 7, 10, 14, 20, 28)  # Probabilities, in units of 1/40.
FREE, FREES = bands(0, 1, 2, 3)
IN_RESERVE, ON_A_CORNER, ON_TOP, NEAR_THE_TOP, ONLY_DEEPER, IN_THE_STOCK, SOURCES = range(7)

INPUTS = Numbering(after=encoder_v1.ENCODER)
LINKS = INPUTS.group("links", TOP_CARDS, MISSINGS, MISSINGS, FREES)
CENTRE_NEXT = INPUTS.group("centre_next", SOURCES, SOURCES, SOURCES, 2)
CORNER_NEXT = INPUTS.group("corner_next", SOURCES, SOURCES, SOURCES, 2)
RESERVE_LINKS = INPUTS.group("reserve_links", MISSINGS, MISSINGS, 3, 3)
PLAYABLE_ODDS = INPUTS.group("playable_odds", STAGES, ODDS_BANDS, FREES)
FREEING_ODDS = INPUTS.group("freeing_odds", 2, STAGES, ODDS_BANDS, FREES)
CORNER_RANK = INPUTS.group("corner_rank", CORNERS, KING + 1, 5)
SLOTS = TOP_CARDS + 1 + 2 * CORNERS + rules.SAILS + 3
EVERY_RANK = sum(only(rank) for rank in range(ACE, KING + 1))


@jitable
def write(table: Table, memo: np.ndarray, out: np.ndarray) -> int:
    """Write the position's active inputs to `out`, and return the number of slots used.

    The inputs of version 2 come first, because the number of version 1 inputs varies.
    """
    reserve = rules.reserve_tally(table)
    in_reserve = rules.reserve_ranks(table)
    needs = rules.corner_needs(table)
    free = band(FREE, count_in(reserve, GAP))
    count = add_links(table, reserve, in_reserve, needs, free, out, 0)
    count = add_next_ranks(table, in_reserve, needs, out, count)
    count = add_odds(table, in_reserve, needs, free, out, count)
    return count + encoder_v1.write(table, memo, out[count:])


@jitable
def ranks_above(rank: int, count: int) -> int:
    """Return the bit set of the `count` ranks above `rank`. It may include bits beyond the King."""
    return ((1 << count) - 1) << (rank + 1)


@jitable
def round_the_king(ranks: int) -> int:
    """Wrap the ranks beyond the King round, so that they start again at the Ace."""
    return (ranks | ranks >> KING) & EVERY_RANK


@jitable
def centre_links(table: Table, at_hand: int, rank: int) -> int:
    """Return the set of ranks that the centre needs before `rank` and that are not at hand."""
    wait = int(np.int64(AHEAD[np.uint8(table.centre_size), rank]))
    return round_the_king(ranks_above(table.centre_size % KING, wait)) & ~at_hand


@jitable
def corner_links(needs: int, at_hand: int, rank: int) -> int:
    """Return the set of ranks that the nearest corner needs before `rank` and that are not at hand.

    If every corner is already past `rank`, return the set of all ranks.
    """
    wait = corner_wait(needs, rank)
    return ranks_above(rank, wait) & ~at_hand if wait < KING else EVERY_RANK


@jitable
def add_links(
    table: Table, reserve: int, in_reserve: int, needs: int, free: np.uint8, out: np.ndarray, count: int
) -> int:
    """Add inputs for the number of links missing for each of the waste's top cards, and for each reserve card.

    A *link* is a rank that a foundation needs before it can take the card. For a waste card, the cards above it count
    as available, because they would be moved to the reserve to uncover it.
    """
    tops = rules.corner_tops(table)
    at_hand = in_reserve
    for depth in range(TOP_CARDS):
        rank = rank_of(table.waste[depth])
        to_centre = band(MISSING, size_of(centre_links(table, at_hand | tops, rank)))
        to_corner = band(MISSING, size_of(corner_links(needs, at_hand, rank)))
        count = add(out, count, LINKS[depth, to_centre, to_corner, free], rank != NO_CARD)
        at_hand |= only(rank)
    coarse_stage = band(STAGE, table.stock_size) // 2
    for sail in range(rules.SAILS):
        rank = rank_of(table.reserve[sail])
        to_centre = band(MISSING, size_of(centre_links(table, in_reserve | tops, rank)))
        to_corner = band(MISSING, size_of(corner_links(needs, in_reserve, rank)))
        other_copies = min(count_in(reserve, rank), 3) - 1
        count = add(out, count, RESERVE_LINKS[to_centre, to_corner, other_copies, coarse_stage], rank != GAP)
    return count


@jitable
def source_of(table: Table, in_reserve: int, on_corners: int, near_the_top: int, rank: int) -> int:
    """Return the code of the most accessible place that holds a card of this rank."""
    source = IN_THE_STOCK if table.unseen_ranks[rank] else ONLY_DEEPER
    source = NEAR_THE_TOP if has(near_the_top, rank) else source
    source = ON_A_CORNER if has(on_corners, rank) else source
    source = ON_TOP if rank == rank_of(table.waste[0]) else source
    return IN_RESERVE if has(in_reserve, rank) else source


@jitable
def add_next_ranks(table: Table, in_reserve: int, needs: int, out: np.ndarray, count: int) -> int:
    """Add inputs that say where the next three cards of each foundation could come from."""
    near = only(rank_of(table.waste[1])) | only(rank_of(table.waste[2])) | only(rank_of(table.waste[3]))
    tops = rules.corner_tops(table)
    size = table.centre_size
    sources = (
        source_of(table, in_reserve, tops, near, size % KING + ACE),
        source_of(table, in_reserve, tops, near, (size + 1) % KING + ACE),
        source_of(table, in_reserve, tops, near, (size + 2) % KING + ACE),
    )
    count = add(out, count, CENTRE_NEXT[sources][table.restricted], size < FULL_CENTRE)
    for corner in range(CORNERS):
        rank = KING - table.corner_sizes[corner]
        larger_corners = 0
        for other in range(CORNERS):
            larger_corners += (table.corner_sizes[other], other) > (table.corner_sizes[corner], corner)
        sources = (
            source_of(table, in_reserve, 0, near, rank),
            source_of(table, in_reserve, 0, near, max(rank - 1, 0)),
            source_of(table, in_reserve, 0, near, max(rank - 2, 0)),
        )
        count = add(out, count, CORNER_NEXT[sources][int(rank < NEXT_RANKS)], rank > 0)
        count = add(out, count, CORNER_RANK[larger_corners, rank, size // KING])
    return count


@jitable
def odds_of(table: Table, ranks: int) -> np.uint8:
    """Return the band of the probability that the next card drawn has one of these ranks."""
    cards = 0
    for rank in range(ACE, KING + 1):
        cards += table.unseen_ranks[rank] * has(ranks, rank)
    return band(ODDS, 40 * cards // max(table.stock_size, 1))


@jitable
def if_single(ranks: int) -> int:
    """Return the set if it has exactly one member, and the empty set otherwise."""
    return ranks * (size_of(ranks) == 1)


@jitable
def add_odds(table: Table, in_reserve: int, needs: int, free: np.uint8, out: np.ndarray, count: int) -> int:
    """Add inputs for how likely the next card drawn is to be useful.

    One input is the probability that the card can be played at once. For each of the waste's top two cards, another is
    the probability that the card drawn has the only rank still missing before a foundation can take that waste card.
    """
    stage = band(STAGE, table.stock_size)
    for_the_centre = in_reserve | rules.corner_tops(table)
    playable = 0
    for rank in range(ACE, KING + 1):
        if not (centre_links(table, for_the_centre, rank) and corner_links(needs, in_reserve, rank)):
            playable |= only(rank)
    count = add(out, count, PLAYABLE_ODDS[stage, odds_of(table, playable), free])
    for depth in range(2):
        rank = rank_of(table.waste[depth])
        to_centre = centre_links(table, for_the_centre, rank)
        to_corner = corner_links(needs, in_reserve, rank)
        freeing = if_single(to_centre) | if_single(to_corner)
        count = add(out, count, FREEING_ODDS[depth, stage, odds_of(table, freeing), free], rank != NO_CARD)
    return count


ENCODER = Encoder(INPUTS.groups, SLOTS + encoder_v1.ENCODER.slots, write)

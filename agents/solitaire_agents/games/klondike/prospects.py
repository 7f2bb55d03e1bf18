"""What could ever be done with some cards, if no move spoiled another. All sets here are sets of cards.

Planners call this a relaxation. It is a guess for a network to read, and proves nothing.
"""

from typing import NamedTuple

from solitaire_env.core.bits import has, lowest, only, size_of, without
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
    """Those that a column can be made to take."""
    played: int
    """Those that are on a foundation, or can get there."""


@jitable
def as_it_stands(table: Table, seen: Survey) -> Prospects:
    return Prospects(seen.reach | rules.top_cards(table) & EVERY_CARD, seen.taken, rules.played_cards(table))


@jitable
def a_step_further(table: Table, seen: Survey, now: Prospects) -> Prospects:
    played = now.played | (now.played << 1 | seen.needed) & now.at_hand
    moved = now.taken | played
    uncovered = seen.face_up & hosts_of(moved & seen.face_up & ~(seen.blockers | seen.bottoms))
    hosts = uncovered | now.at_hand & (now.taken & seen.stock | seen.hidden)
    taken = now.taken | in_the_other_colour(hosts) >> 1 & EVERY_CARD | KINGS * (moved & seen.bottoms != 0)
    return Prospects(now.at_hand | uncovered | reach_after_playing(table, moved & now.at_hand), taken, played)


@jitable
def in_the_end(table: Table, seen: Survey, now: Prospects) -> Prospects:
    has_grown = True
    while has_grown:
        further = a_step_further(table, seen, now)
        has_grown, now = further != now, further
    return now


@jitable
def reach_after_playing(table: Table, cards: int) -> int:
    """Each play bares the card before it. The first shifts the later threes, and after a second, any may come up."""
    if table.draw == ONE_BY_ONE:
        return 0
    places = 0
    for place in range(STOCK):
        places |= allow(place, has(cards, table.stock[place]))
    if not places:
        return 0
    from_the_second = -only(lowest(without(places, lowest(places)))) if size_of(places) > 1 else 0
    return rules.stock_cards_at(table, places >> 1 | places_after(table, lowest(places)) | from_the_second) & EVERY_CARD

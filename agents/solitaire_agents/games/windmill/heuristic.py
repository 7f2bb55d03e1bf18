"""A hand-written Windmill strategy that a person could follow. Use the first rule that applies.

1. Play a card to the centre, or else from the waste to a corner.
2. Play a reserve card to a corner. Make an exception if the centre needs that rank very soon, the reserve has no other
   card of that rank, and the top card of the waste could not follow it onto the corner.
3. Move the top card of the waste into a gap in the reserve if that uncovers a playable card, or if you have gaps to
   spare. The number of gaps to keep free is:
   - one for each reserve card of the same rank,
   - plus one if no foundation will need the card soon,
   - plus one if the card is an Ace or a Two, since those block little in the waste,
   - minus one if the card lies on another of the same rank.
4. Draw.
"""

import numpy as np

from solitaire_env.core.bits import has, highest, only, without
from solitaire_env.core.cards import NO_CARD, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.windmill import rules
from solitaire_env.games.windmill.counting import count_in
from solitaire_env.games.windmill.observation import AHEAD, corner_wait
from solitaire_env.games.windmill.rules import CORNER_TO_CENTRE, DRAW, GAP, PARK, WASTE_TO_CORNER

VERY_SOON, SOON = 2, 3


@jitable
def heuristic(table: Table, legal: int, noise: np.uint64) -> int:
    if legal == only(DRAW) or highest(legal) >= CORNER_TO_CENTRE:
        return highest(legal)
    if has(legal, WASTE_TO_CORNER):
        return WASTE_TO_CORNER

    ahead = AHEAD[table.centre_size]
    top = rank_of(table.waste[0])
    reserve = rules.reserve_tally(table)
    corners = rules.corner_needs(table)
    ranks = legal >> WASTE_TO_CORNER  # The ranks that can be played from the reserve to a corner.
    while ranks:
        rank = highest(ranks)
        waste_follows = top != NO_CARD and top == rank - 1
        if ahead[rank] > VERY_SOON or count_in(reserve, rank) > 1 or waste_follows:
            return WASTE_TO_CORNER + rank
        ranks = without(ranks, rank)

    if has(legal, PARK):
        beneath = rank_of(table.waste[1])
        frees_a_card = beneath != NO_CARD and (ahead[beneath] == 0 or has(corners, beneath) == 1)
        is_far = ahead[top] > SOON and corner_wait(corners, top) > SOON
        kept_back = count_in(reserve, top) + is_far + (top <= 2) - (top == beneath)
        if frees_a_card or count_in(reserve, GAP) > kept_back:
            return PARK
    return DRAW if has(legal, DRAW) else highest(legal)

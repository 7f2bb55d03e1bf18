"""A way to play Klondike that a person can follow. Make the first of these moves that you can.

1. A play to a foundation that is safe.
2. A move that turns up a card, from the column with the most face down.
3. A move that lets such a move follow.
4. A bridge to a column, or any card of the stock to its foundation.
5. A move that brings one of those within reach.
6. Any card to its foundation, and then any card of the stock to a column.

Among equals, take the card that is latest in the stock, since that shifts the fewest others.
"""

import numpy as np

from solitaire_agents.games.klondike.pruning import safe_play
from solitaire_env.core.bits import has, highest, without
from solitaire_env.core.cards import find
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.counting import (
    Survey,
    bridges,
    most_face_down,
    movable_blockers,
    survey,
    survey_after,
    useful_from_stock,
)
from solitaire_env.games.klondike.rules import PLAY, card_for


@jitable
def heuristic(table: Table, legal: int, noise: np.uint64) -> int:
    safe = safe_play(table, legal)
    if safe:
        return highest(safe)
    now, best, best_merit = survey(table), highest(legal), (0, 0, -1)
    while legal:
        action = highest(legal)
        found = merit(table, now, action)
        if found > best_merit:
            best, best_merit = action, found
        legal = without(legal, action)
    return best


@jitable
def merit(table: Table, now: Survey, action: int) -> tuple[int, int, int]:
    """Higher is better. The first number is the kind of move, and the others break ties."""
    card, after = card_for(table, action), survey_after(table, now, action)
    place, freed = find(table.stock, card), movable_blockers(after) & ~movable_blockers(now)
    if has(now.blockers, card):
        return 6, most_face_down(table, now.blockers & ~after.blockers), place
    if freed:
        return 5, most_face_down(table, freed), place
    if has(now.stock, card) and (action >= PLAY or has(bridges(now), card)):
        return 4, 0, place
    if useful_from_stock(after) & ~useful_from_stock(now):
        return 3, 0, place
    return 2 if action >= PLAY else has(now.stock, card), 0, place

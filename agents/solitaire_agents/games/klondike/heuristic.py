"""A hand-written Klondike strategy that a person could follow.

If a card can safely go to a foundation, play it. Otherwise, score each legal move with the points below, and play the
move with the highest score. The points were tuned on validation deals.
"""

import numpy as np

from solitaire_agents.games.klondike.pruning import early_emptying, safe_play
from solitaire_env.core.bits import has, highest, size_of, without
from solitaire_env.core.cards import find, rank_of
from solitaire_env.core.game import Table
from solitaire_env.core.jit import jitable
from solitaire_env.games.klondike.counting import (
    Survey,
    bridges,
    is_unwanted,
    most_face_down,
    movable_blockers,
    playable_from_stock,
    survey,
    survey_after,
)
from solitaire_env.games.klondike.rules import PLAY, card_for

TURNS_UP, EACH_FACE_DOWN = 120, 8
PREPARES = 80  # For a move that makes it possible to reveal a card with the next move.
BRIDGE, OTHER_TO_COLUMN = 30, -20  # For a stock card that goes to a column: as a bridge to a blocker, or otherwise.
EACH_RANK = -6  # Per rank of a card that goes to its foundation while it could still be useful in a column.
EACH_GAINED, EACH_LOST = 16, -36  # Per stock card that becomes playable, or stops being playable.
EACH_PLACE = 1  # Per position in the stock. Playing a later card shifts fewer of the other cards.
EMPTIES_EARLY = -60


@jitable
def heuristic(table: Table, legal: int, noise: np.uint64) -> int:
    safe = safe_play(table, legal)
    if safe:
        return highest(safe)
    now = survey(table)
    early = early_emptying(table, legal)
    best = 0
    most = -np.inf
    while legal:
        action = highest(legal)
        total = points(table, now, action) + EMPTIES_EARLY * has(early, action)
        if total > most:
            best, most = action, total
        legal = without(legal, action)
    return best


@jitable
def points(table: Table, now: Survey, action: int) -> int:
    card = card_for(table, action)
    after = survey_after(table, now, action)
    total = 0
    if has(now.blockers, card):
        total += TURNS_UP + EACH_FACE_DOWN * most_face_down(table, now.blockers & ~after.blockers)
    if movable_blockers(after) & ~movable_blockers(now):
        total += PREPARES
    if action >= PLAY and not is_unwanted(table, card):
        total += EACH_RANK * rank_of(card)
    if has(now.stock, card):
        total += EACH_PLACE * find(table.stock, card)
        if action < PLAY:
            total += BRIDGE if has(bridges(now), card) else OTHER_TO_COLUMN
    playable = without(playable_from_stock(now), card)
    still_playable = playable_from_stock(after)
    return total + EACH_GAINED * size_of(still_playable & ~playable) + EACH_LOST * size_of(playable & ~still_playable)

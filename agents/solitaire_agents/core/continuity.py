"""Decides whether one position can follow another in the same episode, from their public game states alone."""

import numpy as np

from solitaire_env.core.cards import CARD_CODES, RANK_BITS
from solitaire_env.core.ruleset import Ruleset, joined

BEAM_WIDTHS = (2, 256)
"""How many candidate positions the search keeps after each move. The narrow search is quick, and usually enough."""


def can_follow(ruleset: Ruleset, earlier: np.ndarray, later: np.ndarray, skip_forced: bool) -> bool:
    """Return whether one legal move, and then only forced moves, can lead from `earlier` to `later`.

    Each is an array of one table. Without `skip_forced`, no forced moves are allowed. The tables do not record the
    moves between them, so this searches the legal moves, and the cards that those moves may have turned up.
    """
    gap = int(later["moves"][0]) - int(earlier["moves"][0])
    if gap < 1 or (gap > 1 and not skip_forced) or (later["unseen"] > earlier["unseen"]).any():
        return False
    return any(_beam_search(ruleset, earlier, later, gap, width) for width in BEAM_WIDTHS)


def _beam_search(ruleset: Ruleset, earlier: np.ndarray, later: np.ndarray, gap: int, width: int) -> bool:
    candidates = _results_of_every_move(ruleset, earlier)
    for _ in range(gap - 1):
        is_forced = np.bitwise_count(ruleset.legal(candidates)) == 1
        has_the_right_cards = (_unseen_by_rank(candidates) >= _unseen_by_rank(later)).all(axis=1)
        candidates = candidates.take(np.flatnonzero(is_forced & has_the_right_cards))
        if not len(candidates):
            return False
        candidates = _results_of_every_move(ruleset, _most_alike(candidates, later, width))
    is_match = (ruleset.keys(candidates) == ruleset.keys(later)) & (candidates["last_action"] == later["last_action"])
    return bool(is_match.any())


def _results_of_every_move(ruleset: Ruleset, tables: np.ndarray) -> np.ndarray:
    rows, actions = ruleset.legal_moves(tables)
    return ruleset.outcomes(tables.take(rows), actions).tables


def _unseen_by_rank(tables: np.ndarray) -> np.ndarray:
    """Count each table's unseen cards by rank.

    Suits are left out because, in a game that ignores them, `Ruleset.outcomes` turns up only one card of each rank, and
    its suit may differ from the real card's.
    """
    return tables["unseen"].reshape(len(tables), -1, RANK_BITS + 1).sum(axis=1)


def _most_alike(candidates: np.ndarray, later: np.ndarray, width: int) -> np.ndarray:
    """Keep the `width` candidates whose piles are in the order most like that of `later`.

    A run of n forced draws can come in n! orders, which are too many to try. But `later` shows the true order: a drawn
    card stays at its height in the waste or, if a redeal has turned the pile over, at least keeps its neighbours.
    """
    if len(candidates) <= width:
        return candidates
    tables = joined([later, candidates])
    arrays = [name for name in tables.dtype.names or () if tables[name].ndim > 1]
    piles = [tables[name] for name in arrays if not name.startswith("unseen")]  # Those fields count cards.
    same_height = np.sum([_shared_base(pile) for pile in piles], axis=0)
    neighbours = np.hstack([_neighbours(pile).reshape(len(tables), -1) for pile in piles])
    same_neighbours = np.isin(neighbours[1:], neighbours[0][neighbours[0] != 0]).sum(axis=1)
    return candidates.take(np.lexsort((-same_neighbours, -same_height))[:width])


def _shared_base(piles: np.ndarray) -> np.ndarray:
    """For each row but the first, count the cards from the bottom up that have the same ranks as in the first row."""
    # A pile is stored with its top card first, and padded with 0. The negative places wrap round into that padding.
    places = np.count_nonzero(piles, axis=-1, keepdims=True) - 1 - np.arange(piles.shape[-1])
    ranks = np.take_along_axis(piles, places, axis=-1) & RANK_BITS
    is_shared = np.logical_and.accumulate((ranks[1:] == ranks[0]) & (ranks[0] != 0), axis=-1)
    return is_shared.reshape(len(is_shared), -1).sum(axis=1)


def _neighbours(piles: np.ndarray) -> np.ndarray:
    """Number each pair of adjacent cards, whichever of the two is on top. A pair with an empty place gets 0."""
    upper, lower = piles[..., :-1].astype(np.int32), piles[..., 1:].astype(np.int32)
    return (np.minimum(upper, lower) * CARD_CODES + np.maximum(upper, lower)) * (upper * lower != 0)

"""The fixed episodes on which a network's outputs are recorded as its *fingerprint*, to notice edits to its class.

Stored fingerprints depend on every detail of this file, so a change to it needs a new format of fingerprint.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from solitaire_env.core.game import is_won
from solitaire_env.core.ruleset import Ruleset, joined

CANDIDATES = 256
EXPLORATION = 0.2
"""In every second candidate episode, this share of the moves is random. All other moves are greedy."""


class Episodes(NamedTuple):
    """Some complete episodes, one after another. Each field has one entry per move."""

    tables: np.ndarray
    actions: np.ndarray
    next_tables: np.ndarray
    starts: np.ndarray
    """Whether the move is the first of its episode."""


def probe_episodes(ruleset: Ruleset) -> Episodes:
    """Return the game's fixed episodes: one won, one lost, and enough more for every action to be legal somewhere.

    They are chosen from `CANDIDATES` episodes, so a result or an action that none of those has is left out.
    """
    game: Any = ruleset.game
    return _chosen_episodes(game, tuple(ruleset.options.items()))


@functools.cache
def _chosen_episodes(game: Any, options: tuple[tuple[str, Any], ...]) -> Episodes:
    ruleset = Ruleset(game.__name__, dict(options))
    deals, before, actions, after = _play_candidates(ruleset)
    won = np.zeros(CANDIDATES, bool)
    won[deals[is_won(after)]] = True
    was_legal = np.zeros((CANDIDATES, ruleset.action_count), bool)
    moves, legal_actions = ruleset.masks(before).nonzero()
    was_legal[deals[moves], legal_actions] = True

    variety = was_legal.sum(axis=1)
    chosen = [int((variety * kind).argmax()) for kind in (won, ~won) if (variety * kind).any()]
    while (gains := (was_legal & ~was_legal[chosen].any(axis=0)).sum(axis=1)).any():
        chosen.append(int(gains.argmax()))

    rows = np.concatenate([np.flatnonzero(deals == deal) for deal in chosen])
    starts = np.diff(deals[rows], prepend=-1) != 0
    return Episodes(before.take(rows), actions[rows], after.take(rows), starts)


def _play_candidates(ruleset: Ruleset) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the deal number, the table before, the action and the table after, for each move of each candidate."""
    rng = np.random.RandomState(0)  # NumPy promises that this generator's numbers never change.
    decks = ruleset.numbered_decks(range(CANDIDATES))
    tables = ruleset.deal(decks)
    steps = []
    while len(deals := np.flatnonzero(ruleset.legal(tables))):
        masks = ruleset.masks(tables)
        explores = (deals % 2 == 1) & (rng.random_sample(len(deals)) < EXPLORATION)
        greedy_order = np.arange(ruleset.action_count)
        preferences = np.where(explores[:, None], rng.random_sample(masks[deals].shape), greedy_order)
        actions = np.where(masks[deals], preferences, -1).argmax(axis=1)
        before = tables.take(deals)
        ruleset.move(tables, decks, deals, actions)
        steps.append((deals, before, actions, tables.take(deals)))
    all_deals, all_before, all_actions, all_after = zip(*steps, strict=True)
    return np.concatenate(all_deals), joined(all_before), np.concatenate(all_actions), joined(all_after)

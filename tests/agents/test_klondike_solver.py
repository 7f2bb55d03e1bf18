"""Checks each shortcut that Klondike's solver relies on, against a search that does not use the shortcut."""

import functools

import numpy as np
import pytest

from helpers import KLONDIKE
from solitaire_agents.core.agent import random
from solitaire_agents.games.klondike import KIT, pruning
from solitaire_agents.search.depth_first import LOST, UNKNOWN, WON
from solitaire_agents.search.solver import Solver
from solitaire_env.core.bits import has, only
from solitaire_env.core.jit import jitable
from solitaire_env.core.registry import find_ruleset
from solitaire_env.games.klondike.counting import is_unwanted
from solitaire_env.games.klondike.rules import PLAY, next_card

DEALS = 1000


@functools.cache
def decided_without_pruning(draw):
    """Return the ruleset, and positions from all stages of random episodes, with their decks and unpruned verdicts."""
    ruleset, rng = find_ruleset(KLONDIKE, {"draw": draw}), np.random.default_rng(0)
    decks = ruleset.numbered_decks(range(DEALS))
    tables, found = ruleset.deal(decks), []
    for moves in range(41):
        if moves % 10 == 0:
            found.append((tables, decks))
        children, parents, _ = ruleset.expand(tables, decks)
        order = rng.permutation(len(parents))
        chosen = order[np.unique(parents[order], return_index=True)[1]]
        tables, decks = children.take(chosen), decks[parents[chosen]]
    tables, decks = map(np.concatenate, zip(*found, strict=True))
    verdicts = Solver(ruleset, 2000, random).solve(tables, decks).verdicts
    assert min((verdicts == WON).sum(), (verdicts == LOST).sum()) > 200
    return ruleset, tables[verdicts != UNKNOWN], decks[verdicts != UNKNOWN], verdicts[verdicts != UNKNOWN]


@pytest.mark.slow
@pytest.mark.parametrize("draw", [3, 1])
def test_the_solver_agrees_with_a_search_that_prunes_nothing(draw):
    ruleset, tables, decks, verdicts = decided_without_pruning(draw)
    assert np.array_equal(KIT.make_solver(ruleset).solve(tables, decks).verdicts, verdicts)


@jitable
def safe_play_from_the_stock_too(table, legal):
    for suit in range(4):
        if has(legal, PLAY + suit) and is_unwanted(table, next_card(table, suit)):
            return only(PLAY + suit)
    return legal


def test_the_usual_safe_play_loses_winnable_positions_by_threes():
    ruleset, tables, decks, verdicts = decided_without_pruning(3)
    hasty = Solver(ruleset, 2000, random, safe_play_from_the_stock_too)
    assert (hasty.solve(tables[verdicts == WON], decks[verdicts == WON]).verdicts == LOST).any()


def test_what_is_lost_one_by_one_is_lost_by_threes():
    ruleset, tables, decks, verdicts = decided_without_pruning(3)
    easier = tables.copy()
    easier["draw"] = pruning.ONE_BY_ONE
    is_lost = Solver(ruleset, 20_000, random, pruning.moves_that_matter).solve(easier, decks).verdicts == LOST
    assert is_lost.sum() > 200
    assert (verdicts[is_lost] == LOST).all()


@pytest.mark.parametrize("draw", [3, 1])
def test_positions_with_one_key_have_moves_to_the_same_keys(draw):
    """By induction, two positions with the same key then have the same result."""
    ruleset, tables, decks, _ = decided_without_pruning(draw)
    tables, decks, merged = tables[::40], decks[::40], 0
    for _ in range(6):
        children, parents, _ = ruleset.expand(tables, decks)
        outcomes, next_keys, columns = [set() for _ in tables], {}, {}
        for parent, key in zip(parents.tolist(), ruleset.keys(children).tolist(), strict=True):
            outcomes[parent].add(key)
        for row, key in enumerate(ruleset.keys(tables).tolist()):
            assert next_keys.setdefault(key, outcomes[row]) == outcomes[row]
            columns.setdefault(key, set()).add(tables["runs"][row].tobytes())
        merged += sum(len(ways) > 1 for ways in columns.values())
        kept = np.argsort(ruleset.keys(children), kind="stable")[:4000]
        tables, decks = children.take(kept), decks[parents[kept]]
    assert merged > 20

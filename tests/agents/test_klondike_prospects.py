import numpy as np
import pytest

from helpers import KLONDIKE
from solitaire_agents.games.klondike.prospects import as_it_stands, in_the_end
from solitaire_env import parse_position
from solitaire_env.core.bits import has
from solitaire_env.core.cards import read_cards
from solitaire_env.core.jit import compiled
from solitaire_env.core.registry import find_ruleset
from solitaire_env.games.klondike.counting import survey


def prospects_of(tables, out):
    for i in range(len(tables)):
        seen = survey(tables[i])
        out[i, 0], out[i, 1], out[i, 2] = in_the_end(tables[i], seen, as_it_stands(tables[i], seen))


def prospects(tables):
    compiled(prospects_of)(tables, out := np.zeros((len(tables), 3), np.int64))
    return out


POSITION = """
Klondike draw=1
Foundations: -
Waste: -
Stock: {} 5C 5D 5H 5S 6C 6D 6H 6S 7C 7D 7H 7S 8C 8D 8H 8S 9C 9D 9H 9S 4C KH QS
Column 1: 2S
Column 2: ?? TH
Column 3: ?? ?? JD
Column 4: ?? ?? ?? 2C
Column 5: ?? ?? ?? ?? 2D
Column 6: ?? ?? ?? ?? ?? 2H
Column 7: ?? ?? ?? ?? ?? ?? JH
"""


@pytest.mark.parametrize(("first", "is_freed"), [("AS", 1), ("JC", 0)])
def test_a_chain_is_followed_from_a_foundation_through_an_empty_column_to_a_blocker(first, is_freed):
    """Playing the Ace and the Two empties a column. The King moves there, then the Queen onto it, then the Jack."""
    ((_, taken, played),) = prospects(np.array([parse_position(POSITION.format(first))]))
    two, jack = read_cards("2S JD")
    assert has(played, two) == has(taken, jack) == is_freed


def test_no_move_that_turns_up_nothing_opens_a_prospect_that_was_missed():
    ruleset, rng = find_ruleset(KLONDIKE, {"draw": 1}), np.random.default_rng(0)
    decks = ruleset.numbered_decks(range(50))
    tables = ruleset.deal(decks)
    for _ in range(20):
        children, parents, _ = ruleset.expand(tables, decks)
        is_quiet = (children["unseen"] == tables["unseen"][parents]).all(axis=1)
        assert not (prospects(children)[:, 2] & ~prospects(tables)[parents, 2])[is_quiet].any()
        chosen = rng.integers(len(children), size=50)
        tables, decks = children.take(chosen), decks[parents[chosen]]

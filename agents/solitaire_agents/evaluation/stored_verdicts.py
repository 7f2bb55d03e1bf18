"""Verdicts that ship with the package, one letter for each of the first test deals, as `solve --json` writes them."""

import json

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals
from solitaire_agents.evaluation.job import FORMAT
from solitaire_agents.evaluation.winnability import LETTERS, Winnability
from solitaire_agents.games import kit_for
from solitaire_env.core.files import check_format
from solitaire_env.core.registry import GAMES
from solitaire_env.core.ruleset import Ruleset


def stored_bound(ruleset: Ruleset, deals: Deals) -> Winnability | None:
    folder = kit_for(ruleset).pretrained
    for path in sorted(folder.glob("verdicts*.json")) if folder else ():
        stored = json.loads(path.read_text("utf-8"))
        check_format(path, stored["format"], FORMAT)
        letters = stored["verdicts"]
        solved = GAMES.get(stored["env"])
        is_same_game = solved is not None and ruleset.follows(solved) and stored["rules"] == ruleset.options
        if is_same_game and all(isinstance(deal, int) and deal < len(letters) for deal in deals.items):
            bound = Winnability(ruleset, deals, stored["budget"])
            bound._add(0, np.array([LETTERS.index(letters[deal]) for deal in deals.items]))
            return bound
    return None

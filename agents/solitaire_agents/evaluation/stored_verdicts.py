"""Verdicts that ship with the package, one letter for each of the first test deals, as `solve --json` writes them."""

import json

import numpy as np

from solitaire_agents.evaluation.deals import Deals
from solitaire_agents.evaluation.job import FORMAT
from solitaire_agents.evaluation.winnability import LETTERS, Winnability
from solitaire_agents.networks.weights import shipped_file
from solitaire_env.files import check_format
from solitaire_env.ruleset import Ruleset


def stored_bound(ruleset: Ruleset, deals: Deals) -> Winnability | None:
    path = shipped_file(ruleset, "verdicts.json")
    if path is None:
        return None
    stored = json.loads(path.read_text("utf-8"))
    check_format(path, stored["format"], FORMAT)
    letters = stored["verdicts"]
    if stored["rules"] != ruleset.options or not all(
        isinstance(deal, int) and deal < len(letters) for deal in deals.items
    ):
        return None
    bound = Winnability(ruleset, deals, stored["budget"])
    bound._add(0, np.array([LETTERS.index(letters[deal]) for deal in deals.items]))
    return bound

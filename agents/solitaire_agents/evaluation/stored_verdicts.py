"""Verdicts that ship with the package, one letter for each of the first test deals.

`python -m solitaire_agents.evaluation.stored_verdicts GAME COUNT FILE` makes such a file.
"""

import json
import sys

import numpy as np

from solitaire_agents.evaluation.deals import Deals
from solitaire_agents.evaluation.job import FORMAT, write_json
from solitaire_agents.evaluation.solving import solve
from solitaire_agents.evaluation.winnability import Winnability
from solitaire_agents.networks.weights import shipped_file
from solitaire_env.files import check_format, check_new_files
from solitaire_env.ruleset import Ruleset

LETTERS = "LW?"  # In the order of the verdicts' numbers.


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


def store_verdicts(game: str, count: str, path: str) -> None:
    check_new_files(path)
    bound = solve(game, int(count), progress=True)
    write_json(path, bound.as_json() | {"verdicts": "".join(LETTERS[code] for code in bound.won + 2 * bound.unknown)})
    print(f"{bound}\n{bound.seconds / int(count):.3f} s of one core a deal")


if __name__ == "__main__":
    store_verdicts(*sys.argv[1:])

"""A policy that plays Klondike from a text prompt alone, as a language model would.

Run it with `python examples/text_policy.py [DEALS]`.
"""

import sys

import numpy as np

from solitaire_agents import Agent, evaluate
from solitaire_env import describe_move, position_text


def answer(prompt):
    """Return the number of the chosen move, as text. Replace this function with a call to your language model.

    This stand-in prefers a move from a column that has face-down cards, and then a move to a foundation.
    """
    position, _, choices = prompt.partition("Which move? Answer with its number.\n")
    covering = [line.split(":")[0].lower() for line in position.splitlines() if "??" in line]
    moves = [line.split(". ") for line in choices.splitlines()]
    return max(
        moves, key=lambda move: (any(f"from {column}" in move[1] for column in covering), "foundation" in move[1])
    )[0]


class TextPolicy(Agent):
    def act(self, positions):
        actions = []
        for table, mask in zip(positions.tables, positions.masks, strict=True):
            legal = np.flatnonzero(mask)
            choices = "".join(f"{number}. {describe_move(table, action)}\n" for number, action in enumerate(legal, 1))
            actions.append(
                legal[int(answer(f"{position_text(table)}\nWhich move? Answer with its number.\n{choices}")) - 1]
            )
        return np.array(actions)


report = evaluate(
    "klondike", {"greedy": "greedy", "text": TextPolicy()}, int(sys.argv[1]) if len(sys.argv) > 1 else 200
)
print(report)

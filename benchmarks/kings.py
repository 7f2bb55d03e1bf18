"""Measure how much Windmill's `ppo` agent loses if it must play the first four Kings to the corners immediately.

Usage: python benchmarks/kings.py
"""

from collections import Counter

import numpy as np

from solitaire_agents import Agent, evaluate, load_agent

KING, WASTE_TO_CORNER, RESERVE_KING_TO_CORNER = 13, 2, 15


class KingsAtOnce(Agent):
    def __init__(self):
        self.ppo = load_agent("ppo", "windmill")
        self.placed = Counter()

    def act(self, positions):
        actions = self.ppo.act(positions)
        from_reserve = positions.masks[:, RESERVE_KING_TO_CORNER]
        from_waste = positions.masks[:, WASTE_TO_CORNER] & (positions.tables["waste"][:, 0] % 16 == KING)
        for row in np.flatnonzero(from_reserve | from_waste):
            if self.placed[positions.games[row]] < 4:
                self.placed[positions.games[row]] += 1
                actions[row] = WASTE_TO_CORNER if from_waste[row] else RESERVE_KING_TO_CORNER
        return actions


if __name__ == "__main__":
    print(evaluate("windmill", {"ppo": "ppo", "Kings at once": KingsAtOnce()}, 10_000, "validation"))

"""Improves a trained network by looking ahead in batches: `python examples/lookahead.py [DEALS]`.

Each legal move is tried on the same samples of the unseen cards, and the network then plays every sample to its end.
"""

import sys

import numpy as np

from solitaire_agents import Agent, Positions, evaluate, load_agent
from solitaire_env import SimulatorBatch

ENV_ID = "Solitaire/Windmill-v0"


class Lookahead(Agent):
    chunk_size = 16

    def __init__(self, network, samples=24, last_cards=25, margin=2.0):
        """It looks ahead once the stock is down to `last_cards`, and overrules the network for `margin` more cards."""
        self.network, self.samples, self.last_cards, self.margin = network, samples, last_cards, margin

    def act(self, positions: Positions) -> np.ndarray:
        actions = self.network.act(positions)
        rows = np.flatnonzero((positions.masks.sum(axis=1) > 1) & (positions.tables["stock_size"] <= self.last_cards))
        if len(rows):
            games = SimulatorBatch.sample(positions.tables[rows], np.random.default_rng(positions.noise), self.samples)
            children, parents, moves = games.expand()
            scores = np.where(positions.masks[rows], 0.0, -np.inf)
            np.add.at(scores, (parents // self.samples, moves), self.play_out(children) / self.samples)
            scores[np.arange(len(rows)), actions[rows]] += self.margin
            actions[rows] = scores.argmax(axis=1)
        return actions

    def play_out(self, games: SimulatorBatch) -> np.ndarray:
        """The cards that the network places in each game."""
        cards, rows = games.foundation_cards, np.arange(len(games))
        while len(games):
            games.step(self.network.act(Positions(games.tables, np.zeros(len(games), np.uint64), rows)))
            cards[rows], goes_on = games.foundation_cards, ~games.ended
            games, rows = games[goes_on], rows[goes_on]
        return cards


if __name__ == "__main__":
    network, deals = load_agent("ppo-v0", ENV_ID), int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(evaluate(ENV_ID, {"network": network, "lookahead": Lookahead(network)}, deals, progress=True))

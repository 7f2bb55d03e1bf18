"""Improve a trained network by looking ahead with batched simulations, and compare it with the network alone.

Run it with `python examples/lookahead.py [DEALS]`. The agent samples several shuffles of the unseen cards, tries each
legal move on every sample, and lets the network play each sample to its end.
"""

import sys

import numpy as np

from solitaire_agents import Agent, Positions, evaluate, load_agent
from solitaire_env import SimulatorBatch

ENV_ID = "Solitaire/Windmill-v0"


class Lookahead(Agent):
    chunk_size = 16

    def __init__(self, network, samples=24, last_cards=25, margin=2.0):
        """Wrap the agent `network`, and look ahead once the stock has at most `last_cards` cards left.

        Each move is tried on `samples` shuffles. The network's own move is overruled only by a move that puts at least
        `margin` more cards on the foundations, on average.
        """
        self.network, self.samples, self.last_cards, self.margin = network, samples, last_cards, margin

    def act(self, positions: Positions) -> np.ndarray:
        actions = self.network.act(positions)
        # Look ahead only where there is a choice, late in the episode.
        rows = np.flatnonzero((positions.masks.sum(axis=1) > 1) & (positions.tables["stock_size"] <= self.last_cards))
        if len(rows):
            games = SimulatorBatch.sample(positions.tables[rows], np.random.default_rng(positions.noise), self.samples)
            # Make every legal move on every sample. `parents` says which sample each child came from.
            children, parents, moves = games.expand()
            scores = np.where(positions.masks[rows], 0.0, -np.inf)
            # A move's score is its mean result over the samples.
            np.add.at(scores, (parents // self.samples, moves), self.play_out(children) / self.samples)
            scores[np.arange(len(rows)), actions[rows]] += self.margin
            actions[rows] = scores.argmax(axis=1)
        return actions

    def play_out(self, games: SimulatorBatch) -> np.ndarray:
        """Let the network finish every simulated episode, and return the number of foundation cards in each."""
        cards, rows = games.foundation_cards, np.arange(len(games))
        while len(games):
            games.step(self.network.act(Positions(games.tables, np.zeros(len(games), np.uint64), rows)))
            cards[rows], goes_on = games.foundation_cards, ~games.ended
            games, rows = games[goes_on], rows[goes_on]
        return cards


if __name__ == "__main__":
    network, deals = load_agent("ppo-v0", ENV_ID), int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print(evaluate(ENV_ID, {"network": network, "lookahead": Lookahead(network)}, deals, progress=True))

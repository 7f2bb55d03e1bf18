"""Monte Carlo tree search for Windmill, compared with the greedy agent.

Run it with `python examples/mcts.py [DEALS]`. Each round of simulations shuffles the unseen cards again, so the search
never learns where a hidden card really is.
"""

import math
import sys
from collections import defaultdict

import numpy as np

from solitaire_agents import Agent, Positions, evaluate
from solitaire_env import Simulator


def search(table, rng, simulations=200, exploration=4.0, expand_after=30):
    """Return the action whose simulations put the most cards on the foundations, on average."""
    root = Simulator.sample(table, rng)
    actions = root.legal_actions()
    if len(actions) == 1:
        return actions[0]
    # placed[position][action] lists the final number of foundation cards in each simulation that took that action.
    placed = defaultdict(lambda: defaultdict(list))

    def ucb(results, visits):
        return sum(results) / len(results) + exploration * math.sqrt(math.log(visits) / len(results))

    for _ in range(simulations // len(actions)):
        sample = Simulator.sample(table, rng)
        for first in actions:  # Try every first move on the same shuffle, so that their luck is the same.
            game, path = sample.copy(), [placed[root.key()][first]]
            game.step(first)
            while len(path[-1]) > expand_after and (legal := game.legal_actions()):
                tried = placed[game.key()]
                untried = [action for action in legal if not tried[action]]
                visits = sum(map(len, tried.values()))
                action = untried[-1] if untried else max(legal, key=lambda a: ucb(tried[a], visits))
                path.append(tried[action])
                game.step(action)
            cards = game.playout()
            for results in path:
                results.append(cards)
    return max(reversed(actions), key=lambda action: np.mean(placed[root.key()][action]))


class TreeSearch(Agent):
    chunk_size = 1

    def act(self, positions: Positions) -> np.ndarray:
        pairs = zip(positions.tables, positions.noise, strict=True)
        return np.array([search(table, np.random.default_rng(noise)) for table, noise in pairs])


if __name__ == "__main__":
    deals = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print(evaluate("Solitaire/Windmill-v0", {"greedy": "greedy", "mcts": TreeSearch()}, deals, progress=True))

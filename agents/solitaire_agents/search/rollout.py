"""The rollout agent: flat Monte Carlo over a base policy, for any game."""

from collections.abc import Callable

import numpy as np

from solitaire_agents.agent import Agent, Positions, best_actions
from solitaire_env.bits import has, highest, is_single, splitmix
from solitaire_env.engine import is_won, move, play_out, sample_deck
from solitaire_env.game import Game
from solitaire_env.jit import UNBOUND, generic

game: Game = UNBOUND

WIN_BONUS = 50
"""In cards. The cards placed break ties, and guide play while no sample is won."""


class RolloutAgent(Agent):
    chunk_size = 8
    thread_safe = True

    def __init__(self, base_policy: Callable[..., int], samples: int = 64) -> None:
        self.base_policy, self.samples = base_policy, samples

    def act(self, positions: Positions) -> np.ndarray:
        ruleset = positions.ruleset
        scores = np.zeros((len(positions.tables), ruleset.action_count), np.int64)
        scratch = ruleset.blank.copy(), np.zeros((2, ruleset.cards), np.int8)
        kernel = ruleset.kernel(score_actions, policy=self.base_policy)
        kernel(positions.tables, positions.noise, self.samples, *scratch, scores)
        return best_actions(scores)


@generic
def score_actions(
    tables: np.ndarray, noise: np.ndarray, samples: int, trial: np.ndarray, decks: np.ndarray, scores: np.ndarray
) -> None:
    """Play every legal action out on the same samples of the unseen cards. Only legal actions score above 0."""
    deck, no_record = decks[0], decks[0, :0]
    for i in range(len(tables)):
        legal = game.legal(tables[i])
        if is_single(legal):
            scores[i, highest(legal)] = 1
            continue
        for sample in range(samples):
            seed = splitmix(noise[i], sample)
            sample_deck(tables[i], deck, decks[1], seed)
            for action in range(len(game.ACTIONS)):
                if has(legal, action):
                    trial[0] = tables[i]
                    move(trial[0], deck, action)
                    play_out(trial[0], deck, seed, no_record)
                    scores[i, action] += 1 + trial[0].foundation_cards + WIN_BONUS * is_won(trial[0])

"""The `rollout` agent, a Monte Carlo player for any game.

It samples orders of the hidden cards, plays each legal action followed by a base policy to the end of the episode, and
chooses the action with the best mean score. All the actions are compared on the same samples.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from solitaire_agents.core.agent import Agent, Positions, check_positions
from solitaire_env.core.bits import has, is_single, splitmix, without
from solitaire_env.core.engine import move, play_out, sample_deck
from solitaire_env.core.game import Game, Table, is_won
from solitaire_env.core.jit import UNBOUND, generic, jitable
from solitaire_env.core.ruleset import ruleset_of

game: Game = UNBOUND
policy: Any = UNBOUND

WIN_BONUS = 30
"""The score for a win, added to the number of cards on the foundations. The cards guide play when no sample wins."""
ROUND = 24
"""The number of samples per round. After each round, the actions that clearly trail the leader are dropped."""
STANDARD_ERRORS = 1.3
"""An action is dropped when it trails the leader by this many standard errors."""


class RolloutAgent(Agent):
    chunk_size = 8
    thread_safe = True

    def __init__(self, base_policy: Callable[..., int], most_samples: int = 10 * ROUND) -> None:
        self.base_policy, self.most_samples = base_policy, most_samples

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        ruleset = ruleset_of(positions.tables)
        actions = np.empty(len(positions.tables), np.int64)
        scores = np.zeros((ruleset.action_count, self.most_samples), np.int64)
        scratch = ruleset.blank.copy(), np.zeros((2, ruleset.cards), np.int8), scores
        ruleset.kernel(race_tables, policy=self.base_policy)(positions.tables, positions.noise, *scratch, actions)
        return actions


@generic
def race_tables(
    tables: np.ndarray,
    noise: np.ndarray,
    played: np.ndarray,
    decks: np.ndarray,
    scores: np.ndarray,
    actions: np.ndarray,
) -> None:
    for i in range(len(tables)):
        actions[i] = race(tables[i], noise[i], played, decks, scores)


@generic
def race(table: Table, noise: np.uint64, played: np.ndarray, decks: np.ndarray, scores: np.ndarray) -> int:
    """Return the best action for one table, sampling until one action remains or the samples run out."""
    deck = decks[0]
    no_record = decks[0, :0]
    running = game.legal(table)
    leader = int(policy(table, running, noise))  # The base policy's choice wins ties.
    samples = 0
    while samples < scores.shape[1] and not is_single(running):
        seed = splitmix(noise, samples)
        sample_deck(table, deck, decks[1], seed)
        for action in range(len(scores)):
            if has(running, action):
                played[0] = table
                move(played[0], deck, action)
                play_out(played[0], deck, seed, no_record)
                scores[action, samples] = played[0].foundation_cards + WIN_BONUS * is_won(played[0])
        samples += 1
        if samples % ROUND == 0:
            for action in range(len(scores)):
                if has(running, action) and lead(scores, action, leader, samples) > 0:
                    leader = action
            for action in range(len(scores)):
                if action != leader and lead(scores, action, leader, samples) <= -STANDARD_ERRORS:
                    running = without(running, action)
    return leader


@jitable
def lead(scores: np.ndarray, action: int, other: int, samples: int) -> float:
    """Return by how many standard errors `action` scores higher than `other`.

    If the two scored the same on every sample, return minus infinity, so that `action` is dropped as redundant.
    """
    total = squares = 0
    for sample in range(samples):
        difference = scores[action, sample] - scores[other, sample]
        total = total + difference
        squares = squares + difference * difference
    return total / np.sqrt(squares) if squares else -np.inf

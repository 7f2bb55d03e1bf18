"""Eagle Wing's expert agent.

It plays every card as soon as it can until the body (the face-down pile that refills gaps) is down to its last card.
From then on, almost no card is still hidden, so it chooses its moves with the solver.
"""

import numpy as np

from solitaire_agents.core.agent import Agent, CompiledAgent, Positions, best_actions, check_positions
from solitaire_agents.games.eagle_wing.solver import EagleWingSolver
from solitaire_agents.search.depth_first import WON
from solitaire_env.core.bits import splitmix
from solitaire_env.core.engine import greedy
from solitaire_env.core.ruleset import ruleset_of
from solitaire_env.games import eagle_wing

SAMPLES, ADVICE_SAMPLES = 32, 1000
ADVICE_TABLES = 4  # Tables per batch. It is small because each sample needs memory for a whole solution.


class EagleWingExpert(Agent):
    env_id = eagle_wing.ENV_ID
    chunk_size = 4096
    thread_safe = True

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        tables = positions.tables
        actions = CompiledAgent(greedy).act(positions)
        endgames = np.flatnonzero(tables["body_size"] <= 1)
        endgames = endgames[ruleset_of(tables).masks(tables.take(endgames)).sum(axis=1) > 1]
        if len(endgames):
            shares = _winnable_shares(tables.take(endgames), positions.noise[endgames], SAMPLES)
            actions[endgames] = best_actions(np.nan_to_num(shares, nan=-1))
        return actions

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """Return the win probability after each action, with one row per table and NaN for illegal actions.

        In practice this agent wins every winnable deal. So an action's win probability is the share of sampled orders
        of the hidden cards that the solver can win after that action.
        """
        chunks = (tables[start : start + ADVICE_TABLES] for start in range(0, len(tables), ADVICE_TABLES))
        return np.concatenate(
            [_winnable_shares(chunk, np.zeros(len(chunk), np.uint64), ADVICE_SAMPLES) for chunk in chunks]
        )


def _winnable_shares(tables: np.ndarray, noise: np.ndarray, most_samples: int) -> np.ndarray:
    """Return the share of sampled card orders that are winnable after each action, with NaN for illegal actions.

    All the actions use the same samples. If at most one card is unseen, a single sample gives the exact answer. That is
    nearly always so once the body (the face-down pile that refills gaps) is down to its last card.
    """
    ruleset = ruleset_of(tables)
    masks = ruleset.masks(tables)
    samples = np.where(tables["unseen"].sum(axis=1) > 1, most_samples, 1)
    masks[ruleset.legal(tables) == 0] = False
    games, actions, sample = np.nonzero(masks[:, :, None] & (np.arange(most_samples) < samples[:, None, None]))
    sampled = tables.take(games)
    decks = ruleset.sampled_decks(sampled, np.asarray(splitmix(noise[games], sample)))
    ruleset.move(sampled, decks, np.arange(len(games)), actions.copy())
    wins = np.where(masks, 0, np.nan)
    np.add.at(wins, (games, actions), EagleWingSolver(ruleset).solve(sampled, decks).verdicts == WON)
    return wins / samples[:, None]

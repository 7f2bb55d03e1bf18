"""Eagle Wing's expert: play at once until the body opens, and then solve what is left."""

import numpy as np

from solitaire_agents.core.agent import Agent, CompiledAgent, Positions, best_actions
from solitaire_agents.games.eagle_wing.solver import EagleWingSolver
from solitaire_agents.search.depth_first import WON
from solitaire_env.core.bits import splitmix
from solitaire_env.core.engine import greedy
from solitaire_env.core.ruleset import ruleset_of
from solitaire_env.games import eagle_wing

SAMPLES, ADVICE_SAMPLES = 32, 1000
ADVICE_TABLES = 4  # At a time: each sample needs room for a line of moves.


class EagleWingExpert(Agent):
    env_id = eagle_wing.ENV_ID
    chunk_size = 4096
    thread_safe = True

    def act(self, positions: Positions) -> np.ndarray:
        tables = positions.tables
        actions = CompiledAgent(greedy).act(positions)
        endgames = np.flatnonzero(tables["body_size"] <= 1)
        endgames = endgames[ruleset_of(tables).masks(tables.take(endgames)).sum(axis=1) > 1]
        if len(endgames):
            shares = _winnable_shares(tables.take(endgames), positions.noise[endgames], SAMPLES)
            actions[endgames] = best_actions(np.nan_to_num(shares, nan=-1))
        return actions

    def chances(self, tables: np.ndarray) -> np.ndarray:
        """It wins what the solver wins, so a move's chance is the share of deals that are winnable after it."""
        chunks = (tables[start : start + ADVICE_TABLES] for start in range(0, len(tables), ADVICE_TABLES))
        return np.concatenate(
            [_winnable_shares(chunk, np.zeros(len(chunk), np.uint64), ADVICE_SAMPLES) for chunk in chunks]
        )


def _winnable_shares(tables: np.ndarray, noise: np.ndarray, most_samples: int) -> np.ndarray:
    """Solve each legal move on the same samples of the unseen cards; NaN for the others.

    Once the body is open, nearly always no card is unseen, and then one sample is exact.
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

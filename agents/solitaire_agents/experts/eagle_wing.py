"""Eagle Wing's expert: play at once until the body opens, and then solve what is left."""

import numpy as np

from solitaire_agents.agent import Agent, CompiledAgent, Positions, best_actions
from solitaire_agents.search.depth_first import WON
from solitaire_agents.solver.eagle_wing import EagleWingSolver
from solitaire_env import engine
from solitaire_env.bits import splitmix
from solitaire_env.games import eagle_wing
from solitaire_env.ruleset import Ruleset

SAMPLES = 32


class EagleWingExpert(Agent):
    version, env_id = "expert-v0", eagle_wing.ENV_ID
    chunk_size = 4096
    thread_safe = True

    def act(self, positions: Positions) -> np.ndarray:
        ruleset, tables = positions._ruleset, positions.tables
        actions = CompiledAgent(engine.greedy).act(positions)
        endgames = np.flatnonzero(tables["body_size"] <= 1)
        endgames = endgames[ruleset.masks(tables.take(endgames)).sum(axis=1) > 1]
        if len(endgames):
            actions[endgames] = _most_winning(ruleset, tables.take(endgames), positions.noise[endgames])
        return actions


def _most_winning(ruleset: Ruleset, tables: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Solve each move on samples of the unseen cards. Nearly always none is unseen, and one sample is exact."""
    masks = ruleset.masks(tables)
    samples = np.where(tables["unseen"].sum(axis=1) > 1, SAMPLES, 1)
    games, actions, sample = np.nonzero(masks[:, :, None] & (np.arange(SAMPLES) < samples[:, None, None]))
    trials = tables.take(games)
    decks = ruleset.sampled_decks(trials, np.asarray(splitmix(noise[games], sample)))
    ruleset.kernel(engine.move_tables)(
        trials, decks, np.arange(len(games)), actions.copy(), np.empty(len(games), np.bool_)
    )
    scores = masks.astype(np.int64)
    np.add.at(scores, (games, actions), EagleWingSolver(ruleset).solve(trials, decks).verdicts == WON)
    return best_actions(scores)

"""The deals that a run keeps to, if its config has `train_deals`."""

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.learner import RunConfig
from solitaire_env.core.deals import FIRST_TRAIN_DEAL
from solitaire_env.core.errors import InputError

USUAL_DEALS = 10_000
"""How many of a split's deals an evaluation plays by default."""
CHUNK = 2**16


def train_pool(config: RunConfig, run: RunFolder | None = None) -> np.ndarray:
    """Their decks; none if it may train on any. A run keeps its own copy of a file's."""
    ruleset = config.ruleset()
    if not config.train_deals:
        return ruleset.no_pool
    if isinstance(config.train_deals, int):
        return choose_deals(ruleset, config.train_deals, "train").decks(ruleset)
    if run and run.pool.exists():
        return Weights.read(run.pool).arrays["decks"]
    deals = choose_deals(ruleset, config.train_deals)
    if _has_held_out_deals(deals, config):
        raise InputError(
            f"{config.train_deals} holds test or validation deals, whose figures would flatter the run: "
            f"train deals begin at {FIRST_TRAIN_DEAL}"
        )
    return deals.decks(ruleset)


def _has_held_out_deals(deals: Deals, config: RunConfig) -> bool:
    """A pack has no number, so it is compared with the deals that the run is likely to be judged on."""
    if any(isinstance(deal, int) and deal < FIRST_TRAIN_DEAL for deal in deals.items):
        return True
    packs = {deal for deal in deals.items if isinstance(deal, bytes)}
    if not packs:
        return False
    ruleset = config.ruleset()
    for split, count in (("test", config.test_deals), ("validation", config.validation_deals)):
        for chunk in choose_deals(ruleset, max(count, USUAL_DEALS), split).chunks(CHUNK):
            if not packs.isdisjoint(deck.tobytes() for deck in chunk.decks(ruleset)):
                return True
    return False

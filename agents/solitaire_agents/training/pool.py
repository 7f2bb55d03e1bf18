"""Chooses the fixed set of deals that a run trains on, when its config sets `train_deals`."""

import numpy as np

from solitaire_agents.evaluation.deal_list import Deals, choose_deals
from solitaire_agents.storage.run_folder import RunFolder
from solitaire_agents.storage.weights import Weights
from solitaire_agents.training.learner import RunConfig
from solitaire_env.core.deals import FIRST_TRAIN_DEAL
from solitaire_env.core.errors import InputError

USUAL_DEALS = 10_000
"""The number of deals that `evaluate` plays by default."""
CHUNK = 2**16


def train_pool(config: RunConfig, run: RunFolder | None = None) -> np.ndarray:
    """Return the deals to train on, each as a row of cards. An empty array means that any training deal may be used.

    If `train_deals` names a file and `run` has stored a copy of that file's decks, the copy is used.
    """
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
            f"{config.train_deals} holds test or validation deals, and training on them would inflate the run's "
            f"results: use only training deals, whose numbers begin at {FIRST_TRAIN_DEAL}"
        )
    return deals.decks(ruleset)


def _has_held_out_deals(deals: Deals, config: RunConfig) -> bool:
    """Return whether any of the deals is a test or validation deal.

    A deal that is given as a list of cards has no number to check. It is compared with the first test and validation
    deals instead, which are the ones that the run is likely to be evaluated on.
    """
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

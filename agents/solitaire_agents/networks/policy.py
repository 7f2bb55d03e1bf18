"""Plays a trained policy with NumPy alone."""

import numpy as np

from solitaire_agents.agent import Agent, Positions
from solitaire_agents.networks.weights import Weights


class NetworkAgent(Agent):
    thread_safe = True

    def __init__(self, weights: Weights, version: str | None = None) -> None:
        self.version = version
        self.env_id, self.trained_rules = weights.about["env"], weights.about["rules"]
        # In float32, rounding differs with the batch's size, and now and then that would change a move.
        layers = weights.layers("shared") + weights.layers("policy")
        self._layers = [(weight.T.astype(np.float64), bias) for weight, bias in layers]

    def logits(self, observations: np.ndarray) -> np.ndarray:
        values = observations.astype(np.float64)
        for weight, bias in self._layers[:-1]:
            values = np.maximum(values @ weight + bias, 0)
        weight, bias = self._layers[-1]
        return values @ weight + bias

    def act(self, positions: Positions) -> np.ndarray:
        actions = positions.masks.argmax(axis=1)
        open_choices = np.flatnonzero(positions.masks.sum(axis=1) > 1)
        observations, masks = positions._ruleset.show(positions.tables.take(open_choices))
        actions[open_choices] = np.where(masks, self.logits(observations), -np.inf).argmax(axis=1)
        return actions

"""Plays a trained policy with NumPy alone."""

import numpy as np

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice, observe
from solitaire_agents.core.weights import Weights
from solitaire_env.core.ruleset import Ruleset


class NetworkAgent(Agent):
    def __init__(self, weights: Weights, observation: ObservationChoice) -> None:
        self.env_id, self.trained_rules, self.observation = weights.about["env"], weights.about["rules"], observation
        self.thread_safe = isinstance(observation, str)
        self._trained_on = weights.ruleset()
        # In float32, rounding differs with the batch's size, and now and then that would change a move.
        layers = weights.layers("shared") + weights.layers("policy")
        self._layers = [(weight.T.astype(np.float64), bias) for weight, bias in layers]

    def logits(self, observations: np.ndarray) -> np.ndarray:
        values = observations.reshape(len(observations), -1).astype(np.float64)
        for weight, bias in self._layers[:-1]:
            values = np.maximum(values @ weight + bias, 0)
        weight, bias = self._layers[-1]
        return values @ weight + bias

    def act(self, positions: Positions) -> np.ndarray:
        actions, choices = positions.masks.argmax(axis=1), np.flatnonzero(positions.masks.sum(axis=1) > 1)
        if len(choices):
            logits = self.logits(self._observe(positions.tables.take(choices)))
            actions[choices] = np.where(positions.masks[choices], logits, -np.inf).argmax(axis=1)
        return actions

    def _observe(self, tables: np.ndarray) -> np.ndarray:
        """As in the env that it was trained on, even if it now plays another version of the game."""
        if isinstance(self.observation, str):
            return self._trained_on.observer(self.observation)(tables)
        return observe(self.observation, tables)

    def _check_game(self, ruleset: Ruleset) -> None:
        super()._check_game(self._trained_on if ruleset.follows(self._trained_on.game) else ruleset)

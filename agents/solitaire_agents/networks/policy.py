"""Plays a trained policy with NumPy alone."""

import numpy as np

from solitaire_agents.core.agent import Agent, Positions
from solitaire_agents.core.observing import ObservationChoice, observe
from solitaire_agents.core.weights import Weights
from solitaire_agents.networks.reading import ROW_SCALE, Reader
from solitaire_agents.networks.sparse import aligned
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
        return _through(self._layers, observations.reshape(len(observations), -1).astype(np.float64))

    def act(self, positions: Positions) -> np.ndarray:
        actions, choices = positions.masks.argmax(axis=1), np.flatnonzero(positions.masks.sum(axis=1) > 1)
        if len(choices):
            logits = self._logits_of(positions.tables.take(choices))
            actions[choices] = np.where(positions.masks[choices], logits, -np.inf).argmax(axis=1)
        return actions

    def _logits_of(self, tables: np.ndarray) -> np.ndarray:
        """It observes as in the env that it was trained on, even if it now plays another version of the game."""
        if isinstance(self.observation, str):
            return self.logits(self._trained_on.observer(self.observation)(tables))
        return self.logits(observe(self.observation, tables))

    def _check_game(self, ruleset: Ruleset) -> None:
        super()._check_game(self._trained_on if ruleset.follows(self._trained_on.game) else ruleset)


class SparseAgent(NetworkAgent):
    """Its first layer also adds up the rows of what `reader` reads."""

    chunk_size = 512  # No slower than more, and a short validation then has work for two threads.

    def __init__(self, weights: Weights, reader: Reader) -> None:
        super().__init__(weights, reader.observation or "standard")
        self._reader, self._rows = reader, aligned(weights.arrays["sparse.rows"])

    def _logits_of(self, tables: np.ndarray) -> np.ndarray:
        if self._reader.observation:
            (inputs, observations), (weight, bias) = self._reader.positions(tables), self._layers[0]
            first = observations @ weight + bias + ROW_SCALE * inputs.sums(self._rows)
            return _through(self._layers[1:], np.maximum(first, 0))
        inputs, (rows, actions) = self._reader.results(tables), self._trained_on.legal_moves(tables)
        logits = np.zeros((len(tables), self._trained_on.action_count))
        logits[rows, actions] = _through(self._layers, np.maximum(ROW_SCALE * inputs.sums(self._rows), 0))[:, 0]
        return logits


def _through(layers: list[tuple[np.ndarray, np.ndarray]], values: np.ndarray) -> np.ndarray:
    for weight, bias in layers[:-1]:
        values = np.maximum(values @ weight + bias, 0)
    weight, bias = layers[-1]
    return values @ weight + bias

"""Feed-forward policy networks that run in NumPy, and the agent that plays with any feed-forward policy network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from solitaire_agents.core.agent import Agent, Positions, best_legal_actions, check_positions
from solitaire_agents.core.observing import ObservationChoice, observe_as
from solitaire_agents.networks.reading import ROW_SCALE, Reader
from solitaire_agents.networks.sparse import aligned
from solitaire_agents.networks.spec import PolicySpec
from solitaire_env.core.ruleset import Ruleset

SPARSE_CHUNK = 512  # As fast as larger chunks, and small enough to share a short validation between two threads.


class PolicyNetwork(ABC):
    """A feed-forward network that gives each action a logit."""

    observation: ObservationChoice
    chunk_size = Agent.chunk_size
    thread_safe = True

    @abstractmethod
    def logits(self, tables: np.ndarray) -> np.ndarray:
        """Return one row of logits for each table. The logits of illegal actions are meaningless."""


class ModuleNetwork(PolicyNetwork):
    """A policy network backed by a torch module, whose critic's values are available as well."""

    spec: PolicySpec

    @abstractmethod
    def values(self, tables: np.ndarray) -> np.ndarray: ...


class PolicyAgent(Agent):
    """Plays the legal action to which a feed-forward network gives the highest logit."""

    def __init__(self, network: PolicyNetwork) -> None:
        self.network = network
        self.chunk_size = network.chunk_size
        self.thread_safe = network.thread_safe

    def act(self, positions: Positions) -> np.ndarray:
        check_positions(positions)
        actions = positions.masks.argmax(axis=1)
        choices = np.flatnonzero(positions.masks.sum(axis=1) > 1)
        if len(choices):
            logits = self.network.logits(positions.tables.take(choices))
            actions[choices] = best_legal_actions(logits, positions.masks[choices])
        return actions

    def _reads(self) -> ObservationChoice:
        return self.network.observation


class DenseNetwork(PolicyNetwork):
    """A multi-layer perceptron that reads an observation."""

    def __init__(self, arrays: Mapping[str, np.ndarray], ruleset: Ruleset, observation: ObservationChoice) -> None:
        self._layers = _read_layers(arrays)
        self._ruleset = ruleset
        self.observation = observation
        self.thread_safe = isinstance(observation, str)

    def logits(self, tables: np.ndarray) -> np.ndarray:
        observations = observe_as(self._ruleset, self.observation, tables)
        return _forward(self._layers, observations.reshape(len(tables), -1).astype(np.float64))


class _SparseNetwork(PolicyNetwork):
    chunk_size = SPARSE_CHUNK

    def __init__(self, arrays: Mapping[str, np.ndarray], reader: Reader) -> None:
        self._layers = _read_layers(arrays)
        self._rows = aligned(arrays["sparse.rows"])
        self._reader = reader
        self.observation = reader.observation or "table"


class SparsePositionNetwork(_SparseNetwork):
    """A network whose first layer reads both an observation and the position's sparse input features."""

    def logits(self, tables: np.ndarray) -> np.ndarray:
        inputs, observations = self._reader.positions(tables)
        first, *others = self._layers
        hidden = observations @ first.weight + first.bias + ROW_SCALE * inputs.sums(self._rows)
        return _forward(others, np.maximum(hidden, 0))


class SparseMovesNetwork(_SparseNetwork):
    """A network that computes each legal move's logit from the sparse input features of that move's result."""

    def logits(self, tables: np.ndarray) -> np.ndarray:
        ruleset = self._reader.ruleset
        hidden = ROW_SCALE * self._reader.results(tables).sums(self._rows)
        logits = np.zeros((len(tables), ruleset.action_count))
        logits[ruleset.legal_moves(tables)] = _forward(self._layers, np.maximum(hidden, 0))[:, 0]
        return logits


class _Layer(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray


def _read_layers(arrays: Mapping[str, np.ndarray]) -> list[_Layer]:
    """Return the policy's layers, with float64 weights.

    In float32, rounding depends on the batch size, and would occasionally change which move is chosen.
    """
    layers = []
    for section in ("shared", "policy"):
        names = (f"{section}.{number}" for number in count())
        for name in takewhile(lambda name: f"{name}.weight" in arrays, names):
            layers.append(_Layer(arrays[f"{name}.weight"].T.astype(np.float64), arrays[f"{name}.bias"]))
    return layers


def _forward(layers: list[_Layer], values: np.ndarray) -> np.ndarray:
    *hidden, last = layers
    for layer in hidden:
        values = np.maximum(values @ layer.weight + layer.bias, 0)
    return values @ last.weight + last.bias

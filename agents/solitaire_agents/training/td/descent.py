"""Fits the value network to targets with Adam. Of its first layer, only the rows that a minibatch used are touched."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from solitaire_agents.search.endings import value_kernel
from solitaire_agents.search.value_network import MEMO_SIZE, NARROW, NO_FEATURE, Features, Layers, aligned
from solitaire_env.core.jit import UNBOUND, compiled, generic
from solitaire_env.core.ruleset import Ruleset

write_features: Any = UNBOUND

MEAN_DECAY, SQUARE_DECAY = np.float32(0.9), np.float32(0.999)
EPSILON = np.float32(1e-7)
TINY = np.float32(1e-15)  # Keeps the averages of a unit that never fires out of the denormals, which are slow.


def new_layers(features: Features, width: int, rng: np.random.Generator) -> Layers:
    first = rng.normal(0, 0.01, (features.rows, width))
    first[NO_FEATURE] = 0
    second, third = rng.normal(0, width**-0.5, (width, NARROW)), rng.normal(0, NARROW**-0.5, NARROW)
    return Layers(*map(aligned, (first, np.zeros(width), second, np.zeros(NARROW), third, np.zeros(1))))


class Descent:
    def __init__(self, ruleset: Ruleset, features: Features, layers: Layers, weight_decay: float) -> None:
        self.layers, self._weight_decay, self._slots = layers, weight_decay, features.slots
        self.means = Layers(*(aligned(0 * array) for array in layers))
        self.squares = Layers(*(aligned(0 * array) for array in layers))
        self.updates = 0
        self._sum_rows = value_kernel(ruleset, features, sum_rows)
        self._row_gradients, self._memo = aligned(0 * layers.first), np.zeros((MEMO_SIZE, 4), np.int64)

    def fit(self, afterstates: np.ndarray, targets: np.ndarray, learning_rate: float) -> float:
        """Take one step on the cross-entropy, and return the mean squared error from before it."""
        layers, size = self.layers, len(targets)
        listed, counts = np.empty((size, self._slots + 4), np.uint16), np.empty(size, np.int64)
        wide = aligned(np.broadcast_to(layers.first_bias, (size, len(layers.first_bias))))
        self._sum_rows(afterstates, self._memo, layers.first, listed, counts, wide)
        np.maximum(wide, 0, out=wide)
        narrow = np.maximum(wide @ layers.second + layers.second_bias, 0)
        errors = expit(narrow @ layers.third + layers.third_bias) - targets

        to_output = errors / np.float32(size)
        to_narrow = np.outer(to_output, layers.third) * (narrow > 0)
        to_wide = (to_narrow @ layers.second.T) * (wide > 0)
        is_used = np.zeros(len(layers.first), np.bool_)
        compiled(spread_to_rows)(to_wide, listed, counts, self._row_gradients, is_used)
        dense = to_wide.sum(0), wide.T @ to_narrow, to_narrow.sum(0), to_output @ narrow, to_output.sum(keepdims=True)
        self._step(Layers(self._row_gradients, *dense), np.flatnonzero(is_used), learning_rate)
        return float(np.mean(errors**2))

    def _step(self, gradients: Layers, used_rows: np.ndarray, learning_rate: float) -> None:
        self.updates += 1
        unbias = math.sqrt(1 - float(SQUARE_DECAY) ** self.updates) / (1 - float(MEAN_DECAY) ** self.updates)
        rate, shrink = np.float32(learning_rate * unbias), np.float32(1 - learning_rate * self._weight_decay)
        for weights, *others in zip(self.layers, gradients, self.means, self.squares, strict=True):
            rows = used_rows if weights is self.layers.first else np.zeros(1, np.int64)
            shape = weights.shape if weights is self.layers.first else (1, -1)
            gradient, mean, square = (array.reshape(shape) for array in others)
            compiled(adam)(weights.reshape(shape), gradient, mean, square, rows, rate, shrink)


@generic
def sum_rows(
    tables: np.ndarray, memo: np.ndarray, rows: np.ndarray, listed: np.ndarray, counts: np.ndarray, sums: np.ndarray
) -> None:
    """List each table's features, without gaps, and add their rows to its sum."""
    for i in range(len(tables)):
        own, total, count = listed[i], sums[i], 0
        for slot in range(write_features(tables[i], memo, own)):
            own[count] = own[slot]
            count += own[slot] != NO_FEATURE
        counts[i] = count
        for slot in range(count, count + 3):
            own[slot] = NO_FEATURE
        for slot in range(0, count, 4):  # Four at a time, so that the sum is read and written less often.
            a, b, c, d = rows[own[slot]], rows[own[slot + 1]], rows[own[slot + 2]], rows[own[slot + 3]]
            for unit in range(len(total)):
                total[unit] += (a[unit] + b[unit]) + (c[unit] + d[unit])


def spread_to_rows(
    gradients: np.ndarray, listed: np.ndarray, counts: np.ndarray, row_gradients: np.ndarray, is_used: np.ndarray
) -> None:
    for i in range(len(gradients)):
        gradient = gradients[i]
        for slot in range(counts[i]):
            row, is_used[listed[i, slot]] = row_gradients[listed[i, slot]], True
            for unit in range(len(gradient)):
                row[unit] += gradient[unit]


def adam(
    weights: np.ndarray,
    gradients: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    rate: np.float32,
    shrink: np.float32,
) -> None:
    """Update these rows, with decoupled weight decay, and clear their gradients."""
    for row in rows:
        weight, gradient, mean, square = weights[row], gradients[row], means[row], squares[row]
        for unit in range(len(weight)):
            slope, gradient[unit] = gradient[unit] + TINY, 0
            mean[unit] = slope + MEAN_DECAY * (mean[unit] - slope)
            square[unit] = slope * slope + SQUARE_DECAY * (square[unit] - slope * slope)
            weight[unit] = shrink * weight[unit] - rate * mean[unit] / (np.sqrt(square[unit]) + EPSILON)

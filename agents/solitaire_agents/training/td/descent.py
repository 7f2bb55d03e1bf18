"""Fits the value network to targets with Adam. Of its first layer, only the rows that a minibatch used are touched."""

import math

import numpy as np
from scipy.special import expit

from solitaire_agents.networks.encoder import NO_INPUT, Encoder
from solitaire_agents.networks.sparse import Bags, aligned
from solitaire_agents.networks.value import NARROW, Layers
from solitaire_env.core.jit import compiled

MEAN_DECAY, SQUARE_DECAY = np.float32(0.9), np.float32(0.999)
EPSILON = np.float32(1e-7)
TINY = np.float32(1e-15)  # Keeps the averages of a unit that never fires out of the denormals, which are slow.


def new_layers(encoder: Encoder, width: int, rng: np.random.Generator) -> Layers:
    first = rng.normal(0, 0.01, (encoder.rows, width))
    first[NO_INPUT] = 0
    second, third = rng.normal(0, width**-0.5, (width, NARROW)), rng.normal(0, NARROW**-0.5, NARROW)
    return Layers(*map(aligned, (first, np.zeros(width), second, np.zeros(NARROW), third, np.zeros(1))))


class Descent:
    def __init__(self, layers: Layers, weight_decay: float) -> None:
        self.layers, self._weight_decay = layers, weight_decay
        self.means = Layers(*(aligned(0 * array) for array in layers))
        self.squares = Layers(*(aligned(0 * array) for array in layers))
        self.updates = 0
        self._row_gradients = aligned(0 * layers.first)

    def fit(self, inputs: Bags, targets: np.ndarray, learning_rate: float) -> float:
        """Take one step on the cross-entropy, and return the mean squared error from before it."""
        gradients, used_rows, errors = self.gradients(inputs, targets)
        self._step(gradients, used_rows, learning_rate)
        return float(np.mean(errors**2))

    def gradients(self, inputs: Bags, targets: np.ndarray) -> tuple[Layers, np.ndarray, np.ndarray]:
        """Those of the mean cross-entropy; the first layer's rows that have any; and each chance less its target."""
        layers = self.layers
        wide = inputs.sums(layers.first)
        np.maximum(np.add(wide, layers.first_bias, out=wide), 0, out=wide)
        narrow = np.maximum(wide @ layers.second + layers.second_bias, 0)
        errors = expit(narrow @ layers.third + layers.third_bias) - targets

        to_output = errors / np.float32(len(targets))
        to_narrow = np.outer(to_output, layers.third) * (narrow > 0)
        to_wide = (to_narrow @ layers.second.T) * (wide > 0)
        used_rows = inputs.spread(to_wide, self._row_gradients)
        dense = to_wide.sum(0), wide.T @ to_narrow, to_narrow.sum(0), to_output @ narrow, to_output.sum(keepdims=True)
        return Layers(self._row_gradients, *dense), used_rows, errors

    def _step(self, gradients: Layers, used_rows: np.ndarray, learning_rate: float) -> None:
        self.updates += 1
        unbias = math.sqrt(1 - float(SQUARE_DECAY) ** self.updates) / (1 - float(MEAN_DECAY) ** self.updates)
        rate, shrink = np.float32(learning_rate * unbias), np.float32(1 - learning_rate * self._weight_decay)
        for weights, *others in zip(self.layers, gradients, self.means, self.squares, strict=True):
            rows = used_rows if weights is self.layers.first else np.zeros(1, np.int64)
            shape = weights.shape if weights is self.layers.first else (1, -1)
            gradient, mean, square = (array.reshape(shape) for array in others)
            compiled(adam)(weights.reshape(shape), gradient, mean, square, rows, rate, shrink)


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

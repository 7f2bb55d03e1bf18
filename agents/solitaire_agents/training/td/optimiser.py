"""Fits the value network to its targets with Adam.

The inputs are sparse, so a step updates only the rows of the first layer whose inputs occur in the minibatch.
"""

import math

import numpy as np
from scipy.special import expit

from solitaire_agents.networks.encoder import NO_INPUT, Encoder
from solitaire_agents.networks.sparse import Bags, aligned
from solitaire_agents.networks.value import NARROW, Parameters
from solitaire_env.core.jit import compiled

MEAN_DECAY, SQUARE_DECAY = np.float32(0.9), np.float32(0.999)
EPSILON = np.float32(1e-7)
TINY = np.float32(1e-15)
"""Added to each gradient, so that Adam's averages for a dead unit do not become denormal floats, which are slow."""


def new_parameters(encoder: Encoder, width: int, rng: np.random.Generator) -> Parameters:
    first = rng.normal(0, 0.01, (encoder.rows, width))
    first[NO_INPUT] = 0
    second = rng.normal(0, width**-0.5, (width, NARROW))
    third = rng.normal(0, NARROW**-0.5, NARROW)
    return Parameters(*map(aligned, (first, np.zeros(width), second, np.zeros(NARROW), third, np.zeros(1))))


class Optimiser:
    """Computes the value network's gradients and applies Adam to its parameters, in NumPy."""

    def __init__(self, parameters: Parameters, weight_decay: float) -> None:
        self.parameters = parameters
        self._weight_decay = weight_decay
        self.means = Parameters(*(aligned(0 * array) for array in parameters))
        self.squares = Parameters(*(aligned(0 * array) for array in parameters))
        self.updates = 0
        self._row_gradients = aligned(0 * parameters.first)

    def fit(self, inputs: Bags, targets: np.ndarray, learning_rate: float) -> float:
        """Take one gradient step on the cross-entropy loss, and return the mean squared error before the step."""
        gradients, used_rows, errors = self.gradients(inputs, targets)
        self._step(gradients, used_rows, learning_rate)
        return float(np.mean(errors**2))

    def gradients(self, inputs: Bags, targets: np.ndarray) -> tuple[Parameters, np.ndarray, np.ndarray]:
        """Backpropagate the mean cross-entropy loss of a minibatch.

        Return the gradients, the indices of the first layer's rows that have a gradient, and each sample's error, which
        is its predicted win probability minus its target.
        """
        parameters = self.parameters
        wide = inputs.sums(parameters.first)
        np.maximum(np.add(wide, parameters.first_bias, out=wide), 0, out=wide)
        narrow = np.maximum(wide @ parameters.second + parameters.second_bias, 0)
        errors = expit(narrow @ parameters.third + parameters.third_bias) - targets

        to_output = errors / np.float32(len(targets))
        to_narrow = np.outer(to_output, parameters.third) * (narrow > 0)
        to_wide = (to_narrow @ parameters.second.T) * (wide > 0)
        used_rows = inputs.spread(to_wide, self._row_gradients)
        gradients = Parameters(
            first=self._row_gradients,
            first_bias=to_wide.sum(0),
            second=wide.T @ to_narrow,
            second_bias=to_narrow.sum(0),
            third=to_output @ narrow,
            third_bias=to_output.sum(keepdims=True),
        )
        return gradients, used_rows, errors

    def _step(self, gradients: Parameters, used_rows: np.ndarray, learning_rate: float) -> None:
        self.updates += 1
        unbias = math.sqrt(1 - float(SQUARE_DECAY) ** self.updates) / (1 - float(MEAN_DECAY) ** self.updates)
        rate = np.float32(learning_rate * unbias)
        shrink = np.float32(1 - learning_rate * self._weight_decay)
        for weights, *others in zip(self.parameters, gradients, self.means, self.squares, strict=True):
            rows = used_rows if weights is self.parameters.first else np.zeros(1, np.int64)
            shape = weights.shape if weights is self.parameters.first else (1, -1)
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
    """Apply one Adam step with decoupled weight decay to the given rows, and reset their gradients to zero."""
    for row in rows:
        weight, gradient, mean, square = weights[row], gradients[row], means[row], squares[row]
        for unit in range(len(weight)):
            slope = gradient[unit] + TINY
            gradient[unit] = 0
            mean[unit] = slope + MEAN_DECAY * (mean[unit] - slope)
            square[unit] = slope * slope + SQUARE_DECAY * (square[unit] - slope * slope)
            weight[unit] = shrink * weight[unit] - rate * mean[unit] / (np.sqrt(square[unit]) + EPSILON)

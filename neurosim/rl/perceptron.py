"""A small multilayer perceptron with Adam, for kernels."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.errors import InputError
from neurosim.network.arguments import whole_number
from neurosim.primitives import LANES
from neurosim.rl.checks import finite_array
from neurosim.rl.linking import Part

if TYPE_CHECKING:
    from neurosim.primitives.arithmetic import divide, fma, less, multiply, select, sqrt, subtract
    from neurosim.primitives.memory import lane_sum, load, span, spread, store

MEAN_DECAY, SQUARE_DECAY, SOFTENING = 0.9, 0.999, 1e-8  # Adam's usual constants


class Perceptron(Part):
    """Rectified linear hidden layers, and a linear output that starts at zero.

    A layer is stored as a row of weights for each input and a row of biases, each padded with zeros to whole vectors.
    """

    def __init__(self, inputs: int, hidden: Any, outputs: int, rng: np.random.Generator) -> None:
        if not isinstance(hidden, Sequence):
            raise InputError(f"hidden must list the sizes of the hidden layers, such as (32, 32), not {hidden!r:.80}")
        sizes = [inputs, *(whole_number(size, "a hidden layer's size", least=1) for size in hidden), outputs]
        self._sizes, self._depth = np.array(sizes), len(sizes) - 1
        self._widths = -(-self._sizes // LANES) * LANES
        self._offsets = np.cumsum([0, *(self._sizes[:-1] + 1) * self._widths[1:]])  # of each layer's parameters
        self._units = np.cumsum([0, *self._widths])  # where each layer's activities begin
        self._count, self._output = int(self._offsets[-1]), int(self._units[-2])
        self._parameters, self._gradient, self._mean, self._square = (np.zeros(self._count) for _ in range(4))
        self._activity, self._slope = np.zeros(self._units[-1]), np.zeros(self._units[-1])
        self._decayed = np.ones(2)  # Adam's two decays, to the power of the number of updates
        for weights, biases in self._views(self._parameters)[:-1]:
            weights[:] = rng.normal(0, (2 / len(weights)) ** 0.5, weights.shape)
            biases[:] = rng.uniform(-1, 1, biases.shape) / len(weights) ** 0.5

    @property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights, shaped (inputs, outputs), and biases. They are views: writing to them takes effect."""
        return self._views(self._parameters)

    @property
    def gradient(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A copy of the direction that the last update climbed, before Adam scaled it; shaped like `layers`."""
        return self._views(self._gradient.copy())

    def __call__(self, inputs: Any) -> np.ndarray:
        activity = finite_array(inputs, "inputs")
        for depth, (weights, biases) in enumerate(self.layers):
            activity = (activity.clip(min=0) if depth else activity) @ weights + biases
        return activity

    def _views(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        spans = zip(itertools.pairwise(self._offsets), itertools.pairwise(self._sizes), strict=True)
        blocks = [flat[first:last].reshape(inputs + 1, -1)[:, :outputs] for (first, last), (inputs, outputs) in spans]
        return [(block[:-1], block[-1]) for block in blocks]

    def _show(self, source: np.ndarray, at: int) -> None:
        for unit in range(self._sizes[0]):
            self._activity[unit] = source[at + unit]

    def _forward(self, parameters: np.ndarray) -> None:
        """From the input at the start of `_activity` to the output at `_output`."""
        for layer in range(self._depth):
            inputs, width = self._sizes[layer], self._widths[layer + 1]
            below, above = self._units[layer], self._units[layer + 1]
            for block in range(0, width, LANES):
                at = self._offsets[layer] + block
                total = load(parameters, span(at + inputs * width))
                for unit in range(inputs):
                    total = fma(self._activity[below + unit], load(parameters, span(at + unit * width)), total)
                if above < self._output:
                    total = select(less(total, 0.0), 0.0, total)
                store(self._activity, span(above + block), total)

    def _backward(self) -> None:
        """Add to the gradient that of the last outputs, weighted by the slopes at `_output`; and clear those."""
        for layer in range(self._depth - 1, -1, -1):
            inputs, width = self._sizes[layer], self._widths[layer + 1]
            below, above = self._units[layer], self._units[layer + 1]
            for unit in range(inputs + 1):
                activity = self._activity[below + unit] if unit < inputs else 1.0
                at, total = self._offsets[layer] + unit * width, spread(0.0)
                for block in range(0, width, LANES):
                    slope, cells = load(self._slope, span(above + block)), span(at + block)
                    store(self._gradient, cells, fma(activity, slope, load(self._gradient, cells)))
                    total = fma(slope, load(self._parameters, cells), total)
                if layer > 0 and unit < inputs:
                    self._slope[below + unit] = lane_sum(total) * (activity > 0)
        for block in range(0, self._widths[self._depth], LANES):
            store(self._slope, span(self._output + block), spread(0.0))

    def _clear_gradient(self) -> None:
        for block in range(0, self._count, LANES):
            store(self._gradient, span(block), spread(0.0))

    def _gradient_is_finite(self) -> bool:
        total = spread(0.0)
        for block in range(0, self._count, LANES):
            total = fma(load(self._gradient, span(block)), load(self._gradient, span(block)), total)
        return lane_sum(total) < 1e300

    def _climb(self, alpha: float) -> None:
        self._decayed[0] *= MEAN_DECAY
        self._decayed[1] *= SQUARE_DECAY
        rate, correction = alpha / (1 - self._decayed[0]), 1 / sqrt(1 - self._decayed[1])
        for block in range(0, self._count, LANES):
            cells = span(block)
            gradient = load(self._gradient, cells)
            mean = fma(MEAN_DECAY, subtract(load(self._mean, cells), gradient), gradient)
            power = multiply(gradient, gradient)
            square = fma(SQUARE_DECAY, subtract(load(self._square, cells), power), power)
            store(self._mean, cells, mean)
            store(self._square, cells, square)
            direction = divide(mean, fma(sqrt(square), correction, SOFTENING))
            store(self._parameters, cells, fma(rate, direction, load(self._parameters, cells)))

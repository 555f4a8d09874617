"""Adam (Kingma & Ba 2015), for kernels."""

from typing import TYPE_CHECKING

import numpy as np

from neurosim.engine.arrays import padded
from neurosim.engine.linking import Part
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.primitives.arithmetic import divide, fma, multiply, sqrt, subtract
    from neurosim.primitives.memory import load, span, store

MEAN_DECAY, SQUARE_DECAY, SOFTENING = 0.9, 0.999, 1e-8  # the usual constants
STEEPEST = 1e150  # the largest norm of a gradient whose square can be kept


class Adam(Part):
    """Moves each of `count` parameters by its mean gradient over its root mean square gradient."""

    def __init__(self, count: int) -> None:
        self._count, self._mean, self._square = count, padded(count), padded(count)
        self._decayed = np.ones(2)  # the two decays, to the power of the number of updates

    def climb(self, parameters: np.ndarray, gradient: np.ndarray, rate: float, scale: float) -> None:
        """One step up `scale` × the gradient."""
        self._decayed[0] *= MEAN_DECAY
        self._decayed[1] *= SQUARE_DECAY
        step, correction = rate / (1 - self._decayed[0]), 1 / sqrt(1 - self._decayed[1])
        for block in range(0, self._count, LANES):
            cells = span(block)
            slope = multiply(scale, load(gradient, cells))
            mean = fma(MEAN_DECAY, subtract(load(self._mean, cells), slope), slope)
            power = multiply(slope, slope)
            square = fma(SQUARE_DECAY, subtract(load(self._square, cells), power), power)
            store(self._mean, cells, mean)
            store(self._square, cells, square)
            direction = divide(mean, fma(sqrt(square), correction, SOFTENING))
            store(parameters, cells, fma(step, direction, load(parameters, cells)))

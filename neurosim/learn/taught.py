"""The kernel of the rules that change a weight by the rate × its unit's error × its input."""

from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.arrays import padded
from neurosim.engine.linking import Part
from neurosim.learn.layers import rounded_up
from neurosim.learn.passes import probabilities
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.primitives.arithmetic import fma, multiply
    from neurosim.primitives.maths import exp
    from neurosim.primitives.memory import advanced, lane_sum, load, span, spread, store

LINEAR, THRESHOLD, SIGMOID, LOGISTIC = range(4)


class TaughtUnits(Part):
    """One call's learning. A row of weights, or of inputs, ends in the bias and is padded to whole vectors."""

    def __init__(self, kind: int, weights: np.ndarray, X: np.ndarray, bias: bool, targets: np.ndarray) -> None:
        self._kind, self._targets, self._count, self._features = kind, targets, len(weights), X.shape[1]
        self._width = rounded_up(X.shape[1] + 1, LANES)
        self._rows, self._weights = self._padded(len(X)), self._padded(len(weights))
        self._rows[:, : X.shape[1]], self._rows[:, X.shape[1]] = X, bias
        self.weights = self._weights[:, : X.shape[1] + 1]
        self.weights[:] = weights
        self.squares = np.vecdot(self._rows, self._rows)
        self._drives, self._errors = np.zeros(self._count), np.zeros(self._count)
        self.order, self.rate, self.limit, self.decay = np.zeros(0, np.int64), 0.0, np.inf, 0.0
        self.path, self.every, self.clock = np.zeros(0), 0, np.zeros(2, np.int64)

    def _padded(self, rows: int) -> np.ndarray:
        return padded(rows * self._width)[: rows * self._width].reshape(rows, -1)

    def learn(self, samples: int) -> int:
        for position in range(samples):
            if self.every:
                self._record()
            row = self.order[position]
            x = advanced(self._rows, row * self._width)
            for unit in range(self._count):
                total = spread(0.0)
                for block in range(0, self._width, LANES):
                    total = fma(load(x, span(block)), load(self._weights, span(unit * self._width + block)), total)
                self._drives[unit] = lane_sum(total)
            self._find_errors(advanced(self._targets, row * self._count))
            rate = min(self.rate, self.limit / self.squares[row])
            kept = 1 / (1 + rate * self.decay)
            for unit in range(self._count):
                change, weights = rate * self._errors[unit], advanced(self._weights, unit * self._width)
                if change != 0 or self.decay:
                    for block in range(0, self._width, LANES):
                        moved = fma(change, load(x, span(block)), load(weights, span(block)))
                        store(weights, span(block), multiply(kept, moved))
                    if self.decay:  # the bias is spared
                        weights[self._features] /= kept
        return 0

    def _find_errors(self, targets: Any) -> None:
        if self._kind == LOGISTIC:
            probabilities(self._drives, self._count, self._errors)
        for unit in range(self._count):
            drive, target = self._drives[unit], targets[unit]
            if self._kind == LINEAR:
                self._errors[unit] = target - drive
            elif self._kind == THRESHOLD:  # a sample on the boundary is always wrong
                self._errors[unit] = (2 * target - 1) * ((2 * target - 1) * drive <= 0)
            elif self._kind == SIGMOID:
                output = 1 / (1 + exp(-drive))
                self._errors[unit] = (target - output) * output * (1 - output)
            else:
                self._errors[unit] = target - self._errors[unit]

    def _record(self) -> None:
        """The clock holds the samples seen, and the entries of the path that are filled."""
        if self.clock[0] % self.every == 0:
            for unit in range(self._count):
                for feature in range(self._features + 1):
                    self.path[self.clock[1]] = self._weights[unit * self._width + feature]
                    self.clock[1] += 1
        self.clock[0] += 1

"""What an agent makes of its observations."""

import math
from abc import ABC, abstractmethod
from math import exp
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.engine.linking import Part
from neurosim.errors import InputError
from neurosim.network.arguments import indices_below, whole_number
from neurosim.rl.checks import discrete, finite_array, read_only, truth

REACH = 18.0  # a basis function is zero below exp(-18), six widths from its centre


class RadialBasis:
    """Gaussian bumps, or place cells: exp(-distance² / (2 width²)), which is cut to zero beyond six widths.

    Args:
        centres: Shaped (features, dimensions).
        width: One number, or one for each dimension.
        normalize: Whether the features are scaled to sum to 1, so that a learning rate means what it does in a table.
            The cut is then relative to the largest of them.
    """

    def __init__(self, centres: Any, width: Any, *, normalize: bool = True) -> None:
        self.centres = read_only(finite_array(centres, "centres", ("features", "dimensions")))
        self.width = read_only(finite_array(width, "width", (), self.centres.shape[1:]))
        if not (self.width > 1e-30).all():
            raise InputError(f"width must be positive, not {width}")
        self.normalize = truth(normalize, "normalize")

    @staticmethod
    def grid(space: Any, count: int, *, overlap: float = 0.7, normalize: bool = True) -> "RadialBasis":
        """`count` centres along each axis of a bounded Box, edge to edge. The width is `overlap` spacings."""
        if not isinstance(space, spaces.Box) or not space.is_bounded() or (space.low >= space.high).any():
            raise InputError(f"a grid needs a Box with finite bounds that differ, not {space!r:.80}")
        whole_number(whole_number(count, "count", least=2) ** space.low.size, "the number of centres", most=10**7)
        axes = np.linspace(space.low.ravel(), space.high.ravel(), count, dtype=float).T
        centres = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        width = finite_array(overlap, "overlap", ()) * (axes[:, 1] - axes[:, 0])
        return RadialBasis(centres, width, normalize=normalize)

    def __call__(self, points: Any) -> np.ndarray:
        """The features of points shaped (..., dimensions)."""
        points = _points(points, self.centres.shape[1:])
        falls = 0.5 * np.sum(((points[..., None, :] - self.centres) / self.width) ** 2, axis=-1)
        falls -= falls.min(axis=-1, keepdims=True) * self.normalize
        bumps = np.exp(-falls) * (falls < REACH)
        return bumps / bumps.sum(axis=-1, keepdims=True) if self.normalize else bumps


class Encoder(Part, ABC):
    """The features of observations, as rows of a sparse matrix.

    In kernels, `encode(seen, point, kept)` gives the row for the index `seen` or the coordinates `point`, and leaves
    the row `kept` as it is. From Python, calling it gives dense features of any number of observations.
    """

    size: int
    sums_to_one = False
    scale = 1.0  # of the largest features
    _bounds: np.ndarray  # where each row begins and ends
    _indices: np.ndarray
    _values: np.ndarray

    @abstractmethod
    def __call__(self, observations: Any) -> np.ndarray: ...

    @property
    def shape(self) -> tuple[int, ...]:
        """That in which a network's layers see the features."""
        return (self.size,)

    def weigh(self, observations: Any, weights: np.ndarray) -> np.ndarray:
        return self(observations) @ weights

    def extent(self, row: int) -> tuple[int, int]:
        return self._bounds[2 * row], self._bounds[2 * row + 1]

    def entry(self, position: int) -> tuple[int, float]:
        return self._indices[position], self._values[position]

    def combine(self, row: int, weights: np.ndarray, columns: int) -> int:
        """Where in `weights` the row's values can be read: here, in the spare row at their end."""
        spare = self.size * columns
        for column in range(columns):
            weights[spare + column] = 0.0
        first, last = self.extent(row)
        for position in range(first, last):
            index, value = self.entry(position)
            for column in range(columns):
                weights[spare + column] += value * weights[index * columns + column]
        return spare

    def write(self, row: int, target: np.ndarray, at: int) -> None:
        for index in range(self.size):
            target[at + index] = 0.0
        first, last = self.extent(row)
        for position in range(first, last):
            feature, value = self.entry(position)
            target[at + feature] = value


class _Indexed(Encoder):
    def __init__(self, space: Any) -> None:
        self._count, self._start = discrete(space, "the observation space, for a matrix of features,")

    def _rows(self, observations: Any) -> np.ndarray:
        rows = finite_array(observations, "observations") - self._start
        return indices_below(rows.ravel(), self._count, "observations, counted from the first,").reshape(rows.shape)

    def encode(self, seen: int, point: np.ndarray, kept: int) -> int:
        return seen


class _OneHot(_Indexed):
    sums_to_one = True

    def __init__(self, space: Any) -> None:
        super().__init__(space)
        self.size = self._count

    def __call__(self, observations: Any) -> np.ndarray:
        return 1.0 * (self._rows(observations)[..., None] == np.arange(self.size))

    def weigh(self, observations: Any, weights: np.ndarray) -> np.ndarray:
        return weights.take(self._rows(observations), axis=0)

    def extent(self, row: int) -> tuple[int, int]:
        return row, row + 1

    def entry(self, position: int) -> tuple[int, float]:
        return position, 1.0

    def combine(self, row: int, weights: np.ndarray, columns: int) -> int:
        return row * columns


class _Given(_Indexed):
    def __init__(self, space: Any, matrix: Any) -> None:
        super().__init__(space)
        self._matrix = matrix = finite_array(matrix, "features", (self._count, "features"))
        self.size, self.scale = matrix.shape[1], float(np.abs(matrix).max())
        self.sums_to_one = np.allclose(matrix.sum(axis=1), 1)
        ends = np.cumsum(counts := np.count_nonzero(matrix, axis=1))
        self._bounds = np.column_stack([ends - counts, ends]).ravel()
        self._indices, self._values = np.nonzero(matrix)[1].copy(), matrix[matrix != 0]

    def __call__(self, observations: Any) -> np.ndarray:
        return self._matrix.take(self._rows(observations), axis=0)


class _Raw(Encoder):
    """The coordinates themselves. Two rows take turns."""

    def __init__(self, space: Any, size: int) -> None:
        self._shape, self.size = space.shape, size
        self._bounds = np.array([0, size, size, 2 * size])
        self._indices, self._values = np.tile(np.arange(size), 2), np.zeros(2 * size)

    def __call__(self, observations: Any) -> np.ndarray:
        return _points(observations, self._shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def encode(self, seen: int, point: np.ndarray, kept: int) -> int:
        row = 1 - kept
        for axis in range(self.size):
            self._values[row * self.size + axis] = point[axis]
        return row


class _Bumps(_Raw):
    def __init__(self, space: Any, basis: RadialBasis) -> None:
        count, self._dimensions = basis.centres.shape
        if not isinstance(space, spaces.Box) or math.prod(space.shape) != self._dimensions:
            raise InputError(f"these centres need observations in a Box of {self._dimensions} numbers, not {space}")
        super().__init__(space, count)
        self._basis, self.sums_to_one = basis, basis.normalize
        self._sharpness = np.ones(self._dimensions) / (basis.width * math.sqrt(2))
        self._centres, self._falls = basis.centres.T.flatten(), np.zeros(count)

    def __call__(self, observations: Any) -> np.ndarray:
        return self._basis(super().__call__(observations))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,)

    def encode(self, seen: int, point: np.ndarray, kept: int) -> int:
        for cell in range(self.size):
            self._falls[cell] = 0.0
        for axis in range(self._dimensions):
            coordinate, sharpness = point[axis], self._sharpness[axis]
            for cell in range(self.size):
                gap = (coordinate - self._centres[axis * self.size + cell]) * sharpness
                self._falls[cell] += gap * gap
        least = self._falls[0] if self.sums_to_one else 0.0
        for cell in range(self.size):
            least = min(least, self._falls[cell])
        row, total = 1 - kept, 0.0
        end = row * self.size
        for cell in range(self.size):
            if self._falls[cell] - least < REACH:
                self._indices[end], self._values[end] = cell, exp(least - self._falls[cell])
                total += self._values[end]
                end += 1
        self._bounds[2 * row + 1] = end
        if self.sums_to_one:
            for position in range(row * self.size, end):
                self._values[position] /= total
        return row


def encoder_for(space: Any, features: Any) -> Encoder:
    if not isinstance(space, spaces.Discrete | spaces.Box):
        raise InputError(
            f"the observation space must be Discrete or a Box, not {space!r:.80}. "
            "gymnasium.wrappers.FlattenObservation makes a Box of most others"
        )
    if isinstance(features, RadialBasis):
        return _Bumps(space, features)
    if features is not None:
        return _Given(space, features)
    return _OneHot(space) if isinstance(space, spaces.Discrete) else _Raw(space, math.prod(space.shape))


def _points(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Any number of points of this shape, each made flat."""
    points = finite_array(value, "observations")
    leading = points.shape[: max(points.ndim - len(shape), 0)]
    if points.shape != leading + shape:
        raise InputError(f"observations must have a shape that ends in {shape}, not {points.shape}")
    return points.reshape(*leading, math.prod(shape))

"""The kinds of layer, each as a table of which cells its units read.

All are one thing: a matrix of weights that is applied at a number of sites. A dense layer has one site, a convolution
has one for each pixel, and a recurrent layer one for each step, which also reads the site before it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosim.errors import InputError, unknown
from neurosim.network.arguments import whole_number
from neurosim.primitives import LANES

ZERO, ONE, INPUT = range(3)  # a sample's first cells: one for padding, one for biases, and the first of its inputs
LINEAR, RELU, TANH, SIGMOID, MAXIMUM = range(5)
_LIMITS = {"weights": 2**25, "units": 2**21, "inputs, over all pixels or steps": 2**26}
_ACTIVATIONS = {"linear": LINEAR, "relu": RELU, "tanh": TANH, "sigmoid": SIGMOID}


class Stage(NamedTuple):
    """A layer, or its pooling."""

    sources: np.ndarray  # the cells that each site reads
    first: int  # cell; each site then takes `width` of them
    units: int
    kind: int
    recurrent: bool

    @property
    def width(self) -> int:
        return rounded_up(self.units, LANES)


class Plan:
    """The stages of a network, and the `length` of the row of cells that holds all of one sample's activity."""

    def __init__(self, shape: tuple[int, ...], hidden: Any, outputs: int) -> None:
        if not isinstance(hidden, Sequence):
            raise InputError(f"hidden must list the hidden layers or their sizes, such as (32, 32), not {hidden!r:.80}")
        self.stages: list[Stage] = []
        self.length = rounded_up(INPUT + math.prod(shape), LANES)
        self._needs = dict.fromkeys(_LIMITS, 0)
        self.reserve(1, 0, math.prod(shape))
        cells = INPUT + np.arange(math.prod(shape)).reshape(shape)
        for layer in [*map(_as_layer, hidden), Dense(outputs, "linear")]:
            if self.stages and self.stages[-1].recurrent and not isinstance(layer, Recurrent):
                cells = cells[-1]
            cells = layer._wire(self, cells)

    def reserve(self, sites: int, reads: int, units: int) -> None:
        """Refuse a layer that is too large, before it takes any memory."""
        width = rounded_up(int(units), LANES)
        for (what, most), more in zip(_LIMITS.items(), (reads * width, sites * width, sites * reads), strict=True):
            self._needs[what] += more
            if self._needs[what] > most:
                raise InputError(f"these layers would need more than {most:,} {what}; the network is for small tasks")

    def next_cells(self, sites: int, units: int) -> np.ndarray:
        return self.length + rounded_up(units, LANES) * np.arange(sites)[:, None] + np.arange(units)

    def add(self, sources: np.ndarray, units: int, kind: int, recurrent: bool = False) -> np.ndarray:
        """Append a stage, and give its cells, shaped (sites, units)."""
        cells = self.next_cells(len(sources), units)
        self.stages.append(Stage(sources, self.length, units, kind, recurrent))
        self.length += len(sources) * self.stages[-1].width
        return cells


@dataclass(frozen=True)
class Dense:
    """Units that each see all of the layer below. `activation` is "relu", "tanh", "sigmoid" or "linear"."""

    units: int
    activation: str = "relu"

    def __post_init__(self) -> None:
        _check(self.units, self.activation)

    def _wire(self, plan: Plan, below: np.ndarray) -> np.ndarray:
        plan.reserve(1, below.size, self.units)
        return plan.add(below.reshape(1, -1), self.units, _ACTIVATIONS[self.activation])[0]


@dataclass(frozen=True)
class Convolution:
    """Filters that slide over an image shaped (rows, columns) or (rows, columns, channels), with zeros around it.

    Args:
        channels: The number of filters.
        size: Their side, in pixels.
        pool: Keep only each filter's largest response in each square of this side. One that covers the image keeps
            no trace of where a feature was.
        activation: As for `Dense`.
    """

    channels: int
    size: int = 3
    pool: int = 1
    activation: str = "relu"

    def __post_init__(self) -> None:
        _check(self.channels, self.activation)
        whole_number(self.size, "a filter's size", least=1)
        whole_number(self.pool, "pool", least=1)

    def _wire(self, plan: Plan, below: np.ndarray) -> np.ndarray:
        if below.ndim not in (2, 3):
            raise _misfit(self, "(rows, columns) or (rows, columns, channels)", below)
        rows, columns = below.shape[:2]
        if self.size >= 2 * max(rows, columns):
            raise InputError(f"filters of size {self.size} are too large for an image of {rows} × {columns}")
        plan.reserve(rows * columns, self.size**2 * below[0, 0].size, self.channels)
        margin = (self.size - 1) // 2, self.size // 2
        framed = np.pad(np.atleast_3d(below), (margin, margin, (0, 0)), constant_values=ZERO)
        patches = sliding_window_view(framed, (self.size, self.size, framed.shape[2]))
        cells = plan.add(patches.reshape(rows * columns, -1), self.channels, _ACTIVATIONS[self.activation])
        cells = cells.reshape(rows, columns, -1)
        if self.pool == 1:
            return cells
        down, across = min(self.pool, rows), min(self.pool, columns)
        whole = np.pad(cells[..., 0], ((0, -rows % down), (0, -columns % across)), "edge")
        squares = sliding_window_view(whole, (down, across))[::down, ::across]
        return plan.add(squares.reshape(-1, down * across), self.channels, MAXIMUM).reshape(*squares.shape[:2], -1)


@dataclass(frozen=True)
class Recurrent:
    """Elman's units, which go through a sequence shaped (steps, features) and also see their own last state.

    The state starts at zero. Another recurrent layer gets the state of every step, and any other layer the last.
    """

    units: int
    activation: str = "tanh"

    def __post_init__(self) -> None:
        _check(self.units, self.activation)

    def _wire(self, plan: Plan, below: np.ndarray) -> np.ndarray:
        if below.ndim < 2:
            raise _misfit(self, "(steps, features)", below)
        plan.reserve(len(below), below[0].size + self.units, self.units)
        before = np.vstack([np.full(self.units, ZERO), plan.next_cells(len(below) - 1, self.units)])
        sources = np.hstack([below.reshape(len(below), -1), before])
        return plan.add(sources, self.units, _ACTIVATIONS[self.activation], recurrent=True)


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _as_layer(layer: Any) -> Dense | Convolution | Recurrent:
    return layer if isinstance(layer, Dense | Convolution | Recurrent) else Dense(layer)


def _check(units: Any, activation: Any) -> None:
    whole_number(units, "a hidden layer's size", least=1)
    if not isinstance(activation, str) or activation not in _ACTIVATIONS:
        raise unknown("activation", activation, _ACTIVATIONS)


def _misfit(layer: object, wanted: str, below: np.ndarray) -> InputError:
    return InputError(
        f"a {type(layer).__name__} layer needs inputs shaped {wanted}, not {below.shape}. "
        "Put it before the dense layers, and give flat samples an input_shape"
    )

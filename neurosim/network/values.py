"""Values that are not plain numbers: distributions, and time courses."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from neurosim.errors import InputError, concerning
from neurosim.units.dimension import DIMENSIONLESS, TIME
from neurosim.units.quantity import in_si, join, scalar_in_si, split


class Distribution(ABC):
    """Gives each element its own draw, from the network's seed."""

    def __init__(self, first: Any, second: Any) -> None:
        with concerning(type(self).__name__):
            pair, self.dimension = split([first, second])
            self._first, self._second = (scalar_in_si(each, DIMENSIONLESS) for each in pair)
            self._check()

    @property
    def arguments(self) -> list[float]:
        """Those that it was made with, in SI units."""
        return [self._first, self._second]

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: int | None) -> Any:
        """Draws in SI units."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({join(self._first, self.dimension)}, {join(self._second, self.dimension)})"


class Uniform(Distribution):
    """Uniform between `low` and `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        super().__init__(low, high)

    def _check(self) -> None:
        if self._first > self._second:
            raise InputError("low must not be above high")
        if math.isinf(self._second - self._first):
            raise InputError("low and high are too far apart for a float")

    def sample(self, rng: np.random.Generator, size: int | None) -> Any:
        return rng.uniform(self._first, self._second, size)


class Normal(Distribution):
    """Normal, with this mean and standard deviation. Values below `low` or above `high` are drawn again."""

    def __init__(self, mean: Any, std: Any, *, low: Any = None, high: Any = None) -> None:
        super().__init__(mean, std)
        with concerning(type(self).__name__):
            self._low = -math.inf if low is None else scalar_in_si(low, self.dimension)
            self._high = math.inf if high is None else scalar_in_si(high, self.dimension)
            self._is_cut = low is not None or high is not None
            if self._is_cut and self._inside(self._draw(np.random.default_rng(0), 1000)).mean() < 0.02:
                raise InputError("hardly any draw lies between low and high")

    @property
    def arguments(self) -> list[float]:
        return [*super().arguments, self._low, self._high]

    def _check(self) -> None:
        if self._second < 0:
            raise InputError("std cannot be negative")

    def _draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.normal(self._first, self._second, size)

    def _inside(self, values: np.ndarray) -> np.ndarray:
        return (values >= self._low) & (values <= self._high)

    def sample(self, rng: np.random.Generator, size: int | None) -> Any:
        values = self._draw(rng, 1 if size is None else size)
        again = np.flatnonzero(~self._inside(values) if self._is_cut else [])
        while len(again):
            values[again] = self._draw(rng, len(again))
            again = again[~self._inside(values[again])]
        return values[0] if size is None else values


class LogNormal(Normal):
    """Log-normal. `mean` and `std` are those of the values themselves, not of their logarithm."""

    def _check(self) -> None:
        super()._check()
        if self._first == 0:
            raise InputError("mean cannot be zero: it is the mean of the values, not of their logarithm")

    def _draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        variance = np.log1p((self._second / self._first) ** 2)
        return self._first * rng.lognormal(-variance / 2, np.sqrt(variance), size)


class Signal:
    """A time course for a parameter: row k of `values` holds from k*dt on, and the last row for ever.

    `values` has the shape (times,), or (times, elements) to give each element its own course.
    """

    def __init__(self, values: Any, dt: Any) -> None:
        with concerning("Signal"):
            self.dimension = split(values)[1]
            self.magnitudes = np.array(in_si(values, self.dimension), order="C")
            self.magnitudes.flags.writeable = False
            if self.magnitudes.ndim not in (1, 2) or not self.magnitudes.size:
                raise InputError(f"values need the shape (times,) or (times, elements), not {self.magnitudes.shape}")
            with concerning("dt"):
                self.interval = scalar_in_si(dt, TIME)
                if self.interval <= 0:
                    raise InputError("it must be positive")

    def __repr__(self) -> str:
        return f"Signal({self.magnitudes.shape} values, dt={join(self.interval, TIME)})"

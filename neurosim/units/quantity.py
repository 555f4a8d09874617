"""A `quantities` array that is always in coherent SI and keeps its unit through NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import quantities as pq
from numpy.lib.mixins import NDArrayOperatorsMixin

from neurosim.errors import InputError, UnitError
from neurosim.units.dimension import (
    AMOUNT,
    CURRENT,
    DIMENSIONLESS,
    LENGTH,
    TEMPERATURE,
    TIME,
    VOLTAGE,
    Dimension,
)

_BASES = {pq.V: VOLTAGE, pq.A: CURRENT, pq.s: TIME, pq.m: LENGTH, pq.mol: AMOUNT, pq.K: TEMPERATURE}
_BY_SYMBOL = {unit.symbol: dimension for unit, dimension in _BASES.items()}
_BY_SYMBOL["kg"] = VOLTAGE * CURRENT * TIME**3 / LENGTH**2
_conversions: dict[tuple[Any, ...], tuple[float, Dimension]] = {}


def split(value: Any) -> tuple[np.ndarray, Dimension]:
    """The SI magnitude and the dimension of a number, a quantity, or a sequence of them."""
    if isinstance(value, pq.Quantity):
        factor, dimension = _conversion(value)
        return (value.magnitude if factor == 1 else np.asarray(value.magnitude * factor)), dimension
    if isinstance(value, list | tuple) and any(isinstance(x, pq.Quantity | list | tuple) for x in value):
        value, dimension = _alike(value)
    elif hasattr(value, "dim") and hasattr(value, "in_unit"):
        raise UnitError(f"{value!r} has Brian2's units; take them from neurosim.units")
    else:
        dimension = DIMENSIONLESS
    try:
        magnitude = np.asarray(value)
    except ValueError:
        raise InputError("the rows of the array differ in length") from None
    if magnitude.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers, got {value!r:.80}")
    return magnitude, dimension


def join(magnitude: Any, dimension: Dimension) -> Any:
    """The quantity with this SI magnitude; without a dimension, the bare magnitude."""
    if not dimension:
        return magnitude
    quantity: Any = np.asarray(magnitude, dtype=float).view(Quantity)
    quantity._dimensionality = _dimensionality(dimension).copy()
    return quantity


def in_si(value: Any, dimension: Dimension) -> np.ndarray:
    """The magnitude of a user's value, which must be finite and have this dimension."""
    magnitude, found = split(value)
    if magnitude.size:
        require(found, dimension)
    return finite(magnitude)


def finite(magnitude: np.ndarray) -> np.ndarray:
    """The numbers as floats, unless one is NaN or infinite."""
    if not (np.isfinite(magnitude).all() if magnitude.ndim else math.isfinite(magnitude)):
        raise InputError("values must be finite, but there is NaN or infinity")
    return magnitude.astype(float, copy=False)


def scalar_in_si(value: Any, dimension: Dimension) -> float:
    """Like `in_si`, for a single number."""
    magnitude = in_si(value, dimension)
    if magnitude.ndim:
        raise InputError(f"expected one value, got an array of shape {magnitude.shape}")
    return float(magnitude)


def require(found: Dimension, wanted: Dimension) -> None:
    """Refuse a value whose dimension is not the wanted one."""
    if found == wanted:
        return
    if not found:
        raise UnitError(f"expected a value in {wanted}, got a bare number; multiply it by a unit")
    raise UnitError(f"expected a value {f'in {wanted}' if wanted else 'without a unit'}, got {found}")


def _conversion(quantity: pq.Quantity) -> tuple[float, Dimension]:
    key = tuple((unit.name, power) for unit, power in quantity._dimensionality.items())
    if key not in _conversions:
        simplified = pq.Quantity(1.0, quantity.dimensionality).simplified
        dimension = DIMENSIONLESS
        for unit, power in simplified.dimensionality.items():
            if unit.symbol not in _BY_SYMBOL:
                raise UnitError(f"the unit {unit.name} is not supported")
            dimension *= _BY_SYMBOL[unit.symbol] ** power
        _conversions[key] = float(simplified.magnitude), dimension
    return _conversions[key]


@functools.cache
def _dimensionality(dimension: Dimension) -> Any:
    pairs = zip(_BASES, dimension.powers, strict=True)
    return pq.dimensionality.Dimensionality({unit: power for unit, power in pairs if power})


def _alike(values: Sequence[Any]) -> tuple[list[Any], Dimension]:
    """Magnitudes of values that share a unit. A bare zero, infinity or NaN fits any unit."""
    parts = [(None, DIMENSIONLESS) if value is None else split(value) for value in values]
    dimension = next((found for _, found in parts if found), DIMENSIONLESS)
    for magnitude, found in parts:
        if found == dimension or magnitude is None:
            continue
        if found or (np.isfinite(magnitude) & (magnitude != 0)).any():
            raise UnitError(f"cannot combine {dimension} with {found or 'a bare number'}")
    return [magnitude for magnitude, _ in parts], dimension


def _named(names: str) -> set[Any]:
    return {getattr(np, name) for name in names.split()}


_KEEP_UNIT = _named("add subtract maximum minimum fmax fmin remainder fmod hypot negative positive absolute")
_KEEP_UNIT |= _named("fabs conjugate")
_DROP_UNIT = _named("less less_equal greater greater_equal equal not_equal floor_divide arctan2 sign signbit")
_DROP_UNIT |= _named("isnan isinf isfinite")
_PRODUCTS = _named("dot inner outer convolve correlate")
_POWERS = {np.sqrt: 0.5, np.square: 2, np.reciprocal: -1, np.cbrt: 1 / 3}

# For each function: the positions of arguments that share a unit, and the power of it in the result.
_FUNCTIONS: dict[Any, tuple[tuple[int, ...], int]] = {
    **dict.fromkeys(_named("concatenate stack hstack vstack column_stack tile repeat copy"), ((0,), 1)),
    **dict.fromkeys(_named("median percentile quantile nanmean nanmedian nanstd nansum"), ((0,), 1)),
    **dict.fromkeys(_named("broadcast_to diff ptp mean std sum cumsum delete pad resize"), ((0,), 1)),
    **dict.fromkeys(_named("append linspace geomspace"), ((0, 1), 1)),
    **dict.fromkeys(_named("isclose allclose searchsorted digitize array_equal"), ((0, 1), 0)),
    **dict.fromkeys(_named("histogram corrcoef argsort"), ((0,), 0)),
    **dict.fromkeys(_named("var nanvar cov"), ((0,), 2)),
    np.linalg.norm: ((0,), 1),
    np.where: ((1, 2), 1),
    np.insert: ((0, 2), 1),
    np.clip: ((0, 1, 2), 1),
}


def _bare(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_bare, value))
    return split(value)[0] if isinstance(value, pq.Quantity) else value


def _keeping_class(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method of `quantities`, which returns its own class."""

    @functools.wraps(method)
    def wrapped(self: Quantity, *arguments: Any, **options: Any) -> Any:
        return join(*split(method(self, *arguments, **options)))

    return wrapped


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    def operate(self: Any, other: Any) -> Any:
        # Scalars behave like Python's numbers, so that `x = ms; x *= 2` leaves `ms` alone.
        return ufunc(self, other, out=(self,) if self.ndim and self.flags.writeable else None)

    return operate


class RebindsWhenFrozen:
    """Augmented assignment to a scalar or read-only array makes a new one."""

    __iadd__ = _in_place(np.add)
    __isub__ = _in_place(np.subtract)
    __imul__ = _in_place(np.multiply)
    __itruediv__ = _in_place(np.true_divide)
    __ipow__ = _in_place(np.power)


class Quantity(RebindsWhenFrozen, NDArrayOperatorsMixin, pq.Quantity):
    """Numbers with a unit. Divide by a unit to get bare numbers: `spikes.t / ms`."""

    __array_priority__ = 30

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method in ("at", "reduceat"):
            raise UnitError(f"{ufunc.__name__}.{method} needs bare numbers; divide by a unit first")
        magnitudes, dimension = _ufunc_unit(ufunc, method, inputs)
        (out,) = options.pop("out", (None,))
        if out is None:
            return join(getattr(ufunc, method)(*magnitudes, **options), dimension)
        if isinstance(out, pq.Quantity) and _conversion(out) != (1, dimension):
            raise UnitError("an operation in place cannot change the unit; write x = x * y")
        getattr(ufunc, method)(*magnitudes, out=_bare(out), **options)
        return out if isinstance(out, pq.Quantity) else join(out, dimension)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _PRODUCTS and len(arguments) >= 2:
            dimension = split(arguments[0])[1] * split(arguments[1])[1]
            return join(function(*map(_bare, arguments), **options), dimension)
        if function is np.gradient and len(arguments) == 2:
            dimension = split(arguments[0])[1] / split(arguments[1])[1]
            return join(np.gradient(*map(_bare, arguments), **options), dimension)
        if function is np.interp and len(arguments) == 3:
            values, dimension = split(arguments[2])
            return join(np.interp(*_alike(arguments[:2])[0], values, **options), dimension)
        if function not in _FUNCTIONS or max(_FUNCTIONS[function][0]) >= len(arguments):
            return super().__array_function__(function, types, arguments, options)
        positions, power = _FUNCTIONS[function]
        arguments = list(arguments)
        if isinstance(arguments[0], list | tuple) and positions == (0,):
            arguments[0], dimension = _alike(arguments[0])
        else:
            magnitudes, dimension = _alike([arguments[position] for position in positions])
            for position, magnitude in zip(positions, magnitudes, strict=True):
                arguments[position] = magnitude
        if function is np.histogram and len(arguments) > 1:
            options = {"bins": arguments.pop(1), **options}
        for key in options.keys() & {"bins", "range", "prepend", "append", "atol", "initial", "constant_values"}:
            if key != "bins" or np.ndim(options[key]):
                options = {**options, key: _alike([join(1, dimension), options[key]])[0][1]}
        if function in (np.isclose, np.allclose) and len(arguments) < 4:
            options = {"atol": 0.0, **options}  # NumPy's default, 1e-8, is ten nanosiemens
        result = function(*map(_bare, arguments), **{key: _bare(value) for key, value in options.items()})
        if function is np.histogram:
            return result[0], join(result[1], dimension)
        return join(result, dimension**power)

    def dot(self, other: Any, out: None = None) -> Any:
        return np.dot(self, other)

    def round(self, decimals: int = 0, out: None = None) -> Any:
        raise UnitError("rounding depends on the unit, so divide by one first")

    def rescale(self, units: Any = None, dtype: Any = None) -> Any:
        """As in `quantities`, which gives its own kind of array."""
        if isinstance(units, Quantity) and units.magnitude != 1:
            raise UnitError("values stay in SI; divide by the unit to get numbers in it")
        return super().rescale(units, dtype)

    def __eq__(self, other: object) -> Any:
        try:
            return np.equal(self, other)  # type: ignore[call-overload]
        except InputError:
            return np.zeros(self.shape, bool)[()]

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __getitem__(self, key: Any) -> Any:
        magnitude, dimension = split(self)
        return join(magnitude[key], dimension)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.magnitude[key] = _alike([self, value])[0][1]

    def __iter__(self) -> Any:
        magnitude, dimension = split(self)
        return (join(each, dimension) for each in magnitude)

    def __reduce__(self) -> Any:
        return join, split(self)

    def __deepcopy__(self, memo: Any) -> Any:
        magnitude, dimension = split(self)
        return join(magnitude.copy(), dimension)

    def __format__(self, spec: str) -> str:
        magnitude, dimension = split(self)
        size, symbol = dimension.handy_unit(float(np.abs(magnitude).max(initial=0)))
        shown = magnitude / size
        return f"{shown if magnitude.ndim else format(float(shown), spec or '.10g')} {symbol}"

    def __repr__(self) -> str:
        return format(self)

    __str__ = __repr__
    max, min, mean, sum, std, var, cumsum, clip = (
        _keeping_class(getattr(pq.Quantity, name))
        for name in ("max", "min", "mean", "sum", "std", "var", "cumsum", "clip")
    )


def _ufunc_unit(ufunc: np.ufunc, method: str, inputs: Sequence[Any]) -> tuple[list[Any], Dimension]:
    """The bare inputs of a ufunc, and the dimension of its result."""
    if ufunc in _KEEP_UNIT:
        return _alike(inputs)
    if ufunc in _DROP_UNIT:
        return _alike(inputs)[0], DIMENSIONLESS
    magnitudes, dimensions = map(list, zip(*map(split, inputs), strict=True))
    if ufunc in _POWERS:
        return magnitudes, dimensions[0] ** _POWERS[ufunc]
    if method in ("__call__", "outer"):
        if ufunc in (np.multiply, np.matmul):
            return magnitudes, dimensions[0] * dimensions[1]
        if ufunc is np.true_divide:
            return magnitudes, dimensions[0] / dimensions[1]
        if ufunc is np.power and not dimensions[1] and magnitudes[1].ndim == 0:
            return magnitudes, dimensions[0] ** float(magnitudes[1])
    if any(dimensions):
        raise UnitError(f"{ufunc.__name__} needs values without a unit, got {next(filter(None, dimensions))}")
    return magnitudes, DIMENSIONLESS

"""Calls of a TimedArray: a Signal where the time is `t` or a fixed span from it, and else a short table."""

import ast
from typing import Any

import numpy as np

from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.values import dimension_from, fixed_values, literal
from neurosim.engine.column import Timing
from neurosim.errors import InputError
from neurosim.network.values import Signal
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join

MAX_CHANGES = 100  # in an array that is written out as an expression
MAX_VALUES = 2**28  # in a Signal that is larger than its array


def as_signal(census: Census, group: Any, array: Any, arguments: list[ast.expr], size: int) -> Signal | None:
    """`size` is the number of elements that the Signal is for, of which a subgroup has only some."""
    values, interval = array.values, array.dt
    lag = _lag(census, group, arguments[0])
    if lag is None:
        return None
    if lag:
        steps, steps_in_a_row = census.steps_in(lag), census.steps_in(interval)
        if steps is None or not steps_in_a_row:
            return None
        grain = np.gcd(steps, steps_in_a_row)
        count = max((len(values) * steps_in_a_row + steps) // grain, 1)
        _check_size(count * values[0].size)
        values = values[np.clip((np.arange(count) * grain - steps) // steps_in_a_row, 0, len(values) - 1)]
        interval = grain * census.dt
    if values.ndim == 2:
        values = _for_each_element(values, fixed_values(census, group, arguments[1]), getattr(group, "start", 0), size)
    return Signal(join(values, dimension_from(array.dim)), join(interval, TIME))


def _lag(census: Census, group: Any, time: ast.expr) -> float | None:
    match time:
        case ast.Name(id="t"):
            return 0.0
        case (
            ast.BinOp(left=ast.Name(id="t"), op=ast.Sub() | ast.Add() as sign, right=span)
            | ast.BinOp(left=span, op=ast.Add() as sign, right=ast.Name(id="t"))
        ):
            spans = fixed_values(census, group, span)
            if spans is not None and len(spans) and np.all(spans == spans[0]):
                return float(spans[0] if isinstance(sign, ast.Sub) else -spans[0])
    return None


def _for_each_element(values: np.ndarray, columns: np.ndarray | None, start: int, size: int) -> np.ndarray:
    if columns is None:
        raise InputError("its second argument changes during a run")
    if np.any((columns < 0) | (columns >= values.shape[1]) | (columns % 1 != 0)):
        raise InputError(f"its second argument must be a whole number below {values.shape[1]}")
    if np.all(columns == columns[:1]):
        return values[:, int(columns.max(initial=0))]
    chosen = np.zeros(size, np.intp)
    chosen[start : start + len(columns)] = columns
    if size > values.shape[1]:
        _check_size(len(values) * size)
    return values[:, chosen]


def _check_size(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"as a Signal it would have {count:.3g} values; the limit is {MAX_VALUES:.3g}")


def as_table(array: Any, time: str, dt: float) -> str:
    """An expression for the value at any `time`: a term for each stretch of equal values."""
    values = array.values
    starts = np.flatnonzero(np.diff(values, prepend=np.nan)) if values.ndim == 1 else None
    if starts is None or len(starts) > MAX_CHANGES + 1:
        raise InputError(
            "its time must be t, or t shifted by a fixed number of steps, "
            f"unless the array has one dimension and changes its value at most {MAX_CHANGES} times"
        )
    timing = Timing.of(values, array.dt, dt)
    row = f"((({time})/{literal(timing.resolution, TIME)} + 0.5)/{timing.parts})"
    after, before = (
        ["", *(f"*int({row} >= {k})" for k in starts[1:])],
        [*(f"*int({row} < {k})" for k in starts[1:]), ""],
    )
    terms = [f"{float(values[k])!r}{low}{high}" for k, low, high in zip(starts, after, before, strict=True)]
    return f"(({' + '.join(terms)})*({dimension_from(array.dim)}))"

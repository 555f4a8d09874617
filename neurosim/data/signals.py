"""Currents and other time courses from tables, arrays and Neo objects."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neurosim.data.arrays import MOST_VALUES
from neurosim.data.headings import COUNTER, TRIAL_NAME
from neurosim.data.objects import in_floats, is_object, neo_members
from neurosim.data.tables import Column, Table, table_in
from neurosim.errors import InputError, UnitError, concerning
from neurosim.network.capacity import check_room
from neurosim.network.values import Signal
from neurosim.units.dimension import TIME
from neurosim.units.quantity import finite, in_si, join, scalar_in_si, split

_HOW = "say what each column holds, as in columns='time, value', with - for one to leave out"
_JITTER = 0.2, 1e-5  # by which rounding may have moved a time: of the interval, and in seconds
_FINE = 1e-4  # seconds; the grid for a signal whose rows miss time 0
_COUNT_NAME = rf"{TRIAL_NAME}|(sample|frame|point|row|step){COUNTER}|index|idx"


def read_signal(
    source: Any,
    unit: Any = None,
    *,
    dt: Any = None,
    time_unit: Any = None,
    columns: str | Sequence[str] | None = None,
    start: Any = None,
) -> Signal:
    """A current, a voltage or any time course, as an `ns.Signal` with a column for each trace, if there are several.

    Args:
        source: A CSV, TSV or NPY file or a DataFrame, with a row for each time; or a Neo signal.
        unit: That of the values, unless the source states it; 1 if they have none.
        dt: The time between rows, if there are no times. With times, each value holds until the next, on this grid.
        time_unit: That of a column of times, unless its name states it.
        columns: What each column holds, if the names do not say: "time", "value", or "-" to leave it out.
            "traces" alone means that each column is a trace, and "rows" that each row is.
        start: The time in the source that becomes time 0. It is needed if the source starts at another.
    """
    with concerning("read_signal"):
        with concerning("dt"):
            if (interval := None if dt is None else scalar_in_si(dt, TIME)) is not None and interval <= 0:
                raise InputError("it must be positive")
        with concerning("start"):
            origin = None if start is None else scalar_in_si(start, TIME)
        if is_object(source):
            signals = neo_members(source, "analogsignals", unit=unit, time_unit=time_unit, columns=columns)
            if len(signals) != 1 or not hasattr(signals[0], "times") or signals[0].ndim != 2:
                raise InputError(f"expected one of Neo's signals, got {len(signals)} objects: {source!r:.80}")
            if interval is None and hasattr(signals[0], "sampling_period"):
                interval = scalar_in_si(in_floats(signals[0].sampling_period), TIME)
            times = in_si(in_floats(signals[0].times), TIME)
            return _on_grid(join(*split(in_floats(signals[0]))), times, interval, origin, "sample {}".format)
        turned = isinstance(columns, str) and columns == "rows"
        with table_in(source, turned) as table, np.errstate(over="ignore", invalid="ignore"):
            values, times = _from_table(table, unit, interval, time_unit, columns)
            return _on_grid(values, times, interval, origin, lambda row: f"row {table.rows[row]}")


def _from_table(table: Table, unit: Any, dt: float | None, time_unit: Any, columns: Any) -> tuple[Any, np.ndarray]:
    if isinstance(columns, str) and columns in ("traces", "rows"):
        columns = ["value"] * len(table.columns)
    roles = _roles_by_name(table) if columns is None else table.by_role(columns, ["time", "value"])
    traces, clocks = roles["value"], roles["time"]
    if not traces or len(clocks) > 1:
        raise InputError(f"expected values and at most one column of times, but its columns are {table.listed()}")
    numbers = table.numbers([*traces, *clocks])
    if clocks:
        times = finite(numbers[:, -1] * clocks[0].unit(time_unit, "time_unit", TIME).magnitude)
    elif columns is None and len(traces) > 1 and traces[0].heading.unit() is None and _rises(numbers[:, 0]):
        raise InputError(f"{traces[0]} rises throughout, so it may hold times; {_HOW}")
    elif dt is None:
        raise InputError(f"no column is called time; give the time between rows as dt=, or {_HOW}")
    else:
        times = np.arange(len(numbers)) * dt
    return _with_units(numbers[:, : len(traces)], traces, unit, chosen=columns is not None), times


def _rises(numbers: np.ndarray) -> bool:
    return len(numbers) > 1 and bool((np.diff(numbers) > 0).all())


def _roles_by_name(table: Table) -> dict[str, list[Column]]:
    if len(table.columns) > 1 and not table.has_names:
        raise InputError(
            f"its {len(table.columns)} columns have no names; {_HOW}, "
            "or columns='traces' if each is a trace, or columns='rows' if each row is"
            + ". If its commas are decimal marks, use points"
            * (table.separator == "," and len(table.columns) == 2)
        )
    others = [each for each in table.columns if not each.heading.is_time]
    for column in others if len(others) > 1 else ():
        if re.fullmatch(_COUNT_NAME, column.heading.name) and column.heading.unit() is None:
            raise InputError(f"{column} may be a count and no trace; {_HOW}")
    return {
        "time": [each for each in table.columns if each.heading.is_time],
        "value": [each for each in others if len(others) == 1 or not each.holds_only_words],
    }


def _with_units(numbers: np.ndarray, traces: list[Column], unit: Any, chosen: bool) -> Any:
    stated = [each.heading.unit() for each in traces]
    kinds = [None if each is None else split(each)[1] for each in stated]
    for column, kind in zip(traces, kinds, strict=True):
        if kind != kinds[0] and not (chosen and None in (kind, kinds[0])):
            raise UnitError(f"{traces[0]} and {column} do not state the same kind of unit; {_HOW}")
    sizes, dimension = split([each.unit(unit, "unit") for each in traces])
    numbers *= sizes
    return join(numbers, dimension)


def _on_grid(
    values: Any, times: np.ndarray, dt: float | None, start: float | None, called: Callable[[Any], str]
) -> Signal:
    """Each value holds from the point of the grid that is nearest to its time."""
    if not len(times):
        raise InputError("it holds no values")
    order = np.argsort(times, kind="stable")
    times = times[order]
    for row in np.flatnonzero(np.diff(times) == 0)[:1]:
        raise InputError(f"{called(order[row])} and {called(order[row + 1])} have one time, {join(times[row], TIME)}")
    dt = _interval(times, lambda row: called(order[row])) if dt is None else dt
    first, last = join(times[0], TIME), join(times[-1], TIME)
    if start is None and abs(times[0]) > min(dt / 4, _FINE / 2):
        raise InputError(f"it starts at {first}, and a Signal at 0; give the time that is to be 0 as start=")
    # To round a start between two rows would move the whole signal against the spikes.
    missed = abs((times[0] - (start or 0) + dt / 2) % dt - dt / 2)
    parts = np.ceil(dt / _FINE - 1e-6) if missed > _FINE / 2 else 1
    dt /= parts
    steps = np.floor((times - (start or 0)) / dt + 0.5 + 1e-6)
    if steps[0] > 0 or steps[-1] < 0:
        raise InputError(f"start must lie within its times, {first} to {last}")
    if not (count := (steps[-1] + parts) * values.shape[1]) <= MOST_VALUES:
        raise InputError(f"at dt = {join(dt, TIME)} it would have {count:.3g} values, and may have {MOST_VALUES:,}")
    check_room(24 * count, 0)
    for row in np.flatnonzero(np.diff(steps) == 0)[:1]:
        raise InputError(f"{called(order[row])} and {called(order[row + 1])} fall into one step; use a smaller dt=")
    held = values[np.repeat(order, np.diff(np.maximum(steps, 0), append=steps[-1] + parts).astype(np.intp))]
    return Signal(held[:, 0] if held.shape[1] == 1 else held, join(dt, TIME))


def _interval(times: np.ndarray, called: Callable[[Any], str]) -> float:
    if len(times) < 2:
        raise InputError("one row does not tell how long it holds; give dt=")
    grid, dt = np.linspace(times[0], times[-1], len(times), retstep=True)
    if not np.abs(times - grid).max() <= min(_JITTER[0] * dt, _JITTER[1]):
        gaps = np.diff(times)
        row = np.argmax(np.abs(gaps - np.median(gaps)))
        raise InputError(
            f"the times are uneven: {called(row + 1)} comes {join(gaps[row], TIME)} after the one before, where "
            f"{join(np.median(gaps), TIME)} is usual. With dt=, each value holds until the next"
        )
    return float(f"{dt:.12g}")  # without the noise of the division

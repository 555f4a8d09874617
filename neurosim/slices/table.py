"""Experiments from a table: a row for each measured change, with the arguments of its stimulus."""

import inspect
import itertools
import re
from typing import Any

import numpy as np

from neurosim import stimuli
from neurosim.data.tables import Column, Table, table_in
from neurosim.errors import InputError, concerning, unknown
from neurosim.slices.fit import Experiment
from neurosim.units.dimension import DIMENSIONLESS, FREQUENCY, TIME, VOLTAGE
from neurosim.units.quantity import join, require, split

MOST_ROWS = 10_000
MOST_SPIKES = 10**8
_STIMULI = {
    name: getattr(stimuli, name)
    for name in ("pairs", "triplets", "quadruplets", "bursts", "tetanus", "theta_bursts", "voltage_clamp")
}
# Beside a mean and its error, n is more often the number of cells, so a table says "repetitions".
_ARGUMENTS = {
    **dict.fromkeys(["lag", "first_gap", "second_gap", "separation", "width", "interval"], TIME),
    **dict.fromkeys(["rate", "theta"], FREQUENCY),
    **dict.fromkeys(["repetitions", "spikes", "bursts", "pre_spikes", "post_spikes"], DIMENSIONLESS),
    "v": VOLTAGE,
}
_WORDS = ("stimulus", "order", "label")
_KEYS = {key.replace("_", ""): key for key in (*_ARGUMENTS, *_WORDS, "change", "error")}
_KEYS |= {"protocol": "stimulus", "frequency": "rate", "δt": "lag", "pairings": "repetitions", "sem": "error"}
_REMARKS = r"(note|remark|comment|source|reference|cell)s?"


def read_experiments(source: Any) -> list[Experiment]:
    """Neighbouring rows with one label and one stimulus become one experiment."""
    with table_in(source) as table:
        if not 0 < len(table.rows) <= MOST_ROWS:
            raise InputError(f"a table of experiments has from 1 to {MOST_ROWS:,} rows, not {len(table.rows):,}")
        columns, made, spikes = _columns(table), [], 0.0
        for number, row in zip(table.rows, _rows(table, columns), strict=True):
            with concerning(f"row {number}"):
                if (spikes := spikes + _most_spikes(row)) > MOST_SPIKES:
                    raise InputError(f"the stimuli of a table may have {MOST_SPIKES:,} spikes in all")
                made.append(row | _stimulus(row, columns)._asdict())
    groups = [list(each) for _, each in itertools.groupby(made, lambda row: (row.get("label"), row["stimulus"]))]
    varied = {key for group in groups for key in _ARGUMENTS if any(row.get(key) != group[0].get(key) for row in group)}
    x = varied.pop() if len(varied) == 1 else None
    return [_experiment(group, x if all(x in row for row in made) else None) for group in groups]


def _columns(table: Table) -> dict[str, Column]:
    """A column of numbers is never left out unasked, since it may belong to the stimulus."""
    columns: dict[str, Column] = {}
    for column in table.columns:
        name = column.heading.name
        with concerning(column):
            if name == "n":
                raise InputError("n may count repetitions of the stimulus, or cells; call it repetitions or cells")
            if _KEYS.get(name) in columns:
                raise InputError(f"{columns[_KEYS[name]]} gives the {_KEYS[name]} already")
            if name in _KEYS:
                columns[_KEYS[name]] = column
            elif not re.fullmatch(_REMARKS, name) and (
                not column.holds_only_words or _STIMULI.keys() & set(column.cells)
            ):
                raise unknown("column", name, {*_KEYS.values(), "notes"})
    for key in sorted({"change", "error"} - columns.keys()):
        raise InputError(f"it needs a column called {key}; its columns are {table.listed()}")
    return columns


def _rows(table: Table, columns: dict[str, Column]) -> list[dict[str, Any]]:
    """The cells that are filled, with their units."""
    rows: list[dict[str, Any]] = [{} if "stimulus" in columns else {"stimulus": "pairs"} for _ in table.rows]
    numeric = {key: each for key, each in columns.items() if key not in _WORDS}
    for (key, column), numbers in zip(numeric.items(), table.numbers([*numeric.values()], gaps=True).T, strict=True):
        filled = np.flatnonzero(~np.isnan(numbers))
        with concerning(column):
            unit = _unit(key, column) if len(filled) else 1
        for row in filled:
            rows[row][key] = float(numbers[row]) * unit
    for key in columns.keys() & _WORDS:
        for row, cell in zip(rows, columns[key].cells, strict=True):
            if str(cell) not in ("", "-", "nan"):
                row[key] = str(cell) if key == "label" else str(cell).lower().replace(" ", "_")
    return rows


def _unit(key: str, column: Column) -> Any:
    dimension, heading = _ARGUMENTS.get(key), column.heading
    unit = heading.unit(dimension)
    if unit is None and dimension:
        example = dimension.handy_unit(0)[1]
        raise InputError(f"its unit is not stated; end its name with one, as in '{key} ({example})'")
    if unit is None and dimension is None and (note := heading.note or "%" * ("%" in column.title)):
        raise InputError(f"{note!r} is no unit; give the absolute change of the weight, such as 0.25")
    if unit is not None and dimension is not None:
        require(split(unit)[1], dimension)
    return 1 if unit is None else unit


def _most_spikes(row: dict[str, Any]) -> float:
    """An estimate from above, made before any train is."""
    in_a_burst = max(row.get(key, 0) for key in ("spikes", "pre_spikes", "post_spikes"))
    usual = {"tetanus": 100, "theta_bursts": 4, "bursts": 5}.get(row.get("stimulus", ""), 2)
    bursts = row.get("bursts", 10 if row.get("stimulus") == "theta_bursts" else 1)
    return 2 * max(in_a_burst, usual) * max(bursts, 1) * max(row.get("repetitions", 60), 1)


def _stimulus(row: dict[str, Any], columns: dict[str, Column]) -> stimuli.Stimulus:
    for key in ("stimulus", "change", "error"):
        if key not in row:
            raise InputError(f"the {key} is missing; fill it in, or remove the row")
    if split(row["error"])[0] <= 0:
        raise InputError("the error must be positive, because it divides its point's distance")
    if (name := row["stimulus"]) not in _STIMULI:
        raise unknown("stimulus", name, _STIMULI)
    taken = {"repetitions" if k == "n" else k: v for k, v in inspect.signature(_STIMULI[name]).parameters.items()}
    for key in sorted(row.keys() & {*_ARGUMENTS, "order"} - taken.keys()):
        raise InputError(f"the stimulus {name} has no {key}; leave that cell empty")
    for key, each in taken.items():
        # A default stands in for a whole column. One empty cell may be a slip.
        if key not in row and each.default is not None and (each.default is each.empty or key in columns):
            raise InputError(f"the stimulus {name} needs a value for {key}")
    return _STIMULI[name](**{each.name: row[key] for key, each in taken.items() if key in row})


def _experiment(rows: list[dict[str, Any]], x: str | None) -> Experiment:
    def gathered(key: str) -> Any:
        return join(*split([row[key] for row in rows]))

    pre, post = (np.fromiter((row[side] for row in rows), object) for side in ("pre", "post"))
    post = gathered("post") if rows[0]["stimulus"] == "voltage_clamp" else post
    return Experiment(pre, post, gathered("change"), gathered("error"), rows[0].get("label", ""), x and gathered(x))

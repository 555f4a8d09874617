"""The table of a sweep: a row for each point, in SI units."""

import csv
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurosim.errors import InputError
from neurosim.pages.text import spoken
from neurosim.sweeps.grid import OWN_COLUMNS, Grid, Point
from neurosim.sweeps.records import Record
from neurosim.units.dimension import DIMENSIONLESS, Dimension
from neurosim.units.quantity import join, split

SUMMARY_ROWS = 30


class Column(NamedTuple):
    cells: list[Any]
    dimension: Dimension = DIMENSIONLESS

    def spoken(self, row: int) -> str:
        return spoken(join(self.cells[row], self.dimension))

    def numbers(self) -> np.ndarray:
        """With NaN where a cell is empty or not finite."""
        values = np.array(self.cells, float)
        return np.where(np.isfinite(values), values, np.nan)


def parameter_column(values: list[Any]) -> Column:
    """Numbers if all values are single numbers, and otherwise a different text for each."""
    if all(isinstance(each, numbers.Real | np.ndarray) and not getattr(each, "ndim", 0) for each in values):
        try:
            parts = [split(each) for each in values]
            return Column([magnitude.item() for magnitude, _ in parts], parts[0][1])
        except InputError:
            pass  # such as fractions
    texts = [_text(each) for each in values]
    if len(set(texts)) < len(texts):
        texts = [f"{text} #{index + 1}" for index, text in enumerate(texts)]
    return Column(texts)


def _text(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    if isinstance(name, str):
        return name
    text = " ".join(str(value).split())
    return type(value).__name__ if " at 0x" in text else text[:200]


def columns_of(grid: Grid, records: Mapping[Point, Record]) -> dict[str, Column]:
    columns = {}
    for position, (name, values) in enumerate(grid.axes.items()):
        cells, dimension = parameter_column(values)
        columns[name] = Column([cells[point.choices[position]] for point in records], dimension)
    columns["seed"] = Column([point.seed for point in records])
    errors = [record.error for record in records.values()]
    names = dict.fromkeys(name for record in records.values() for name in record.results)
    for name in names:
        found = [record.results.get(name, (None, [])) for record in records.values()]
        powers: list[float] = next((powers for _, powers in found if powers), [])
        column = Column([], Dimension(tuple(powers)) if powers else DIMENSIONLESS)
        for row, (value, own) in enumerate(found):
            if own != powers and (own or not _fits_any_unit(value)):
                value, errors[row] = None, f"the result {name!r} is in {column.dimension} at other points, but not here"
            column.cells.append(np.array(value) if isinstance(value, list) else value)
        title = name
        while title in columns or title in OWN_COLUMNS or (title != name and title in names):
            title += "_result"
        columns[title] = column
    columns["failed_checks"] = Column(["; ".join(record.failed_checks) for record in records.values()])
    columns["error"] = Column(errors)
    return columns


def _fits_any_unit(value: Any) -> bool:
    return not value or (isinstance(value, float) and not np.isfinite(value))


def frame_of(columns: Mapping[str, Column]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(column.cells) for name, column in columns.items()})


def rows_by_values(columns: Mapping[str, Column], names: list[str]) -> dict[tuple[str, ...], list[int]]:
    """The rows that have each combination of values of these parameters, in the order of the grid."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(columns["seed"].cells)):
        groups.setdefault(tuple(str(columns[name].cells[row]) for name in names), []).append(row)
    return groups


def means_of(columns: Mapping[str, Column], measures: list[str], swept: list[str]) -> pd.DataFrame:
    """Means and standard deviations over seeds, with units, for the first combinations of values."""
    groups = list(rows_by_values(columns, swept).values())
    shown = {name: [columns[name].spoken(rows[0]) for rows in groups[:SUMMARY_ROWS]] for name in swept}
    for name in measures:
        values, dimension = np.array(columns[name].cells, float), columns[name].dimension
        size, symbol = dimension.handy_unit(np.nanmax(np.abs(columns[name].numbers()), initial=0))
        samples = [pd.Series(values[rows] / size).dropna() for rows in groups[:SUMMARY_ROWS]]
        with np.errstate(invalid="ignore"):
            texts = [f"{each.mean():.4g}" + f" ± {_spread(each):.2g}" * (len(each) > 1) for each in samples]
        shown[f"{name} ({symbol})" if symbol else name] = texts
    return pd.DataFrame(shown)


def _spread(sample: pd.Series) -> float:
    return sample.std() if sample.nunique() > 1 else 0  # and not the rounding error of their mean


def write_csv(columns: Mapping[str, Column], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(_cell(f"{name} ({unit})" if unit else name) for name, (_, unit) in columns.items())
        writer.writerows(zip(*(map(_cell, column.cells) for column in columns.values()), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    is_formula = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r")))
    return f"'{value}" if is_formula else value  # the apostrophe keeps a spreadsheet from running it

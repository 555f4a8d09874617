"""What a sweep returns."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neurosim.display import Displayed
from neurosim.errors import InputError, unknown
from neurosim.protocol.folder import claim_name
from neurosim.sweeps.grid import OWN_COLUMNS, Grid, Point
from neurosim.sweeps.records import Record

_SHOWN = 10  # errors and failed checks in a summary


class Sweep(Displayed):
    """`table` is a pandas table in SI units, with a row for each point: parameters, `seed`, results,
    `failed_checks` and `error`. `units` names its columns' units, and `tracebacks` has those of its failed rows.
    """

    def __init__(self, grid: Grid, records: Mapping[Point, Record], reused: int) -> None:
        from neurosim.sweeps.table import columns_of, frame_of  # workers import this module, and need no pandas

        self.name, self.reused = grid.name, reused
        self._columns = columns_of(grid, records)
        self.table = frame_of(self._columns)
        self.units = {name: str(column.dimension) for name, column in self._columns.items() if column.dimension}
        self.tracebacks = {row: each.traceback for row, each in enumerate(records.values()) if each.traceback}
        self.files: list[Path] = []
        self._swept = [name for name, values in grid.axes.items() if len(values) > 1]
        self._combinations = math.prod(map(len, grid.axes.values()))
        self._measures = [
            name
            for name, (cells, _) in self._columns.items()
            if name not in (*grid.axes, *OWN_COLUMNS)
            and all(isinstance(cell, int | float | None) for cell in cells)
            and any(cell is not None for cell in cells)
        ]

    @property
    def ok(self) -> bool:
        """Whether each point ran, and passed its checks."""
        return not any(self._columns["error"].cells) and not any(self._columns["failed_checks"].cells)

    def plot(self, *results: str, x: str | None = None) -> Any:
        """A Matplotlib figure of the named results, by default all that are single numbers, against `x`."""
        from neurosim.sweeps.figure import draw

        for name in set(results) - set(self._measures):
            raise unknown("result that is a single number:", name, self._measures)
        if x is not None and x not in self._swept:
            raise unknown("swept parameter", x, self._swept)
        if not self._measures:
            raise InputError("there is nothing to plot: no point has a result that is a single number")
        return draw(self._columns, list(results) or self._measures, self._swept, x)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write NAME-sweep.csv, and NAME-sweep.png if there is anything to plot. No file is overwritten."""
        from neurosim.sweeps.table import write_csv

        self.files = [claim_name(Path(folder), f"{self.name}-sweep", _new_table)]
        write_csv(self._columns, self.files[0])
        if self._measures:
            import matplotlib.pyplot as plt

            self.files.append(self.files[0].with_suffix(".png"))
            figure = self.plot()
            figure.savefig(self.files[1], dpi=200)
            plt.close(figure)
        return self.files

    def __repr__(self) -> str:
        if (means := self._means()) is None:
            return "\n".join(self._remarks())
        table = means.to_string(index=False) if self._swept else means.T.to_string(header=False)
        return "\n".join([table, *self._remarks()])

    def _means(self) -> Any:
        from neurosim.sweeps.table import means_of

        return means_of(self._columns, self._measures, self._swept) if self._measures else None

    def _remarks(self) -> list[str]:
        """What the means leave out, and last of all how many points finished."""
        from neurosim.sweeps.table import SUMMARY_ROWS

        errors, checks = self._columns["error"].cells, self._columns["failed_checks"].cells
        hidden = self._combinations - SUMMARY_ROWS if self._measures else 0
        lines = [f"... and {hidden} more in the table"] if hidden > 0 else []
        for kind, cells in (("FAIL ", checks), ("ERROR", errors)):
            counts = Counter(filter(None, cells))
            for text, count in counts.most_common(_SHOWN):
                others = f" and {count - 1} more" if count > 1 else ""
                lines.append(f"{kind} at {self._place(cells.index(text))}{others}: {text}")
            if len(counts) > _SHOWN:
                lines.append(f"{kind} of {len(counts) - _SHOWN} other kinds: see the table")
        notes = {"kept from before": self.reused, "failed a check": sum(map(bool, checks))}
        total = f"{self.name}: {errors.count('')} of {len(errors)} points finished"
        return [*lines, ", ".join([total, *(f"{count} {note}" for note, count in notes.items() if count)])]

    def _place(self, row: int) -> str:
        return ", ".join(f"{name}={self._columns[name].spoken(row)}" for name in [*self._swept, "seed"])


def _new_table(stem: Path) -> Path:
    table = stem.with_name(f"{stem.name}.csv")
    if table.with_suffix(".png").exists():
        raise FileExistsError(table)
    table.touch(exist_ok=False)
    return table

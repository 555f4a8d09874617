"""The plot of a sweep.

One parameter runs along x and a second has colours. If that has too many values, the two make a map of the
mean. Each combination of any further parameters has its own panel.
"""

import itertools
import math
import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullFormatter

from neurosim.plot.axes import axes_for, labelled
from neurosim.sweeps.table import Column, rows_by_values

_MOST_PANELS = 24
_MOST_COLOURS = 7
_MOST_TICKS = 5
_MOST_MARKERS = 30


class _Parameter:
    """A swept parameter: its distinct values, where they lie on an axis, and which of them each row has."""

    def __init__(self, name: str, column: Column) -> None:
        cells = column.cells
        self.is_numeric = all(type(cell) in (int, float) and math.isfinite(cell) for cell in cells)
        self.level_of_row, levels = pd.factorize(pd.Series(cells), sort=self.is_numeric, use_na_sentinel=False)
        self.name, self.count = name, len(levels)
        if self.is_numeric:
            size, label = labelled(name, column.dimension, np.array(levels, float))
            self.positions = np.array(levels, float) / size
            self.texts = [f"{each:.6g}" for each in self.positions]
        else:
            label, self.positions = name, np.arange(self.count, dtype=float)
            self.texts = [_literal(each if len(each) <= 30 else f"…{each[-29:]}") for each in map(str, levels)]
        self.label = _literal(label)
        self.is_whole = all(type(cell) is int for cell in cells)

    @property
    def is_logarithmic(self) -> bool:
        """Whether the values span a decade, and lie more evenly on a logarithmic axis."""
        if not self.is_numeric or self.count < 3 or not 0 < 10 * self.positions[0] <= self.positions[-1]:
            return False
        steps, ratios = np.diff(self.positions), np.diff(np.log(self.positions))
        return bool(ratios.std() / ratios.mean() < steps.std() / steps.mean())

    @property
    def is_crowded(self) -> bool:
        """Whether names side by side would run into each other."""
        return not self.is_numeric and max(map(len, self.texts)) * self.count > 36

    def mark(self, axis: Any) -> None:
        """Ticks for values that lie at 0, 1, 2, ..."""
        step = math.ceil(self.count / _MOST_TICKS) if self.is_numeric else math.ceil(self.count / 30)
        texts = [f"{each:.3g}" for each in self.positions] if self.is_numeric else self.texts
        is_slanted = axis.axis_name == "x" and self.is_crowded
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axis.set_ticks(range(0, self.count, step), texts[::step], **slant)
        axis.set_label_text(self.label)


def draw(columns: Mapping[str, Column], measures: list[str], swept: list[str], x: str | None) -> Any:
    parameters = [_Parameter(name, columns[name]) for name in swept]
    parameters.sort(key=lambda each: (each.name != x, not each.is_numeric, -each.count))
    along, across = [*parameters, None, None][:2]
    further = [each.name for each in parameters[2:]]
    facets = list(rows_by_values(columns, further).values())
    panels = list(itertools.product(measures, facets))
    count = min(len(panels), _MOST_PANELS)
    width = len(facets) if 1 < len(facets) <= 5 else math.ceil(count / math.ceil(count / 4))
    height = math.ceil(count / width)
    panel = 3.3 if along else 2.2, 3.2 if along and along.is_crowded else 2.6
    size = panel[0] * width + (1.0 if across else 0.3), panel[1] * height + 0.3
    figure = plt.figure(figsize=size, layout="constrained")
    is_map = across is not None and across.count > _MOST_COLOURS
    first_of: dict[str, Axes] = {}
    for index, (name, rows) in enumerate(panels[:count]):
        ax = axes_for(figure.add_subplot(height, width, index + 1, sharey=first_of.get(name)))
        first_of.setdefault(name, ax)
        unit, label = labelled(name, columns[name].dimension, values := columns[name].numbers())
        values, label = values / unit, _literal(textwrap.fill(label.replace("_", " "), 30))
        if along and across and is_map:
            _map(ax, values, np.array(rows), along, across, label)
        else:
            handles = _curves(ax, values, np.array(rows), along, across)
            ax.set_ylabel(label)
        ax.set_title(_literal(", ".join(f"{key} = {columns[key].spoken(rows[0])}" for key in further)), size="medium")
    if across and not is_map:
        figure.legend(handles, across.texts, title=across.label, loc="outside right center", frameon=False)
    seeds, failed = len(set(columns["seed"].cells)), sum(map(bool, columns["error"].cells))
    notes = [f"Mean {'of' if is_map else '± SD of'} {seeds} seeds"] if seeds > 1 else []
    notes += [f"{failed} of {len(columns['error'].cells)} points failed"] if failed else []
    notes += [f"first {count} of {len(panels)} panels"] if count < len(panels) else []
    if notes:
        figure.supxlabel("; ".join(notes), size="small", color="0.35")
    return figure


def _curves(ax: Axes, values: np.ndarray, rows: np.ndarray, along: Any, across: Any) -> list[Any]:
    """Each seed as a dot, with the mean and standard deviation. Returns one artist for each colour."""
    positions = along.positions if along else np.zeros(1)
    levels = along.level_of_row if along else np.zeros(len(values), int)
    is_numeric, handles = bool(along and along.is_numeric), []
    for index, colour in enumerate(colours := _colours(across)):
        chosen = rows[across.level_of_row[rows] == index] if across else rows
        groups = pd.Series(values[chosen]).groupby(levels[chosen])
        mean, spread = groups.mean().to_numpy(), groups.std().to_numpy()
        x, scatter = positions, np.zeros(len(chosen))
        if not is_numeric:  # side by side, and the seeds spread out in their order
            x = positions + 0.7 * ((index + 0.5) / len(colours) - 0.5)
            scatter = ((groups.cumcount().to_numpy() + 0.5) / groups.size().max() - 0.5) * 0.4 / len(colours)
        has_markers = len(x) <= _MOST_MARKERS or not is_numeric
        if has_markers and len(chosen) > len(x):
            ax.plot(x[levels[chosen]] + scatter, values[chosen], ".", color=colour, alpha=0.35, ms=5, mew=0)
        if is_numeric:
            ax.fill_between(x, mean - spread, mean + spread, color=colour, alpha=0.18, linewidth=0)
        else:
            ax.vlines(x, mean - spread, mean + spread, color=colour)
        handles += ax.plot(x, mean, "o" * has_markers + "-" * is_numeric, color=colour, markersize=4)
    ax.ticklabel_format(axis="y", useOffset=False)
    if not along:
        ax.set(xticks=[], xlim=(-0.5, 0.5))
    elif not is_numeric:
        along.mark(ax.xaxis)
        ax.set_xlim(-0.5, along.count - 0.5)
    else:
        ax.set_xlabel(along.label)
        ax.update_datalim([(each, 0) for each in positions], updatey=False)  # points that failed leave a gap
        if along.is_logarithmic:
            ax.set_xscale("log")
            ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        else:
            ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=along.is_whole))
    return handles


def _map(ax: Axes, values: np.ndarray, rows: np.ndarray, along: _Parameter, across: _Parameter, label: str) -> None:
    means = pd.Series(values[rows]).groupby([across.level_of_row[rows], along.level_of_row[rows]]).mean().unstack()
    low, high = np.nanmin(values, initial=np.inf), np.nanmax(values, initial=-np.inf)
    is_shared = len(rows) < len(values) and low < high  # panels of one result need one scale
    image = ax.imshow(means.to_numpy(), origin="lower", aspect="auto", interpolation="nearest")
    if is_shared:
        image.set_clim(low, high)
    along.mark(ax.xaxis)
    across.mark(ax.yaxis)
    ax.figure.colorbar(image, ax=ax, label=label)


def _colours(parameter: _Parameter | None) -> list[Any]:
    if parameter is None:
        return ["black"]
    if parameter.is_numeric:
        return list(plt.get_cmap("viridis")(np.linspace(0, 0.8, parameter.count)))
    return [f"C{index}" for index in range(parameter.count)]


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # or Matplotlib would read it as mathematics

"""What all figures share: axes, units, and the ways of passing recorded samples."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from neurosim.errors import InputError
from neurosim.network.recorders import StateRecorder
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import in_si, split


def axes_for(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {ax!r:.80}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def labelled(name: str, dimension: Dimension, values: Any) -> tuple[float, str]:
    """The size of a handy unit for SI `values`, and an axis label with that unit."""
    largest = max(np.nanmax(values, initial=0), -np.nanmin(values, initial=0))
    size, symbol = dimension.handy_unit(float(largest))
    symbol = symbol.replace("cm2", "cm²")
    symbol = "µ" + symbol[1:] if symbol.startswith("u") else symbol
    return size, f"{name} ({symbol})" if symbol else name


def time_axis(ax: Axes, times: Any) -> float:
    """Label the x axis, and return its unit. Axes that already show time keep theirs."""
    shown = {"Time (ms)": 1e-3, "Time (s)": 1.0}
    for each in ax.get_shared_x_axes().get_siblings(ax):
        if each.get_xlabel() in shown:
            ax.set_xlabel(each.get_xlabel())
            return shown[each.get_xlabel()]
    size, label = labelled("Time", TIME, times)
    ax.set_xlabel(label)
    return size


def samples_of(recording: Any, variable: str | None) -> tuple[np.ndarray, np.ndarray, Dimension, str]:
    """Times, values shaped (samples, elements), their dimension and their name."""
    if isinstance(recording, StateRecorder):
        variable = variable or recording.variables[0]
        recording = recording.t, recording[variable]
    if not isinstance(recording, tuple | list) or len(recording) != 2:
        raise InputError(f"expected a recorder of variables or a pair (t, values), got {recording!r:.80}")
    times, (values, dimension) = in_si(recording[0], TIME), split(recording[1])
    if times.ndim != 1 or values.ndim not in (1, 2) or len(values) != len(times):
        raise InputError(f"the values need one row for each time, but the shapes are {values.shape} and {times.shape}")
    return times, values if values.ndim == 2 else values[:, None], dimension, variable or "Value"

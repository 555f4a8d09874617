"""Spikes and traces against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from neurosim.analysis.trains import Trains
from neurosim.plot.axes import axes_for, labelled, samples_of, time_axis

_MOST_MARKERS = 200_000


def raster(spikes: Any, *, start: Any = None, stop: Any = None, color: Any = "black", ax: Axes | None = None) -> Axes:
    """A mark for each spike of a recorder, or of a pair of arrays `(i, t)`.

    Beyond 200,000 spikes the marks would merge, so shade shows the rate; `start` and `stop` zoom in.
    """
    trains, ax = Trains.of(spikes, start, stop), axes_for(ax)
    unit = time_axis(ax, [trains.start, trains.stop])
    span, rows = (trains.start / unit, trains.stop / unit), (-0.5, max(trains.size, 1) - 0.5)
    if len(trains.t) > _MOST_MARKERS and trains.stop > trains.start:
        shades = LinearSegmentedColormap.from_list("", ["white", color])
        image = _rate_image(trains, max(int(ax.bbox.height), 1), max(int(ax.bbox.width), 1))
        top = np.percentile(image[image > 0], 99.5)
        drawn = ax.imshow(image, shades, vmin=0, vmax=top, aspect="auto", origin="lower", extent=(*span, *rows))
        ax.figure.colorbar(drawn, ax=ax, label="Rate (Hz)", extend="max")
    else:
        height = ax.bbox.height * 72 / ax.figure.dpi / max(trains.size, 1)  # of a row, in points
        style: Any = (
            {"marker": "|", "ms": min(0.8 * height, 12), "mew": 0.7}
            if height > 1.5
            else {"marker": ".", "ms": 1.6, "mew": 0}
        )
        ax.plot(trains.t / unit, trains.i, linestyle="none", color=color, rasterized=len(trains.t) > 5000, **style)
    ax.set(ylabel="Neuron", ylim=rows, xlim=span if span[1] > span[0] else None)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return ax


def _rate_image(trains: Trains, rows: int, columns: int) -> np.ndarray:
    """Rates in at most this many rows and columns. With one for each pixel, no resampling washes them out."""
    neurons_per_row = -(-trains.size // rows)
    rows = -(-trains.size // neurons_per_row)
    width = (trains.stop - trains.start) / columns
    # Columns of uneven numbers of steps would show as stripes, so count how many each can hold.
    moments = trains.t[np.flatnonzero(np.diff(trains.t, prepend=-np.inf))]
    step = np.diff(moments).min(initial=width)
    if width < 50 * step:
        width = step * np.ceil(width / step - 1e-6)
    neurons, bins, columns = trains.bins(width)
    counts = np.bincount(neurons // neurons_per_row * columns + bins, minlength=rows * columns).reshape(rows, columns)
    return counts / (np.bincount(np.arange(trains.size) // neurons_per_row)[:, None] * width)


def traces(recording: Any, variable: str | None = None, *, ax: Axes | None = None, **style: Any) -> Axes:
    """A line for each element of a recorder, or of a pair `(t, values)`. `style` goes to Matplotlib."""
    times, values, dimension, name = samples_of(recording, variable)
    ax = axes_for(ax)
    unit, label = labelled(name, dimension, values)
    if values.size:
        ax.plot(
            times / time_axis(ax, times), values / unit, **{"linewidth": 1, "marker": "." * (len(times) == 1), **style}
        )
    else:
        time_axis(ax, times)
    ax.set_ylabel(label)
    ax.margins(x=0)
    return ax

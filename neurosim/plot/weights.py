"""Synaptic weights: against time, as a histogram, and as a matrix."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.ticker import MaxNLocator

from neurosim.errors import InputError
from neurosim.network.projection import Projection
from neurosim.network.recorders import StateRecorder
from neurosim.plot.activity import traces
from neurosim.plot.axes import axes_for, labelled, samples_of, time_axis
from neurosim.units.dimension import DIMENSIONLESS
from neurosim.units.quantity import in_si, split

_MOST_LINES = 50
_MOST_CELLS = 1000  # on each side of a matrix


def weight_evolution(recording: Any, variable: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Recorded weights, or a pair `(t, weights)`: lines for up to 50 synapses, else their distribution."""
    if variable is None and (not isinstance(recording, StateRecorder) or "w" in recording.variables):
        variable = "w"
    times, values, dimension, name = samples_of(recording, variable)
    unit, label = labelled(_title(name), dimension, values)
    if values.shape[1] <= _MOST_LINES or len(times) < 2:
        ax = traces(recording, variable, ax=ax)
    else:
        ax = axes_for(ax)
        edges = np.histogram_bin_edges([np.nanmin(values) / unit, np.nanmax(values) / unit], bins=50)
        shown = slice(None, None, -(-len(times) // _MOST_CELLS))
        shares = np.array([np.histogram(row / unit, 50, (edges[0], edges[-1]))[0] for row in values[shown]])
        centres = times[shown] / time_axis(ax, times), (edges[1:] + edges[:-1]) / 2
        # A root scale keeps the thin middle visible beside the crowds at the bounds.
        image = ax.pcolormesh(
            *centres, 100 * shares.T / values.shape[1], cmap="Greys", norm=PowerNorm(0.5, vmin=0), rasterized=True
        )
        ax.figure.colorbar(image, ax=ax, label="Synapses in bin (%)")
    ax.set_ylabel(label)
    return ax


def weight_histogram(
    weights: Any, variable: str = "w", *, bins: Any = 40, ax: Axes | None = None, **style: Any
) -> Axes:
    """The weights of a projection now, the last sample of a recorder, or an array."""
    if isinstance(weights, StateRecorder):
        weights = weights[variable][-1:]
    values, dimension = split(getattr(weights, variable) if isinstance(weights, Projection) else weights)
    unit, label = labelled(_title(variable), dimension, values)
    ax = axes_for(ax)
    values = in_si(values, DIMENSIONLESS)
    counts, edges = np.histogram(values / unit, bins if np.ndim(bins) == 0 else in_si(bins, dimension) / unit)
    ax.stairs(counts, edges, **{"fill": True, "color": "0.3", **style})
    ax.set(xlabel=label, ylabel="Synapses")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return ax


def weight_matrix(synapses: Projection, variable: str = "w", *, ax: Axes | None = None) -> Axes:
    """A projection as an image, grey where there is no synapse. A cell shows the mean of its synapses."""
    if not isinstance(synapses, Projection):
        raise InputError(f"expected a projection, got {synapses!r:.80}")
    values, dimension = split(getattr(synapses, variable))
    unit, label = labelled(_title(variable), dimension, values)
    sizes = max(len(synapses.pre), 1), max(len(synapses.post), 1)
    rows, columns = (min(size, _MOST_CELLS) for size in sizes)
    cells = np.asarray(synapses.i) * rows // sizes[0] * columns + np.asarray(synapses.j) * columns // sizes[1]
    counts = np.bincount(cells, minlength=rows * columns)
    sums = np.bincount(cells, np.broadcast_to(values, len(cells)) / unit, rows * columns)
    means = np.ma.masked_array(sums / np.maximum(counts, 1), counts == 0).reshape(rows, columns)

    signed = values.min(initial=0) < 0 < values.max(initial=0)
    colours = matplotlib.colormaps["RdBu_r" if signed else "viridis"].with_extremes(bad="0.85")
    ax = axes_for(ax)
    extent = -0.5, sizes[1] - 0.5, sizes[0] - 0.5, -0.5
    image = ax.imshow(means, colours, CenteredNorm() if signed else None, aspect="auto", extent=extent)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel="Postsynaptic neuron", ylabel="Presynaptic neuron")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return ax


def _title(variable: str) -> str:
    return "Weight" if variable == "w" else variable

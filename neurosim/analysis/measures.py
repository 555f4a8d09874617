"""Rates, regularity and correlations of spike trains."""

from typing import Any

import numpy as np

from neurosim.analysis.trains import NUDGE, Trains, seconds
from neurosim.engine.arrays import concatenated_ranges, stable_order
from neurosim.errors import InputError, concerning
from neurosim.network.arguments import whole_number
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import in_si, join


def rates(spikes: Any, start: Any = None, stop: Any = None) -> Any:
    """The mean rate of each neuron."""
    trains = Trains.of(spikes, start, stop, needs_stop=True)
    if trains.stop == trains.start:
        raise InputError("no time has been recorded, so there is no rate")
    return join(np.bincount(trains.i, minlength=trains.size) / (trains.stop - trains.start), FREQUENCY)


def intervals(spikes: Any, start: Any = None, stop: Any = None) -> list[Any]:
    """The intervals between spikes: one array for each neuron."""
    trains = Trains.of(spikes, start, stop)
    neurons, gaps = _intervals(trains)
    return [join(each, TIME) for each in np.split(gaps, np.searchsorted(neurons, np.arange(trains.size)))[1:]]


def cv(spikes: Any, start: Any = None, stop: Any = None) -> np.ndarray:
    """Each neuron's standard deviation of intervals over their mean; NaN below three spikes."""
    trains = Trains.of(spikes, start, stop)
    neurons, gaps = _intervals(trains)
    counts = np.bincount(neurons, minlength=trains.size)
    counts = np.where(counts >= 2, counts, np.nan)
    means = np.bincount(neurons, gaps, trains.size) / counts
    return np.sqrt(np.bincount(neurons, (gaps - means[neurons]) ** 2, trains.size) / counts) / means


def fano_factor(spikes: Any, window: Any, start: Any = None, stop: Any = None) -> np.ndarray:
    """Each neuron's variance over mean of its counts in consecutive windows; NaN if it is silent."""
    counts = _counts(spikes, seconds(window, "window", positive=True), start, stop)
    means = counts.mean(axis=1)
    return (counts.power(2).mean(axis=1) - means**2) / np.where(means > 0, means, np.nan)


def correlations(spikes: Any, bin: Any, start: Any = None, stop: Any = None) -> np.ndarray:
    """Pearson's coefficients between all neurons' counts in bins; NaN where a count never varies."""
    counts = _counts(spikes, seconds(bin, "bin", positive=True), start, stop)
    means = counts.mean(axis=1)
    # Sparse products are quick only while most bins are empty.
    factor = counts.toarray() if counts.nnz > 0.02 * np.prod(counts.shape) else counts
    products = factor @ factor.T
    covariances = (products.toarray() if factor is counts else products) / counts.shape[1] - np.outer(means, means)
    variances = covariances.diagonal()
    deviations = np.sqrt(np.where(variances > 1e-12 * means**2, variances, np.nan))
    return covariances / np.outer(deviations, deviations)


def psth(spikes: Any, bin: Any, events: Any = None, start: Any = None, stop: Any = None) -> tuple[Any, Any]:
    """The centres of bins, and the rate in them as a mean over neurons.

    With `events`, it is also a mean over those times, and `start` and `stop` count from each of them.
    """
    width = seconds(bin, "bin", positive=True)
    if events is None:
        trains, trials = Trains.of(spikes, start, stop, needs_stop=True), 1
    else:
        with concerning("events"):
            onsets = in_si(events, TIME).ravel()
            if not len(onsets) or stop is None:
                raise InputError("give at least one, and stop= to say how far after each to look")
        first, last, trials = 0.0 if start is None else seconds(start, "start"), seconds(stop, "stop"), len(onsets)
        whole = Trains.of(spikes, join(onsets.min() + first, TIME), join(onsets.max() + last, TIME))
        lags = np.sort(_lags(onsets, whole.t, first, last))
        trains = Trains(np.zeros(len(lags), int), lags, whole.size, first, last)
    _, bins, count = trains.bins(width)
    rate = np.bincount(bins, minlength=count) / (width * max(trains.size, 1) * trials)
    return join(trains.start + (np.arange(count) + 0.5) * width, TIME), join(rate, FREQUENCY)


def correlogram(spikes: Any, first: int, second: int, bin: Any, window: Any) -> tuple[Any, np.ndarray]:
    """Lags up to ±`window`, and how many spikes of neuron `second` follow one of `first` by each."""
    trains, width = Trains.of(spikes), seconds(bin, "bin", positive=True)
    reach = round(seconds(window, "window", positive=True) / width)
    a, b = (trains.t[trains.i == whole_number(each, "a neuron", most=trains.size - 1)] for each in (first, second))
    edge = (reach + 0.5) * width
    bins = ((_lags(a, b, -edge, edge) + edge + NUDGE) / width).astype(np.intp)
    return join(np.arange(-reach, reach + 1) * width, TIME), np.bincount(bins, minlength=2 * reach + 1)


def _intervals(trains: Trains) -> tuple[np.ndarray, np.ndarray]:
    order = stable_order(trains.i)
    neurons = trains.i[order]
    within = neurons[1:] == neurons[:-1]
    return neurons[1:][within], np.diff(trains.t[order])[within]


def _counts(spikes: Any, width: float, start: Any, stop: Any) -> Any:
    """A sparse array (neurons, bins)."""
    from scipy import sparse

    trains = Trains.of(spikes, start, stop, needs_stop=True)
    neurons, bins, count = trains.bins(width)
    return sparse.csr_array((np.ones(len(bins)), (neurons, bins)), shape=(trains.size, count))


def _lags(origins: np.ndarray, times: np.ndarray, first: float, last: float) -> np.ndarray:
    """Each of the sorted `times`, measured from each origin that it follows by `first` up to `last`."""
    starts, stops = (np.searchsorted(times, origins + each - NUDGE) for each in (first, last))
    return times[concatenated_ranges(starts, stops)] - np.repeat(origins, stops - starts)

import numpy as np
import pytest

import neurosim as ns
from neurosim import analysis
from neurosim.units import Hz, ms, second


@pytest.fixture
def spikes(net):
    """Neuron 0 fires every 10 ms; 1 fires 2 ms after each second spike of 0; 2 at uneven times; 3 never."""
    times = [np.arange(0, 100, 10), np.arange(2, 100, 20), np.array([5, 15, 45]), []]
    source = net.spike_source(4, i=np.repeat(range(4), [len(each) for each in times]), t=np.concatenate(times) * ms)
    recorder = net.record_spikes(source)
    net.run(100 * ms)
    return recorder


def test_rates(spikes):
    assert analysis.rates(spikes) / Hz == pytest.approx([100, 50, 30, 0])
    assert analysis.rates(spikes, start=30 * ms, stop=70 * ms) / Hz == pytest.approx([100, 50, 25, 0])
    assert analysis.rates((spikes.i[::-1], spikes.t[::-1]), stop=1 * second) / Hz == pytest.approx([10, 5, 3])
    assert analysis.rates(([0], [1] * ms, 2), stop=1 * second) / Hz == pytest.approx([1, 0])
    with pytest.raises(ns.InputError, match="give stop="):
        analysis.rates((spikes.i, spikes.t))
    with pytest.raises(ns.InputError, match="within the recording, 0 ms to 100 ms"):
        analysis.rates(spikes, stop=1 * second)


def test_intervals_and_their_cv(spikes):
    assert [(each / ms).round(9).tolist() for each in analysis.intervals(spikes)] == [[10] * 9, [20] * 4, [10, 30], []]
    assert analysis.cv(spikes) == pytest.approx([0, 0, 0.5, np.nan], nan_ok=True, abs=1e-9)


def test_counts_in_bins_against_numpy(spikes):
    counts = np.array([np.histogram(spikes.t[spikes.i == k] / ms + 1e-6, np.arange(0, 91, 15))[0] for k in range(3)])
    fano, correlations = analysis.fano_factor(spikes, 15 * ms), analysis.correlations(spikes, 15 * ms)
    assert fano[:3] == pytest.approx(counts.var(axis=1) / counts.mean(axis=1))
    assert correlations[:3, :3] == pytest.approx(np.corrcoef(counts))
    assert np.isnan([fano[3], *correlations[3]]).all()


def test_psth(spikes):
    centres, rate = analysis.psth(spikes, 10 * ms)
    assert centres / ms == pytest.approx(np.arange(5, 100, 10))
    assert rate / Hz == pytest.approx(np.array([3, 2, 2, 1, 3, 1, 2, 1, 2, 1]) / 4 / 0.01)
    centres, rate = analysis.psth(spikes, 2 * ms, events=[20, 60] * ms, start=-2 * ms, stop=4 * ms)
    assert (centres / ms, rate / Hz) == (pytest.approx([-1, 1, 3]), pytest.approx([0, 125, 125]))


def test_correlogram(spikes):
    lags, counts = analysis.correlogram(spikes, 0, 1, bin=2 * ms, window=8 * ms)
    assert dict(zip((lags / ms).round()[counts > 0], counts[counts > 0], strict=True)) == {-8: 5, 2: 5}

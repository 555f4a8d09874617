"""Poisson sources that follow a slow Signal, and so skip from spike to spike."""

import numpy as np
import pytest
from scipy import stats

import neurosim as ns
from neurosim.units import Hz, ms, second

DT = 1 * ms


def fired(rates, row_steps, parts, **options):
    """The step and source of each spike, in runs of these numbers of steps with a new plan for each."""
    net = ns.Network(dt=DT, **options)
    sources = net.poisson(rates.shape[1] if rates.ndim == 2 else 50, rate=ns.Signal(rates * Hz, row_steps * DT))
    assert sources._skips_ahead
    spikes = net.record_spikes(sources)
    for steps in parts:
        net.step(steps)
        net.neurons(1, "lif")
    return np.rint(spikes.t / DT).astype(int), spikes.i


@pytest.mark.parametrize("size", [1, 37, 1024, 2500])
def test_each_source_fires_at_its_rate_in_each_row(seed, size):
    rng, row_steps = np.random.default_rng(seed), 5000
    rates = rng.uniform(8, 16, (4, size)) * (rng.random((4, size)) < 0.6)
    rates[:3, 0], rates[1] = 10, 0
    steps, sources = fired(rates, row_steps, [5 * row_steps], seed=seed)
    counts = np.zeros((5, size))
    np.add.at(counts, (steps // row_steps, sources), 1)
    chance = rates[[0, 1, 2, 3, 3]] * 1e-3  # the last row holds for ever
    assert not counts[chance == 0].any()
    scores = (counts - row_steps * chance)[chance > 0] / np.sqrt(row_steps * chance * (1 - chance))[chance > 0]
    assert abs(scores.sum()) < 6 * len(scores) ** 0.5
    assert 1e-8 < stats.chi2.sf(scores @ scores, len(scores)) < 1 - 1e-8
    assert (np.diff(steps * size + sources) > 0).all()


def test_busy_sources_are_independent_bernoulli_trains(seed):
    rates = np.zeros((1, 250))
    rates[0, [0, 1, 100, 249]] = 500, 300, 1000, 900
    steps, sources = fired(rates, 200, [20_000], seed=seed)
    trains = np.zeros((250, 20_000), int)
    trains[sources, steps] = 1
    assert trains[100].all()
    # Two sources in one step, and the last of a step with the first of the next.
    patterns = np.bincount(8 * trains[0, :-1:2] + 4 * trains[1, :-1:2] + 2 * trains[249, :-1:2] + trains[0, 1::2])
    expected = np.einsum("a,b,c,d", [0.5, 0.5], [0.7, 0.3], [0.1, 0.9], [0.5, 0.5]).ravel()
    assert stats.chisquare(patterns, 10_000 * expected).pvalue > 1e-7


def test_one_course_for_all_fills_its_rows_to_their_edges(seed):
    steps, sources = fired(np.tile([0.0, 20.0], 400), 128, [800 * 128], seed=seed)
    by_phase = np.bincount(steps % 256, minlength=256)
    assert not by_phase[:128].any()
    assert by_phase[128:] == pytest.approx(400 * 50 * 0.02, abs=6 * 400**0.5)
    assert stats.chisquare(np.bincount(sources, minlength=50)).pvalue > 1e-7


def test_splitting_the_run_and_threads_change_nothing(seed):
    rates = np.random.default_rng(seed).uniform(0, 20, (3, 1500))
    whole = fired(rates, 2500, [6000], seed=seed, threads=1)
    np.testing.assert_equal(fired(rates, 2500, [1, 2046, 1, 452, 777, 2723], seed=seed, threads=1), whole)
    np.testing.assert_equal(fired(rates, 2500, [3333, 2667], seed=seed, threads=2), whole)


def test_rows_that_end_within_a_step_still_give_their_rates(net):
    spikes = net.record_spikes(net.poisson(2000, rate=ns.Signal([0, 100, 0] * Hz, 20.05 * ms)))
    net.run(0.05 * second)
    steps = np.rint(spikes.t / net.dt)
    assert (steps.min(), steps.max()) == (201, 400)

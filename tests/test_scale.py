"""float32, compact synapses, input that is sent ahead, the refusal of what cannot fit, and the profile."""

import tracemalloc
import types

import numpy as np
import psutil
import pytest
import zoo
from scipy import stats

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA, second


def test_float32_keeps_time_exact(seed):
    net = ns.Network(precision="float32")
    pre, post = net.spike_source(1, 0, [3600] * second), net.spike_source(1, 0, [3600.005] * second)
    synapses = net.connect(pre, post, "stdp_pair", a_plus=0.01, w=[0.5])
    net.run(3600.01 * second)
    clock = net.record_spikes(net.neurons(2, ns.NeuronModel(threshold="True", refractory="(2 + i*0.1)*ms")))
    net.run(100 * ms)
    assert synapses.w[0] - 0.5 == pytest.approx(0.01 * np.exp(-5 / 20), rel=1e-9)
    assert np.diff(clock.t[clock.i == 1] / ms) == pytest.approx(2.1)


def test_float32_loses_no_tiny_update():
    net = ns.Network(precision="float32")
    cells = net.neurons(
        2, ns.NeuronModel("theta : 1 (learned)", threshold="True", reset="theta += 1e-12"), theta=[1, 2]
    )
    plastic = net.connect(cells, cells, ns.SynapseModel("w : 1", on_pre="w += 1e-12"), w=[1, 2, 3, 4])
    later = net.connect(cells, cells, w=[1, 2, 3, 4])
    later.every(0.1 * ms, "w += 1e-12")
    net.step(1000)
    for learned, first in [(cells.theta, [1, 2]), (plastic.w, [1, 2, 3, 4]), (later.w, [1, 2, 3, 4])]:
        assert learned - first == pytest.approx(1e-9, rel=1e-3)


def test_float32_moves_a_potential_by_its_rounding_and_rates_hardly(seed):
    found = {}
    for precision in ("float32", "float64"):
        net = ns.Network(seed=seed, precision=precision)
        quiet = net.neurons(50, "lif", I=ns.Uniform(0 * pA, 50 * pA))
        zoo.fixed_weights(net)
        net.run(300 * ms)
        found[precision] = quiet.v / mV, len(net["spikes"]), net.profile().bytes["neurons"]
    # Within half a unit in the last place of its goal, times the steps in a time constant, v stalls.
    assert 0 < np.abs(found["float32"][0] - found["float64"][0]).max() < 60 * 2**-24 * 400
    assert found["float32"][1] == pytest.approx(found["float64"][1], rel=0.03)
    assert found["float32"][2] < found["float64"][2]


def test_float32_validates_and_refuses_what_it_cannot_hold(seed):
    net = ns.Network(seed=seed, precision="float32")
    zoo.pair_stdp(net)
    assert ns.validate(net, 10 * ms).ok
    with pytest.raises(ns.InputError, match="float32 holds values up to"):
        net["neurons"].v = np.full(330, 1e300) * mV


def bytes_for_each_synapse(net, size, **options):
    cells = net.neurons(size, "lif_cond", I=300 * pA)
    before = tracemalloc.start() or tracemalloc.get_traced_memory()[0]
    synapses = net.connect(cells, cells, pattern=ns.Probability(min(2e7 / size**2, 1)), target="g_exc", **options)
    net.step(2)
    held = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert net.profile().bytes["synapses"] == pytest.approx(held, rel=0.15)
    return (held - 100 * size) / len(synapses)  # lists and traces take the rest, for each neuron


@pytest.mark.parametrize(("size", "most"), [(10_000, 16.5), (70_000, 20.5)])
def test_a_plastic_synapse_is_small(net, size, most):
    assert bytes_for_each_synapse(net, size, model="stdp_pair", scale=1 * nS, w="rand()", delay=1 * ms) < most


def test_a_synapse_with_its_own_weight_and_delay_takes_seven_bytes():
    assert bytes_for_each_synapse(ns.Network(precision="float32"), 5000, w="nS*rand()", delay="ms*rand()") < 7.5


def test_what_cannot_fit_is_refused_before_it_is_allocated(net, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=10**9))
    cells = net.neurons(40_000, "lif_cond")
    tracemalloc.start()
    for pattern in (ns.Probability(0.1), ns.InDegree(4000), ns.OutDegree(4000), ns.TotalNumber(160_000_000)):
        with pytest.raises(ns.InputError, match=r"needs 4\.8 GB of memory, and 0\.99\d GB are left"):
            net.connect(cells, cells, "stdp_pair", pattern)
    with pytest.raises(ns.InputError, match=r"needs \d+ GB of memory"):
        net.neurons(10**9, "lif")
    assert tracemalloc.get_traced_memory()[1] < 10**7
    tracemalloc.stop()


@pytest.mark.parametrize("change", ["nothing", "w", "normalize", "scale", "delay", "reader", "plasticity", "reset"])
def test_input_that_is_sent_ahead_cannot_be_told_from_other(seed, change):
    """The expected totals are summed by hand from the spikes, with the weight that holds at the arrival."""
    rng, net = np.random.default_rng(seed), ns.Network(dt=1 * ms)
    fired = rng.random((20, 5)) < 0.3
    sources = net.spike_source(5, fired.nonzero()[1], fired.nonzero()[0] * ms)
    cells = net.neurons(4, ns.NeuronModel("x : 1\nseen : 1"))
    w, delay = rng.random((2, 5, 4)), rng.integers(0, 9, (2, 5, 4))
    first, _ = (net.connect(sources, cells, target="x", w=w[n], delay=delay[n] * ms) for n in (0, 1))
    net.step(10)
    assert first._wiring.sends_ahead
    later_w, later_delay = w.copy(), delay.copy()
    if change == "w":
        first.w = later_w[0] = rng.random((5, 4))
    elif change == "normalize":
        first.normalize(7)
        later_w[0] *= 7 / w[0].sum(axis=0)
    elif change == "scale":
        first.scale, later_w[0] = 3, 3 * w[0]
    elif change == "delay":
        later_delay[0] = rng.integers(0, 20, (5, 4))
        first.delay = later_delay[0] * ms
    elif change == "reader":
        net.connect(sources, cells, ns.SynapseModel(on_pre="seen = x"))
    elif change == "plasticity":
        first.every(1 * ms, "w *= 1")
    elif change == "reset":
        net.reset()
    course = net.record(cells, "x")
    net.step(31)
    assert first._wiring.sends_ahead == (change not in ("reader", "plasticity"))

    arrivals = np.zeros((41, 4))
    for step, i in zip(*fired.nonzero(), strict=True):
        for n, j in np.ndindex(2, 4):
            when = step + (delay if step < 10 else later_delay)[n, i, j]
            arrivals[when, j] += (w if when < 10 else later_w)[n, i, j] * (change != "reset" or step >= 10)
    assert course.x == pytest.approx(arrivals.cumsum(axis=0)[9:40], abs=1e-12)


def test_draws_in_synapses_do_not_depend_on_other_projections(seed):
    draws = []
    for longest in (1 * ms, 10 * second):
        net = ns.Network(seed=seed)
        source, cells = net.poisson(1, rate=0 * Hz), net.neurons(3, ns.NeuronModel("u : 1"))
        synapses = net.connect(source, cells, ns.SynapseModel("x : 1", on_pre="u += 1"), delay=[3, 2, 1] * ms)
        synapses.every(1 * ms, "x = rand()")
        net.connect(source, cells, target="u", delay=np.arange(3) * longest)
        net.step()
        draws.append(synapses.x.tolist())
    assert draws[0] == draws[1]


def test_a_cut_normal_is_drawn_again(net):
    cells = net.neurons(5000, ns.NeuronModel("x : volt"), x=ns.Normal(1 * mV, 2 * mV, low=0 * mV, high=5 * mV))
    assert stats.kstest(cells.x / mV, stats.truncnorm(-0.5, 2, 1, 2).cdf).pvalue > 1e-6
    with pytest.raises(ns.InputError, match="hardly any draw"):
        ns.Normal(0, 1, low=5)


def test_the_profile_names_the_heavy_part(net):
    net.neurons(3000, "hodgkin_huxley", name="heavy")
    net.record_spikes(net.poisson(10, rate=1 * Hz, name="light"))
    net.run(20 * ms)
    net.poisson(1, rate=1 * Hz)  # a new plan must not lose the old one's time
    profile = net.profile()
    assert next(iter(profile.seconds)) == ("heavy", "integration")
    assert profile.bytes["heavy"] > 3000 * 4 * 8
    assert "heavy: integration" in str(profile)
    assert "Memory" in str(ns.Network().profile())

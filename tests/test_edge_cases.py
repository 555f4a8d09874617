"""Faults that other simulators have shipped. Expected values come from formulas."""

import math

import numpy as np
import pytest

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA, second

COUNTER = ns.NeuronModel("n : 1")
PAIR = {"w": 0.5, "a_plus": 0.01, "a_minus": 0.01}


def steps(times, net):
    return np.rint(times / net.dt).astype(np.int64).tolist()


def pair(net, pre, post, model="stdp_pair", **options):
    sources = [net.spike_source(1, i=0, t=each) for each in (pre, post)]
    return net.connect(*sources, model, **(PAIR if model == "stdp_pair" else {}), **options)


def arrivals(net, source, **options):
    """Synapses onto a counter, and a function that gives the steps in which spikes reached it."""
    counter = net.neurons(1, COUNTER)
    synapses, recording = net.connect(source, counter, target="n", w=1, **options), net.record(counter, "n")
    return synapses, lambda: np.repeat(steps(recording.t[:-1], net), np.diff(recording.n[:, 0]).astype(int)).tolist()


def jump_to(net, step):
    net._clock.counter[0] = step


@pytest.mark.parametrize("refractory", [2 * ms, "(2 + 0*i)*ms"])
def test_refractory_period_does_not_wobble(net, refractory):
    spikes = net.record_spikes(net.neurons(1, ns.NeuronModel(threshold="True", refractory=refractory)))
    net.run(10 * second)
    assert steps(spikes.t, net) == list(range(0, 100_000, 20))


@pytest.mark.parametrize(("time", "step"), [(0.3, 3), (0.7, 7), (1.2, 12), (150, 1500)])
def test_times_fall_into_their_step(net, time, step):
    spikes = net.record_spikes(net.spike_source(1, i=0, t=time * ms))
    _, delayed = arrivals(net, net.spike_source(1, i=0, t=0 * ms), delay=time * ms)
    _, dendritic = arrivals(net, net.spike_source(1, i=0, t=0 * ms), dendritic_delay=time * ms)
    regular = net.record_spikes(net.neurons(1, ns.NeuronModel(threshold="True", refractory=time * ms)))
    sampled = net.record(net.neurons(1, COUNTER), "n", every=time * ms)
    net.run(151 * ms)
    assert steps(spikes.t, net) == delayed() == dendritic() == [step]
    assert steps(regular.t[:2], net) == steps(sampled.t[:2], net) == [0, step]


def test_k_times_dt_is_step_k_near_a_billion(net):
    k = 10**9 + np.arange(500)
    jump_to(net, k[0])
    spikes = net.record_spikes(net.spike_source(1, i=0, t=k * net.dt))
    regular = net.record_spikes(net.neurons(1, ns.NeuronModel(threshold="True", refractory=0.3 * ms)))
    net.run(50 * ms)
    assert steps(spikes.t, net) == k.tolist()
    assert steps(regular.t, net) == k[::3].tolist()


def test_a_pair_after_an_hour_changes_the_weight_as_at_the_start(net):
    synapse = pair(net, 3600 * second, 3600 * second + 5 * ms)
    net.run(3601 * second)
    assert synapse.w[0] - 0.5 == pytest.approx(0.00778801, abs=1e-8)


@pytest.mark.parametrize("boundary", [2**31, 2**32])
@pytest.mark.parametrize("delay", [[2, 2] * ms, [2, 3] * ms])
def test_a_delayed_spike_crosses_the_limits_of_32_bits(net, boundary, delay):
    jump_to(net, boundary - 10)
    _, arrived = arrivals(net, net.spike_source(2, i=[0, 1], t=[boundary - 5] * 2 * net.dt), delay=delay)
    net.run(5 * ms)
    assert arrived() == [boundary - 5 + each for each in steps(delay, net)]


@pytest.mark.parametrize("kind", ["delay", "dendritic_delay"])
@pytest.mark.parametrize(("before", "after"), [([5, 5], [1, 1]), ([5, 7], [1, 1]), ([5, 5], [9, 0]), ([5, 7], [0, 0])])
def test_changing_a_delay_keeps_spikes_in_flight(net, kind, before, after):
    source = net.spike_source(1, i=0, t=[1, 20] * ms)
    synapses, arrived = arrivals(net, source, pattern=ns.Pairs([0, 0], [0, 0]), **{kind: before * ms})
    net.run(2 * ms)
    setattr(synapses, kind, after * ms)
    net.run(30 * ms)
    assert arrived() == sorted([10 + 10 * each for each in before] + [200 + 10 * each for each in after])


@pytest.mark.parametrize(("kind", "change"), [("delay", -0.00951229), ("dendritic_delay", 0.00860708)])
def test_the_kind_of_delay_decides_the_sign(net, kind, change):
    synapse = pair(net, 10 * ms, 11 * ms, **{kind: 2 * ms})
    net.run(20 * ms)
    assert synapse.w[0] - 0.5 == pytest.approx(change, abs=1e-8)


def test_nothing_is_stale_when_read_recorded_or_normalised(net):
    pre, post = net.spike_source(2, i=0, t=10 * ms), net.spike_source(1, i=0, t=15 * ms)
    synapses = net.connect(pre, post, "stdp_pair", **PAIR)
    recording = net.record(synapses, ["w", "x", "y"], every=50 * ms)
    net.run(50 * ms)
    assert synapses.w[0] - 0.5 == pytest.approx(0.00778801, abs=1e-8)
    assert synapses.x.tolist() == pytest.approx([math.exp(-2), 0], rel=1e-12)
    net.run(net.dt)
    assert recording.w[1, 0] - 0.5 == pytest.approx(0.00778801, abs=1e-8)
    assert recording.y[1].tolist() == pytest.approx([math.exp(-1.75)] * 2, rel=1e-12)
    synapses.normalize(1, mode="subtractive")
    assert synapses.w[0] - synapses.w[1] == pytest.approx(0.00778801, abs=1e-8)


TRIPLET = ns.SynapseModel(
    """w : 1
       dr/dt = -r/(20*ms) : 1 (event-driven)
       do/dt = -o/(20*ms) : 1 (event-driven)
       dslow/dt = -slow/(100*ms) : 1 (event-driven)""",
    on_pre="w -= 0.01*o; r += 1",
    on_post="w += r*(0.01 + 0.5*slow); o += 1; slow += 1",
    initial={"w": 0.5},
)


@pytest.mark.parametrize("model", ["stdp_pair", TRIPLET])
@pytest.mark.parametrize(("time", "delay"), [(0, 0), (0.3, 0.7), (1234.5, 0), (77.7, 15)])
def test_simultaneous_spikes_count_as_pre_before_post(net, model, time, delay):
    synapse = pair(net, time * ms, (time + delay) * ms, model, delay=delay * ms)
    net.run((time + delay + 1) * ms)
    assert synapse.w[0] - 0.5 == pytest.approx(0.01, abs=1e-13)


@pytest.mark.parametrize("first", [1 * ms, 1 * second])
@pytest.mark.parametrize("pattern", [ns.AllToAll(), ns.Pairs(0, [1])])
def test_the_first_spike_is_not_depressed(net, first, pattern):
    rule = ns.SynapseModel(
        "dx/dt = (1 - x)/(100*ms) : 1 (event-driven)", on_pre="target += 0.5*x; x -= 0.5*x", initial={"x": 1}
    )
    counters = net.neurons(3, COUNTER)
    net.connect(net.spike_source(1, i=0, t=first + [0, 50] * ms), counters, rule, pattern, target="n")
    net.run(first + 10 * ms)
    assert counters.n[1] == 0.5
    net.run(50 * ms)
    assert counters.n[1] - 0.5 == pytest.approx(0.348367, abs=1e-6)


@pytest.mark.parametrize("reset", [True, False])
def test_reset_clears_eligibility(net, reset):
    rule = ns.SynapseModel(
        """w : 1
           reward : 1 (shared)
           dx/dt = -x/(20*ms) : 1 (event-driven)
           dc/dt = -c/second : 1 (event-driven)""",
        on_pre="x += 1",
        on_post="c += x",
    )
    synapse = pair(net, 10 * ms, 15 * ms, rule)
    synapse.every(1 * ms, "w += reward*c*dt/second")
    net.run(20 * ms)
    if reset:
        net.reset()
    synapse.reward = 1
    net.run(100 * ms)
    assert (synapse.w[0] == 0) == reset


def test_a_rule_at_an_interval_uses_the_interval_as_dt(net):
    synapse = pair(net, [] * ms, [] * ms, ns.SynapseModel("w : 1"))
    synapse.every(5 * ms, "w += 2/second * dt")
    net.run(1 * second)
    assert synapse.w[0] == pytest.approx(2, rel=1e-12)


def test_hodgkin_huxley_rates_are_finite_at_their_singularities(net):
    cells = net.neurons(2, "hodgkin_huxley", v=[-40, -55] * mV)
    rates = net.record(cells, ["alpha_m", "alpha_n"])
    assert [cells.alpha_m[0] * ms, cells.alpha_n[1] * ms] == pytest.approx([1, 0.1], rel=1e-12)
    net.run(5 * ms)
    assert [rates.alpha_m[0, 0] * ms, rates.alpha_n[0, 1] * ms] == pytest.approx([1, 0.1], rel=1e-12)


def test_poisson_input_never_falls_short(seed):
    net = ns.Network(dt=1 * ms, seed=seed)
    with pytest.raises(ns.InputError, match="poisson_drive"):
        net.poisson(1000, rate=2500 * Hz)
    driven, silent = net.neurons(1000, COUNTER), net.neurons(1000, COUNTER)
    net.poisson_drive(driven, target="n", rate=2500 * Hz, w=1)
    net.poisson_drive(silent, target="n", rate=0 * Hz, w=1)
    none, full = (net.record_spikes(net.poisson(1000, rate=rate)) for rate in (0 * Hz, 1000 * Hz))
    net.run(1 * second)
    assert driven.n.sum() == pytest.approx(2.5e6, abs=6 * math.sqrt(2.5e6))
    assert (silent.n.sum(), len(none), len(full)) == (0, 0, 10**6)


def busy_network(seed):
    net = ns.Network(seed=seed)
    model = ns.NeuronModel(
        "dv/dt = (1.5 - v)/(10*ms) + xi/sqrt(second) : 1 (unless refractory)",
        threshold="v > 1",
        reset="v = 0.1*rand()",
        refractory=1 * ms,
    )
    cells = net.neurons(50, model, v="rand()", name="cells")
    net.poisson_drive(cells, target="v", rate=1000 * Hz, w=0.01)
    options = {"target": "v", "scale": 0.01, "w": ns.Uniform(0, 1)}
    net.connect(net.poisson(40, rate=100 * Hz), cells, "stdp_pair", tau_plus=0.2 * ms, name="forward", **options)
    net.connect(cells, cells, "stdp_pair", delay="3*rand()*ms", dendritic_delay=1 * ms, name="recurrent", **options)
    net["forward"].normalize(20, every=7 * ms)
    net.record_spikes(cells, name="spikes")
    return net


def fingerprint(net):
    values = [net["spikes"].i, net["spikes"].t, net["cells"].v, net["forward"].w, net["recurrent"].w]
    return [np.asarray(each).tobytes() for each in values]


@pytest.mark.parametrize("parts", [[37, 63], [0.1] * 1000, [0.25] * 400])
def test_splitting_a_run_changes_no_bit(seed, parts):
    whole, split = busy_network(seed), busy_network(seed)
    whole.run(100 * ms)
    for part in parts:
        split.run(part * ms)
    assert len(whole["spikes"]) > 100
    assert fingerprint(split) == fingerprint(whole)


def test_recording_and_reading_change_no_bit(seed):
    plain, watched = busy_network(seed), busy_network(seed)
    plain.run(100 * ms)
    for _ in range(4):
        watched.record(watched["forward"], ["x", "y", "w"], every=1 * ms)
        watched.run(25 * ms)
        assert watched["recurrent"].x.max() > 0
    assert fingerprint(watched) == fingerprint(plain)


def test_a_copy_keeps_spikes_in_flight(net):
    import pickle

    cell = net.neurons(1, "lif_cond", I=0 * pA, name="cell")
    net.connect(net.spike_source(1, i=0, t=[1, 8] * ms), cell, target="g_exc", w=1 * nS, delay=5 * ms)
    net.record(cell, "g_exc", name="g")
    net.run(3 * ms)
    copy = pickle.loads(pickle.dumps(net))
    copy.run(20 * ms)
    assert np.flatnonzero(np.diff(copy["g"].g_exc[:, 0]) > 0 * nS).tolist() == [60, 130]


def test_a_delay_changes_on_a_side_whose_spikes_do_nothing(net):
    cells = net.neurons(3, ns.NeuronModel("n : 1", threshold="True"))
    synapses = net.connect(cells, cells, ns.SynapseModel("n_post = 1 : 1 (summed)"), dendritic_delay=1 * ms)
    net.step(5)
    synapses.dendritic_delay = 0.3 * ms
    net.step(5)
    assert net._plan_ends > 25  # or the next run would never end
    net.step(20)
    assert cells.n.tolist() == [3] * 3


def test_a_routine_writes_a_sum_to_its_neurons(net):
    cells = net.neurons(3, COUNTER)
    net.connect(cells, cells, ns.SynapseModel("w : 1"), w="1 + j").every(1 * ms, "n_post = incoming(w)")
    net.step()
    assert cells.n.tolist() == [3, 6, 9]

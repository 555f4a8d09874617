"""The engine against scripts written directly in Brian2, which share nothing with our export."""

import brian2 as b2
import numpy as np
import pytest

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA


@pytest.fixture(autouse=True)
def numpy_target(monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.target", "numpy")


def assert_close(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert np.abs(ours - theirs).max() <= 1e-9 * np.abs(theirs).max()


def assert_same_spikes(ours, theirs):
    assert len(ours) > 20
    assert ours.i.tolist() == theirs.i[:].tolist()
    assert_close(ours.t, theirs.t[:])


def test_plastic_recurrent_network_with_delays(net, seed):
    rng = np.random.default_rng(seed)
    i, j = np.nonzero(rng.random((30, 30)) < 0.3)
    w, delays, currents = rng.random(len(i)), rng.uniform(0, 3, len(i)), rng.uniform(150, 400, 30)
    input_step, input_i = np.nonzero(rng.random((1500, 10)) < 0.005)

    cells = net.neurons(30, "lif_cond", I=currents * pA)
    options = {"target": "g_exc", "scale": 2 * nS, "w": w, "delay": delays * ms}
    synapses = net.connect(cells, cells, "stdp_pair", ns.Pairs(i, j), **options)
    net.connect(net.spike_source(10, i=input_i, t=input_step * net.dt), cells[5:20], target="g_inh", w=1 * nS)
    spikes, voltage = net.record_spikes(cells), net.record(cells, "v", every=1 * ms)
    net.run(150 * ms)

    group = b2.NeuronGroup(
        30,
        """dv/dt = (10*nS*(-60*mV - v) - ge*v - gi*(v + 80*mV) + I)/(200*pF) : volt (unless refractory)
           dge/dt = -ge/(5*ms) : siemens
           dgi/dt = -gi/(10*ms) : siemens
           I : amp""",
        threshold="v > -50*mV",
        reset="v = -60*mV",
        refractory=5 * b2.ms,
        method="rk4",
    )
    group.v, group.I = -60 * b2.mV, currents * b2.pA
    stdp = b2.Synapses(
        group,
        group,
        """w : 1
           dApre/dt = -Apre/(20*ms) : 1 (event-driven)
           dApost/dt = -Apost/(20*ms) : 1 (event-driven)""",
        on_pre="ge += w*2*nS; Apre += 0.005; w = clip(w + Apost, 0, 1)",
        on_post="Apost -= 0.00525; w = clip(w + Apre, 0, 1)",
    )
    stdp.connect(i=i, j=j)
    stdp.w, stdp.delay = w, delays * b2.ms
    generator = b2.SpikeGeneratorGroup(10, input_i, input_step * 0.1 * b2.ms)
    inhibition = b2.Synapses(generator, group[5:20], on_pre="gi += 1*nS")
    inhibition.connect()
    monitor, states = b2.SpikeMonitor(group), b2.StateMonitor(group, "v", record=True, dt=1 * b2.ms)
    b2.Network(group, stdp, generator, inhibition, monitor, states).run(150 * b2.ms, namespace={})

    assert_same_spikes(spikes, monitor)
    assert_close(voltage.v, states.v.T)
    assert_close(synapses.w - w, stdp.w[:] - w)


def test_delta_synapses_refractoriness_signals_and_intervals(net, seed):
    rng = np.random.default_rng(seed)
    drive, start, jumps = rng.uniform(25, 60, (12, 8)), rng.uniform(0, 20, 8), rng.normal(0, 2, 64)

    cells = net.neurons(8, "lif_delta", v=start * mV, drive=ns.Signal(drive * mV, 10 * ms))
    net.connect(cells, cells, target="v", w=jumps * mV)
    cells.every(3 * ms, "v -= 0.5*mV")
    spikes, voltage = net.record_spikes(cells), net.record(cells, "v")
    net.run(150 * ms)

    group = b2.NeuronGroup(
        8,
        "dv/dt = (drive(t, i) - v)/(20*ms) : volt (unless refractory)",
        threshold="v > 20*mV",
        reset="v = 10*mV",
        refractory=2 * b2.ms,
        method="exact",
    )
    group.v = start * b2.mV
    group.run_regularly("v -= 0.5*mV", dt=3 * b2.ms)
    synapses = b2.Synapses(group, group, "w : volt", on_pre="v += w")
    synapses.connect()
    synapses.w = jumps * b2.mV
    monitor, states = b2.SpikeMonitor(group), b2.StateMonitor(group, "v", record=True)
    namespace = {"drive": b2.TimedArray(drive * b2.mV, dt=10 * b2.ms)}
    b2.Network(group, synapses, monitor, states).run(150 * b2.ms, namespace=namespace)

    assert_same_spikes(spikes, monitor)
    assert_close(voltage.v, states.v.T)


def test_gap_junctions_and_a_clock_driven_synapse(net, seed):
    start = np.random.default_rng(seed).random(6)
    neuron = "dv/dt = (2 + gap - v)/(8*ms) : 1\ngap : 1"
    synapse = """ds/dt = (v_pre*v_post - s)/(5*ms) : 1 (clock-driven)
                 gap_post = 0.1*s*(v_pre - v_post) : 1 (summed)"""
    options = {"threshold": "v > 1", "reset": "v = 0", "method": "exponential_euler"}

    cells = net.neurons(6, ns.NeuronModel(neuron, **options), v=start)
    ours = net.connect(cells, cells, ns.SynapseModel(synapse, method="euler"), ns.Where("i != j"))
    spikes, gap = net.record_spikes(cells), net.record(cells, "gap")
    net.run(60 * ms)

    group = b2.NeuronGroup(6, neuron, **options)
    group.v = start
    theirs = b2.Synapses(group, group, synapse, method="euler")
    theirs.connect("i != j")
    monitor, states = b2.SpikeMonitor(group), b2.StateMonitor(group, "gap", record=True)
    b2.Network(group, theirs, monitor, states).run(60 * b2.ms, namespace={})

    assert_same_spikes(spikes, monitor)
    assert_close(gap.gap, states.gap.T)
    assert_close(ours.s, theirs.s[:])


def test_to_brian2_carries_on_where_we_stopped(net):
    cells = net.neurons(10, "lif_cond", I=ns.Uniform(300 * pA, 900 * pA), name="cells")
    options = {"target": "g_exc", "scale": 1 * nS, "w": 0.5, "delay": 4 * ms}
    synapses = net.connect(cells, cells, "stdp_pair", name="plastic", **options)
    net.run(20 * ms)
    spikes = net.record_spikes(cells, name="spikes")
    currents = net.record(cells[2:6], "I_syn", every=2 * ms, indices=[3, 0], name="currents")
    traces = net.record(synapses, "x", every=5 * ms, name="traces")

    exported = ns.to_brian2(net)
    exported.run(60 * b2.ms, namespace={})
    net.run(60 * ms)

    assert_same_spikes(spikes, exported["spikes"])
    assert_close(currents.I_syn, exported["currents"].I_syn.T)
    assert_close(traces.x, exported["traces"].x.T)
    assert_close(synapses.w, exported["plastic"].w[:])


def test_to_brian2_draws_its_own_random_numbers(net):
    net.record_spikes(net.poisson(500, rate=200 * Hz), name="spikes")
    cells = net.neurons(2000, ns.NeuronModel("dx/dt = xi/sqrt(10*ms) : 1\nn : 1"), name="cells")
    net.poisson_drive(cells, target="n", rate=1000 * Hz, w=1)
    exported = ns.to_brian2(net)
    exported.run(10 * b2.ms, namespace={})
    assert exported["spikes"].num_spikes == pytest.approx(1000, abs=6 * 1000**0.5)
    assert np.var(exported["cells"].x[:]) == pytest.approx(1, abs=6 * (2 / 2000) ** 0.5)
    assert np.mean(exported["cells"].n[:]) == pytest.approx(10, abs=6 * (10 / 2000) ** 0.5)

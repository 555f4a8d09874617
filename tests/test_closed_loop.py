"""The path without units: `step`, `set_si`, `take_counts` and `add`."""

import numpy as np
import pytest
import quantities as pq
import zoo

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA


def learner(seed):
    net = ns.Network(seed=seed)
    inputs, cells = net.poisson(50, rate=60 * Hz, name="inputs"), net.neurons(9, "lif_cond", name="cells")
    reward = net.modulator(tau=20 * ms, name="reward")
    net.connect(cells, reward, target="level", w="(-1)**i", delay=1 * ms, name="critic")
    rule = {"target": "g_exc", "scale": 2 * nS, "modulator": reward, "w": "rand()", "eta": 0.1}
    net.connect(inputs, cells, "stdp_reward", delay="2*ms*rand()", name="synapses", **rule)
    net.record_spikes(cells, name="spikes")
    return net


def outcome(net):
    return net["spikes"].i.tolist(), net["synapses"].w.tolist(), (net["cells"].v / mV).tolist()


def test_many_short_runs_give_the_bits_of_one(seed):
    whole, parts = learner(seed), learner(seed)
    whole.run(400 * ms)
    counts = 0
    for steps in np.diff([0, *np.sort(np.random.default_rng(seed).integers(0, 4000, 500)), 4000]):
        parts.step(steps)
        counts += parts["spikes"].take_counts()
        assert parts["synapses"].w.max() <= 1  # reading must change nothing
    assert len(whole["spikes"]) > 20
    assert outcome(parts) == outcome(whole)
    assert counts.tolist() == whole["spikes"].counts.tolist()


def test_set_si_does_what_assignment_does(seed):
    quick, plain, rng = learner(seed), learner(seed), np.random.default_rng(seed)
    for turn in range(40):
        rates, currents, tau = rng.uniform(0, 100, 50), rng.uniform(0, 200, 4), rng.uniform(10, 30)
        quick["inputs"].set_si("rate", rates)
        quick["cells"][[7, 2, 3, 0]].set_si("I", currents * 1e-12)
        plain["inputs"].rate, plain["cells"][[7, 2, 3, 0]].I = rates * Hz, currents * pA
        if turn % 7 == 3:
            weights = rng.random(450)
            quick["synapses"].set_si("w", weights)
            quick["cells"].set_si("tau_m", tau * 1e-3)
            plain["synapses"].w, plain["cells"].tau_m = weights, tau * ms
        plain._replan()  # so that it computes everything afresh
        quick.step(20)
        plain.run(2 * ms)
    assert outcome(quick) == outcome(plain)


@pytest.mark.parametrize("name", zoo.ALL)
def test_a_reset_keeps_the_plan_and_equals_one_that_does_not(seed, name):
    kept, replanned = ns.Network(seed=seed), ns.Network(seed=seed)
    for net in (kept, replanned):
        zoo.ALL[name](net)
        net.run(9 * ms)
    runner = kept._runner
    replanned._replan()
    for net in (kept, replanned):
        net.reset()
        net.run(9 * ms)
    assert kept._runner is runner
    np.testing.assert_equal(zoo.everything(kept), zoo.everything(replanned))


def test_a_parameter_that_is_set_takes_effect_at_once(net):
    cells = net.neurons(3, ns.NeuronModel("dv/dt = (drive - v) / tau : 1", parameters={"tau": 10 * ms, "drive": 0}))
    expected = np.zeros(3)
    for drive, tau in [(1, 0.01), ([1, 2, 3], 0.01), ([3, 0, 1], [0.01, 0.02, 0.03]), (2, 0.005), ([0, 1, 0], 0.005)]:
        cells.set_si("drive", drive)
        cells.set_si("tau", tau)
        net.step(10)
        expected = drive + (expected - drive) * np.exp(-1e-3 / np.array(tau))
        assert cells.v == pytest.approx(expected, rel=1e-12)


def test_set_si_honours_units_that_it_is_given(net):
    cells = net.neurons(2, "lif")
    cells.set_si("v", [-55, -52] * pq.mV)
    assert cells.v / mV == pytest.approx([-55, -52])


def test_counts_span_the_chunks_of_a_long_recording(net):
    spikes = net.record_spikes(net.poisson(1000, rate=10_000 * Hz)[:700])
    for steps in (3, 400, 1, 0, 90):
        net.step(steps)
        assert spikes.take_counts().tolist() == [steps] * 700


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net: net["reward"].add(float("nan")), "modulator 'reward'.add: values must be finite"),
        (lambda net: net["reward"].add(np.float32("inf")), "must be finite"),
        (lambda net: net["reward"].add([1, 2]), "expected one value"),
        (lambda net: net["reward"].add(1 * mV), "without a unit"),
        (lambda net: net["reward"].add(None), "real numbers"),
        (lambda net: net["inputs"].set_si("rate", np.ones(49)), "expected one value or 50"),
        (lambda net: net["inputs"].set_si("rate", np.ones((50, 1))), r"shape \(50, 1\)"),
        (lambda net: net["inputs"].set_si("rate", [np.nan] * 50), "'inputs', rate: values must be finite"),
        (lambda net: net["inputs"].set_si("rate", -1), "negative"),
        (lambda net: net["inputs"].set_si("rate", 2e4), "at most once in a step"),
        (lambda net: net["inputs"].set_si("rate", 1 * mV), "expected a value in"),
        (lambda net: net["inputs"].set_si("rat", 1), "Did you mean 'rate'"),
        (lambda net: net["synapses"].set_si("w", [np.inf] * 450), "must be finite"),
        (lambda net: net["synapses"].set_si("i", 0), "read-only"),
        (lambda net: net.step(-1), "whole number"),
        (lambda net: net.step(1.5), "whole number"),
        (lambda net: net.step(1 * ms), "whole number"),
    ],
)
def test_bad_input_changes_nothing(seed, mistake, message):
    disturbed, quiet = learner(seed), learner(seed)
    disturbed.step(500)
    with pytest.raises(ns.InputError, match=message):
        mistake(disturbed)
    disturbed.step(500)
    quiet.step(1000)
    assert outcome(disturbed) == outcome(quiet)

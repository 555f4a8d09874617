"""A network that is saved and loaded goes on as if nothing had happened."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zoo

import neurosim as ns
from neurosim.cli.trials import trial_network
from neurosim.language.library import library_files
from neurosim.units import Hz, ms, mV, nS, pA, second

TESTS = Path(__file__).parent


def assert_same(found, expected):
    np.testing.assert_equal(zoo.everything(found), zoo.everything(expected))
    assert found.t == expected.t


def through_a_file(net, folder, **options):
    net.save(folder / "net.h5")
    return ns.load(folder / "net.h5", **options)


def change_delays(net):
    for each in net._projections:
        each.delay = "2*ms*rand()" if np.ptp(each.delay / ms) else each.delay[0] / 2


def change_scales(net):
    for each in net._projections:
        each.scale = each.scale * 0.9


EVENTS = [
    lambda net: net.run(6.05 * ms),
    change_delays,
    lambda net: net.step(3),
    lambda net: net.run(4.05 * ms),
    change_scales,
    lambda net: net.step(7),
    lambda net: setattr(net, "learning", False),
    lambda net: net.run(2 * ms),
    lambda net: setattr(net, "learning", True),
    lambda net: net.run(3 * ms),
    lambda net: net.reset(),
    lambda net: net.run(5 * ms),
]


@pytest.mark.parametrize("name", zoo.ALL)
def test_a_network_can_be_saved_at_any_moment(seed, name, tmp_path):
    precision = ["float64", "float32"][seed % 2]
    unbroken, saved, reloaded = (ns.Network(seed=seed, threads=1, precision=precision) for _ in range(3))
    for net in (unbroken, saved, reloaded):
        zoo.ALL[name](net)
    for count, event in enumerate(EVENTS):
        saved.save(tmp_path / "other.h5")
        reloaded = through_a_file(reloaded, tmp_path, threads=1 + count % 2)
        for net in (unbroken, saved, reloaded):
            event(net)
    assert_same(saved, unbroken)
    assert_same(reloaded, unbroken)


@pytest.mark.parametrize("name", library_files())
def test_each_library_model(seed, name, tmp_path):
    net = trial_network(library_files()[name], None, seed)
    net.run(11 * ms)
    loaded = through_a_file(net, tmp_path)
    for each in (net, loaded):
        each.run(9 * ms)
    assert_same(loaded, net)


def test_in_a_new_process_on_other_threads(net, tmp_path):
    for build in (zoo.sent_ahead, zoo.mixed_delays, zoo.noise, zoo.reward):
        build(net)
    net.run(9 * ms)
    net.save(tmp_path / "half.h5")
    code = "import neurosim as ns; net = ns.load('half.h5', threads=3); net.step(110); net.save('whole.h5')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    net.step(110)
    assert_same(ns.load(tmp_path / "whole.h5"), net)


def test_spikes_in_flight_arrive(net, tmp_path):
    source, sink = net.spike_source(1, 0, [1, 8] * ms), net.neurons(1, ns.NeuronModel("x : 1"))
    net.connect(source, sink, target="x", w=1, delay=5 * ms)
    net.record(sink, "x", name="x")
    net.run(3 * ms)
    net = through_a_file(net, tmp_path)
    net.run(17 * ms)
    assert np.flatnonzero(np.diff(net["x"].x[:, 0])).tolist() == [60, 130]


def test_a_lazy_weight_is_up_to_date(net, tmp_path):
    pre, post = net.spike_source(1, 0, [10] * ms), net.spike_source(1, 0, [15] * ms)
    net.connect(pre, post, "stdp_pair", w=0.5, a_plus=0.01, tau_plus=20 * ms)
    net.run(12 * ms)
    net = through_a_file(net, tmp_path)
    net.run(38 * ms)
    assert net["synapses"].w[0] - 0.5 == pytest.approx(0.01 * np.exp(-0.25))


def test_models_come_back_with_their_defaults_and_serve_again(net, tmp_path):
    model = ns.NeuronModel(
        "dv/dt = (drive - v)/tau : volt (unless refractory)\nn : integer\nlate = delayed(v, lag) : volt",
        threshold="v > 10*mV", reset="v = 0*mV; n += 1", refractory=1 * ms, every={"2 ms": "n -= 1"},
        parameters={"tau": ns.Normal(3 * ms, 1 * ms, low=2 * ms), "drive": ns.Signal([20, 30] * mV, 5 * ms),
                    "lag": "1 ms"},
        sets={"slow": {"tau": 1 * second}}, initial={"v": "rand()*mV"}, name="my/own “cell”",
    )  # fmt: skip
    rule = ns.SynapseModel(
        "w : volt", on_pre="w += 1*mV", after_pre={"1 ms": "w *= 0.9"}, bounds={"w": (0 * mV, 2 * mV)}
    )
    cells = net.neurons(9, model.also_firing("t > at", "at : second"), at=7 * ms, name="a/b")
    net.connect(cells, cells[::2], rule, ns.Distance(np.arange(9.0), np.arange(5.0), radius=3), name=".")
    net.run(4 * ms)
    loaded = through_a_file(net, tmp_path)
    for each in (net, loaded):
        each.neurons(4, each["a/b"].model, name="more")
        each.neurons(2, each["a/b"].model.using("slow"))
        each["a/b"].v = ns.Uniform(0 * mV, 5 * mV)
        each.run(6 * ms)
    assert_same(loaded, net)
    assert loaded["more"].model.name == "my/own “cell”"


def test_empty_things_and_counts_since_the_last_call(net, tmp_path):
    assert repr(through_a_file(net, tmp_path)) == repr(net)
    cells = net.poisson(5, rate=2000 * Hz)
    net.connect(cells, net.neurons(2, "lif_cond"), "stdp_pair", ns.Probability(0), target="g_exc", scale=nS, w="rand()")
    net.record(cells, "rate", indices=[])
    net.record(net["synapses"], "w")
    spikes = net.record_spikes(cells)
    net.run(2 * ms)
    spikes.take_counts()
    net.run(2 * ms)
    loaded = through_a_file(net, tmp_path)
    assert loaded["spikes"].take_counts().tolist() == spikes.take_counts().tolist()
    assert_same(loaded, net)


@pytest.mark.parametrize("rate", [1 * Hz, 1000 * Hz], ids=["negative rate", "infinity"])
def test_a_run_that_broke_down_can_be_looked_at(net, tmp_path, rate):
    net.neurons(3, ns.NeuronModel("dx/dt = x**2/ms : 1", method="euler"), x=[1, 0, 0])
    net.poisson(1, rate=rate).every(0.1 * ms, "rate -= 0.3*Hz")
    with pytest.raises(ns.SimulationError):
        net.run(1 * second)
    assert_same(through_a_file(net, tmp_path), net)


def test_a_loaded_network_can_be_copied_and_validated(net, tmp_path):
    zoo.pair_stdp(net)
    net.run(3 * ms)
    loaded = copy.deepcopy(through_a_file(net, tmp_path))
    assert ns.validate(loaded, 3 * ms).verdict == "same"


@pytest.mark.parametrize("step", [2**31 - 20, 2**32 - 20])
def test_late_in_a_run(net, tmp_path, step):
    net._clock.counter[0] = step
    source, sink = net.spike_source(1, 0, [(step + 1.5) * 0.1] * ms), net.neurons(1, "lif_exp", I=0 * pA)
    net.connect(source, sink, target="I_exc", w=1 * pA, delay=5 * ms)
    net.step(30)
    net = through_a_file(net, tmp_path)
    net.step(21)
    assert net["neurons"].I_exc[0] == 0 * pA
    net.step(1)
    assert net["neurons"].I_exc[0] == 1 * pA

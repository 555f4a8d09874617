"""Files of each format still open, and go on as they should. Never write those in formats/ again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zoo

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA


def first_ten_milliseconds(stream=None):
    """What formats/1/network.h5 holds. Only "noisy" and its inputs depend on random numbers."""
    net = ns.Network(seed=1)
    source = net.spike_source(3, [0, 1, 2, 0, 1], [1, 2, 9.5, 12, 14] * ms, name="source")
    drive = ns.Signal([[900, 1000, 1100, 1200], [1200, 900, 800, 700]] * pA, 12 * ms)
    cells, reward = net.neurons(4, "lif_cond", I=drive, name="cells"), net.modulator(tau=20 * ms, name="reward")
    own = ns.NeuronModel("dx/dt = -x/(10*ms) : 1\nlate = delayed(x, 3*ms) : 1\nticks : integer", name="own")
    sink = net.neurons(1, own, name="sink")
    sink.every(1 * ms, "ticks += 1")
    net.connect(source[2:], sink, target="x", w=1, delay=5 * ms, name="in flight")
    options = {"target": "g_exc", "scale": 1 * nS, "w": 0.5}
    net.connect(source, cells, "stdp_pair", delay=1 * ms, name="pair", **options).normalize(1.4, every=4 * ms)
    rules = ["tsodyks_markram", "stdp_triplet"]
    net.connect(cells, cells[[3, 1]], rules, delay="(1 + i + j)*ms", name="triplet", **options)
    net.connect(source, cells, "stdp_pair", dendritic_delay=2 * ms, tau_plus="(10 + j)*ms", name="far", **options)
    net.connect(source, cells, "stdp_reward", modulator=reward, name="rewarded", **options)
    net.connect(source, cells, target="g_inh", w=1 * nS, delay="(4 - j)*ms", name="ahead")
    net.record_spikes(cells, name="spikes")
    net.record(sink, ["x", "late"], every=0.5 * ms, name="x")
    net.record(cells, "v", indices=[2], every=1 * ms, to=stream, name="v")
    noisy = net.neurons(1, ns.NeuronModel("events : 1\nv : volt"), v=-3 * mV, name="noisy")
    net.connect(net.poisson(10, rate=1000 * Hz, name="poisson"), noisy, target="events", w=1, name="counted")
    net.poisson_drive(noisy, "events", 10_000 * Hz, 1, name="drive")
    net.run(5 * ms)
    reward.add(1)
    net.run(5 * ms)
    return net


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats/1", tmp_path / "1")


def test_a_network_of_format_1(folder):
    loaded, built = ns.load(folder / "network.h5"), first_ten_milliseconds()
    for net in (loaded, built):
        net.run(30 * ms)
    found, expected = zoo.everything(loaded), zoo.everything(built)
    assert found.pop("noisy.events") == pytest.approx(800, abs=6 * 800**0.5)
    for key, values in found.items():
        np.testing.assert_allclose(values * 1.0, expected[key] * 1.0, rtol=1e-9, err_msg=key)
    assert len(found) == len(expected) - 1
    assert loaded["sink"].ticks[0] == 40
    assert loaded["sink"].x[0] == pytest.approx(np.exp(-(40 - 14.6) / 10))
    assert np.load(folder / "v/v.npy").shape == (40, 1)


def test_a_runs_folder_of_format_1(folder, command):
    run = ns.load_run(folder / "run")
    assert (run.protocol, run.seed, run.ok) == ("stdp_window", 1, True)
    again = ns.run_protocol("stdp_window", seed=1)
    assert run.parameters == again.parameters
    for key, values in again.data.items():
        np.testing.assert_allclose(np.asarray(run.data[key]), np.asarray(values), atol=1e-12)
    command(f"plot {folder / 'run'}")
    assert (folder / "run/figure.png").stat().st_size > 10_000

"""The GPU against the CPU: in the emulator and Numba's simulator, or with NEUROSIM_TEST_GPU=1 on real hardware."""

import importlib.util
import json
import os
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import zoo
from emulator import Emulator

import neurosim as ns
from neurosim.cli import main
from neurosim.cli.trials import trial_network
from neurosim.engine.gpu import card, layout, mirror, runner
from neurosim.language.library import library_files
from neurosim.network.hardware import Hardware, running_on
from neurosim.units import Hz, ms, mV, nS, second

pytestmark = pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the extra 'cuda'")
REAL = bool(os.environ.get("NEUROSIM_TEST_GPU"))
simulated = pytest.mark.parametrize("gpu", ["simulator"], indirect=True)
also_simulated = pytest.mark.parametrize("gpu", ["hardware"] if REAL else ["emulator", "simulator"], indirect=True)


@pytest.fixture(autouse=True)
def gpu(request, monkeypatch, seed):
    """An emulated GPU is small, so that threads take several turns. Its shape is drawn for each test."""
    if REAL or getattr(request, "param", None) == "simulator":
        return None
    rng = random.Random(f"{seed} {request.node.name}")
    processors, block = rng.choice([(1, 128), (2, 96), (3, 64), (5, 32)])
    emulator = Emulator(seed, processors)
    monkeypatch.setattr(mirror, "card", lambda: emulator)
    monkeypatch.setattr(layout, "_ONE_BLOCK", 0)
    monkeypatch.setattr(runner, "_LARGEST_BLOCK", block)
    return emulator


def in_a_fresh_process(code, **variables):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", **variables}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def assert_close(found, expected, tolerance=1e-11):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        scale = np.abs(values * 1.0).max(initial=0)
        np.testing.assert_allclose(found[key] * 1.0, values * 1.0, rtol=0, atol=tolerance * scale, err_msg=key)


@also_simulated
@pytest.mark.parametrize("name", zoo.ALL)
def test_spikes_and_values_are_the_cpus(seed, name):
    assert_close(zoo.lived(zoo.ALL[name], seed=seed, device="cuda"), zoo.lived(zoo.ALL[name], seed=seed))


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", ["fixed_weights", "noise"])
def test_with_one_weight_for_each_projection_every_bit_is(seed, name, precision):
    options = {"seed": seed, "precision": precision}
    assert_close(zoo.lived(zoo.ALL[name], device="cuda", **options), zoo.lived(zoo.ALL[name], **options), 0)


def sums_across_the_rows(net):
    """The synapses are sorted by their sources: for a gate, for full vectors, and for spikes."""
    rectified, units = net.neurons(45, "rate_leaky", I=ns.Normal(0, 1)), net.neurons(40, "rate_tanh", I="rand()")
    net.connect(rectified, rectified, "hebb", target="I_sum", w=ns.Normal(0, 0.05))
    net.connect(units[:7], units, "rate_static", target="I_sum", w=ns.Normal(0, 0.3))
    inputs, cells = net.poisson(50, rate=100 * Hz), net.neurons(20, "lif")
    net.connect(inputs, cells, "stdp_pair", w="rand()").normalize(9, every=1 * ms)


def equal_weights_with_mixed_delays(net):
    inputs, cells = net.poisson(60, rate=800 * Hz), net.neurons(20, "lif_cond")
    for w in (0.0137 * nS, 0.0211 * nS):
        net.connect(inputs, cells, target="g_exc", w=w, delay=zoo.MIXED)
    net.record(cells, "g_exc")


@pytest.mark.parametrize("build", [zoo.rates, sums_across_the_rows, equal_weights_with_mixed_delays])
def test_what_repeats_bit_for_bit(seed, build):
    nets = [ns.Network(seed=seed, device=device) for device in ("cuda", "cuda", "cpu")]
    for net in nets:
        build(net)
        net.run(8 * ms)
    first, again, on_cpu = map(zoo.everything, nets)
    assert_close(first, again, 0)
    assert_close(first, on_cpu)


@pytest.mark.parametrize("name", library_files())
def test_each_library_model_runs_as_on_the_cpu(seed, name):
    results = []
    for device in ("cuda", "cpu"):
        with running_on(Hardware(device=device)):
            net = trial_network(library_files()[name], None, seed)
        net.run(30 * ms)
        results.append(zoo.everything(net))
    assert_close(*results, 1e-8)


@pytest.mark.skipif(REAL, reason="the large network does that")
def test_all_the_threads_of_an_h100(seed, gpu, monkeypatch):
    """There are more neurons than threads, and so many fire at first that the crews shrink."""
    gpu.processors, results = 132, []
    monkeypatch.setattr(runner, "_LARGEST_BLOCK", 512)
    monkeypatch.setattr(runner, "_FIRST_REVIEW", 2)
    for device in ("cuda", "cpu"):
        net = ns.Network(seed=seed, device=device)
        many, few = (net.neurons(size, "lif_cond", v=ns.Uniform(-60 * mV, -48 * mV)) for size in (70_000, 500))
        net.connect(many[:20_000], few, pattern=ns.OutDegree(30), target="g_exc", w=0.1 * nS)
        net.connect(few, many, pattern=ns.OutDegree(700), target="g_inh", w=1 * nS, delay=0.1 * ms)
        net.record_spikes(many)
        net.step(3)
        results.append(zoo.everything(net))
    assert (132, 512) in gpu.grids
    assert_close(*results, 0)


@pytest.mark.skipif(not REAL, reason="the emulator would take an hour")
def test_a_large_network_on_all_processors(seed):
    def build(net):
        cells = net.neurons(100_000, "lif_cond", I="(100 + 300*rand())*pA")
        net.record_spikes(cells)
        options = {"pattern": ns.Probability(5e-4), "target": "g_exc"}
        net.connect(cells, cells, "stdp_pair", scale=0.1 * nS, w="rand()", delay=1 * ms, **options)
        net.connect(cells, cells, "stdp_pair", scale=0.1 * nS, w="rand()", delay=zoo.MIXED, **options)
        net.connect(cells, cells, w="0.1*nS*rand()", delay=zoo.MIXED, **options)
        net.run(50 * ms)

    assert_close(zoo.lived(build, seed=seed, device="cuda"), zoo.lived(build, seed=seed))


@pytest.mark.parametrize(
    "pattern",
    [
        ns.Probability(0.3, autapses=False),
        ns.TotalNumber(1_200_000, multapses=True, autapses=False),
        ns.InDegree(600, multapses=True),
    ],
)
def test_large_random_connections_are_built_there_and_equal_the_cpus(seed, pattern, monkeypatch):
    launches, advance, pairs = [], runner.GpuRunner._advance, []
    monkeypatch.setattr(runner.GpuRunner, "_advance", lambda self, end: launches.append(end) or advance(self, end))
    for device in ("cuda", "cpu"):
        net = ns.Network(seed=seed, device=device)
        cells = net.neurons(2003, "lif")
        synapses = net.connect(cells, cells, pattern=pattern)
        pairs.append({"i": np.array(synapses.i), "j": np.array(synapses.j)})
    assert launches
    assert_close(*pairs, 0)


def test_a_program_too_long_for_shared_memory(seed):
    nets = [ns.Network(seed=seed, device=device) for device in ("cuda", "cpu")]
    for net in nets:
        cells = net.neurons(20, "lif_cond", v=ns.Uniform(-55 * mV, -45 * mV))
        for _ in range(300):
            net.connect(cells, cells, pattern=ns.Probability(0.3), target="g_exc", w=0.01 * nS)
        net.step(3)
    assert nets[0]._runner._length > 4096
    assert_close(*map(zoo.everything, nets), 0)


def test_poisson_sources_that_follow_a_signal(seed):
    rates, results = np.random.default_rng(seed).uniform(0, 20, (2, 1100)) * Hz, []
    for device, runs in (("cuda", [135, 9]), ("cpu", [144])):
        net = ns.Network(seed=seed, device=device)
        spikes = net.record_spikes(net.poisson(1100, rate=ns.Signal(rates, 128 * net.dt)))
        for steps in runs:
            net.step(steps)
        results.append({"i": spikes.i, "t": spikes.t / ms})
    assert len(spikes.i)
    assert_close(*results, 0)


def test_a_network_from_brian2():
    b2 = pytest.importorskip("brian2")
    cells = b2.NeuronGroup(90, "dv/dt = (2 - v)/(3*ms) : 1", threshold="v > 1", reset="v = 0", method="exact")
    synapses = b2.Synapses(cells, cells, "w : 1", on_pre="v += w", on_post="w *= 0.9", delay=0.3 * b2.ms)
    cells.v = "i / 90."
    synapses.connect(condition="(i + 2*j) % 7 == 0")
    synapses.w = "0.001 * (j % 5)"
    original, results = b2.Network(cells, synapses, b2.SpikeMonitor(cells)), []
    for device in ("cuda", "cpu"):
        with running_on(Hardware(device=device)):
            net = ns.from_brian2(original)
        assert net.device == device
        net.run(6 * ms)
        results.append(zoo.everything(net))
    assert_close(*results)


@pytest.mark.parametrize("size", [0, 3])
def test_a_network_without_work(size):
    net = ns.Network(device="cuda")
    if size:
        net.neurons(size, ns.NeuronModel("x : 1"))
    net.run(1 * second)
    assert net.t == 1 * second


def test_a_closed_loop(seed):
    outcomes = []
    for device in ("cuda", "cpu"):
        net = ns.Network(seed=seed, device=device)
        inputs, cells, reward = net.poisson(30, rate=0 * Hz), net.neurons(8, "lif_cond"), net.modulator()
        synapses = net.connect(inputs, cells, "stdp_reward", target="g_exc", scale=20 * nS, modulator=reward, w=0.5)
        spikes, counts = net.record_spikes(cells), []
        for turn in range(12):
            inputs.set_si("rate", np.linspace(0, 100 * turn, 30))
            cells[:3].set_si("I", 1e-10 * turn)
            cells[7:].v = -55 * mV
            net.step(10)
            counts.append(spikes.take_counts())
            reward.add(counts[-1].sum() - 2)
        outcomes.append({"counts": np.array(counts), "w": np.array(synapses.w)})
    assert outcomes[1]["counts"].any()
    assert_close(*outcomes)


def test_a_saved_network_goes_on_there_and_on_the_cpu(seed, tmp_path):
    net = ns.Network(seed=seed, device="cuda")
    zoo.fixed_weights(net)
    net.record(net["neurons"], "v", to=tmp_path / "v", name="streamed")
    net.run(6 * ms, checkpoint=tmp_path / "run.h5")
    net.run(4 * ms)
    for device in ("cuda", "cpu"):
        loaded = ns.load(tmp_path / "run.h5", device=device)
        loaded.run(4 * ms)
        assert_close(zoo.everything(loaded), zoo.everything(net), 0)


def test_buffers_grow():
    net = ns.Network(device="cuda")
    sources, sink = net.neurons(700, ns.NeuronModel(threshold="True")), net.neurons(700, ns.NeuronModel("count : 1"))
    net.connect(sources, sink, pattern=ns.OneToOne(), target="count", w=1, delay=5 * ms)
    spikes = net.record_spikes(sources)
    net.step(300)
    assert spikes.i.tolist() == list(range(700)) * 300
    assert set(sink.count) == {250}


def test_state_stays_on_the_device(monkeypatch):
    net = ns.Network(device="cuda")
    zoo.fixed_weights(net)
    net._recorders.clear()
    net.step(3)
    moved, card = [], net._memory.card
    for way in ("upload", "download"):
        original = getattr(card, way)
        monkeypatch.setattr(card, way, lambda at, array, move=original: (moved.append(array.nbytes), move(at, array)))
    net.step(3)
    assert 0 < max(moved) < 1000


def test_validate_takes_a_network_on_the_gpu(seed):
    net = ns.Network(seed=seed, device="cuda")
    zoo.pair_stdp(net)
    net.run(3 * ms)
    assert ns.validate(net, 5 * ms).verdict == "same"


def test_a_value_that_is_not_finite_stops_the_run():
    net = ns.Network(device="cuda")
    net.neurons(40, ns.NeuronModel("dx/dt = x**2/ms : 1", method="euler"), x="i == 37")
    with pytest.raises(ns.SimulationError, match=r"x\[37\] became"):
        net.run(1 * second)


@pytest.mark.skipif(REAL, reason="it concerns the simulator")
@simulated
def test_several_simulated_threads_meet(seed, monkeypatch):
    monkeypatch.setattr(card.Simulator, "threads", 3)
    nets = [ns.Network(seed=seed, device=device) for device in ("cuda", "cpu")]
    for net in nets:
        zoo.noise(net)
        net.step(12)
    assert_close(*map(zoo.everything, nets), 0)


def test_too_little_memory_is_named(monkeypatch):
    net = ns.Network(device="cuda")
    monkeypatch.setattr(net._memory.card, "free_bytes", lambda: 10**6)
    net.neurons(10**6, "lif")
    with pytest.raises(ns.InputError, match=r"needs 0.0\d+ GB more on the GPU, which has 0.001 GB free"):
        net.step()


def test_so_is_an_allocation_that_the_driver_refuses():
    from cuda.bindings.driver import CUresult

    full = card.Card.__new__(card.Card)
    full._context, full._driver = None, SimpleNamespace(cuMemAlloc=lambda _: (CUresult.CUDA_ERROR_OUT_OF_MEMORY, 0))
    with pytest.raises(ns.InputError, match=r"run out of memory\. Record less"):
        full.allocate(1)


@pytest.mark.parametrize(
    ("preparation", "message"),
    [("", "found no NVIDIA GPU"), ("import sys; sys.modules['numba_cuda'] = None", r'pip install ".[cuda]"')],
)
@pytest.mark.parametrize("call", ["Network(", "run_protocol('bandit', "])
def test_it_never_falls_back_to_the_cpu(preparation, message, call):
    code = f"{preparation}\nimport neurosim; neurosim.{call}device='cuda')"
    assert message in in_a_fresh_process(code, CUDA_VISIBLE_DEVICES="").stderr


@simulated
def test_the_command_line_passes_the_hardware_on(tmp_path, capsys):
    (tmp_path / "probe.py").write_text(
        "import neurosim as ns\n"
        "from typing import NamedTuple\nclass Parameters(NamedTuple):\n    unused: int = 0\n"
        "def run(p, seed):\n"
        "    net = ns.Network(seed=seed)\n"
        "    return ns.Outcome(results={'on': f'{net.device} {net.precision} {net.threads}'})\n"
    )
    flags = ["--device", "cuda", "--precision", "float32", "--threads", "3", "--out", str(tmp_path)]
    assert main(["run", str(tmp_path / "probe.py"), *flags]) == 0
    printed = capsys.readouterr().out
    assert "cuda float32 3" in printed
    assert "No network" not in printed
    assert ns.Network().device == "cpu"


@pytest.mark.skipif(REAL, reason="it needs no GPU")
@simulated
def test_a_protocol_that_stays_on_the_cpu_says_so(tmp_path):
    run = ns.run_protocol("triplet_frequency", device="cuda", precision="float32", out=tmp_path)
    assert "No network used the device cuda" in str(run)
    assert "No network used the precision float32" in (run.folder / "report.html").read_text(encoding="utf-8")
    recorded = json.loads((run.folder / "run.json").read_bytes())["hardware"]
    assert (recorded["device"], recorded["precision"]) == ("cpu", "float64")


COMPILATION = """
from neurosim.compiler.cuda import compile_to_cubin
from neurosim.engine.gpu import card, mirror
import neurosim, zoo

class Compiler(card.Simulator):
    def _loop(self, kernels, block):
        for capability in (7, 5), (9, 0):
            print(compile_to_cubin(kernels, capability, block)[:4])

mirror.card = Compiler
net = neurosim.Network(device="cuda")
zoo.noise(net)
net.neurons(5, neurosim.NeuronModel("dx/dt = (sin(x) + log10(x) + arctan(x) + x % 3)/ms : 1", method="euler"))
net.step(0)
"""


def test_the_time_loop_compiles_to_machine_code_with_nvidias_own_functions():
    result = in_a_fresh_process(COMPILATION, PYTHONPATH=os.path.dirname(__file__))
    assert result.stdout.count("ELF") == 2, result.stderr

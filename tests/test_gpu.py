"""The GPU against the CPU: in Numba's simulator, or with NEUROSIM_TEST_GPU=1 on real hardware."""

import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
import zoo

import neurosim as ns
from neurosim.cli import main
from neurosim.cli.trials import trial_network
from neurosim.language.library import library_files
from neurosim.network.hardware import Hardware, running_on
from neurosim.units import Hz, ms, mV, nS, second

pytestmark = pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the extra 'cuda'")
REAL = bool(os.environ.get("NEUROSIM_TEST_GPU"))


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    """Numba reads the variable when its CUDA target is first imported."""
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "0" if REAL else "1")


def in_a_fresh_process(code, *arguments, **variables):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", **variables}
    return subprocess.run([sys.executable, "-c", code, *arguments], env=environment, capture_output=True, text=True)


def assert_close(found, expected, tolerance=1e-11):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        scale = np.abs(values * 1.0).max(initial=0)
        np.testing.assert_allclose(found[key] * 1.0, values * 1.0, rtol=0, atol=tolerance * scale, err_msg=key)


@pytest.mark.parametrize("name", zoo.ALL)
def test_spikes_and_values_are_the_cpus(seed, name):
    assert_close(zoo.lived(zoo.ALL[name], seed=seed, device="cuda"), zoo.lived(zoo.ALL[name], seed=seed))


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", ["fixed_weights", "noise"])
def test_with_one_weight_for_each_projection_every_bit_is(seed, name, precision):
    options = {"seed": seed, "precision": precision}
    assert_close(zoo.lived(zoo.ALL[name], device="cuda", **options), zoo.lived(zoo.ALL[name], **options), 0)


@pytest.mark.skipif(not REAL, reason="the simulator would take hours")
@pytest.mark.parametrize("name", library_files())
def test_each_library_model_runs_as_on_the_cpu(seed, name):
    results = []
    for device in ("cuda", "cpu"):
        with running_on(Hardware(device=device)):
            net = trial_network(library_files()[name], None, seed)
        net.run(30 * ms)
        results.append(zoo.everything(net))
    assert_close(*results, 1e-8)


@pytest.mark.skipif(not REAL, reason="the simulator would take hours")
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
    from neurosim.engine.gpu.runner import GpuRunner

    launches, advance, pairs = [], GpuRunner._advance, []
    monkeypatch.setattr(GpuRunner, "_advance", lambda self, end: launches.append(end) or advance(self, end))
    for device in ("cuda", "cpu"):
        net = ns.Network(seed=seed, device=device)
        cells = net.neurons(2003, "lif")
        synapses = net.connect(cells, cells, pattern=pattern)
        pairs.append({"i": np.array(synapses.i), "j": np.array(synapses.j)})
    assert launches
    assert_close(*pairs, 0)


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
def test_several_simulated_threads_meet(seed, monkeypatch):
    from neurosim.engine.gpu.card import Simulator

    monkeypatch.setattr(Simulator, "threads", 3)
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


@pytest.mark.parametrize(
    ("preparation", "message"),
    [("", "found no NVIDIA GPU"), ("import sys; sys.modules['numba_cuda'] = None", r'pip install ".[cuda]"')],
)
def test_it_never_falls_back_to_the_cpu(preparation, message):
    code = f"{preparation}\nimport neurosim; neurosim.Network(device='cuda')"
    assert message in in_a_fresh_process(code, CUDA_VISIBLE_DEVICES="").stderr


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
    assert "cuda float32 3" in capsys.readouterr().out
    assert ns.Network().device == "cpu"


COMPILATION = """
import sys, neurosim, zoo
from neurosim.engine.memory import Memory
from neurosim.cli.trials import trial_network
from neurosim.compiler.cuda import compile_to_cubin, compile_to_ptx
from neurosim.engine.gpu import card, mirror
from neurosim.language.library import library_files
from neurosim.network.hardware import Hardware, running_on

kernels = set()

class Collector(card.Simulator):
    def _loop(self, wanted, block):
        kernels.update(wanted)

def run_once(self, operation, work):
    Memory.run_once(self, operation, work)
    kernels.add((operation.source, operation.pack()))

mirror.card, mirror.Mirror.run_once = Collector, run_once
with running_on(Hardware(device="cuda")):
    for name in sys.argv[1:]:
        trial_network(library_files()[name], None, 1).step(0)
    net = neurosim.Network()
    zoo.order_matters(net)
    net.connect(net["neurons"], net["neurons"], pattern=neurosim.OutDegree(3, multapses=True))
    net.step(0)
kernels = sorted(kernels)
for first in range(0, len(kernels), 12):
    assert ".extern" not in compile_to_ptx(kernels[first : first + 12], (9, 0), 512)
assert compile_to_cubin(kernels[:3], (7, 5), 512).startswith(b"\\x7fELF")
"""


@pytest.mark.parametrize("half", [0, 1])
def test_every_library_model_compiles_to_ptx(half):
    names = list(library_files())
    chosen = names[len(names) // 2 :] if half else names[: len(names) // 2]
    result = in_a_fresh_process(COMPILATION, *chosen, PYTHONPATH=os.path.dirname(__file__))
    assert result.returncode == 0, result.stderr

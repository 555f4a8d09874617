"""The kernel cache, start-up and Ctrl-C, each in processes of their own."""

import os
import signal
import subprocess
import sys
import time

import pytest

SCRIPT = """
import sys
import neurosim as ns
from neurosim.units import *

size, tau = int(sys.argv[1]), float(sys.argv[2])
net = ns.Network(seed=size)
cells = net.neurons(size, "lif", tau_m=tau * ms, I=400 * pA, refractory=tau * ms / 10)
inputs = net.poisson(size, rate=tau * Hz)
net.connect(inputs, cells, "stdp_pair", ns.OneToOne(), w=0.5, tau_plus=tau * ms, delay=tau * ms)
spikes = net.record_spikes(cells)
net.run(tau * ms)
print(len(spikes) == size, sorted({"numba", "brian2", "matplotlib", "scipy", "sympy"} & set(sys.modules)))
"""
COMPILED, CACHED = "True ['numba'", "True []"


def start(cache, size=10, tau=20, **environment):
    environment = {**os.environ, "NEUROSIM_CACHE": str(cache), **environment}
    command = [sys.executable, "-c", SCRIPT, str(size), str(tau)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text


def test_the_cache_survives_a_crowd_and_damage_and_serves_other_sizes(tmp_path):
    assert all(output(each).startswith("True") for each in [start(tmp_path) for _ in range(6)])
    entries = sorted(tmp_path.glob("*.kernel"))
    assert set(tmp_path.iterdir()) == {*entries, tmp_path / "locks"}
    assert output(start(tmp_path, size=70_000, tau=7.5, PYTHONHASHSEED="1")).startswith(CACHED)

    entries[0].write_bytes(b"")
    entries[1].write_bytes(entries[1].read_bytes()[:-100])
    entries[2].write_bytes(entries[3].read_bytes())
    assert output(start(tmp_path)).startswith(COMPILED)
    assert output(start(tmp_path)).startswith(CACHED)
    assert set(tmp_path.iterdir()) == {*entries, tmp_path / "locks"}


def test_a_home_that_cannot_be_written(tmp_path):
    home = tmp_path / "home"
    home.touch()  # nothing can be made below a file, not even by root
    assert output(start("", HOME=str(home), XDG_CACHE_HOME="")).startswith(COMPILED)


INTERRUPTED = """
import neurosim as ns
from neurosim.units import *

def build():
    net = ns.Network(seed=1)
    cells = net.neurons(2000, "lif_cond", I=ns.Uniform(150 * pA, 400 * pA))
    rule = {"target": "g_exc", "scale": 0.1 * nS, "w": 0.5, "tau_plus": 0.1 * ms, "delay": "5*rand()*ms"}
    return net, net.connect(cells, cells, "stdp_pair", ns.Probability(0.02), **rule), net.record_spikes(cells)

net, synapses, spikes = build()
net.run(0 * ms)
for _ in range(5):
    try:
        print("running", flush=True)
        net.run(1e6 * second)
    except KeyboardInterrupt:
        print("stopped", flush=True)
net.run(10 * ms)
twin, twin_synapses, twin_spikes = build()
twin.run(net.t)
print((synapses.w == twin_synapses.w).all() and (spikes.i == twin_spikes.i).all() and net.t > 20 * ms)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one child")
def test_ctrl_c_stops_at_a_whole_step_and_the_run_goes_on():
    def default_handler():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits "ignore"

    process = subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED], stdout=subprocess.PIPE, text=True, preexec_fn=default_handler
    )
    try:
        for _ in range(5):
            assert process.stdout.readline() == "running\n"
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "stopped\n"  # the run itself would take hours
        assert process.stdout.readline() == "True\n"
    finally:
        process.kill()
        process.communicate()

"""Time all but the loop, beside Brian2's runtime mode: building, reading, setting, recording and plotting.

Brian2 uses its default target, Cython, with a warm cache. Each figure is the best of several tries.
"""

import tempfile
import timeit
from pathlib import Path

import brian2 as b2
import matplotlib.pyplot as plt
import numpy as np

import neurosim as ns
from neurosim.units import Hz, ms, mV, second

plt.switch_backend("Agg")
b2.BrianLogger.log_level_error()
NEURON = {"threshold": "v > 20*mV", "reset": "v = 10*mV", "method": "exact"}
EQUATIONS = "dv/dt = (drive - v)/(20*ms) : volt\ndrive : volt"
RULE = "w : volt\ndx/dt = -x/(20*ms) : 1 (event-driven)"


def best(task):
    task()
    number = max(1, min(1000, int(0.05 / timeit.timeit(task, number=1))))
    return min(timeit.repeat(task, number=number, repeat=3)) / number


def row(title, ours, theirs):
    a, b = best(ours), best(theirs)
    print(f"| {title} | {a * 1e3:.3g} | {b * 1e3:.3g} | {b / a:.2g} |", flush=True)


def build_ours(size, pattern, **values):
    net = ns.Network(seed=1)
    cells = net.neurons(size, ns.NeuronModel(EQUATIONS, **NEURON), v="20*mV*rand()", drive=25 * mV)
    rule = ns.SynapseModel(RULE, on_pre="v += w; x += 1")
    return net, cells, net.connect(cells, cells, rule, pattern, w="0.001*mV*rand()", **values)


def build_theirs(size, delay=None, **pattern):
    cells = b2.NeuronGroup(size, EQUATIONS, **NEURON)
    cells.v, cells.drive = "20*mV*rand()", 25 * b2.mV
    synapses = b2.Synapses(cells, cells, RULE, on_pre="v += w; x += 1")
    synapses.connect(**pattern)
    synapses.w = "0.001*mV*rand()"
    if delay:
        synapses.delay = delay
    return b2.Network(cells, synapses), cells, synapses


def building(size, p):
    label = f"{size * size * p:.0e} synapses"
    i, j = np.random.default_rng(1).integers(size, size=(2, int(size * size * p)))
    for title, pattern, options in [
        ("`Probability`", ns.Probability(p), {"j": f"k for k in sample(N_post, p={p})"}),
        ("`InDegree`", ns.InDegree(int(size * p)), {"i": f"k for k in sample(N_pre, size={int(size * p)})"}),
        ("`Where`", ns.Where(f"abs(i - j) < {size * p / 2}"), {"condition": f"abs(i - j) < {size * p / 2}"}),
        ("`Pairs`", ns.Pairs(i, j), {"i": i, "j": j}),
    ]:
        row(f"Build with {title}, {label}", lambda: build_ours(size, pattern), lambda: build_theirs(size, **options))  # noqa: B023
    delay = {"delay": "5*ms*rand()"}
    row(
        f"Build with a delay for each, {label}",
        lambda: build_ours(size, ns.Probability(p), **delay),
        lambda: build_theirs(size, j=f"k for k in sample(N_post, p={p})", **delay),
    )
    row(
        f"Build with a delay for each, and the first step, {label}",
        lambda: build_ours(size, ns.Probability(p), **delay)[0].run(0.1 * ms),
        lambda: build_theirs(size, j=f"k for k in sample(N_post, p={p})", **delay)[0].run(0.1 * b2.ms, namespace={}),
    )
    row(
        f"Build with `Pairs`, and the first step, {label}",
        lambda: build_ours(size, ns.Pairs(i, j))[0].run(0.1 * ms),
        lambda: build_theirs(size, i=i, j=j)[0].run(0.1 * b2.ms, namespace={}),
    )


def values(size, p):
    net, cells, synapses = build_ours(size, ns.Probability(p))
    network, group, theirs = build_theirs(size, j=f"k for k in sample(N_post, p={p})")
    net.run(1 * ms)
    label, ones = f"{size * size * p:.0e} synapses", np.ones(size)
    row(f"Read `v`, {size} neurons", lambda: cells.v, lambda: group.v[:].copy())
    row(f"Set `v`, {size} neurons", lambda: setattr(cells, "v", ones * mV), lambda: setattr(group, "v", ones * b2.mV))
    row(f"Read `w`, {label}", lambda: synapses.w, lambda: theirs.w[:].copy())
    row(f"Set one `w`, {label}", lambda: synapses.w.__setitem__(5, 0 * mV), lambda: theirs.w.__setitem__(5, 0 * b2.mV))
    row(
        f"Set `w` by an expression, {label}",
        lambda: setattr(synapses, "w", "0.001*mV*rand()"),
        lambda: setattr(theirs, "w", "0.001*mV*rand()"),
    )
    row(
        f"Set a parameter and run one step, {label}",
        lambda: (setattr(cells, "drive", 24 * mV), net.run(0.1 * ms)),
        lambda: (setattr(group, "drive", 24 * b2.mV), network.run(0.1 * b2.ms, namespace={})),
    )
    network.store()
    row(
        f"Reset and run one step, {label}",
        lambda: (net.reset(), net.run(0.1 * ms)),
        lambda: (network.restore(), network.run(0.1 * b2.ms, namespace={})),
    )


def files(size, p, folder):
    """Ours waits until the file is on the disk, and Brian2 does not."""
    pattern, label = {"j": f"k for k in sample(N_post, p={p})"}, f"{size * size * p:.0e} synapses"
    net, network = build_ours(size, ns.Probability(p))[0], build_theirs(size, **pattern)[0]
    net.run(1 * ms)
    network.run(1 * b2.ms, namespace={})

    def store():
        (folder / "theirs").unlink(missing_ok=True)  # or Brian2 would read it first
        network.store(filename=folder / "theirs")

    row(f"Save to a file, {label}", lambda: net.save(folder / "ours"), store)
    row(
        f"Load, beside Brian2's restore into a network that is built, {label}",
        lambda: ns.load(folder / "ours"),
        lambda: network.restore(filename=folder / "theirs"),
    )


def recording(size, folder):
    def ours(to=None):
        net = ns.Network()
        recorder = net.record(net.neurons(size, ns.NeuronModel(EQUATIONS, **NEURON), drive=25 * mV), "v", to=to)
        net.run(1 * second)
        return recorder.v

    def theirs():
        cells = b2.NeuronGroup(size, EQUATIONS, **NEURON)
        cells.drive = 25 * b2.mV
        monitor = b2.StateMonitor(cells, "v", record=True)
        b2.Network(cells, monitor).run(1 * b2.second, namespace={})
        return monitor.v

    row(f"Record `v` in each step for 1 s, {size} neurons", ours, theirs)
    row(f"The same, with ours to disk, {size} neurons", lambda: ours(tempfile.mkdtemp(dir=folder)), theirs)


def plotting(size):
    """Brian2 has no plots of its own; its manual draws a raster with `plot(t, i, '.k')`."""
    net = ns.Network(seed=1)
    spikes = net.record_spikes(net.poisson(size, rate=100 * Hz))
    net.run(10 * second)
    t, i = spikes.t / ms, spikes.i

    def drawn(ax):
        ax.figure.canvas.draw()
        plt.close(ax.figure)

    row(
        f"Draw a raster of {len(spikes):.0e} spikes",
        lambda: drawn(ns.plot.raster(spikes)),
        lambda: drawn(plt.plot(t, i, ".k")[0].axes),
    )


if __name__ == "__main__":
    print("| Task | neurosim, ms | Brian2, ms | Speed-up |\n|---|---|---|---|")
    for neurons in (100, 10_000):
        building(neurons, 0.1)
        values(neurons, 0.1)
    with tempfile.TemporaryDirectory() as scratch:
        for neurons in (100, 10_000):
            files(neurons, 0.1, Path(scratch))
        for neurons in (10, 2000):
            recording(neurons, scratch)
    for neurons in (10, 10_000):
        plotting(neurons)

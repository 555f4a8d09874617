"""Time a closed loop in neurosim, in Brian2's runtime mode and in NEST, and print a table in microseconds.

Poisson inputs reach integrate-and-fire cells through dopamine-modulated STDP. A round sets each input's rate, runs
for 10 ms, reads the cells' spike counts and gives a reward. What a call adds is its time less that of the same
10 ms within one long run. Simulators that are not installed are left out.
"""

import argparse
import importlib.util
import os
import time

import numpy as np

SIZES = {"small": (10, 10), "large": (1000, 100)}  # inputs and cells, all to all
WINDOW_MS, STEPS = 10, 100
RATE, DRIVE = 20.0, 25.0  # hertz; and millivolts, of which 20 reach the threshold
REWARD = 1e-3


def in_neurosim(inputs, size):
    """Each simulator gives two functions: one runs for some windows, and the other plays a round."""
    import neurosim as ns
    from neurosim.units import Hz, ms, mV

    net = ns.Network(seed=1)
    model = ns.NeuronModel(f"dv/dt = ({DRIVE}*mV - v) / (20*ms) : volt", threshold="v > 20*mV", reset="v = 0*mV")
    sources, cells = net.poisson(inputs, rate=np.full(inputs, RATE) * Hz), net.neurons(size, model, v="20*mV*rand()")
    dopamine, spikes = net.modulator(tau=200 * ms), net.record_spikes(cells)
    net.connect(sources, cells, "stdp_dopamine", target="v", scale=0.001 * mV, modulator=dopamine)
    window = WINDOW_MS * ms

    def play(rates):
        sources.set_si("rate", rates)
        net.step(STEPS)
        counts = spikes.take_counts()
        dopamine.add(REWARD)
        return counts

    return lambda windows: net.run(window if windows == 1 else windows * window), play


def in_brian2(inputs, size):
    import brian2 as b2

    b2.BrianLogger.log_level_error()
    sources = b2.PoissonGroup(inputs, RATE * b2.Hz)
    equations = f"dv/dt = ({DRIVE}*mV - v) / (20*ms) : volt"
    cells = b2.NeuronGroup(size, equations, threshold="v > 20*mV", reset="v = 0*mV", method="exact")
    cells.v = "20*mV*rand()"
    synapses = b2.Synapses(
        sources,
        cells,
        """w : 1
           c : 1
           dopamine : 1 (shared)
           dx/dt = -x / (20*ms) : 1 (event-driven)
           dy/dt = -y / (20*ms) : 1 (event-driven)""",
        on_pre="v_post += w*0.001*mV; x = 1; c -= 0.15*y",
        on_post="y = 1; c += 0.1*x",
    )
    synapses.connect()
    synapses.w = 1
    synapses.run_regularly("dopamine *= 0.95; w = clip(w + c*(dopamine + 0.002), 0, 4); c *= 0.99", dt=10 * b2.ms)
    spikes = b2.SpikeMonitor(cells, record=False)
    net, window = b2.Network(sources, cells, synapses, spikes), WINDOW_MS * b2.ms
    rate, total, level = (
        each.get_value()
        for each in (sources.variables["rates"], spikes.variables["count"], synapses.variables["dopamine"])
    )

    def play(rates):
        rate[:], before = rates, total.copy()
        net.run(window, namespace={})
        level[:] += REWARD
        return total - before

    return lambda windows: net.run(windows * window, namespace={}), play


def in_nest(inputs, size):
    """A generator's new rate takes effect only in `Prepare`, so each round needs a whole `Simulate`.

    Dopamine comes as spikes, so the reward is the rate of a generator too. As in Brian2, all weights are brought up
    to date every 10 ms.
    """
    os.environ["PYNEST_QUIET"] = "1"
    import nest

    nest.ResetKernel()
    nest.verbosity = nest.VerbosityLevel.ERROR
    generators, relays = nest.Create("poisson_generator", inputs, {"rate": RATE}), nest.Create("parrot_neuron", inputs)
    neuron = {"E_L": 0.0, "V_reset": 0.0, "V_th": 20.0, "tau_m": 20.0, "C_m": 20.0, "I_e": DRIVE, "t_ref": 0.0}
    cells = nest.Create("iaf_psc_delta", size, neuron | {"V_m": nest.random.uniform(0, 20)})
    reward, releaser = nest.Create("poisson_generator"), nest.Create("parrot_neuron")
    volume, spikes = (
        nest.Create("volume_transmitter", params={"deliver_interval": WINDOW_MS}),
        nest.Create("spike_recorder"),
    )
    rule = {"volume_transmitter": volume, "weight": 0.001, "Wmax": 0.004, "A_plus": 1e-6, "A_minus": 1.5e-6}
    nest.CopyModel("stdp_dopamine_synapse", "rewarded", rule)
    nest.Connect(generators, relays, "one_to_one")
    nest.Connect(relays, cells, syn_spec="rewarded")
    for pre, post in ((reward, releaser), (releaser, volume), (cells, spikes)):
        nest.Connect(pre, post)
    first = cells[0].global_id

    def play(rates):
        generators.set(rate=rates.tolist())
        nest.Simulate(WINDOW_MS)
        counts = np.bincount(np.asarray(spikes.events["senders"], int) - first, minlength=size)
        spikes.n_events = 0
        reward.rate = 1.0
        return counts

    return lambda windows: nest.Simulate(windows * WINDOW_MS), play


SIMULATORS = {"neurosim": ("neurosim", in_neurosim), "Brian2": ("brian2", in_brian2), "NEST": ("nest", in_nest)}


def seconds(task):
    started = time.perf_counter()
    task()
    return time.perf_counter() - started


def measure(run, play, inputs, patience):
    """Microseconds for a window: in a long run; and what `run` and a round add to that. Then the cells' rate.

    The overheads are small differences, so the three are timed in turns, and the best of each counts.
    """
    rates = np.random.default_rng(1).uniform(0, 2 * RATE, (50, inputs))
    play(rates[0])  # compiles
    slowest = seconds(lambda: [play(each) for each in rates[:2]]) / 2
    calls = int(np.clip(0.02 / slowest, 2, len(rates)))
    long_run = max(calls, 200) if slowest > 0.02 else 4 * calls  # long enough to hide the one call that it takes
    turns, counts, end = [], [], time.perf_counter() + patience
    while len(turns) < 3 or time.perf_counter() < end:
        short = seconds(lambda: [run(1) for _ in range(calls)]) / calls
        play(rates[0])  # takes the counts of the other runs
        whole = seconds(lambda: counts.extend(play(each) for each in rates[:calls])) / calls
        turns.append((short, whole, seconds(lambda: run(long_run + 1))))
    short, whole, long = np.min(turns, axis=0) * 1e6
    window = (long - short) / long_run
    return window, short - window, whole - window, np.mean(counts) / (WINDOW_MS * 1e-3)


def compare(patience):
    print(
        f"| Network | Simulator | {WINDOW_MS} ms of a long run (µs) | `run` adds (µs) | A round adds (µs) | Rate (Hz) |"
    )
    print("|---|---|---|---|---|---|")
    for label, (inputs, size) in SIZES.items():
        for name, (module, build) in SIMULATORS.items():
            if importlib.util.find_spec(module):
                figures = " | ".join(f"{each:,.1f}" for each in measure(*build(inputs, size), inputs, patience))
                print(f"| {label}: {inputs} inputs, {size} cells | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="spent on each row")
    compare(parser.parse_args().seconds)

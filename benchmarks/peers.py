"""Twins of some benchmark networks in NEST and ANNarchy. Both are optional, and on PyPI.

NEST integrates `coba` adaptively and takes a plastic synapse's delay as dendritic. So it does the same job by
other numerics: compare the rates before the times.
"""

import time

import numpy as np


def _nest_coba(nest, scale):
    membrane = {"C_m": 200.0, "g_L": 10.0, "E_L": -60.0, "V_th": -50.0, "V_reset": -60.0, "t_ref": 5.0, "I_e": 200.0}
    synapses = {"E_ex": 0.0, "E_in": -80.0, "tau_syn_ex": 5.0, "tau_syn_in": 10.0}
    cells = nest.Create("iaf_cond_exp", round(4000 * scale), membrane | synapses)
    cells.V_m = nest.random.uniform(-60.0, -50.0)
    split, rule = len(cells) * 4 // 5, {"rule": "pairwise_bernoulli", "p": 0.02 / scale}
    for sources, weight in ((cells[:split], 4.0), (cells[split:], -51.0)):
        nest.Connect(sources, cells, rule, {"weight": weight, "delay": 0.8})
    return cells, 10


def _nest_brunel_stdp(nest, scale):
    membrane = {"tau_m": 20.0, "t_ref": 2.0, "E_L": 0.0, "V_reset": 10.0, "V_th": 20.0, "V_m": 0.0}
    cells = nest.Create("iaf_psc_delta", round(10000 * scale), membrane)
    exc, inh = cells[: len(cells) * 4 // 5], cells[len(cells) * 4 // 5 :]
    nest.Connect(nest.Create("poisson_generator", {"rate": 20000.0}), cells, syn_spec={"weight": 0.1, "delay": 0.8})
    nest.SetDefaults("stdp_synapse_hom", {"lambda": 1e-9, "alpha": 2.02, "Wmax": 0.3})
    for pre, post, synapse in [
        (exc, exc, {"synapse_model": "stdp_synapse_hom", "weight": 0.1}),
        (exc, inh, {"weight": 0.1}),
        (inh, cells, {"weight": -0.5}),
    ]:
        nest.Connect(pre, post, {"rule": "pairwise_bernoulli", "p": 0.1 / scale}, synapse | {"delay": 0.8})
    return cells, 1


def _nest_microcircuit(nest, scale):
    from neurosim.protocols import microcircuit as circuit

    from neurosim.units import ms, mV, pA

    membrane = {"C_m": 250.0, "tau_m": 10.0, "E_L": -65.0, "V_reset": -65.0, "V_th": -50.0, "t_ref": 2.0}
    populations = []
    for number, size in enumerate(circuit.SIZES):
        cells = nest.Create("iaf_psc_exp", round(size * scale), membrane | {"tau_syn_ex": 0.5, "tau_syn_in": 0.5})
        cells.V_m = nest.random.normal(float(circuit.FIRST_V[number] / mV), float(circuit.FIRST_V_SD[number] / mV))
        current = circuit.EXTERNAL_INPUTS[number] * circuit.BACKGROUND * circuit.WEIGHT * circuit.TAU_SYNAPSE
        cells.I_e = float(current / pA)
        populations.append(cells)
    for target, source in zip(*circuit.CHANCES.nonzero(), strict=True):
        weight, delay = float(circuit.weight(target, source) / pA), float(circuit.mean_delay(source) / ms)
        rule = {"rule": "fixed_total_number", "N": round(circuit.SYNAPSES[target, source] * scale)}
        synapse = {
            "weight": nest.random.normal(weight, abs(weight) / 10),
            "delay": nest.math.redraw(nest.random.normal(delay, delay / 2), min=0.05, max=np.inf),
        }
        nest.Connect(populations[source], populations[target], rule, synapse)
    return sum(populations[1:], populations[0]), 1


_NEST = {"coba": _nest_coba, "brunel_stdp": _nest_brunel_stdp, "microcircuit_current": _nest_microcircuit}


def in_nest(name, scale, threads, seconds):
    import nest

    nest.set(resolution=0.1, local_num_threads=threads)
    started = time.perf_counter()
    cells, usual = _NEST[name](nest, scale)
    spikes, seconds = nest.Create("spike_recorder"), seconds or usual
    nest.Connect(cells, spikes)
    with nest.RunManager():  # entering it sorts the synapses
        built = time.perf_counter()
        nest.Run(seconds * 1000)
        loop = time.perf_counter() - built
    rate = spikes.n_events / len(cells) / seconds
    return {"loop": loop, "build": built - started, "rate": rate, "version": nest.__version__}


def in_annarchy(name, scale, threads, seconds):
    import ANNarchy

    net, seconds = ANNarchy.Network(dt=0.1), seconds or 10
    net.config(num_threads=threads)
    equations = [
        "200.0*dv/dt = 10.0*(-60.0 - v) - g_exc*v + g_inh*(-80.0 - v) + 200.0",
        "5.0*dg_exc/dt = -g_exc",
        "10.0*dg_inh/dt = -g_inh",
    ]
    started, size = time.perf_counter(), round(4000 * scale)
    cells = net.create(size, ANNarchy.Neuron(equations=equations, spike="v > -50.0", reset="v = -60.0", refractory=5.0))
    cells.v = np.random.default_rng(1).uniform(-60, -50, size)
    for sources, target, weight in ((cells[: size * 4 // 5], "exc", 4.0), (cells[size * 4 // 5 :], "inh", 51.0)):
        net.connect(sources, cells, target).fixed_probability(0.02 / scale, weights=weight, delays=0.8)
    spikes = net.monitor(cells, "spike")
    net.compile(silent=True)
    built = time.perf_counter()
    net.simulate(seconds * 1000.0)
    loop = time.perf_counter() - built
    rate = sum(map(len, spikes.get("spike").values())) / size / seconds
    return {"loop": loop, "build": built - started, "rate": rate, "version": ANNarchy.__version__}


SIMULATORS = {"nest": in_nest, "annarchy": in_annarchy}
NETWORKS = {"nest": list(_NEST), "annarchy": ["coba"]}
MODULES = {"nest": "nest", "annarchy": "ANNarchy"}

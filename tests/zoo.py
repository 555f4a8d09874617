"""Small networks that between them use every kind of loop, for comparing threads and devices with one thread."""

import numpy as np

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA

MIXED = ns.Uniform(0 * ms, 3 * ms)


def _cells(net, size=330, model="lif_cond", **values):
    values = {"I": ns.Uniform(200 * pA, 600 * pA), "v": ns.Uniform(-60 * mV, -50 * mV), **values}
    cells = net.neurons(size, model, **values)
    net.record_spikes(cells)
    return cells


def _random(net, pre, post, model="static", **values):
    return net.connect(pre, post, model, ns.Probability(0.1), **{"target": "g_exc", **values})


def _plastic(net, pre, post, rule="stdp_pair", **values):
    return _random(net, pre, post, rule, scale=0.5 * nS, w=ns.Uniform(0.2, 0.8), **values)


def fixed_weights(net):
    cells = _cells(net)
    _random(net, cells[:250], cells, w=0.5 * nS)
    _random(net, cells[250:], cells, target="g_inh", w=4 * nS, delay=0.8 * ms)
    net.record_spikes(cells[[200, 3, 77]])
    net.record(cells, "v", indices=[5, 300])


def sent_ahead(net):
    first, second = _cells(net), _cells(net, 70)
    for pre, post in [(first, first), (second, first[30:]), (first[100:], second)]:
        _random(net, pre, post, w=ns.Uniform(0 * nS, 1 * nS), delay=MIXED)
    _random(net, first, first, target="v", w=ns.Normal(0 * mV, 0.2 * mV), delay=MIXED)


def pair_stdp(net):
    cells = _cells(net)
    synapses = _plastic(net, cells, cells, delay=1 * ms)
    _plastic(net, net.poisson(2100, rate=10 * Hz), cells[:70], tau_plus=0.05 * ms)  # many epochs
    net.record(synapses, ["w", "x"], every=2 * ms, indices=[0, 500])


def mixed_delays(net):
    cells = _cells(net)
    _plastic(net, cells, cells, "stdp_triplet", delay=MIXED)
    _plastic(net, cells, cells, "stdp_gutig", dendritic_delay=MIXED)
    _plastic(net, cells, cells, tau_plus=ns.Uniform(10 * ms, 30 * ms))


def dense(net):
    inputs, cells = net.poisson(50, rate=ns.Uniform(0 * Hz, 100 * Hz)), _cells(net, 200)
    net.connect(inputs, cells[13:190], "stdp_pair", target="g_exc", scale=1 * nS, w="rand()").normalize(9, every=3 * ms)
    net.connect(cells, cells, target="g_inh", w=0.1 * nS)


def noise(net):
    model = ns.NeuronModel(
        "dv/dt = (1 - v)/(10*ms) + xi*(0.3 + 0.1*sin(i))/sqrt(10*ms) : 1 (unless refractory)",
        threshold="v > 1", reset="v = 0.1*rand()", refractory="(1 + i % 3)*ms",
    )  # fmt: skip
    cells = net.neurons(300, model, v="rand()")
    net.poisson_drive(cells[7:290], "v", 3000 * Hz, 0.01)
    net.poisson_drive(cells["i % 2 == 0"], "v", 1000 * Hz, 0.01)
    net.connect(cells, cells, ns.SynapseModel(on_pre="v += 0.02*(rand() < 0.5)"), ns.Probability(0.1))
    net.record_spikes(cells)


def reward(net):
    cells, dopamine = _cells(net), net.modulator(tau=2 * ms)
    net.connect(cells, dopamine, target="level", w="(-1)**i")
    _plastic(net, cells, cells, "stdp_reward", modulator=dopamine, tau_z=1 * ms, eta=0.1)
    _plastic(net, cells, cells, "stdp_dopamine", modulator=dopamine, tau_c=ns.Uniform(5 * ms, 9 * ms), delay=1 * ms)
    noisy = _cells(net, 130, "escape_noise")
    _random(net, cells, noisy, "r_max", target="I_exc", scale=5 * pA, modulator=dopamine, w=0.5)


def rates(net):
    units = net.neurons(140, "rate_tanh", h=ns.Normal(0, 1))
    net.connect(units, units, "oja", target="I_sum", w=ns.Normal(0, 0.1))
    net.connect(units, units[:100], "rate_static", ns.Probability(0.05), target="I_sum", w=ns.Normal(0, 0.2))
    net.connect(units[:9], units[100:], "sanger", target="I_sum", w=0.1)
    net.connect(units[:20], units, ["bcm", "normalize_subtractive"], target="I_sum", w=0.01)


def clock_driven(net):
    cells = net.neurons(150, "adex_clopath", I=ns.Uniform(1500 * pA, 2500 * pA))
    net.record_spikes(cells)
    _plastic(net, cells, cells, "stdp_voltage")
    _plastic(net, cells, cells, "stdp_calcium")
    _random(net, cells, cells, "gap_junction", target="I_sum", w=0.1, scale=1 * nS)


def order_matters(net):
    model = ns.NeuronModel("dv/dt = 150*Hz : 1\nu : 1\nz : 1\ntotal : 1 (shared)", threshold="v > 1", reset="v = 0")
    cells = net.neurons(200, model, v="rand()")
    rng = np.random.default_rng(net.seed)
    for rule, delay in [
        ("u_post = u_post/2 + i", 0 * ms),
        ("u_post = u_post/3 + i", MIXED),
        ("z_post += 0.1*z_pre + 1", 1 * ms),
        ("u_pre += 1; total_post += 1", 0 * ms),
    ]:
        net.connect(
            cells, cells, ns.SynapseModel(on_pre=rule), ns.Pairs(*rng.integers(200, size=(2, 900))), delay=delay
        )
    cells.every(1 * ms, "total = total/2; z *= exp(-1/(1 + total))")
    cells[5:150].every(0.1 * ms, "u *= 0.99")


def given_input(net):
    steps = np.random.default_rng(net.seed).random((300, 80)) < 0.02
    sources = net.spike_source(80, steps.nonzero()[1], steps.nonzero()[0] * 0.1 * ms)
    cells = _cells(net, 200, I=ns.Signal(np.arange(1000).reshape(5, 200) * pA, 4 * ms))
    _plastic(net, sources, cells, ["tsodyks_markram", "stdp_pair"], delay=0.5 * ms)
    _plastic(net, sources, cells[:30], "tsodyks_markram", dendritic_delay=0.3 * ms)
    spiking = net.neurons(70, "hodgkin_huxley")
    net.record(spiking, "v", every=1 * ms)


ALL = {
    each.__name__: each
    for each in (
        *(fixed_weights, sent_ahead, pair_stdp, mixed_delays, dense, noise),
        *(reward, rates, clock_driven, order_matters, given_input),
    )
}


def lived(build, **options):
    """A network after several runs, between which things are read, set and reset."""
    net = ns.Network(**options)
    build(net)
    net.run(12 * ms)
    everything(net)
    net.step(1)
    for each in net._projections:
        if np.ptp(each.delay / ms):
            each.delay = "2*ms*rand()"
        each.scale = each.scale * 0.9
    net.run(8 * ms)
    net.learning = False
    net.run(4 * ms)
    net.learning = True
    before = everything(net)
    net.reset()
    net.run(6 * ms)
    return before | {f"{key}, at the end": value for key, value in everything(net).items()}


def everything(net):
    """All values and recordings, in SI units."""
    found = {
        f"{each.name}.{key}": np.array(getattr(each, key))
        for each in net._components
        for key in each._definition.variables
    }
    for each in net._recorders:
        keys = getattr(each, "variables", ["i", "t"])
        found |= {f"{each.name}.{key}": np.array(getattr(each, key)) for key in keys}
    return found

"""The benchmark networks in neurosim, through its public interface. `brian2_networks.py` has their twins.

Each function takes a network and a scale, and returns the cells to record and the model time.
"""

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA, second


def _random(net, pre, post, inputs, model="static", **options):
    return net.connect(pre, post, model, ns.Probability(inputs / len(pre)), **options)


def _balanced(net, cells, excitation, inhibition, **options):
    """80% excitatory and 20% inhibitory cells, with 64 and 16 inputs from them. Each is (target, w)."""
    split = len(cells) * 4 // 5
    _random(net, cells[:split], cells, 64, target=excitation[0], w=excitation[1], **options)
    _random(net, cells[split:], cells, 16, target=inhibition[0], w=inhibition[1], **options)


def cuba(net, scale):
    """Current-based integrate-and-fire network (Brette et al. 2007, benchmark 2)."""
    model = ns.NeuronModel(
        """dv/dt = (exc + inh - (v + 49*mV)) / (20*ms) : volt (unless refractory)
           dexc/dt = -exc / (5*ms) : volt
           dinh/dt = -inh / (10*ms) : volt""",
        threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * ms, method="exact",
    )  # fmt: skip
    cells = net.neurons(round(4000 * scale), model, v=ns.Uniform(-60 * mV, -50 * mV))
    _balanced(net, cells, ("exc", 1.62 * mV), ("inh", -9 * mV))
    return cells, 10 * second


def _conductance_cells(net, size, method="euler"):
    model = ns.NeuronModel(
        """dv/dt = (10*nS*(-60*mV - v) - g_exc*v + g_inh*(-80*mV - v) + 200*pA) / (200*pF)
               : volt (unless refractory)
           dg_exc/dt = -g_exc / (5*ms) : siemens
           dg_inh/dt = -g_inh / (10*ms) : siemens""",
        threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * ms, method=method,
    )  # fmt: skip
    return net.neurons(round(size), model, v=ns.Uniform(-60 * mV, -50 * mV))


def coba(net, scale, method="euler", delay=0.8 * ms):
    """Conductance-based integrate-and-fire network (Zenke & Gerstner 2014, after Vogels & Abbott)."""
    cells = _conductance_cells(net, 4000 * scale, method)
    _balanced(net, cells, ("g_exc", 4 * nS), ("g_inh", 51 * nS), delay=delay)
    return cells, 10 * second


_TRAUB_MILES = ns.NeuronModel(
    """dv/dt = (10*nS*(-60*mV - v) + 20*uS*m**3*h*(50*mV - v) + 6*uS*n**4*(-90*mV - v)
                - g_exc*v + g_inh*(-80*mV - v)) / (200*pF) : volt
       u = v/mV + 63 : 1
       dm/dt = (1.28/exprel((13 - u)/4)*(1 - m) - 1.4/exprel((u - 40)/5)*m) / ms : 1
       dn/dt = (0.16/exprel((15 - u)/5)*(1 - n) - 0.5*exp((10 - u)/40)*n) / ms : 1
       dh/dt = (0.128*exp((17 - u)/18)*(1 - h) - 4/(1 + exp((40 - u)/5))*h) / ms : 1
       dg_exc/dt = -g_exc / (5*ms) : siemens
       dg_inh/dt = -g_inh / (10*ms) : siemens""",
    threshold="v > -20*mV", refractory=3 * ms, method="exponential_euler",
)  # fmt: skip


def hh(net, scale):
    """Traub-Miles Hodgkin-Huxley network (Brette et al. 2007, benchmark 3)."""
    cells = net.neurons(round(4000 * scale), _TRAUB_MILES, v=ns.Normal(-65 * mV, 5 * mV))
    cells.g_exc, cells.g_inh = ns.Normal(40 * nS, 15 * nS), ns.Normal(200 * nS, 120 * nS)
    _balanced(net, cells, ("g_exc", 6 * nS), ("g_inh", 67 * nS))
    return cells, 1 * second


def song(net, scale):
    """Competitive pair STDP, 1000 Poisson inputs onto one cell (Song, Miller & Abbott 2000)."""
    model = ns.NeuronModel(
        """dv/dt = (-74*mV - v - g*v) / (10*ms) : volt
           dg/dt = -g / (5*ms) : 1""",
        threshold="v > -54*mV", reset="v = -60*mV", method="euler",
    )  # fmt: skip
    inputs = net.poisson(1000, rate=15 * Hz)
    cells = net.neurons(max(1, round(scale)), model, v=-60 * mV)
    rule = {"a_plus": 1e-4, "a_minus": 1.05e-4, "w_max": 0.01}
    net.connect(inputs, cells, "stdp_pair", target="g", w=ns.Uniform(0, 0.01), **rule)
    return cells, 100 * second


_TRACES = """dx/dt = -x / (20*ms) : 1 (event-driven)
             dy/dt = -y / (20*ms) : 1 (event-driven)"""


def vogels(net, scale):
    """Inhibitory STDP that balances a recurrent network (Vogels et al. 2011)."""
    cells = _conductance_cells(net, 10000 * scale)
    exc, inh = cells[: len(cells) * 4 // 5], cells[len(cells) * 4 // 5 :]
    rule = ns.SynapseModel(
        f"w : 1\n{_TRACES}",
        on_pre="x += 1; w = clip(w + 0.01*(y - 0.12), 0, 100); g_inh += w*nS",
        on_post="y += 1; w = clip(w + 0.01*x, 0, 100)",
    )
    _random(net, inh, exc, 40, rule)
    _random(net, exc, cells, 160, target="g_exc", w=0.3 * nS)
    _random(net, inh, inh, 40, target="g_inh", w=3 * nS)
    return cells, 10 * second


def brunel_stdp(net, scale):
    """Brunel's balanced network with weight-dependent STDP on 6.4 million of its 10 million synapses."""
    cells = net.neurons(round(10000 * scale), "lif_delta")
    exc, inh = cells[: len(cells) * 4 // 5], cells[len(cells) * 4 // 5 :]
    rule = ns.SynapseModel(
        f"w : volt\n{_TRACES}",
        on_pre="v += w; x += 1; w = clip(w - 1e-9*2.02*w*y, 0*mV, 0.3*mV)",
        on_post="y += 1; w = clip(w + 1e-9*(0.3*mV - w)*x, 0*mV, 0.3*mV)",
    )
    _random(net, exc, exc, 800, rule, w=0.1 * mV, delay=0.8 * ms)
    net.poisson_drive(cells, target="v", rate=1000 * 20 * Hz, w=0.1 * mV)
    _random(net, exc, inh, 800, target="v", w=0.1 * mV, delay=0.8 * ms)
    _random(net, inh, cells, 200, target="v", w=-0.5 * mV, delay=0.8 * ms)
    return cells, 1 * second


def adex(net, scale):
    """Adaptive exponential cells (Brette & Gerstner 2005), each with its own current."""
    model = ns.NeuronModel(
        """dv/dt = (10*nS*(-60*mV - v) + 20*nS*mV*exp((v + 50*mV)/(2*mV)) - u + I
                    - g_exc*v + g_inh*(-80*mV - v)) / (200*pF) : volt (unless refractory)
           du/dt = (2*nS*(v + 60*mV) - u) / (200*ms) : amp
           dg_exc/dt = -g_exc / (5*ms) : siemens
           dg_inh/dt = -g_inh / (10*ms) : siemens
           I : amp""",
        threshold="v > -40*mV", reset="v = -60*mV; u += 10*pA", refractory=2.5 * ms, method="euler",
    )  # fmt: skip
    cells = net.neurons(round(5000 * scale), model, v=ns.Uniform(-60 * mV, -50 * mV), I=ns.Uniform(200 * pA, 400 * pA))
    _balanced(net, cells, ("g_exc", 3 * nS), ("g_inh", 40 * nS), delay=1 * ms)
    return cells, 3 * second


def triplet(net, scale, delay=1 * ms):
    """A triplet rule with three traces (Pfister & Gerstner 2006) on the excitatory synapses."""
    cells = _conductance_cells(net, 4000 * scale)
    exc, inh = cells[: len(cells) * 4 // 5], cells[len(cells) * 4 // 5 :]
    rule = ns.SynapseModel(
        """w : 1
           dr/dt = -r / (16.8*ms) : 1 (event-driven)
           do1/dt = -o1 / (33.7*ms) : 1 (event-driven)
           do2/dt = -o2 / (114*ms) : 1 (event-driven)""",
        on_pre="g_exc += w*nS; w = clip(w - 7.1e-4*o1, 0, 2); r += 1",
        on_post="w = clip(w + 6.5e-4*r*o2, 0, 2); o1 += 1; o2 += 1",
    )
    _random(net, exc, cells, 256, rule, w=1, delay=delay)
    _random(net, inh, cells, 64, target="g_inh", w=6 * nS, delay=1 * ms)
    return cells, 3 * second


def noisy(net, scale):
    """Integrate-and-fire cells with white noise, and a weight for each synapse."""
    model = ns.NeuronModel(
        "dv/dt = (18*mV - v) / (20*ms) + 4*mV*xi/sqrt(20*ms) : volt (unless refractory)",
        threshold="v > 20*mV", reset="v = 10*mV", refractory=2 * ms, method="euler",
    )  # fmt: skip
    cells = net.neurons(round(3000 * scale), model, v=ns.Uniform(0 * mV, 20 * mV))
    _balanced(net, cells, ("v", ns.Uniform(0 * mV, 0.4 * mV)), ("v", ns.Uniform(-2 * mV, 0 * mV)), delay=1.5 * ms)
    return cells, 3 * second


def _beside_coba(net, scale, rule, **values):
    """`coba` at half its excitation, with the other half on plastic synapses."""
    cells = _conductance_cells(net, 4000 * scale)
    _balanced(net, cells, ("g_exc", 2 * nS), ("g_inh", 51 * nS), delay=1 * ms)
    _random(
        net, cells[: len(cells) * 4 // 5], cells, 64, rule, target="g_exc", scale=4 * nS, w=0.5, delay=1 * ms, **values
    )
    return cells, 3 * second


def power_law(net, scale):
    """STDP whose steps are powers of the weight (Gütig et al. 2003)."""
    rule = ns.SynapseModel(
        f"w : 1\n{_TRACES}",
        on_pre="target += w; x += 1; w = clip(w - 0.001*w**0.4*y, 0, 1)",
        on_post="y += 1; w = clip(w + 0.001*(1 - w)**0.4*x, 0, 1)",
    )
    return _beside_coba(net, scale, rule)


def own_windows(net, scale):
    """Pair STDP in which each synapse has its own time constants."""
    window = ns.Uniform(10 * ms, 30 * ms)
    return _beside_coba(net, scale, "stdp_pair", tau_plus=window, tau_minus=window)


def dense(net, scale):
    """784 Poisson sources of different rates onto all of 400 cells, which all inhibit each other."""
    inputs, cells = net.poisson(784, rate=ns.Uniform(0 * Hz, 60 * Hz)), _conductance_cells(net, 400 * scale)
    net.connect(inputs, cells, target="g_exc", w=ns.Uniform(0 * nS, 0.05 * nS))
    net.connect(cells, cells, target="g_inh", w=0.1 * nS / scale)
    return cells, 10 * second


def izhikevich(net, scale):
    """Izhikevich's (2003) cells, with 100 synapses each and delays of up to 20 ms."""
    model = ns.NeuronModel(
        """dv/dt = (0.04*v**2 + 5*v + 140 - u + I) / ms : 1
           du/dt = 0.02*(0.2*v - u) / ms : 1
           I : 1""",
        threshold="v > 30", reset="v = -65; u += 8", method="euler",
    )  # fmt: skip
    cells = net.neurons(round(1000 * scale), model, v=-65, u=-13, I=ns.Uniform(4, 7))
    _random(net, cells, cells, 100, target="v", w=ns.Normal(0, 1), delay=ns.Uniform(0 * ms, 20 * ms))
    return cells, 20 * second


def gap_junctions(net, scale):
    """A summed current through 50 gap junctions for each cell."""
    model = ns.NeuronModel("dv/dt = (1.2 + I - v) / (10*ms) : 1\nI : 1", threshold="v > 1", reset="v = 0")
    cells = net.neurons(round(2000 * scale), model, v="rand()")
    _random(net, cells, cells, 50, ns.SynapseModel("w : 1\nI_post = w*(v_pre - v_post) : 1 (summed)"), w="0.01*rand()")
    return cells, 1 * second


def hh_single(net, scale):
    """One cell of `hh`, without synapses."""
    return net.neurons(max(1, round(scale)), _TRAUB_MILES, v=-65 * mV), 100 * second


def _learning(net, cells, rule, **values):
    """320 plastic excitatory and 80 fixed inhibitory inputs for each cell. At 4000 cells, 1.28 million learn."""
    split = len(cells) * 4 // 5
    _random(net, cells[:split], cells, 320, rule, target="g_exc", delay=1 * ms, **values)
    _random(net, cells[split:], cells, 80, target="g_inh", w=6 * nS, delay=1 * ms)


def triplet_rule(net, scale):
    """The library's triplet rule, with all four traces."""
    cells = _conductance_cells(net, 4000 * scale)
    _learning(net, cells, "stdp_triplet:cortex_full", scale=0.5 * nS, w_max=2)
    return cells, 3 * second


def voltage_rule(net, scale):
    """The library's voltage rule, on Clopath's neurons."""
    cells = net.neurons(
        round(4000 * scale), "adex_clopath", I=ns.Uniform(800 * pA, 1400 * pA), u="v_rest + 20*mV*rand()"
    )
    _learning(net, cells, "stdp_voltage", scale=1 * nS)
    return cells, 1 * second


def calcium_rule(net, scale):
    """The library's calcium rule, with its noise."""
    cells = _conductance_cells(net, 4000 * scale)
    _learning(net, cells, "stdp_calcium:cortical_slices", scale=1 * nS)
    return cells, 200 * ms


def dopamine(net, scale):
    """Izhikevich's (2007) network: 100,000 synapses, of which 80,000 learn from a reward that comes every 2 s."""
    model = ns.NeuronModel(
        """dv/dt = ((0.04*v + 5)*v + 140 - u + I) / ms : 1
           du/dt = a*(0.2*v - u) / ms : 1
           I : 1""",
        threshold="v >= 30", reset="v = -65; u += d", parameters={"a": 0.02, "d": 8}, method="euler",
    )  # fmt: skip
    cells = net.neurons(round(1000 * scale), model, v=-65, u=-13)
    exc, inh = cells[: len(cells) * 4 // 5], cells[len(cells) * 4 // 5 :]
    inh.a, inh.d = 0.1, 2
    cells.every(1 * ms, "I = 13*(rand() - 0.5)")
    level, wiring = net.modulator(tau=200 * ms), {"pattern": ns.OutDegree(100), "target": "v", "delay": 1 * ms}
    net.connect(net.spike_source(1, 0, list(range(1, 60, 2)) * second), level, target="level", w=0.5)
    net.connect(exc, cells, "stdp_dopamine", modulator=level, **wiring)
    net.connect(inh, exc, w=-1, **wiring)
    return cells, 60 * second


def _rate_network(net, size, pattern, inputs):
    cells = net.neurons(round(size), "rate_tanh", h=ns.Normal(0, 1))
    net.connect(cells, cells, "rate_static", pattern, target="I_sum", w=ns.Normal(0, 1.5 / inputs**0.5))
    return cells, 500 * ms


def rate_dense(net, scale):
    """1000 rate units, all to all, in the chaotic regime (Sompolinsky, Crisanti & Sommers 1988)."""
    return _rate_network(net, 1000 * scale, ns.AllToAll(), 1000 * scale)


def rate_sparse(net, scale):
    """Likewise, but 4000 units with 200 inputs each."""
    return _rate_network(net, 4000 * scale, ns.Probability(200 / round(4000 * scale)), 200)


def rate_plastic(net, scale):
    """500 rate units, all to all, whose weights follow Oja's rule."""
    cells = net.neurons(round(500 * scale), "rate_tanh", h=ns.Normal(0, 1))
    net.connect(cells, cells, "oja", target="I_sum", w=ns.Normal(0, 1.5 / len(cells) ** 0.5), eta=0.001)
    return cells, 500 * ms


_MIXED = ns.Uniform(0.1 * ms, 5 * ms)
STANDARD = {each.__name__: each for each in (cuba, coba, hh, song, vogels, brunel_stdp)}
RULES = {each.__name__: each for each in (triplet_rule, voltage_rule, calcium_rule, dopamine)}
RULES["dopamine_1ms"] = dopamine
STEPS = {"dopamine_1ms": 1 * ms}  # the paper's; all others have 0.1 ms
RATES = {each.__name__: each for each in (rate_dense, rate_sparse, rate_plastic)}
OTHERS = {
    **{each.__name__: each for each in (adex, triplet, noisy, power_law, dense)},
    "coba_delays": lambda net, scale: coba(net, scale, delay=_MIXED),
    "triplet_delays": lambda net, scale: triplet(net, scale, delay=_MIXED),
    "coba_rk4": lambda net, scale: coba(net, scale, method="rk4"),
    "coba_small": lambda net, scale: coba(net, scale / 8),
    "coba_large": lambda net, scale: (coba(net, scale * 10)[0], 2 * second),
    "cuba_huge": lambda net, scale: (cuba(net, scale * 40)[0], 2 * second),
    **{each.__name__: each for each in (izhikevich, own_windows, gap_junctions, hh_single)},
}
ALL = STANDARD | RULES | RATES | OTHERS

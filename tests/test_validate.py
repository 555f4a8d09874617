"""Every feature of the engine, held to Brian2 by `ns.validate`."""

import numpy as np
import pytest

import neurosim as ns
from neurosim.units import UNITS, Hz, ms, mV, nS, pA, second, um

SCENARIOS = {}


def scenario(build):
    SCENARIOS[build.__name__] = build
    return build


def driven(net, size=12, model="lif_cond", **values):
    return net.neurons(size, model, I=ns.Uniform(250 * pA, 600 * pA), v=ns.Uniform(-60 * mV, -50 * mV), **values)


def plastic(net, pre, post, model="stdp_pair", pattern=None, **options):
    pattern = pattern or ns.Probability(0.6)
    return net.connect(pre, post, model, pattern, target="g_exc", scale=1 * nS, w=ns.Uniform(0, 1), **options)


def from_equations(equations, method):
    def build(net):
        model = ns.NeuronModel(equations, threshold="v > 1", reset="v = 0; u += 0.1", refractory=2 * ms, method=method)
        cells = net.neurons(19, model, v="rand()", I=ns.Signal(np.linspace(1.5, 3, 40), 0.7 * ms))
        net.connect(cells, cells, pattern=ns.Probability(0.3), target="v", w=ns.Normal(0, 0.05), delay=0.3 * ms)

    return build


LINEAR = "dv/dt = (I - v - u)/(10*ms) : 1 (unless refractory)\ndu/dt = (0.2*v - u)/(30*ms) : 1\nI : 1"
CHAIN = "dv/dt = (I - v)/(10*ms) : 1 (unless refractory)\ndu/dt = (0.2*v - u)/(30*ms) : 1\nI : 1"
NONLINEAR = "dv/dt = (I - v*(1 + u) + sin(t/ms))/(10*ms) : 1 (unless refractory)\ndu/dt = (v**2 - u)/(30*ms) : 1\nI : 1"
SCENARIOS["exact_with_feedback"] = from_equations(LINEAR, "exact")
SCENARIOS["exact_behind_a_clamp"] = from_equations(CHAIN, "exact")
for each in ("exponential_euler", "euler", "rk2", "rk4"):
    SCENARIOS[each] = from_equations(NONLINEAR, each)


@scenario
def equal_time_constants(net):
    cells = net.neurons(5, "lif_alpha", tau_exc=10 * ms, I=400 * pA)
    net.connect(net.poisson(20, rate=50 * Hz), cells, target="x_exc", w=10 * pA)


@scenario
def time_constant_for_each_neuron(net):
    cells = net.neurons(21, "lif_exp", tau_m=ns.Uniform(5 * ms, 15 * ms), refractory="(1 + i/7)*ms", I=600 * pA)
    net.connect(cells, cells, target="I_inh", w=-20 * pA)


@scenario
def time_constant_that_changes(net):
    model = ns.NeuronModel(
        "dv/dt = (g - v)/tau : 1\ndg/dt = (3 - g)/(3*ms) : 1\ntau : second",
        threshold="v > 1",
        reset="v = 0; tau *= 1.1",
    )
    net.neurons(3, model, tau="(8 + i)*ms")


@scenario
def noise_and_random_statements(net):
    model = ns.NeuronModel(
        """dv/dt = (1.2 + kick - v)/(10*ms) + 0.3*xi/sqrt(10*ms) + 0.1*xi_2/sqrt(10*ms) : 1 (unless refractory)
           du/dt = -u/(5*ms) + xi/sqrt(second) : 1
           kick = randn() + common : 1 (constant over dt)
           common = rand() : 1 (shared, constant over dt)""",
        threshold="rand() < exp(8*(v - 1.3))",
        reset="v = 0.2*rand(); u += poisson(3)",
        refractory="(1 + 2*rand())*ms",
    )
    cells = net.neurons(20, model)
    unreliable = ns.SynapseModel("w : 1", on_pre="v += w*int(rand() < 0.5)", on_post="w += 0.01*randn()")
    net.connect(cells, cells, unreliable, w=0.05, delay="rand()*ms")


@scenario
def multiplicative_noise(net):
    net.neurons(4, ns.NeuronModel("dx/dt = -x/second + x*xi/sqrt(second) : 1", method="euler"), x=1)


@scenario
def delay_for_each_synapse(net):
    cells = driven(net)
    plastic(net, cells, cells, delay=ns.Uniform(0 * ms, 4 * ms))


@scenario
def dendritic_delays(net):
    cells = driven(net)
    plastic(net, cells, cells, delay=0.5 * ms, dendritic_delay=1.2 * ms)
    plastic(net, cells, cells, dendritic_delay=ns.Uniform(0 * ms, 3 * ms))
    net.connect(cells, cells, target="v", w=-0.2 * mV, dendritic_delay=2 * ms)


@scenario
def subsets(net):
    cells = driven(net, 20)
    plastic(net, cells[3:15], cells[[19, 2, 7, 8]], delay="(i + j)*0.1*ms")
    rule = ns.SynapseModel("", on_pre="g_inh += (1 + i + j/N_post)*nS/N_incoming")
    net.connect(cells[::3], cells[5:], rule, ns.InDegree(3))
    cells[4:9].every(2 * ms, "v += (i - 2)*mV/N")
    cells[[11, 1]].every(3 * ms, "I += 5*pA*randn()")


@scenario
def summed_and_clock_driven(net):
    model = ns.NeuronModel(
        "dv/dt = (1.5 + gap + slow - v)/(10*ms) : 1\ngap : 1\nslow : 1\nout : 1\nr = tanh(gap) : 1",
        threshold="v > 1",
        reset="v = 0",
    )
    cells, later = net.neurons(14, model, v="rand()", gap=0.1), net.neurons(3, model)
    gap = ns.SynapseModel("w : 1\ngap_post = w*(v_pre - v_post) : 1 (summed)\nout_pre = w*v_post : 1 (summed)")
    net.connect(cells[:9], cells[:6], gap, w=0.05)
    net.connect(cells, cells[4:10], gap, ns.Probability(0.4), w=0.1)
    net.connect(cells, later, ns.SynapseModel("target = r_pre : 1 (summed)"), target="gap", scale=0.3)
    slow = ns.SynapseModel(
        """ds/dt = -s/(20*ms) + x*(1 - s)/ms : 1 (clock-driven)
           dx/dt = (0.01*v_post - x)/(2*ms) : 1 (clock-driven)
           slow_post = 0.02*s : 1 (summed)""",
        on_pre="x += 1",
        method="rk2",
    )
    net.connect(cells, cells, slow, ns.Probability(0.5), delay=1 * ms)


@scenario
def shared_variables_and_intervals(net):
    model = ns.NeuronModel(
        "dv/dt = (drive - v)/(10*ms) : 1\ndrive : 1 (shared)\ncount : integer\nodd : boolean",
        threshold="v > 1 + 0.2*odd",
        reset="v = 0; count += 1; odd = not odd",
    )
    cells = net.neurons(6, model, v="rand()")
    cells.every(5 * ms, "drive = 2 + rand(); v *= 0.9 + drive/100")
    synapses = plastic(net, cells, driven(net, 4))
    synapses.every(4 * ms, "w += (x - y)*dt/second; x *= 0.5; g_inh += w*0.1*nS")


@scenario
def normalisation(net):
    cells = driven(net)
    plastic(net, cells, cells[2:9]).normalize(3, every=5 * ms)
    plastic(net, cells, cells).normalize(np.linspace(2, 4, 12), "subtractive", every=3 * ms)


@scenario
def every_input(net):
    cells = net.neurons(10, "lif_delta", drive=ns.Signal(np.arange(50).reshape(5, 10) * 0.3 * mV, 7 * ms))
    varying = net.poisson(7, rate=ns.Signal([0, 400, 50] * Hz, 10 * ms))
    stepped = net.poisson(5, rate="i*50*Hz")
    stepped.every(10 * ms, "rate += 20*Hz")
    given = net.spike_source(3, i=[0, 2, 1, 0], t=[0, 0.3, 0.7, 30] * ms)
    for source in (varying, stepped, given, net.poisson(30, rate=40 * Hz)):
        net.connect(source, cells, target="v", w=0.4 * mV)
    net.connect(varying, given, "stdp_pair", w=0.5)
    net.poisson_drive(cells, target="v", rate=5000 * Hz, w=0.1 * mV)
    net.poisson_drive(cells[2:5], target="v", rate="(i + 1)*1000*Hz", w=0.1 * mV)
    net.poisson_drive(cells[[9, 0]], target="v", rate=ns.Signal([0, 8000] * Hz, 20 * ms), w=[0.1, 0.2] * mV)


@scenario
def traces_of_every_kind(net):
    rule = ns.SynapseModel(
        """w : 1
           tau : second (constant)
           last : second
           du/dt = (U - u)/(50*ms) : 1 (event-driven)
           dx/dt = (1 - x)/(80*ms) : 1 (event-driven)
           do/dt = -o/tau_m_post : 1 (event-driven)
           dc/dt = -c/(40*ms) : 1 (event-driven)
           dz/dt = (w - z)/tau : 1 (event-driven)""",
        on_pre="u += U*(1 - u); sent = u*x; x -= sent; target += w*sent; c -= o; last = t",
        on_post="o += 1; c += exp((last - t)/tau); w = clip(w + 0.01*(c + z), 0, inf)",
        parameters={"U": 0.2},
        initial={"x": 1, "u": "U"},
    )
    cells = driven(net)
    plastic(net, cells, cells, rule, tau=ns.Uniform(5 * ms, 20 * ms), delay=1 * ms)


@scenario
def coupled_and_singular_traces(net):
    rule = ns.SynapseModel(
        """dw/dt = c/(100*ms) : 1 (event-driven)
           dc/dt = -c/(20*ms) : 1 (event-driven)""",
        on_pre="c += 0.3; target += w",
        on_post="c -= 0.2",
    )
    cells = driven(net, 6)
    plastic(net, cells, cells, rule).normalize(2, every=10 * ms)


@scenario
def writes_to_both_neurons(net):
    cells = driven(net, 6)
    rule = ns.SynapseModel(
        on_pre="g_inh_pre += 0.2*nS; g_exc_post += 0.3*(g_exc_pre - g_exc_post); v += 100*uV",
        on_post="g_exc_pre += 900*pS",
    )
    net.connect(cells, cells, rule, ns.Pairs([5, 0, 0, 3, 3, 2], [1, 4, 4, 3, 0, 1]), delay=0.4 * ms)


@scenario
def frozen_learning(net):
    model = ns.NeuronModel(
        "dv/dt = (2 - v)/(10*ms) : 1\ndtheta/dt = -theta/second : 1 (learned)",
        threshold="v > 1 + theta",
        reset="v = 0; theta += 0.1",
    )
    cells = net.neurons(4, model, theta="rand()/2")
    cells.learning = False
    plastic(net, cells, driven(net, 3)).learning = False


@scenario
def already_running_with_spikes_in_flight(net):
    cells = driven(net)
    changed = plastic(net, cells, cells, delay=8 * ms, dendritic_delay=3 * ms)
    plastic(net, cells, cells, delay=ns.Uniform(0 * ms, 9 * ms))
    plastic(net, cells, cells, delay=6 * ms)
    cells.every(7 * ms, "I += 1*pA")
    net.run(33.3 * ms)
    changed.delay = ns.Uniform(0 * ms, 2 * ms)
    changed.dendritic_delay = 0.5 * ms
    net.run(0.4 * ms)


@scenario
def just_after_a_multiple_of_a_long_interval(net):
    driven(net).every(1000 * second, "I *= 1.5")
    net.run(0.3 * ms)


@scenario
def statements_that_read_what_they_change(net):
    model = ns.NeuronModel("dv/dt = (2 - v)/(10*ms) : 1\nr : 1\ns : 1 (shared)", threshold="v > 1", reset="v = 0")
    cells = net.neurons(5, model, v="rand()", name="rule_pre")
    rule = ns.SynapseModel(on_pre="v_post += 0.1*(1.5 - v_post)")
    synapses = net.connect(cells, cells, rule, dendritic_delay=1 * ms, name="rule")
    synapses.every(1 * ms, "r_post += 0.01*(1 + i - r_post)")
    synapses.every(2 * ms, "s_post += 1")
    cells.every(3 * ms, "r += s/100; s *= 0.9; r *= 0.5")
    cells[1:4].every(3 * ms, "r += 0.1*r")
    cells[:0].every(1 * ms, "s += 1")


@scenario
def one_signal_under_two_methods(net):
    signal = ns.Signal(np.sin(np.arange(300)), 0.15 * ms)
    cells = net.neurons(2, ns.NeuronModel("dv/dt = (a - v)/ms : 1", parameters={"a": 0}), a=signal)
    net.connect(cells, cells, ns.SynapseModel("dz/dt = (2 + a_pre - z**2)/ms : 1"))
    net.connect(cells, cells, ns.SynapseModel("dz/dt = (a_post - z)/ms : 1"))


HEAVY = ns.SynapseModel(
    "w : 1\ndx/dt = -x/(20*ms) : 1 (event-driven)\ndy/dt = -y/tau : 1 (event-driven)",
    on_pre="target += w**0.7; g_inh_pre += 0.01*nS; x += 1; w = clip(w - 0.01*y*w**0.4 + 0.001*randn(), 0, 1)",
    on_post="y += 1; w = clip(w + 0.01*x*exp(-w), 0, 1)",
    parameters={"tau": ns.Uniform(10 * ms, 30 * ms)},
)


@scenario
def heavy_maths_in_lanes(net):
    cells = driven(net, 37)
    plastic(net, cells, cells, HEAVY)
    plastic(net, cells, cells, HEAVY, delay="2*rand()*ms", dendritic_delay="rand()*ms")


@scenario
def dense_projections(net):
    cells = driven(net, 37)
    plastic(net, cells[::2], cells[3:22], HEAVY, ns.AllToAll(), delay=1 * ms)
    plastic(net, cells[5:], cells[36], pattern=ns.AllToAll())
    plastic(net, cells, cells[20:], pattern=ns.AllToAll(), dendritic_delay=1 * ms)
    net.connect(cells[:9], cells[1:34], target="v", w=ns.Normal(0 * mV, 0.3 * mV))


@scenario
def rules_for_which_the_order_matters(net):
    cells = net.neurons(6, ns.NeuronModel("dv/dt = 1/(5*ms) : 1\nn : 1", threshold="v > 1", reset="v = 0"))
    rule = ns.SynapseModel("w : 1", on_pre="n = 0.5*n + w", on_post="n = 0.9*n + i; w = 0.1*n")
    pairs = ns.Pairs([4, 2, 0, 2, 1, 2], [0, 0, 0, 0, 3, 0])
    synapses = net.connect(cells, cells, rule, pairs, delay=[0, 3, 1, 2, 0, 1] * ms, w="rand()")
    synapses.delay = 1 * ms
    synapses.every(2 * ms, "n = 0.8*n + w")


@scenario
def names_that_brian2_reserves(net):
    model = ns.NeuronModel(
        "dv/dt = (e + τ - v - w)/(10*ms) : 1\ndw/dt = -w/second : 1\nstart : 1",
        threshold="v > 1",
        reset="v = 0; w += 0.1; start += 1",
        parameters={"e": 1, "τ": 1},
    )
    cells = net.neurons(3, model, name="my cells")
    net.connect(cells, cells, "stdp_pair", target="v", scale=0.01, w=0.5)


@scenario
def distance_and_empty_groups(net):
    cells = driven(net)
    pattern = ns.Distance(np.arange(12) * 100 * um, radius=250 * um)
    plastic(net, cells, cells, pattern=pattern, delay="distance/(0.2*metre/second)")
    plastic(net, cells, cells, pattern=ns.Probability(0))
    net.poisson_drive(cells[:0], target="v", rate=1 * Hz, w=1 * mV)


@pytest.mark.parametrize("name", SCENARIOS)
def test_brian2_agrees(net, name):
    SCENARIOS[name](net)
    report = ns.validate(net, 50 * ms)
    assert report.verdict == "same", report
    assert not report.spikes or any(len(ours[0]) for ours, _ in report.spikes.values())


def test_units_are_brian2s():
    import brian2

    from neurosim.bridge.sheet import brian_unit
    from neurosim.units.quantity import split

    spellings = {"ampere": "amp", "uV": "uvolt", "mS": "msiemens", "pS": "psiemens"}
    for name, unit in UNITS.items():
        magnitude, dimension = split(unit)
        theirs = getattr(brian2, spellings.get(name, name))
        assert brian2.have_same_dimensions(theirs, brian_unit(dimension))
        assert float(theirs) == pytest.approx(magnitude, rel=1e-15, abs=0)


def test_the_network_is_left_untouched(seed):
    weights = []
    for validated in (False, True):
        net = ns.Network(seed=seed)
        synapses = plastic(net, net.poisson(20, rate=80 * Hz), driven(net), delay=2 * ms)
        spikes = net.record_spikes(synapses.post)
        net.run(20 * ms)
        if validated:
            assert ns.validate(net, 10 * ms).ok
        net.run(0.05 * second)
        weights.append((net.t, synapses.w.tolist(), spikes.i.tolist()))
    assert weights[0] == weights[1]

"""Each mistake gets an error that names the object and the cause, and the network stays usable."""

import numpy as np
import pytest

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA, second

LEAK = "dv/dt = -v/(10*ms) : volt"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"equations": "dv/dt = -v : volt"}, r"dv/dt: '-v' gives volt, but volt/second is needed"),
        ({"equations": "dv/dt = (1 - v)/ms : volt"}, r"'1 - v' mixes a number without a unit and volt"),
        ({"equations": "dv/dt = exp(v)*mV/ms : volt"}, r"'v' is in volt but must have no unit"),
        ({"equations": "dv/dt = -v/tua : volt", "parameters": {"tau": ms}}, r"unknown name 'tua'. Did you mean 'tau'"),
        ({"equations": "dv/dt = -v/(10*msec) : volt"}, r"Did you mean 'msecond'"),
        ({"equations": "dv/dt = -v/ms : volts"}, r"unknown unit 'volts'. Did you mean 'volt'"),
        ({"equations": "dv/dt = -v/ms"}, r"lacks its unit"),
        ({"equations": "dv/dt = -v/ms\nu : 1"}, r"'dv/dt = -v/ms' lacks its unit"),
        ({"equations": "dv/dt = -v/(10ms) : volt"}, r"bad syntax.*write 2\*ms"),
        ({"equations": "dv/dt = -v^2/ms : 1"}, r"write \*\* for a power"),
        ({"equations": "dv/dt = 10³*Hz : 1"}, r"write \*\* for a power, not a raised digit"),
        ({"equations": "x2 : 1\nx : 1\ny = x² : 1"}, r"not a raised digit"),
        ({"parameters": {"rate": "10³"}}, r"not a raised digit"),
        ({"equations": "dv/dt = expp(v)/ms : 1"}, r"Did you mean 'exp'"),
        ({"equations": LEAK + " (unless refactory)"}, r"Did you mean 'unless refractory'"),
        ({"equations": LEAK + " (unless refractory)"}, r"needs a refractory period"),
        ({"equations": "a = b : 1\nb = a : 1"}, r"circular definition"),
        ({"equations": "x : 1\nx : 1"}, r"x is defined twice"),
        ({"equations": "ms : 1"}, r"taken by a unit"),
        ({"equations": "x_post : 1"}, r"mean a neuron's variable"),
        ({"equations": "t : 1"}, r"reserved"),
        ({"equations": "dv/dt = rand()/ms : 1"}, r"constant over dt"),
        ({"equations": "dv/dt = v*xi/sqrt(ms) : 1"}, r"Itô and Stratonovich"),
        ({"equations": "dv/dt = xi/sqrt(ms) : 1", "method": "rk4"}, r"has noise"),
        ({"equations": "dv/dt = -v**2/ms : 1", "method": "exact"}, r"dv/dt is not linear"),
        ({"equations": LEAK, "method": "rk5"}, r"unknown method 'rk5'"),
        ({"equations": LEAK, "threshold": "v > 1"}, r"threshold: 'v > 1' mixes"),
        ({"equations": LEAK, "threshold": "v"}, r"not a condition"),
        (
            {"equations": LEAK, "threshold": "v > mV", "reset": "V = 0*mV"},
            r"reset: unknown variable 'V'. Did you mean 'v'",
        ),
        ({"equations": LEAK, "threshold": "v > mV", "reset": "v == 0*mV"}, r"must be an assignment"),
        ({"equations": LEAK, "threshold": "v > mV", "reset": "t = 0*ms"}, r"t is read-only"),
        ({"equations": LEAK, "threshold": "v > mV", "refractory": 2}, r"refractory: expected a value in second"),
        ({"equations": LEAK, "threshold": "v > mV", "refractory": -2 * ms}, r"negative"),
        ({"equations": LEAK, "reset": "v = 0*mV"}, r"needs a threshold"),
        ({"equations": "x : 1\ny = x : 1 (shared)"}, r"y is shared, so it cannot depend on x"),
        ({"equations": "x = " + "(" * 500 + "1" + ")" * 500 + " : 1"}, r"nested brackets: the limit is 100"),
        ({"equations": "x = 1" + " + 1" * 20_000 + " : 1"}, r"nested operations in an expression: the limit is 500"),
        ({"equations": "#" * 10**6}, r"the limit is"),
    ],
)
def test_bad_models(arguments, message):
    with pytest.raises(ns.InputError, match=f"neuron model 'mine': .*{message}"):
        ns.NeuronModel(**arguments, name="mine")


@pytest.mark.parametrize(
    "text",
    [
        "__import__('pathlib').Path({marker!r}).touch()",
        "open({marker!r}, 'w')",
        "(lambda: 1)()",
        "v.__class__",
        "[v for v in ()]",
        "exec('1')",
        "f'{{v}}'",
        "(y := 1)",
    ],
)
def test_no_text_runs_as_code(net, tmp_path, text):
    text = text.format(marker=str(tmp_path / "marker"))
    cells = net.neurons(1, "lif")
    for attempt in (
        lambda: ns.NeuronModel(f"x = {text} : 1"),
        lambda: ns.NeuronModel(threshold=text),
        lambda: ns.NeuronModel(parameters={text: 1}),
        lambda: ns.NeuronModel(parameters={"a": text}),
        lambda: ns.SynapseModel(on_pre=text),
        lambda: ns.Where(text),
        lambda: cells.every(1 * ms, f"v = {text}"),
        lambda: setattr(cells, "v", text),
        lambda: net.record(cells, text),
        lambda: net.connect(cells, cells, target=text),
        lambda: net.poisson_drive(cells, target=text, rate=Hz, w=mV),
    ):
        with pytest.raises(ns.InputError):
            attempt()
    assert not (tmp_path / "marker").exists()


def test_no_name_of_the_users_reaches_a_kernel(net):
    model = ns.NeuronModel(
        "dstore/dt = load : 1\nstep : 1", parameters={"load": 1 * Hz}, threshold="store > 9", reset="step = 1"
    )
    cells = net.neurons(1, model, name="'''; raise SystemExit #")
    net.run(1 * second)
    assert cells.store[0] == pytest.approx(1)
    assert ns.validate(net, 1 * ms).ok


MISTAKES = [
    ("net.neurons(3, 'lif_cnd')", "unknown model 'lif_cnd'. Did you mean 'lif_cond'"),
    ("net.neurons(3, 'static')", "expected a neuron model"),
    ("net.neurons(3, 'missing.toml')", "cannot read missing.toml"),
    ("net.neurons(0, 'lif')", "the size must be a whole number"),
    ("net.neurons(2.5, 'lif')", "the size must be a whole number"),
    ("net.neurons(10**12, 'lif')", "the size must be a whole number"),
    ("net.neurons(3, 'lif', name='cells')", "the name 'cells' is taken"),
    ("net.neurons(3, 'lif', tau=ms, name='new')", "population 'new': unknown variable 'tau'. Did you mean 'tau_m'"),
    ("net.neurons(3, 'lif', refractory=-ms)", "cannot be negative"),
    ("net['cels']", "Did you mean 'cells'"),
    ("net.dt = 1*ms", "dt cannot be set"),
    ("net.run(10)", "run: expected a value in second, got a bare number"),
    ("net.run(-ms)", "negative"),
    ("net.run(np.nan*ms)", "NaN"),
    ("net.learning = 'no'", "True or False"),
    ("cells.v = -60", "population 'cells', v: expected a value in volt, got a bare number"),
    ("cells.v = 0", "bare number"),
    ("cells.v = 5*pA", "expected a value in volt, got amp"),
    ("cells.v = [1, 2]*mV", r"expected one value or 5, got the shape \(2,\)"),
    ("cells.v = [1, 2, 3, 4, np.nan]*mV", "NaN or infinity"),
    ("cells.tau_m = np.inf*ms", "NaN or infinity"),
    ("cells.v = 'mV/(i - 2)'", "NaN or infinity"),
    ("cells.v = None", "expected real numbers"),
    ("cells.V = mV", "unknown variable 'V'. Did you mean 'v'"),
    ("cells.I_syn = pA", "read-only"),
    ("cells.I = 'pA*sin(t/ms)'", "use ns.Signal"),
    ("cells.v = ns.Signal([1]*mV, ms)", "a Signal is for a parameter"),
    ("cells.I = ns.Signal(np.ones((3, 4))*pA, ms)", "4 columns, for 5 elements"),
    ("cells.v = ns.Uniform(0, 1)", "bare number"),
    ("ns.Uniform(-1e308, 1e308)", "too far apart"),
    ("cells.v = '9**9**9*mV'", "NaN or infinity"),
    ("net.connect(cells, cells, 'stdp_pair', w=[1, [2]])", "differ in length"),
    ("ns.NeuronModel(name=5)", "name must be text"),
    ("cells.v[5] = mV", "index 5, which is not between 0 and 4"),
    ("cells[7]", "population 'cells': .*index 7"),
    ("cells[2:9]", "reaches past the 5 elements"),
    ("cells[[1, 1]]", "twice"),
    ("cells[[0.5]]", "whole numbers"),
    ("cells[np.ones(3, bool)]", r"a mask needs the shape \(5,\)"),
    ("cells.every(0.25*ms, 'v += mV')", "multiple of dt"),
    ("cells.every(ms, 'v += 1')", "mixes volt and a number"),
    ("synapses.delay = -ms", "projection 'synapses', delay: a delay cannot be negative"),
    ("synapses.dendritic_delay = 1e6*second", "at most"),
    ("synapses.normalize(1, mode='divisive')", "unknown mode"),
    ("synapses.normalize([1, 2])", "expected one value or 5"),
    ("net.connect(cells, cells, target='g_ex')", "unknown target 'g_ex'. Did you mean 'g_exc'"),
    ("net.connect(cells, cells, 'stdp_pair', target='g_exc')", "give scale= in siemens"),
    ("net.connect(cells, cells, target='g_exc', w=mV)", "w: expected a value in siemens, got volt"),
    ("net.connect(cells, cells, w=nS)", "name the variable with target="),
    ("net.connect(cells, cells, target='v', w=mV, delay=-ms)", "cannot be negative"),
    ("net.connect(cells, cells, pattern=ns.Pairs([0], [5]))", "j has the index 5"),
    ("net.connect(cells[:2], cells, pattern=ns.Pairs([-1], [0]))", "i has the index -1"),
    ("net.connect(cells, cells, pattern=ns.Pairs([0, 1], [0, 1, 2]))", "as many"),
    ("net.connect(cells, cells[:2], pattern=ns.OneToOne())", "as many"),
    ("net.connect(cells, cells, pattern=ns.Matrix(np.ones((2, 2))))", r"the shape is \(2, 2\)"),
    ("net.connect(cells, cells, pattern=ns.Probability(1.5))", "not between 0 and 1"),
    ("net.connect(cells, cells, pattern=ns.Where('k > 1'))", "unknown name 'k'"),
    ("net.connect(cells, cells, pattern=0.1)", "pattern must be"),
    ("net.connect(cells, ns.Network().neurons(1, 'lif'))", "another network"),
    (
        "net.connect(cells, cells, ns.SynapseModel(on_pre='u_post += mV'))",
        "uses u_post, which population 'cells' lacks",
    ),
    ("net.connect(cells, cells, ns.SynapseModel(on_pre='v = mV'), dendritic_delay=ms)", "not 'v_post = mV'"),
    (
        "net.connect(cells, cells, ns.SynapseModel('dx/dt = v/ms : volt (event-driven)'))",
        "cannot use v_post, which changes",
    ),
    ("net.connect(cells, cells, ns.SynapseModel('dx/dt = -x**2/ms : 1 (event-driven)'))", "dx/dt is not linear"),
    ("net.connect(cells, cells, ns.SynapseModel('v_post = mV : volt (summed)'))", "must declare it"),
    ("ns.SynapseModel('w : 1', on_post='w += mV')", "synapse model: in 'w \\+= mV'"),
    ("ns.SynapseModel('dw/dt = -w : 1 (event-driven)')", "hertz is needed"),
    ("net.connect(cells, cells, ns.SynapseModel(on_pre='g_inh_pre += nS; g_inh *= 2'))", "autapses=False"),
    ("net.poisson(3, rate=-Hz)", "negative"),
    ("net.poisson_drive(cells, target='v', rate=Hz, w=nS)", "expected a value in volt"),
    ("net.spike_source(2, i=[2], t=[1]*ms)", "i has the index 2"),
    ("net.spike_source(2, i=[0, 1], t=[2]*ms)", "must match"),
    ("net.spike_source(2, i=[1, 1], t=[2, 2.04]*ms)", "source 1 fires twice in the step at 2 ms"),
    ("net.spike_source(2, i=[1], t=[0.5]*ms)", "is past"),
    ("net.record(cells, 'vm')", "Did you mean 'v'"),
    ("net.record(cells, 'v', indices=[5])", "index 5"),
    ("net.record_spikes(synapses)", "must be a population"),
    ("ns.Network(dt=0*ms)", "positive"),
    ("ns.Network(seed=-1)", "the seed"),
    ("ns.Network(device='gpu')", "unknown device 'gpu'"),
    ("ns.Network(precision='float16')", "unknown precision"),
    ("ns.Network(threads=0)", "threads must be a whole number from 1"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(seed, mistake, message):
    results = []
    for erring in (True, False):
        net = ns.Network(seed=seed)
        cells = net.neurons(5, "lif_cond", I=ns.Uniform(300 * pA, 900 * pA), name="cells")
        synapses = net.connect(cells, cells, "stdp_pair", target="g_exc", scale=nS, w=0.5, delay=2 * ms)
        net.run(1 * ms)
        if erring:
            with pytest.raises(ns.InputError, match=message):
                exec(mistake, globals() | {"np": np, "net": net, "cells": cells, "synapses": synapses})
        net.poisson_drive(cells, target="v", rate=1000 * Hz, w=0.1 * mV)
        net.run(20 * ms)
        results.append((repr(net), (cells.v / mV).tolist(), synapses.w.tolist()))
    assert results[0] == results[1]


def test_too_many_synapses_are_refused_before_any_is_made(net):
    cells = net.neurons(100_000, ns.NeuronModel())
    with pytest.raises(ns.InputError, match=r"1e\+10 synapses"):
        net.connect(cells, cells)


def test_a_recording_that_cannot_fit_is_refused_before_the_run(net):
    net.record(net.neurons(100_000, "lif"), "v", name="everything")
    with pytest.raises(ns.InputError, match=r"'everything' would need 8e\+06 GB"):
        net.run(1e6 * second)
    net.run(1 * ms)
    assert len(net["everything"]) == 10


def test_an_unstable_run_says_where_when_and_what_to_try(net):
    model = ns.NeuronModel("dx/dt = -x/tau : 1\ntau : second", method="euler")
    cells = net.neurons(40, model, x=1, tau=10 * ms, name="stiff")
    cells.tau[37] = net.dt / 101  # each step multiplies x by -100, so the 155th overflows
    with pytest.raises(
        ns.SimulationError, match=r"'stiff': x\[37\] became -inf by the end of the step at t = 15.4 ms.*smaller dt"
    ):
        net.run(1 * second)
    assert net.t / ms == pytest.approx(15.5)
    net.reset()
    cells.tau = 10 * ms
    net.run(10 * ms)
    assert cells.x[37] == pytest.approx(0.99**100)


def test_a_weight_that_turns_nan_is_blamed_before_its_neuron(net):
    rule = ns.SynapseModel("w : 1", on_pre="w = clip(log(w), -5, 5); v += w*mV")
    net.connect(net.spike_source(1, i=0, t=[1, 3] * ms), net.neurons(2, "lif"), rule, w=[9, 0.5], name="logs")
    with pytest.raises(ns.SimulationError, match=r"'logs': w\[1\] became nan by the end of the step at t = 3 ms"):
        net.run(10 * ms)


def test_infinite_input_is_not_hidden_by_the_reset(net):
    rule = ns.SynapseModel("w : 1", on_pre="v += mV/w")
    net.connect(net.spike_source(1, i=0, t=1 * ms), net.neurons(1, "lif_delta"), rule)
    with pytest.raises(ns.SimulationError, match=r"v\[0\] became inf by the end of the step at t = 1 ms"):
        net.run(10 * ms)


def test_a_rate_that_statements_push_too_high_stops_the_run(net):
    net.poisson(3, rate=1000 * Hz).every(1 * ms, "rate *= 2")
    with pytest.raises(ns.SimulationError, match="16 kHz is too much"):
        net.run(10 * ms)


def test_lanes_past_the_last_neuron_raise_no_alarm(net):
    model = ns.NeuronModel("dv/dt = exp(v)/ms : 1", threshold="v > 1", reset="v = 0", method="euler")
    spikes = net.record_spikes(net.neurons(3, model))
    net.run(100 * ms)
    assert len(spikes) > 300


@pytest.mark.parametrize(("values", "message"), [({"scale": 1 * nS}, "with target="), ({"p": 0.1}, "ns.Probability")])
def test_slips_in_connecting(net, values, message):
    cells = net.neurons(2, "lif_cond")
    with pytest.raises(ns.InputError, match=message):
        net.connect(cells, cells, "stdp_pair", **values)

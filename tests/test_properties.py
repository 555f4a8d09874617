"""Seeded random programs and networks, against Python's own arithmetic and a naive simulator."""

import math
import random

import numpy as np
import pytest

import neurosim as ns
from neurosim.language.parser import parse_expression, text_of
from neurosim.units import ms

PYTHON = {**vars(math), "abs": abs, "int": int, "clip": lambda x, a, b: min(max(x, a), b)}
PYTHON["sign"] = lambda x: (x > 0) - (x < 0)


def expression(rng, depth, smooth=False):
    if depth == 0:
        return rng.choice(["x", "y", "a", "b", "2", "0.3", "1"])
    p, q, r = (expression(rng, rng.randrange(depth), smooth) for _ in range(3))
    forms = [f"({p} + {q})", f"({p} - {q})", f"{p} * {q}", f"{p} / (2 + ({q})**2)", f"(-{p})", f"({p})**3"]
    forms += [f"tanh({p})", f"exp(-abs({p}))", f"sqrt(1 + abs({p}))", f"clip({p}, -1, 2)", f"cos({p})", f"{p} / a"]
    rough = [
        f"int(x < {q} + 0.0123 or not y > a)",
        f"(y % 0.7 + x // 0.4 * {r})",
        "floor(x) * sign(y)",
        "(-1 < x <= b)",
    ]
    return rng.choice(forms if smooth else forms + rough)


def test_printing_and_parsing_are_inverse(seed):
    rng = random.Random(seed)
    for _ in range(300):
        parsed = parse_expression(expression(rng, 5))
        assert parse_expression(text_of(parsed)) is parsed


def test_kernels_numpy_and_python_agree_on_random_expressions(net, seed):
    rng = random.Random(seed)
    statements, slopes = [expression(rng, 4) for _ in range(12)], [expression(rng, 4, smooth=True) for _ in range(12)]
    lines = [f"s{k} : 1\ne{k} = {text} : 1" for k, text in enumerate(statements)]
    lines += [f"dd{k}/dt = ({text})/dt : 1" for k, text in enumerate(slopes)]
    lines += ["dx/dt = 0/ms : 1", "dy/dt = 0/ms : 1"]
    model = ns.NeuronModel("\n".join(lines), parameters={"a": 0.7, "b": 0}, method="euler")
    cells = net.neurons(21, model, x="randn()", y="randn()", b="randn()")
    cells.every(net.dt, "; ".join(f"s{k} = {text}" for k, text in enumerate(statements)))
    net.run(net.dt)
    names = [
        {"x": x, "y": y, "a": 0.7, "b": b}
        for x, y, b in zip(cells.x.tolist(), cells.y.tolist(), cells.b.tolist(), strict=True)
    ]
    for prefix, texts in (("s", statements), ("e", statements), ("d", slopes)):
        for k, text in enumerate(texts):
            truth = [float(eval(text, PYTHON, each)) for each in names]
            assert getattr(cells, f"{prefix}{k}").tolist() == pytest.approx(truth, rel=1e-7, abs=1e-7), text


def test_mangled_text_gives_a_model_or_a_clear_error(seed):
    rng = random.Random(seed)
    original = (
        "dv/dt = (u - v)/(10*ms) + xi*mV/sqrt(ms) : volt (unless refractory)\nu = exp(x)*mV : volt\nx : 1 (shared)"
    )
    pieces = [*"()=:*/-.,;#_\n\t\0'\"[]{}\\", "dt", "**", " if ", "lambda", "1e999", "é", "0", "rand()", "target"]
    refused = 0
    for _ in range(1500):
        texts = [original, "v > 1*mV", "v = 0*mV; x += 1"]
        which = rng.randrange(3)
        at = rng.randrange(len(texts[which]))
        texts[which] = texts[which][:at] + rng.choice(pieces) + texts[which][at + rng.randrange(4) :]
        try:
            ns.NeuronModel(texts[0], threshold=texts[1], reset=texts[2], refractory=1 * ms)
        except ns.InputError:
            refused += 1
    assert 1000 < refused < 1500


def naive_stdp(fired, i, j, axonal, dendritic, w, steps):
    """All-pairs STDP, one synapse and one pair at a time. Returns weights, and each target's summed input."""
    received = np.zeros(fired[1].shape[1])
    for s in range(len(w)):
        arrivals = [np.flatnonzero(fired[0][:, i[s]]) + axonal[s], np.flatnonzero(fired[1][:, j[s]]) + dendritic[s]]
        for step, side in sorted((when, k) for k in (0, 1) for when in arrivals[k] if when < steps):
            if side == 0:
                received[j[s]] += w[s] * (step + dendritic[s] < steps)
                change = -0.00525 * sum(math.exp((other - step) / 200) for other in arrivals[1] if other < step)
            else:
                change = 0.005 * sum(math.exp((other - step) / 200) for other in arrivals[0] if other <= step)
            w[s] = min(max(w[s] + change, 0), 1)
    return w, received


@pytest.mark.parametrize("case", range(16))
def test_random_wiring_and_delays_against_a_naive_simulator(net, seed, case):
    rng = np.random.default_rng([seed, case])
    sizes, count, steps = rng.integers(1, 70, 2), rng.integers(1, 300), 400
    fired = [rng.random((steps, size)) < rng.choice([0.005, 0.05]) for size in sizes]
    members = [rng.permutation(size)[: rng.integers(1, size + 1)] for size in sizes]
    i, j = (rng.integers(len(each), size=count) for each in members)
    axonal, dendritic = (rng.integers(60, size=count if case & bit else 1) * (case & 4 * bit > 0) for bit in (1, 2))
    axonal, dendritic, w = np.resize(axonal, count), np.resize(dendritic, count), rng.random(count)

    pre = net.spike_source(sizes[0], i=np.nonzero(fired[0])[1], t=np.nonzero(fired[0])[0] * net.dt)
    model = ns.NeuronModel("n : 1\nfire : 1", threshold="fire > 0")
    post = net.neurons(sizes[1], model, fire=ns.Signal(fired[1], net.dt))
    delays = {"delay": axonal * net.dt, "dendritic_delay": dendritic * net.dt}
    synapses = net.connect(pre[members[0]], post[members[1]], "stdp_pair", ns.Pairs(i, j), target="n", w=w, **delays)
    net.run(steps * net.dt)

    weights, received = naive_stdp(fired, members[0][i], members[1][j], axonal, dendritic, w.copy(), steps)
    assert (synapses.i.tolist(), synapses.j.tolist()) == (i.tolist(), j.tolist())
    assert synapses.w.tolist() == pytest.approx(weights, abs=1e-12)
    assert post.n.tolist() == pytest.approx(received, abs=1e-10)


@pytest.mark.parametrize("delay", [150 * ms, "(j + 1)*3*ms"])
def test_queues_and_recorders_grow_when_everything_fires(net, delay):
    sources = net.neurons(300, ns.NeuronModel(threshold="t < 99.95*ms"))
    counters = net.neurons(50, ns.NeuronModel("n : 1"))
    net.connect(sources, counters, target="n", w=1, delay=delay)
    spikes = net.record_spikes(sources)
    net.run(260 * ms)
    assert counters.n.tolist() == [300 * 1000] * 50
    assert np.array_equal(spikes.i, np.tile(np.arange(300), 1000))
    assert np.allclose(spikes.t / net.dt, np.repeat(np.arange(1000), 300))


def test_a_small_subset_at_the_far_end_of_a_large_population(net):
    source, counters = net.spike_source(1, i=0, t=0 * ms), net.neurons(70_000, ns.NeuronModel("n : 1"))
    net.connect(source, counters[65_530:65_540], pattern=ns.Probability(1), target="n", w=1)
    net.run(1 * ms)
    assert np.flatnonzero(counters.n).tolist() == list(range(65_530, 65_540))


def test_indices_beyond_sixteen_bits(net):
    size = 70_001
    source, counters = (
        net.spike_source(size, i=[3, size - 1], t=[0, 0] * ms),
        net.neurons(size, ns.NeuronModel("n : 1")),
    )
    net.connect(source, counters, pattern=ns.Pairs(np.arange(size), np.arange(size)[::-1]), target="n", w="i")
    net.run(1 * ms)
    assert {int(k): counters.n[k] for k in np.flatnonzero(counters.n)} == {0: size - 1, size - 4: 3}


@pytest.mark.parametrize("case", range(10))
def test_how_traces_are_stored_never_shows(seed, case):
    """Time constants given as arrays force the plain form: a time stamp and all traces for each synapse."""
    rule = ns.SynapseModel(
        """w : 1
           dx/dt = (0.3 - x)/tau : 1 (event-driven)
           dy/dt = -y/tau : 1 (event-driven)""",
        on_pre="target += w*x; x += 1; w -= 0.01*y",
        on_post="y += 1; w += 0.01*x",
        parameters={"tau": 1 * ms},
    )
    changes = [
        "synapses.tau = shaped(rng.uniform(0.02, 20)) * ms",
        "synapses.delay = rng.choice([0, 3]) * ms",
        "synapses.delay = rng.uniform(0, 4, len(synapses)) * ms",
        "synapses.dendritic_delay = rng.choice([0, 2]) * ms",
        "synapses.dendritic_delay = rng.uniform(0, 4, len(synapses)) * ms",
        "synapses.x[rng.integers(len(synapses))] = 2",
        "synapses.y = 0.5",
        "synapses.x = 0",
        "synapses.learning = not synapses.learning",
        "synapses.normalize(3)",
        "net.reset()",
    ]
    results = []
    for plain in (False, True):
        net, rng = ns.Network(seed=seed), np.random.default_rng([seed, case])
        post = net.neurons(7, ns.NeuronModel("n : 1 (learned)", threshold="rand() < 0.02"))
        synapses = net.connect(net.poisson(9, rate=0.2 / ms)[1:], post, rule, target="n", w=ns.Uniform(1, 2))
        names = {"net": net, "rng": rng, "synapses": synapses, "ms": ms}
        names["shaped"] = np.full(len(synapses), 1.0).__mul__ if plain else float
        for change in [changes[0], *rng.choice(changes, 25)]:
            exec(change, names)
            net.run(rng.integers(80) * net.dt)
        results.append(np.concatenate([synapses.w, synapses.x, synapses.y, post.n]))
    assert results[0] == pytest.approx(results[1], rel=1e-9, abs=1e-9)

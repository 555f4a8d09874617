"""What `from_brian2` takes and refuses. Whole models are in test_from_brian2_scripts.py."""

import copy
import pickle
import pickletools
import subprocess
import sys

import brian2 as b2
import numpy as np
import pytest
from brian2 import Hz, ms, mV
from brian2_comparison import assert_close, assert_same_run, brian2_defaults  # noqa: F401
from scipy import stats

import neurosim as ns
from neurosim.language.evaluate import evaluate
from neurosim.network.counterparts import _binomial

OUR_MS = ns.units.ms
tau = 5 * ms  # a global that networks find


steps = b2.TimedArray([0, 1, 3, 2], dt=1 * ms)
table = b2.TimedArray(np.arange(20).reshape(5, 4) ** 0.5, dt=0.7 * ms)


def firing(further="", **options):
    group = b2.NeuronGroup(4, f"dv/dt = (1.5 + i - v)/tau : 1\n{further}", threshold="v > 1", reset="v = 0", **options)
    group.v = 0.7
    return group


def connected(*arguments, condition=None, **options):
    synapses = b2.Synapses(*arguments, **options)
    synapses.connect(condition)
    return synapses


def run_both(network, duration=10):
    net = ns.from_brian2(network)
    net.run(duration * OUR_MS)
    network.run(duration * ms)
    assert_same_run(net, network.sorted_objects)
    return net


# Names and objects


def test_names_come_from_the_group_then_the_argument_or_else_the_caller():
    low, high = 1.0, 2.0  # noqa: F841
    group = b2.NeuronGroup(1, "x = low + 10*high + 100*tau/ms : 1", namespace={"high": 3}, name="cell")
    assert ns.from_brian2(b2.Network(group))["cell"].x == pytest.approx(531)
    assert ns.from_brian2(b2.Network(group), {"low": 4, "high": 9, "tau": 1 * ms})["cell"].x == pytest.approx(134)
    with pytest.raises(ns.InputError, match="cell: low is neither"):
        ns.from_brian2(b2.Network(group), {"tau": 1 * ms})


def test_the_magic_network_is_found_with_its_time():
    cells = firing(name="cells")
    spikes = b2.SpikeMonitor(cells, name="spikes")
    b2.run(3 * ms)
    nets = [ns.from_brian2(), ns.from_brian2(b2.magic_network), ns.from_brian2(b2.collect())]
    b2.run(5 * ms)
    for net in nets:
        net.run(5 * OUR_MS)
        assert assert_same_run(net, [cells, spikes]) > 5
    late = firing()  # noqa: F841
    with pytest.raises(ns.InputError, match=r"cells has run and .* has not"):
        ns.from_brian2()


def test_names_that_mean_something_else_here_get_an_underscore():
    equations, values = "dj/dt = name/tau_pre : 1\nlastspike : second", {"name": 2, "tau_pre": 1 * ms}
    group = b2.NeuronGroup(2, equations, threshold="j > 1", reset="j = 0", namespace=values)
    synapses = b2.Synapses(group, group, "scale : 1", on_pre="name = 2*j_pre; scale += name; lastspike_post = t")
    synapses.connect()
    net = run_both(b2.Network(group, synapses), 2)
    assert net[group.name].name_.tolist() == [2, 2]
    assert net[synapses.name].scale_.min() > 2


def test_brian2_calls_only_what_was_not_imported_unused():
    script = """
import gc, brian2, neurosim
taken, forgotten = (brian2.NeuronGroup(1, "v : 1", name=name) for name in ("taken", "forgotten"))
neurosim.from_brian2([taken])
del taken, forgotten
gc.collect()
"""
    warnings = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert "'forgotten'" in warnings
    assert "'taken'" not in warnings


def test_the_result_is_an_ordinary_network():
    cells = firing(name="cells")
    net = ns.from_brian2(b2.Network(cells), seed=7)
    assert net.seed == 7
    net["cells"].tau = 2 * OUR_MS
    net.connect(net["cells"][:1], net["cells"][1:], target="v", w=0.2)
    recording = net.record(net["cells"], "v")
    net.run(10 * OUR_MS)

    synapses = b2.Synapses(cells[:1], cells[1:], on_pre="v += 0.2")
    synapses.connect()
    monitor = b2.StateMonitor(cells, "v", True)
    b2.Network(cells, synapses, monitor).run(10 * ms, namespace={"tau": 2 * ms})
    assert_close(recording.v, monitor.v.T, "v")


def busy_network():
    wave = b2.TimedArray([0, 1, 0.5], dt=1 * ms)
    cells = b2.NeuronGroup(
        4,
        "dv/dt = (9 + wave(t) - v)/tau : 1 (unless refractory)\nother : 1 (linked)",
        threshold="v > 1",
        reset="v = 0",
        refractory=1 * ms,
        namespace={"wave": wave},
        name="cells",
    )
    ticks = b2.SpikeGeneratorGroup(4, [0, 2], [0, 0.5] * ms, period=1 * ms, name="ticks")
    source = firing()
    cells.other = b2.linked_var(source, "v")
    synapses = b2.Synapses(ticks, cells, "dx/dt = -x/tau : 1 (event-driven)", on_pre="x += 1; v += 0.01*x")
    synapses.connect()
    synapses.delay = "0.4*ms*j"
    drive = b2.PoissonInput(cells, "v", 10, 100 * Hz, 0.01)
    monitors = [b2.PopulationRateMonitor(cells, name="rate"), b2.StateMonitor(cells, "v", 0, when="end")]
    return b2.Network(cells, source, ticks, synapses, drive, monitors)


def test_brian2s_network_is_left_alone_and_nothing_of_it_is_kept():
    network = busy_network()
    network.run(2.3 * ms)
    before = pickle.dumps(network._full_state())
    net = ns.from_brian2(network)
    texts = [value for _, value, _ in pickletools.genops(pickle.dumps(net)) if isinstance(value, str)]
    assert [text for text in texts if "brian2" in text or "neurosim.bridge" in text] == []
    twin = copy.deepcopy(net)
    for each in (net, twin):
        each.run(5 * OUR_MS)
    assert net["cells"].v.tolist() == twin["cells"].v.tolist()
    assert pickle.dumps(network._full_state()) == before
    assert ns.validate(net, 3 * OUR_MS).verdict == "same"
    assert len(ns.to_brian2(net).objects) > 5


def test_a_saved_import_goes_on_bit_for_bit(tmp_path):
    net = ns.from_brian2(b2.Network(slower_clocks(), list(busy_network().objects)))
    net.run(2.2 * OUR_MS)  # with spikes in flight that are not in the order of their indices
    net.save(tmp_path / "imported.h5")
    loaded = ns.load(tmp_path / "imported.h5")
    for each in (net, loaded):
        each.run(0.9 * OUR_MS)
    for ours in net._components:
        for key in ours._definition.variables:
            assert np.array_equal(getattr(ours, key), getattr(loaded[ours.name], key)), (ours, key)
    assert np.array_equal(net["rate"].rate, loaded["rate"].rate)
    assert net["rate"].rate.max() > 0


def test_new_spikes_end_a_period():
    net = ns.from_brian2(busy_network())
    spikes = net.record_spikes(net["ticks"])
    net.run(2 * OUR_MS)
    net["ticks"].set_spikes([3], [2.5] * OUR_MS)
    net.run(3 * OUR_MS)
    assert spikes.i.tolist() == [0, 2, 0, 2, 3]


# Corners


def nothing():
    cells, silent = firing("total : 1"), b2.SpikeGeneratorGroup(2, [], [] * ms)
    cells.total = 1
    model = "dx/dt = -x/tau : 1 (event-driven)\ntotal_post = 1 : 1 (summed)"
    empty = connected(silent, cells, model, on_pre="x += 1", condition="False")
    return cells, silent, empty, b2.StateMonitor(cells, "v", False)


def timed_arrays():
    cells = firing("du/dt = (steps(t + 1.3*ms) + table(t - tau/5, 3 - i) + steps(i*ms) - u)/tau : 1", method="rk4")
    cells[1:3].run_regularly("v += 0.01*table(t, i)", dt=0.3 * ms)
    synapses = connected(cells[1:], cells[2:], on_pre="u += table(t, j)*steps(t - delay)")
    synapses.delay = "j*0.13*ms"
    return cells, synapses


def links():
    source = firing("y = 2*v + i + N + steps(t) : 1\nclock : 1 (shared)")
    source.run_regularly("clock += 1")
    model = "dv/dt = (a + b + c - v)/tau : 1\na : 1 (linked)\nb : 1 (linked)\nc : 1 (linked)\nk : integer"
    reader, part = b2.NeuronGroup(3, model, method="euler"), source[1:]
    reader.k = [3, 0, 0]
    reader.a, reader.c = b2.linked_var(part, "v"), b2.linked_var(source, "clock")
    reader.b = b2.linked_var(source, "y", index="k")
    return source, part, reader


def slower_clocks():
    model = "dv/dt = (9 + i + steps(t) - v)/tau : 1 (unless refractory)"
    slow = b2.NeuronGroup(4, model, threshold="v > 1", reset="v = 0", refractory=0.7 * ms, dt=0.3 * ms, method="euler")
    given = b2.SpikeGeneratorGroup(3, [2, 0, 1], [0.15, 0.19, 1.7] * ms, dt=0.5 * ms, period=2 * ms)
    sources = [firing(), given, b2.PoissonGroup(2, [0, 2500] * Hz, dt=0.4 * ms)]
    synapses = [connected(each, slow, on_pre="v = 0.9*v + 0.1*i") for each in sources]  # the order of spikes matters
    for each in synapses:
        each.delay = "0.37*ms*j"
    return slow, sources, synapses, b2.SpikeMonitor(slow), b2.SpikeMonitor(given)


def traces():
    cells = firing()
    model = "dx/dt = (y - x)/tau : 1 (event-driven)\ndy/dt = (1 - y)/slow : 1 (event-driven)\nslow : second\nw : 1"
    coupled = connected(cells, cells, model, on_pre="y += 1; w += x")
    coupled.slow, coupled.delay = "(1 + i + j/7)*0.77*ms", "i*0.5*ms"
    stale = connected(cells, cells, "dx/dt = (v_post - x)/tau : 1 (event-driven)\nw : 1", on_pre="w += x")
    return cells, coupled, stale


def inactive_objects():
    cells = firing("total : 1")
    model = "dx/dt = 1/tau : 1 (clock-driven)\ntotal_post = x + 1 : 1 (summed)"
    parts = [
        connected(cells, cells, model, on_pre="v += 1"),
        cells.run_regularly("v = 0"),
        b2.NetworkOperation(lambda: None),
    ]
    for each in [*parts, cells.resetter["spike"]]:
        each.active = False
    return cells, parts[::2]


def rates_and_units():
    sources = b2.PoissonGroup(4, 0 * Hz)
    sources.run_regularly("rates = (t_in_timesteps + i) % 2*20*kHz")
    model = "dc/dt = (gas*300*kelvin/faraday/mV*umolar - c)/tau + c**n/mM**2/tau : mmolar"
    values = {"gas": 8.3 * b2.joule / b2.mole / b2.kelvin, "faraday": 96e3 * b2.coulomb / b2.mole, "n": 3}
    return sources, b2.SpikeMonitor(sources), b2.NeuronGroup(1, model, method="euler", namespace=values)


def wide_links():
    """They fill several vectors."""
    noise = b2.NeuronGroup(1, "dx/dt = cos(t/ms)/ms : 1", method="euler")
    first, second = (b2.NeuronGroup(n, "dv/dt = (i + x)/tau : 1\nx : 1 (linked)", method="euler") for n in (40, 35))
    part = first[3:38]
    first.x, second.x = b2.linked_var(noise, "x"), b2.linked_var(part, "v")
    return noise, first, second, part


def whole_numbers():
    model = "dv/dt = (2 + i - v)/ms : 1\nk : integer\nm : integer\nx : 1\nodd : boolean"
    reset = "v = 0; k += 1; m = (m - 7)//2 + (-k) % 3; x = (x - 2.5) % 1.7 + k/2 + int(-2.7*k); odd = not odd"
    return b2.NeuronGroup(3, model, threshold="v > 1", reset=reset)


def refractory_conditions():
    groups = [firing(refractory=each) for each in ("True", "False", "t - lastspike <= i*ms or v > 3")]
    return groups, [b2.SpikeMonitor(each) for each in groups]


CORNERS = [nothing, timed_arrays, links, wide_links, slower_clocks, traces, inactive_objects, rates_and_units]
CORNERS += [whole_numbers, refractory_conditions]


@pytest.mark.parametrize("objects", CORNERS)
def test_a_corner_runs_as_in_brian2(objects):
    network = b2.Network(objects())
    run_both(network, 2.5)
    run_both(network, 3)


@pytest.mark.parametrize("objects", [links, wide_links, slower_clocks])
def test_threads_change_no_bit(objects):
    network = b2.Network(objects())
    alone, shared = ns.from_brian2(network, threads=1, seed=1), ns.from_brian2(network, threads=3, seed=1)
    for net in (alone, shared):
        net.run(3 * OUR_MS)
    for ours in alone._components:
        for key in ours._definition.variables:
            assert np.array_equal(getattr(ours, key), getattr(shared[ours.name], key)), (ours, key)


def test_a_recorded_subexpression_that_reads_neurons_can_be_exported():
    cells, pool = firing("twice = 2*v : 1"), b2.NeuronGroup(1, "dlevel/dt = 1/tau : 1", method="euler")
    synapses = connected(cells, cells, "w : 1\ndopamine : 1 (linked)", on_pre="w += dopamine", name="synapses")
    synapses.dopamine = b2.linked_var(pool, "level")
    monitor = b2.StateMonitor(synapses, ["w", "dopamine"], [0, 5], when="end", name="watch")
    net = ns.from_brian2(b2.Network(cells, pool, synapses, monitor))
    further = net.record(net["synapses"], "twice_post", 0.2 * OUR_MS, name="further")
    exported = ns.to_brian2(net)
    exported.run(3 * ms)
    net.run(3 * OUR_MS)
    assert_same_run(net, [exported["watch"], exported["further"]])
    assert exported["watch"].dopamine[0, -1] == pytest.approx(3 * ms / tau)
    assert further.twice_post.max() > 1


# Order


@pytest.mark.parametrize("attempt", range(2))
def test_any_order_of_work_is_kept(attempt, seed):
    """Each piece of work changes what the others read, and gets a random place."""
    rng = np.random.default_rng([seed, attempt])
    first, second = (
        b2.NeuronGroup(
            5,
            "dv/dt = (3 + i/3 + x/5 + total/9 - v)/ms : 1\nx : 1 (linked)\ntotal : 1",
            threshold="v + total/99 > 1 + x/9",
            reset="v = x/9",
            refractory=0.3 * ms,
            method="euler",
        )
        for _ in range(2)
    )
    first.x, second.x = b2.linked_var(second, "v", index=np.arange(5)[::-1]), b2.linked_var(first, "v")
    model = "ds/dt = (v_pre - s)/ms : 1 (clock-driven)\ntotal_post = s*v_post/5 : 1 (summed)"
    plastic = b2.Synapses(first, second, model, on_pre="v_post += s/19", on_post="s *= 0.9", method="euler")
    fixed = b2.Synapses(second, first, on_pre="v_post += 0.03")
    for each in (plastic, fixed):
        each.connect()
        each.delay = "0.1*ms*((i + j) % 3)"
    free = [first.run_regularly("v *= 0.97"), plastic.run_regularly("s += v_post/50", dt=0.2 * ms)]
    free += [b2.PoissonInput(first, "v", 1, 10 * b2.kHz, "v/99"), b2.StateMonitor(first, ["v", "x"], True)]
    free += [first.state_updater, second.state_updater, plastic.state_updater, *plastic.summed_updaters.values()]
    at_spikes = [first.resetter["spike"], second.resetter["spike"], plastic.pre, plastic.post, fixed.pre]
    for each in free:
        each.when, each.order = str(rng.choice(b2.Network().schedule)), int(rng.integers(-2, 3))
    for each in at_spikes:
        each.when, each.order = str(rng.choice(["synapses", "resets", "end"])), int(rng.integers(-2, 3))
    spikes = b2.SpikeMonitor(second)
    net = run_both(b2.Network(first, second, plastic, fixed, free[2:4], spikes), 4)
    assert spikes.num_spikes > 10
    report = ns.validate(net, 2 * OUR_MS)
    assert report.verdict == "same", report


# Randomness


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (10, 0), (1000, 1e-3), (10**6, 5e-6), (12, 0.6), (3, 1)])
def test_a_uniform_draw_becomes_a_binomial_count(trials, chance):
    draws = np.append(np.linspace(1e-4, 1, 999, endpoint=False), 1e-12) + np.pi * 1e-13
    counts = evaluate(_binomial(trials, chance)[1], {"drawn": draws}.get)
    rare = stats.binom.isf(draws, trials, min(chance, 1 - chance))
    assert np.array_equal(np.broadcast_to(counts, 1000), rare if chance <= 0.5 else trials - rare)


def test_random_input_has_brian2s_distributions(seed):
    size = 4000
    cells = b2.NeuronGroup(size, "few : 1\nmany : volt", name="cells")
    few, many = b2.PoissonInput(cells, "few", 4, 3000 * Hz, 1), b2.PoissonInput(cells, "many", 50, 4000 * Hz, 2 * mV)
    ramp = b2.TimedArray([1000, 3000] * Hz, dt=0.1 * ms)  # noqa: F841
    steady, rising = b2.PoissonGroup(size, 2000 * Hz), b2.PoissonGroup(size, "ramp(t)*int(i % 2 == 0)")
    monitors = [b2.SpikeMonitor(steady, name="steady"), b2.SpikeMonitor(rising, name="rising")]
    net = ns.from_brian2(b2.Network(cells, few, many, steady, rising, monitors), seed=seed)
    net.step()
    expected = size * stats.binom.pmf(range(5), 4, 0.3)
    assert stats.chisquare(np.bincount(net["cells"].few.astype(int)), expected).pvalue > 1e-6
    assert stats.kstest(net["cells"].many / (2 * ns.units.mV), stats.norm(20, 12**0.5).cdf).pvalue > 1e-6
    net.step()
    assert stats.binomtest(len(net["steady"]), 2 * size, 0.2).pvalue > 1e-6
    assert stats.binomtest(int(np.sum(net["rising"].t > 0.05 * OUR_MS)), size // 2, 0.3).pvalue > 1e-6
    assert not np.any(net["rising"].i % 2)
    with pytest.raises(ns.InputError, match="rate: it is fixed"):
        net[few.name].rate = 1 * ns.units.Hz


@pytest.mark.parametrize("options", [{}, {"method": "milstein"}], ids=["default", "milstein"])
def test_multiplied_noise_is_read_as_stratonovichs(options, seed):
    """Then log(x) is a Wiener process. In Itô's sense it would drift, to -0.5 here."""
    group = b2.NeuronGroup(4000, "dx/dt = x*xi/sqrt(20*ms) : volt", name="cells", **options)
    group.x = 1 * b2.volt
    net = ns.from_brian2(b2.Network(group), seed=seed)
    net.run(20 * OUR_MS)
    assert stats.kstest(np.log(np.asarray(net["cells"].x)), stats.norm.cdf).pvalue > 1e-6


# Refusals


def test_one_message_names_all_that_is_refused():
    @b2.check_units(x=1, result=1)
    def gain(x):
        return 2 * x

    class Plotter(b2.BrianObject):
        def run(self):
            pass

    noise = b2.TimedArray(np.arange(500.0), dt=1 * ms)  # noqa: F841
    fine = firing(name="fine")
    bursting = firing(events={"burst": "v > 2"}, name="bursting")
    listener = b2.Synapses(bursting, fine, "w : 1", on_pre="v_post += 1", on_event="burst", name="listener")
    early = b2.Synapses(fine, fine, on_pre="v += 1", name="early")
    early.pre.when = "start"
    asleep = firing(name="asleep")
    asleep.active = False
    writer = b2.NeuronGroup(4, "x : 1 (linked)", name="writer")
    writer.x = b2.linked_var(fine, "v")
    writer.run_regularly("x = 0")
    guarded = b2.NeuronGroup(2, "dv/dt = 1/tau : 1 (unless refractory)", threshold="v > 1", refractory=1 * ms)
    absent = firing(name="absent")
    infinite = b2.NeuronGroup(1, "x : 1", name="infinite")
    infinite.x = np.inf
    expected = {
        b2.NetworkOperation(lambda: None, name="callback"): "network_operation",
        Plotter(name="plotter"): "run() of its own",
        b2.NeuronGroup(1, "dv/dt = gain(v)/tau : 1", name="function"): "gain is a Python function",
        b2.NeuronGroup(1, "dv/dt = -v/missing : 1", name="unknown"): "missing is neither",
        b2.NeuronGroup(1, "dv/dt = -v : 1", method="euler", name="units"): "is needed",
        b2.NeuronGroup(1, "x = noise(t % tau) : 1", name="looped"): "noise(t % tau)",
        b2.NeuronGroup(1, "x : 1 (linked)\ny = x : 1", name="loose"): "has not been linked",
        firing(dtype=np.float32, name="narrow"): "float32",
        b2.NeuronGroup(1, "k : integer", threshold="True", reset="k *= 9", dtype={"k": np.int64}, name="wide"): "2**53",
        firing(method="gsl", name="adaptive"): "'gsl'",
        firing(dt=1 * ms, refractory="v > 0", name="slow"): "a dt of its own",
        b2.SpatialNeuron(b2.Soma(30 * b2.um), "Im = 0*amp/meter**2 : amp/meter**2", name="tree"): "SpatialNeuron",
        b2.Synapses(fine, listener, on_pre="w_post += 1", name="astrocyte"): "on synapses",
        b2.SpikeMonitor(fine, "v", name="peaks"): "v at each spike",
        b2.EventMonitor(bursting, "burst", name="bursts"): "'burst'",
        b2.StateMonitor(fine, "v", 0, dt=0.25 * ms, name="offbeat"): "not a multiple",
        b2.StateMonitor(absent, "v", 0, name="orphan"): "absent, which is not in the network",
        b2.Synapses(guarded, on_pre="v_post += v_pre", name="confused"): "refractory periods",
        bursting: "'burst'",
        listener: "'burst'",
        early: "a step late",
        asleep: "active=False",
        writer: "writes to a linked variable",
        infinite: "finite",
    }
    with pytest.raises(ns.InputError) as refusal:
        ns.from_brian2(b2.Network(fine, guarded, list(expected)))
    lines = [line.strip() for line in str(refusal.value).splitlines()[1:]]
    for culprit, reason in expected.items():
        assert any(line.startswith(culprit.name) and reason in line for line in lines), culprit.name
    assert all(line.startswith(tuple(each.name for each in expected)) for line in lines)


def test_a_subexpression_that_synapses_would_read_differently_is_refused():
    cells = b2.NeuronGroup(1, "x = level : 1\ny : 1", namespace={"level": 1})
    synapses = b2.Synapses(cells, cells, "y_post = x_pre : 1 (summed)", namespace={"level": 2})
    with pytest.raises(ns.InputError, match="x_pre uses level, which means something else"):
        ns.from_brian2(b2.Network(cells, synapses))


def test_a_change_of_dt_under_spikes_in_flight_is_refused():
    network = busy_network()
    network.run(2 * ms)
    b2.defaultclock.dt = 0.05 * ms
    with pytest.raises(ns.InputError, match="dt has changed while spikes are in flight"):
        ns.from_brian2(network)


def test_a_period_that_brian2_would_begin_with_a_burst_is_refused():
    ticks = b2.SpikeGeneratorGroup(2, [], [] * ms)
    network = b2.Network(ticks)
    network.run(2.5 * ms)
    ticks.set_spikes([0, 1], [0.1, 0.8] * ms, period=1 * ms)
    with pytest.raises(ns.InputError, match="within a period"):
        ns.from_brian2(network)


def test_bad_arguments():
    network = b2.Network(cells := firing())
    for arguments, options, message in [
        ((ns.Network(),), {}, "expected a brian2.Network"),
        ((network, 3), {}, "namespace must map"),
        ((network,), {"dt": 1 * ms}, "but not dt"),
        ((b2.Network(),), {}, "found no Brian2 objects"),
    ]:
        with pytest.raises(ns.InputError, match=message):
            ns.from_brian2(*arguments, **options)
    network.run(1 * ms)
    with pytest.raises(ns.InputError, match="pass that Network"):
        ns.from_brian2([cells])

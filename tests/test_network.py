"""Values, subsets, trials and learning, as users meet them."""

import math

import numpy as np
import pytest
from scipy import stats

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, pA, second


def test_the_design_example(seed):
    net = ns.Network(dt=0.1 * ms, seed=seed)
    inputs = net.poisson(1000, rate=15 * Hz)
    cell = net.neurons(1, "lif_cond", tau_m=10 * ms, name="cell")
    synapses = net.connect(inputs, cell, "stdp_pair", target="g_exc", scale=0.1 * nS, w=ns.Uniform(0, 1))
    weights = net.record(synapses, "w", every=1 * second)
    net.run(10 * second)
    assert (net["cell"], net.seed, net.t / second) == (cell, seed, pytest.approx(10))
    assert weights.t / second == pytest.approx(range(10))
    assert weights.w.shape == (10, 1000)
    assert np.abs(weights.w[-1] - weights.w[0]).mean() > 0.005


def test_every_kind_of_value(net):
    cells = net.neurons(4, "lif", v_rest="(-70 + i)*mV", tau_m=[5 * ms, 6 * ms, 7 * ms, 8 * ms], I="tau_m*pA/ms")
    assert cells.v / mV == pytest.approx([-70, -69, -68, -67])  # the model's initial value follows v_rest
    assert cells.I / pA == pytest.approx([5, 6, 7, 8])
    cells[2:].v = "v + i*mV"
    cells[[3, 0]].tau_m = [1, 2] * ms
    assert cells.v / mV == pytest.approx([-70, -69, -68, -66])
    assert cells[1:][::2].tau_m / ms == pytest.approx([6, 1])


def test_distributions(net):
    size = 50_000
    model = ns.NeuronModel("a : volt\nb : volt\nc : 1")
    cells = net.neurons(size, model, a=ns.Uniform(-2 * mV, 3 * mV), b=ns.Normal(0, 2 * mV), c=ns.LogNormal(3, 4))
    sigma = math.sqrt(math.log(1 + 16 / 9))
    laws = stats.uniform(-2, 5), stats.norm(0, 2), stats.lognorm(sigma, scale=3 * math.exp(-(sigma**2) / 2))
    assert (laws[2].mean(), laws[2].std()) == pytest.approx((3, 4))
    for values, law in zip((cells.a / mV, cells.b / mV, cells.c), laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 1e-7
    before = cells.c
    cells.c = ns.LogNormal(3, 4)
    assert not np.any(cells.c == before)


def test_items_write_through_and_other_edits_raise(net):
    cells = net.neurons(4, "lif")
    synapses = net.connect(cells, cells[:1], "stdp_pair", w=0.5)
    cells.v[np.array([True, False, False, True])] = -60 * mV
    cells.v[1] += 1 * mV
    cells.v += 1 * mV
    synapses.w["i > 1"] = "i / 10"
    synapses.w[:1] *= 2
    assert cells.v / mV == pytest.approx([-59, -68, -69, -59])
    assert synapses.w.tolist() == [1, 0.5, 0.2, 0.3]
    for edit in (
        lambda: cells.v[:2].__setitem__(0, 0 * mV),
        lambda: synapses.w[[0, 1]].__setitem__(0, 0),
        lambda: synapses.w.fill(0),
        lambda: np.clip(synapses.w, 0, 0.1, out=synapses.w),
        lambda: synapses.i.__setitem__(0, 1),
    ):
        with pytest.raises(ValueError, match="read-only"):
            edit()


@pytest.mark.parametrize("size", [3, 600_000])  # large values are lent, not copied
def test_a_value_that_was_read_is_a_snapshot(net, size):
    cells = net.neurons(size, "lif", I=100 * pA, v="(-70 + 0*i)*mV")
    before, part = cells.v, np.asarray(cells.v)[:2]
    net.run(20 * ms)
    assert (cells.v - before)[:2] / mV == pytest.approx([10 * (1 - math.exp(-1))] * 2)
    assert part.tolist() == [-0.07, -0.07]

    first, second = cells.v, cells.v
    first[0] = 1 * mV
    cells.v[1] = 2 * mV
    assert (first[0], *cells.v[:2]) == (1 * mV, 1 * mV, 2 * mV)
    assert max(first[1], *second[:2]) < 0 * mV
    last = cells.v
    last[2] = 3 * mV
    net.reset()
    assert (last[2], cells.v[2]) == (3 * mV, -70 * mV)


def test_parameters_change_between_runs(net):
    cells = net.neurons(2, ns.NeuronModel("dq/dt = rate : 1", parameters={"rate": 1 * Hz}))
    total = np.zeros(2)
    for rate, gain in [
        (2 * Hz, [2, 2]),
        (3 * Hz, [3, 3]),
        ([1, 5] * Hz, [1, 5]),
        ([4, 0] * Hz, [4, 0]),
        (ns.Signal(np.vstack([np.zeros((8, 2)), [[1, 2], [3, 4]]]) * Hz, 0.5 * second), [2, 3]),
        (ns.Signal([9, 7] * Hz, 1 * second), [7, 7]),
        (1 * Hz, [1, 1]),
    ]:
        cells.rate = rate
        net.run(1 * second)
        total += gain
        assert cells.q.tolist() == pytest.approx(total)


def test_a_rate_and_given_spikes_change_between_runs(net):
    poisson, given = net.poisson(100, rate=0 * Hz), net.spike_source(2, i=[0, 1], t=[1, 500] * ms)
    random, planned = net.record_spikes(poisson), net.record_spikes(given[1:])
    net.run(10 * ms)
    poisson.rate = 10_000 * Hz
    given.set_spikes([1, 0, 1], [15, 11, 12] * ms)
    net.run(10 * ms)
    poisson.rate = 0 * Hz
    net.run(1 * second)
    assert len(random) == 100 * 100
    assert (planned.i.tolist(), planned.t / ms) == ([0, 0], pytest.approx([12, 15]))


@pytest.fixture
def pairing(net):
    pre, post = net.spike_source(1, i=0, t=10 * ms), net.spike_source(3, i=[0, 1, 2], t=[30, 30, 30] * ms)
    return net.connect(pre, post, "stdp_pair", w=0.5, a_plus=0.1)


def test_one_synapses_trace_can_be_set(net, pairing):
    net.run(20 * ms)
    pairing.x[1] = 2
    net.run(20 * ms)
    assert pairing.w - 0.5 == pytest.approx([0.1 * math.exp(-1), 0.2 * math.exp(-0.5), 0.1 * math.exp(-1)])


@pytest.mark.parametrize("tau", [5 * ms, [5, 5, 5] * ms])
def test_a_new_time_constant_holds_from_now_on(net, pairing, tau):
    net.run(20 * ms)
    pairing.tau_plus = tau
    net.run(5 * ms)
    pairing.tau_plus = 10 * ms
    net.run(20 * ms)
    assert pairing.w - 0.5 == pytest.approx([0.1 * math.exp(-0.5 - 1 - 0.5)] * 3)


def test_a_trace_follows_a_new_time_constant_of_its_neuron(net):
    post = net.neurons(1, "lif")
    rule = ns.SynapseModel("dx/dt = -x/tau_m_post : 1 (event-driven)", initial={"x": 1})
    synapse = net.connect(post, post, rule)
    net.run(20 * ms)
    post.tau_m = 10 * ms
    net.run(20 * ms)
    assert synapse.x[0] == pytest.approx(math.exp(-3))


def test_traces_are_kept_once_for_each_neuron(net, pairing):
    net.run(1 * ms)
    assert [pairing._columns[key].home for key in ("x", "y", "w")] == ["pre", "post", None]


@pytest.mark.parametrize("switch", ["network", "projection"])
def test_learning_can_be_frozen(net, pairing, switch):
    owner = net if switch == "network" else pairing
    pairing.normalize(9, every=25 * ms)
    owner.learning = False
    net.run(40 * ms)
    assert (pairing.w.tolist(), pairing.learning) == ([0.5] * 3, False)
    assert pairing.x[0] == pytest.approx(math.exp(-1.5))  # traces go on
    owner.learning = True
    net.run(20 * ms)
    assert pairing.w.tolist() == pytest.approx([9] * 3)


def test_the_networks_switch_leaves_a_frozen_projection_frozen(net, pairing):
    pairing.learning = False
    net.learning = False
    net.learning = True
    assert not pairing.learning


@pytest.mark.parametrize("delays", [{"delay": 20 * ms}, {"delay": [20, 21] * ms}, {"dendritic_delay": 20 * ms}])
def test_reset_starts_a_new_trial(net, delays):
    model = ns.NeuronModel(
        "dv/dt = drive : 1 (unless refractory)\ntheta : 1 (learned)\nn : 1",
        threshold="v > 0.995",
        reset="v = 0; theta += 1; drive *= 2",
        refractory=1 * second,
        parameters={"drive": 100 * Hz},
    )
    cells = net.neurons(2, model, v=[0.5, 0.2])
    net.connect(cells, cells, pattern=ns.OneToOne(), target="n", w=1, **delays)
    spikes = net.record_spikes(cells)
    net.run(10 * ms)
    net.reset()
    assert (cells.v.tolist(), cells.theta.tolist(), cells.drive / Hz) == ([0.5, 0.2], [1, 1], pytest.approx([200] * 2))
    net.run(20 * ms)
    assert cells.n.tolist() == [0, 0]
    assert spikes.t / ms == pytest.approx([4.9, 7.9, 12.4, 13.9])


def test_normalize_now(net):
    cells = net.neurons(3, "lif")
    synapses = net.connect(cells, cells, "stdp_pair", ns.Pairs([0, 1, 2, 0, 1], [1, 1, 1, 0, 0]), w=[1, 2, 5, 0, 0])
    synapses.normalize(4)
    assert synapses.w.tolist() == [0.5, 1, 2.5, 0, 0]
    synapses.normalize([1, 7, 0], mode="subtractive")
    assert synapses.w.tolist() == [1.5, 2, 3.5, 0.5, 0.5]


def test_recordings_start_late_and_span_runs(net):
    cells = net.neurons(3, ns.NeuronModel("dx/dt = (i + 1)/ms : 1\ny = 2*x + t/ms : 1"))
    net.run(0.5 * ms)
    recording = net.record(cells[1:], ["x", "y"], every=1 * ms, indices=[1, 0])
    for _ in range(50):
        net.run(0.7 * ms)
    times = np.arange(1, 36)
    assert recording.t / ms == pytest.approx(times)
    assert recording.x == pytest.approx(np.outer(times, [3, 2]))
    assert recording["y"] == pytest.approx(np.outer(times, [7, 5]))


def test_projections_act_in_the_order_they_were_made(net):
    source, cell = net.spike_source(1, i=0, t=0 * ms), net.neurons(1, ns.NeuronModel("x : 1"))
    net.connect(source, cell, ns.SynapseModel(on_pre="x += 1"), name="z")
    net.connect(source, cell, ns.SynapseModel(on_pre="x *= 3"), name="a")
    net.run(1 * ms)
    assert cell.x[0] == 3


def test_synapses_write_shared_variables_one_after_another(net):
    source = net.spike_source(2, i=[0, 1], t=[0, 0] * ms)
    rule = ns.SynapseModel("count : 1 (shared)\nrank : 1", on_pre="count += 1; rank = count; total += 2")
    cells = net.neurons(2, ns.NeuronModel("total : 1 (shared)"))
    synapses = net.connect(source, cells, rule)
    net.run(1 * ms)
    assert (synapses.rank.tolist(), synapses.count, cells.total) == ([1, 2, 3, 4], 4, 8)


def test_a_model_file_of_the_users(net, tmp_path):
    text = 'kind = "neuron"\nequations = """\ndv/dt = -v/tau : volt  # µ\n"""\n'
    text += '[parameters]\ntau = "5ms"\n[initial]\nv = "2 mV"\n'
    path = tmp_path / "my model.toml"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))  # as Notepad saves it
    cells = [net.neurons(1, each) for each in (path, str(path), ns.load_model(path))]
    net.run(5 * ms)
    assert [each.v[0] / mV for each in cells] == pytest.approx([2 / math.e] * 3)


@pytest.mark.parametrize("delay", [[5, 5] * ms, [5, 6] * ms])
def test_spikes_move_on_while_learning_is_off(net, delay):
    source = net.spike_source(1, i=0, t=[1, 18] * ms)
    rule = ns.SynapseModel("w : second", on_pre="w += t")
    synapses = net.connect(source, net.neurons(2, "lif"), rule, delay=delay)
    for learning, duration in ((True, 2 * ms), (False, 18 * ms), (True, 100 * ms)):
        net.learning = learning
        net.run(duration)
    assert synapses.w / ms == pytest.approx(18 + delay / ms)


def test_input_in_flight_does_not_change_a_frozen_variable(net):
    cell = net.neurons(1, ns.NeuronModel("theta : 1 (learned)"))
    net.connect(net.spike_source(1, i=0, t=1 * ms), cell, target="theta", w=1, dendritic_delay=5 * ms)
    net.run(2 * ms)
    cell.learning = False
    net.run(10 * ms)
    assert cell.theta[0] == 0


def test_a_trace_that_follows_the_weight_survives_normalisation(net):
    cell = net.neurons(1, "lif")
    synapse = net.connect(cell, cell, ns.SynapseModel("w : 1\ndx/dt = (w - x)/(10*ms) : 1 (event-driven)"), w=1)
    net.run(10 * ms)
    synapse.normalize(3)
    net.run(10 * ms)
    assert synapse.x[0] == pytest.approx(3 + (1 - 1 / math.e - 3) / math.e)

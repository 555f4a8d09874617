"""Three-factor rules against closed forms, and the lazy weights against a naive simulator."""

import numpy as np
import pytest

import neurosim as ns
from neurosim.units import Hz, ms, pA, second


def paired(net, rule="stdp_dopamine", tau=200 * ms, **values):
    """Pre at 10 ms, post at 15 ms."""
    dopamine = net.modulator(tau=tau)
    pre, post = net.spike_source(1, 0, [10] * ms), net.spike_source(1, 0, [15] * ms)
    return dopamine, net.connect(pre, post, rule, modulator=dopamine, **values)


def test_a_late_reward_changes_the_weight_by_the_closed_form(net):
    dopamine, synapses = paired(net, baseline=0)
    course = net.record(synapses, "w", every=100 * ms)
    net.run(1 * second)
    assert synapses.w[0] == 1
    dopamine.add(0.5)
    net.run(20 * second)  # through three epochs
    eligibility, tau = 0.1 * np.exp(-5 / 20) * np.exp(-0.985), 1 / (1 / 1.0 + 1 / 0.2)
    since = np.maximum(course.t / second - 1, 0)
    assert course.w[:, 0] - 1 == pytest.approx(eligibility * 0.5 * tau / 0.01 * -np.expm1(-since / tau), rel=1e-8)


def test_reset_forgets_eligibility_and_rewards(net):
    dopamine, synapses = paired(net, baseline=0)
    net.run(50 * ms)
    net.reset()
    dopamine.add(1)
    net.run(50 * ms)
    assert synapses.w[0] == 1

    fresh = ns.Network()
    dopamine = fresh.modulator(tau=1 * second)
    dopamine.add(1)
    fresh.step()
    fresh.reset()
    assert dopamine.level[0] == 0


def test_a_weight_leaves_its_bound_as_soon_as_the_reward_turns(net):
    dopamine, synapses = paired(net, "stdp_reward", tau=None, w=0.5, eta=1, tau_z=1 * second)
    dopamine.level = 100
    net.run(500 * ms)
    assert synapses.w[0] == 1
    dopamine.level = -1
    net.run(500 * ms)
    assert synapses.w[0] == pytest.approx(1 - np.exp(-5 / 20) * (np.exp(-0.485) - np.exp(-0.985)), rel=1e-10)


@pytest.mark.parametrize("case", ["lazy", "own rate", "own time constant", "mixed delays"])
def test_r_stdp_against_a_naive_simulator(seed, case):
    rng, steps, dt = np.random.default_rng(seed), 600, 1e-3
    fired = rng.random((2, steps, 6)) < 0.05
    rewards = rng.normal(0, 1, steps) * (rng.random(steps) < 0.1)
    w = rng.random((6, 6))
    eta = rng.uniform(0.2, 1, (6, 6)) if case == "own rate" else 0.6
    tau_z = rng.uniform(0.02, 0.03, (6, 6)) if case == "own time constant" else 0.025
    delay = rng.integers(0, 5, (6, 6)) * (case == "mixed delays")

    net = ns.Network(dt=dt * second)
    pre, post = (net.spike_source(6, each.nonzero()[1], each.nonzero()[0] * ms) for each in fired)
    reward = net.modulator(tau=10 * ms)
    values = {"w": w, "eta": eta, "tau_z": tau_z * second, "delay": delay * ms}
    synapses = net.connect(pre, post, "stdp_reward", modulator=reward, **values)
    assert bool(net.step(0) or synapses._lazy.encoding.accrued) == (case != "own time constant")

    x, y, z, level, at_a_bound = 0, 0, 0, 0, 0
    for step in range(steps):
        reward.add(rewards[step])
        net.step()
        level += rewards[step]
        arrived = (step >= delay) & fired[0, step - delay, np.arange(6)[:, None]]
        x, z = x + arrived, z - arrived * y / tau_z
        y, z = y + fired[1, step], z + fired[1, step] * x / tau_z
        w = np.clip(w + eta * level * 10 * -np.expm1(-0.1) * z * tau_z * -np.expm1(-dt / tau_z), 0, 1)
        x, y, z, level = x * np.exp(-1 / 20), y * np.exp(-1 / 20), z * np.exp(-dt / tau_z), level * np.exp(-0.1)
        at_a_bound += np.isin(w, (0, 1)).sum()
        assert synapses.w == pytest.approx(w.ravel(), abs=1e-10)
    assert at_a_bound


@pytest.mark.parametrize(
    "equation",
    [
        "(c - d) * modulator / (20*ms)",
        "(c*modulator + 0.1*c) / (20*ms)",
        "tanh(modulator) / (50*ms)",
        "(c*modulator - slow) / (20*ms)",
        "(modulator*c - w) / (20*ms)",
        "(1 - w) * modulator**2 / (200*ms)",
        "(c - d) / (20*ms)",
    ],
)
def test_own_rules_agree_with_brian2(net, equation):
    rule = ns.SynapseModel(
        f"""dw/dt = {equation} : 1 (event-driven)
            dc/dt = -c / (4*ms) : 1 (event-driven)
            dd/dt = -d / (4*ms) : 1 (event-driven)
            dslow/dt = -slow / (9*ms) : 1 (event-driven)""",
        on_pre="c += 1; w += 0.05*modulator",
        on_post="d += 1; slow += 0.1",
        bounds={"w": (0.3, 0.7)},
    )
    reward, cells = net.modulator(tau=3 * ms), net.poisson(4, rate=200 * Hz)
    net.connect(cells, reward, target="level", w=[1, -1, 2, -2])
    net.connect(cells, cells, rule, modulator=reward, w="rand()").normalize(2, every=10 * ms)
    assert ns.validate(net, 30 * ms).verdict == "same"


def test_r_max_is_unbiased_where_r_stdp_is_not(seed):
    net = ns.Network(dt=1 * ms, seed=seed)
    reward, inputs = net.modulator(), net.poisson(400, rate=100 * Hz)
    cells = net.neurons(400, "escape_noise", I=60 * pA)
    options = {"pattern": ns.OneToOne(), "modulator": reward, "tau_z": 2 * second, "w": 1}
    r_max = net.connect(inputs, cells, "r_max", target="I_exc", scale=100 * pA, **options)
    r_stdp = net.connect(inputs, cells, "stdp_reward", **options)
    net.run(5 * second)
    scores = [np.mean(z) / np.std(z) * 400**0.5 for z in (r_max.z / Hz, r_stdp.z / Hz)]
    assert abs(scores[0]) < 5 < scores[1]


def test_td_error_leaves_the_discounted_difference(net):
    error = net.modulator()
    net.connect(net.spike_source(1, 0, [1] * ms), error, "td_error", target="level", w=2, tau_discount=1 * second)
    net.run(20 * ms)
    assert error.level[0] == pytest.approx(2 * np.exp(-0.05))
    net.run(40 * ms)
    assert error.level[0] == pytest.approx(2 * np.exp(-0.05) - 2)


def test_frozen_weights_ignore_rewards(net):
    dopamine, synapses = paired(net)
    net.run(20 * ms)
    before, net.learning = synapses.w[0], False
    dopamine.add(1)
    net.run(20 * ms)
    assert synapses.w[0] == before
    net.learning = True
    net.run(20 * ms)
    assert synapses.w[0] > before


def test_a_subexpression_sees_a_reward_at_once(net):
    dopamine, synapses = paired(net, ns.SynapseModel("seen = 2 * modulator : 1"), tau=None)
    dopamine.add(3)
    assert synapses.seen[0] == 6


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net, cells: net.connect(cells, cells, "stdp_dopamine"), "reads the modulator, so give one"),
        (lambda net, cells: net.connect(cells, cells, "stdp_pair", modulator=net.modulator()), "no effect"),
        (lambda net, cells: net.connect(cells, cells, "stdp_dopamine", modulator=cells), "what net.modulator"),
        (lambda net, cells: net.connect(cells, cells, "td_ltp", modulator=ns.Network().modulator()), "another net"),
        (lambda net, cells: net.modulator(tau=0 * ms), "must be positive"),
        (lambda net, cells: net.modulator(tau=200), "bare number"),
        (lambda net, cells: paired(net, w_min=5), "lower bound of w"),
        (lambda net, cells: paired(net, ns.SynapseModel(on_pre="modulator += 1")), "read-only"),
        (lambda net, cells: ns.SynapseModel("w : 1", bounds={"v": (0, 1)}), "unknown variable in bounds"),
        (lambda net, cells: ns.SynapseModel("w : 1", bounds={"w": 1}), "expected two"),
    ],
)
def test_mistakes_are_named(net, mistake, message):
    with pytest.raises(ns.InputError, match=message):
        mistake(net, net.poisson(2, rate=1 * Hz))


def test_statements_on_a_modulator_give_the_area_that_add_does():
    net = ns.Network(dt=1 * ms)
    dopamine, synapses = paired(net, ns.SynapseModel("dw/dt = modulator/ms : 1 (event-driven)"), tau=1 * ms)
    dopamine.every(100 * ms, "level += 1")
    assert ns.validate(net, 5 * ms).verdict == "same"
    net.step(50)
    assert synapses.w[0] == pytest.approx(1)


def test_bounds_take_units_and_are_checked_before_they_clip(net):
    rule = ns.SynapseModel("dw/dt = pA/ms : amp", bounds={"w": (-np.inf * pA, "most")}, parameters={"most": 2 * pA})
    synapses = net.connect(source := net.poisson(1, rate=0 * Hz), source, rule)
    crossed = net.connect(source, source, ns.SynapseModel("dw/dt = 0*Hz : 1\nmost : 1", bounds={"w": (0, "most")}))
    net.run(5 * ms)
    assert synapses.w[0] / pA == pytest.approx(2)
    crossed.most = -1
    with pytest.raises(ns.InputError, match="lower bound"):
        net.step()
    assert crossed.w[0] == 0

"""Integrators against closed forms and SciPy, and by their order of convergence."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import neurosim as ns
from neurosim.units import ms, mV, nS, pA, second


def final(equations, method, dt, duration=1 * second, **values):
    net = ns.Network(dt=dt)
    cell = net.neurons(1, ns.NeuronModel(equations, method=method), **values)
    net.run(duration)
    return cell


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("exponential_euler", 1), ("rk2", 2), ("rk4", 4)])
def test_order_of_convergence(method, order):
    equations = "dx/dt = (y*cos(t/second) - x*y)/second : 1\ndy/dt = (sin(x) - y*x**2)/second : 1"
    truth = solve_ivp(
        lambda t, s: [s[1] * (np.cos(t) - s[0]), np.sin(s[0]) - s[1] * s[0] ** 2],
        (0, 1),
        [2, 1],
        "DOP853",
        rtol=1e-13,
        atol=1e-14,
    ).y[:, -1]
    cells = [final(equations, method, dt, x=2, y=1) for dt in (10 * ms, 5 * ms)]
    errors = [np.hypot(cell.x[0] - truth[0], cell.y[0] - truth[1]) for cell in cells]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize("case", range(6))
def test_exact_solves_any_linear_system(seed, case):
    rng = np.random.default_rng([seed, case])
    size = 4
    matrix = rng.normal(0, 2, (size, size)) * (rng.random((size, size)) < 0.6)
    if case % 2:  # singular, with equal rates
        matrix = np.triu(matrix, 1) + np.diag([-1, -1, 0, 0])
    drive, start = rng.normal(size=size), rng.normal(size=size)
    equations = "\n".join(
        f"dx{a}/dt = ({drive[a]}{''.join(f' + {matrix[a, b]}*x{b}' for b in range(size) if matrix[a, b])})/second : 1"
        for a in range(size)
    )
    cell = final(equations, None, 250 * ms, **{f"x{a}": start[a] for a in range(size)})
    augmented = np.block([[matrix, drive[:, None]], [np.zeros(size + 1)]])
    truth = (expm(augmented) @ [*start, 1])[:size]
    assert cell.model.method == "exact"
    assert [getattr(cell, f"x{a}")[0] for a in range(size)] == pytest.approx(truth, abs=1e-12 * np.abs(truth).max())


def test_exact_handles_a_stiff_cable_of_thirty_compartments(net):
    size = 30
    flows = [" + ".join(f"x{b} - x{a}" for b in (a - 1, a + 1) if 0 <= b < size) for a in range(size)]
    equations = "\n".join(f"dx{a}/dt = ({flow})/(0.01*ms) : 1" for a, flow in enumerate(flows))
    cell = net.neurons(1, ns.NeuronModel(equations), x0=1)
    net.run(1 * ms)
    laplacian = np.eye(size, k=1) + np.eye(size, k=-1) - np.diag([1] + [2] * (size - 2) + [1])
    assert [getattr(cell, f"x{a}")[0] for a in range(size)] == pytest.approx(expm(100 * laplacian)[0], abs=1e-13)


@pytest.mark.parametrize("tau", [0.5, 10, 10 + 1e-9])
def test_postsynaptic_potential_of_lif_exp(net, tau):
    cell = net.neurons(1, "lif_exp", I_exc=100 * pA, tau_exc=tau * ms)
    recording = net.record(cell, "v")
    net.run(30 * ms)
    t = recording.t / ms
    shape = t / 10 * np.exp(-t / 10) if tau >= 10 else tau / (10 - tau) * (np.exp(-t / 10) - np.exp(-t / tau))
    assert recording.v[:, 0] / mV + 65 == pytest.approx(4 * shape, abs=1e-9)


def test_the_current_of_lif_alpha_peaks_at_the_weight(net):
    recording = net.record(net.neurons(1, "lif_alpha", x_exc=50 * pA), "I_exc")
    net.run(10 * ms)
    t = recording.t / ms
    assert recording.I_exc[:, 0] / pA == pytest.approx(50 * t / 2 * np.exp(1 - t / 2), abs=1e-10)


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("lif_cond", {"g_exc": 8 * nS, "g_inh": 20 * nS}),
        ("traub_miles", {"I": 500 * pA}),
        ("traub_miles", {"g_exc": 40 * nS, "g_inh": 200 * nS, "I": 2000 * pA}),
    ],
)
def test_library_models_are_accurate_at_the_default_dt(model, values):
    """Against the same equations at a step fifty times as fine, where the error of rk4 is negligible."""
    runs = []
    for dt in (0.1 * ms, 0.002 * ms):
        net = ns.Network(dt=dt)
        cell = net.neurons(1, model, **values)
        runs.append((net.record_spikes(cell), net.record(cell, "v", every=1 * ms)))
        net.run(300 * ms)
    (spikes, voltage), (fine_spikes, fine_voltage) = runs
    if model == "lif_cond":
        assert np.abs(voltage.v - fine_voltage.v).max() < 1e-4 * mV
    else:
        assert ns.analysis.intervals(spikes)[0].mean() / ns.analysis.intervals(fine_spikes)[0].mean() == pytest.approx(
            1, abs=0.01
        )


def test_noise_gives_the_variance_of_an_ornstein_uhlenbeck_process(net):
    cells = net.neurons(20_000, ns.NeuronModel("dx/dt = -x/(10*ms) + 3*sqrt(2/(10*ms))*xi : 1"))
    net.run(60 * ms)
    before = cells.x
    net.run(10 * ms)
    assert cells.x.var() == pytest.approx(9 / (1 - 0.005), rel=6 * (2 / 20_000) ** 0.5)
    assert np.corrcoef(before, cells.x)[0, 1] == pytest.approx(0.99**100, abs=6 / 20_000**0.5)


@pytest.mark.parametrize(
    ("equations", "method"),
    [
        ("dx/dt = (y - x)/ms : 1\ndy/dt = 1/ms : 1", "exact"),
        ("dx/dt = (t/ms - x)/ms : 1", "exponential_euler"),
        ("dx/dt = -x*y/ms : 1\ndy/dt = x**2/ms : 1", "exponential_euler"),
        ("dx/dt = -x**2/ms : 1", "rk4"),
        ("dx/dt = xi/sqrt(ms) : 1", "euler"),
    ],
)
def test_the_default_method(equations, method):
    assert ns.NeuronModel(equations).method == method


def test_substeps_see_their_own_time(net):
    model = ns.NeuronModel("dx/dt = (t/ms + I)/ms : 1\nI : 1", method="euler", max_step=0.025 * ms)
    cell = net.neurons(1, model, I=ns.Signal([0, 1], 0.05 * ms))
    net.run(0.1 * ms)
    assert cell.x[0] == pytest.approx(0.025 * (0 + 0.025 + 0.05 + 0.075) + 0.05)

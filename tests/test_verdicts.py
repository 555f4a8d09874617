"""`validate` must catch faults that are planted in the engine, and must not mistake rounding for one."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import neurosim as ns
from neurosim.bridge import validation
from neurosim.engine import delays, refractory
from neurosim.language.expression import DT
from neurosim.network import component, event_driven, projection
from neurosim.units import Hz, ms, mV, nS, pA


@pytest.fixture
def learning(net):
    cells = net.neurons(10, "lif_cond", I=ns.Uniform(250 * pA, 500 * pA), name="cells")
    options = {"target": "g_exc", "scale": 1 * nS, "w": ns.Uniform(0.2, 0.8), "delay": 1 * ms}
    net.connect(net.poisson(20, rate=100 * Hz), cells, "stdp_pair", name="plastic", **options)
    return net


def assert_fault(net, owner, variables):
    report = ns.validate(net, 40 * ms)
    assert (report.verdict, report.ok) == ("fault", False), report
    assert report.first_difference.owner == owner
    assert report.first_difference.variable in variables
    assert "FAULT" in str(report)
    return report


def test_without_a_fault_all_is_the_same(learning):
    report = ns.validate(learning, 40 * ms)
    assert (report.verdict, report.first_difference) == ("same", None)
    assert set(report.errors) == {"cells.v", "cells.g_exc", "cells.g_inh", "plastic.w", "plastic.x", "plastic.y"}


def test_a_delay_that_is_one_step_off(learning, monkeypatch):
    original = delays.Lookback.__init__

    def late(self, recent, bounds, delay, clock, holds_back):
        original(self, recent, bounds, delay + 1, clock, holds_back)

    monkeypatch.setattr(delays.Lookback, "__init__", late)
    report = assert_fault(learning, "cells", ["g_exc"])
    first_input = report.spikes["poisson"][0][1][0]
    assert (report.first_difference.t - first_input) / ms == pytest.approx(1.1)


def test_a_membrane_time_constant_that_is_one_percent_off(learning, monkeypatch):
    original = component.integrate

    def slower(derivatives, *rest):
        return original({key: each / 1.01 if key == "v" else each for key, each in derivatives.items()}, *rest)

    monkeypatch.setattr(component, "integrate", slower)
    assert assert_fault(learning, "cells", ["v"]).first_difference.t == learning.dt


def test_a_trace_time_constant_that_is_one_percent_off(learning, monkeypatch):
    original = event_driven.Encoding.choose
    monkeypatch.setattr(
        event_driven.Encoding, "choose", lambda given, *rest: original(given | {"x": given["x"] / 1.01}, *rest)
    )
    assert_fault(learning, "plastic", ["x"])


def test_pre_and_post_swapped(learning, monkeypatch):
    original = projection.Projection._spike_works
    monkeypatch.setattr(
        projection.Projection,
        "_spike_works",
        lambda self: dict(zip(("post", "pre"), original(self).values(), strict=True)),
    )
    assert_fault(learning, "cells", ["g_exc"])


def test_a_refractory_period_that_is_one_step_off(net, monkeypatch):
    original = refractory.timestep
    monkeypatch.setattr(refractory, "timestep", lambda time, dt: original(time, dt) + 1)
    net.neurons(1, ns.NeuronModel(threshold="True", refractory=2 * ms), name="clock")
    report = assert_fault(net, "clock", [None])
    assert (report.first_difference.t / ms, report.first_difference.brian2) == (pytest.approx(2), True)


def test_a_fault_too_slow_to_show_in_one_step(net, monkeypatch):
    monkeypatch.setattr(component, "DT", DT * 1.01)
    net.neurons(1, ns.NeuronModel("dtheta/dt = -theta/(1e4*second) : 1"), theta=1, name="slow")
    assert_fault(net, "slow", ["theta"])


@pytest.fixture
def chaotic(net):
    lorenz = ns.NeuronModel(
        """dx/dt = 10*(y - x)/(5*ms) : 1
           dy/dt = (x*(28 - z) - y)/(5*ms) : 1
           dz/dt = (x*y - 8*z/3)/(5*ms) : 1""",
        threshold="z > 35",
        refractory="z > 35",
    )
    net.neurons(40, lorenz, x="randn()", y="randn()", z="20 + randn()", name="cells")
    return net


def test_chaos_is_told_from_a_fault(chaotic):
    report = ns.validate(chaotic, 400 * ms)
    assert (report.verdict, report.ok) == ("rounding", True), report
    ours, theirs = report.spikes["cells"]
    assert ours[0].tolist() != theirs[0].tolist()
    assert "rate of cells" in str(report)
    figure = report.plot()
    assert figure.axes[1].get_xlabel() == "Time (ms)"
    plt.close(figure)


def test_a_fault_that_begins_after_chaos_shows_in_the_statistics(chaotic, monkeypatch):
    original = validation.Lockstep._begin_step

    def sabotaged(self):
        if self._net.t > 250 * ms:
            self._net["cells"].x = 0
        original(self)

    monkeypatch.setattr(validation.Lockstep, "_begin_step", sabotaged)
    report = ns.validate(chaotic, 900 * ms)
    assert report.verdict == "fault"
    assert "statistics after it disagree" in report.reason


def test_a_tie_at_the_threshold_is_rounding(net, monkeypatch):
    original = component.integrate
    monkeypatch.setattr(component, "integrate", lambda *given: {"v": original(*given)["v"] * (1 + 1e-14)})
    model = ns.NeuronModel("dv/dt = 0.125/dt : 1", threshold="v > 50", reset="v = 0", method="euler")
    net.neurons(1, model)
    report = ns.validate(net, 41 * ms)
    assert report.first_difference.variable is None
    assert "within the tolerance of its threshold" in report.reason


def test_what_brian2_cannot_do_is_named_and_never_passes(net):
    cells = net.neurons(3, ns.NeuronModel("total : 1 (shared)", threshold="True", reset="total += 1"))
    report = ns.validate(net, 1 * ms)
    assert (report.verdict, report.ok) == ("incomplete", False)
    assert "shared variable total" in report.not_compared[0]
    net.run(1 * ms)
    assert cells.total == 30


def test_brian2s_mix_up_of_refractory_flags_is_named(net):
    cells = net.neurons(3, "lif", I=500 * pA)
    net.connect(cells, cells, ns.SynapseModel(on_pre="v_post += 0.1*(v_pre - v_post)"))
    assert "v_post and v_pre" in ns.validate(net, 1 * ms).not_compared[0]


def test_an_empty_network_does_not_pass(net):
    assert not ns.validate(net, 1 * ms).ok


def test_a_variable_that_holds_only_rounding_is_no_fault(net):
    model = ns.NeuronModel(
        """dv/dt = (-70.3*mV - v - u/(7*nS))/(13*ms) : volt
           du/dt = (3*nS*(v + 70.3*mV) - u)/(110*ms) : amp""",
        method="exact",
    )
    net.neurons(1, model, v=-70.3 * mV, name="resting")
    report = ns.validate(net, 5 * ms)
    assert report.verdict == "same", report
    assert "resting.u stayed zero in both simulators" in report.notes
    assert np.all(report.errors["resting.v"][1] < 1e-9)

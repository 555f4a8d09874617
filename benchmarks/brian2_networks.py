"""The benchmark networks in Brian2. `networks.py` has their twins, and says what each is.

Each function takes a scale, and returns the cells to record, the other objects, and the model time.
"""

import brian2 as b2
from brian2 import Hz, ms, mV, second


def _random_projection(source, target, inputs, delay=None, **synapse):
    """A delay is one value for all synapses, or an expression that gives each its own."""
    mixed = isinstance(delay, str)
    projection = b2.Synapses(source, target, delay=None if mixed else delay, **synapse)
    projection.connect(j=f"k for k in sample(N_post, p={inputs / len(source)})")
    if mixed:
        projection.delay = delay
    return projection


def cuba(scale):
    n, n_exc = round(4000 * scale), round(3200 * scale)
    cells = b2.NeuronGroup(
        n,
        """dv/dt = (exc + inh - (v + 49*mV)) / (20*ms) : volt (unless refractory)
           dexc/dt = -exc / (5*ms) : volt
           dinh/dt = -inh / (10*ms) : volt""",
        threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * ms, method="exact",
    )  # fmt: skip
    cells.v = "(-60 + 10*rand()) * mV"
    return (
        cells,
        [
            _random_projection(cells[:n_exc], cells, 64, on_pre="exc += 1.62*mV"),
            _random_projection(cells[n_exc:], cells, 16, on_pre="inh -= 9*mV"),
        ],
        10 * second,
    )


def _conductance_cells(n, method="euler"):
    cells = b2.NeuronGroup(
        n,
        """dv/dt = (10*nS*(-60*mV - v) - g_exc*v + g_inh*(-80*mV - v) + 200*pA) / (200*pF)
               : volt (unless refractory)
           dg_exc/dt = -g_exc / (5*ms) : siemens
           dg_inh/dt = -g_inh / (10*ms) : siemens""",
        threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * ms, method=method,
    )  # fmt: skip
    cells.v = "(-60 + 10*rand()) * mV"
    return cells


def coba(scale, method="euler", delay=0.8 * ms):
    n_exc = round(3200 * scale)
    cells = _conductance_cells(round(4000 * scale), method)
    return (
        cells,
        [
            _random_projection(cells[:n_exc], cells, 64, on_pre="g_exc += 4*nS", delay=delay),
            _random_projection(cells[n_exc:], cells, 16, on_pre="g_inh += 51*nS", delay=delay),
        ],
        10 * second,
    )


def _traub_miles_cells(n):
    return b2.NeuronGroup(
        n,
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


def hh(scale):
    n_exc = round(3200 * scale)
    cells = _traub_miles_cells(round(4000 * scale))
    cells.v = "(-65 + 5*randn()) * mV"
    cells.g_exc = "(40 + 15*randn()) * nS"
    cells.g_inh = "(200 + 120*randn()) * nS"
    return (
        cells,
        [
            _random_projection(cells[:n_exc], cells, 64, on_pre="g_exc += 6*nS"),
            _random_projection(cells[n_exc:], cells, 16, on_pre="g_inh += 67*nS"),
        ],
        1 * second,
    )


def song(scale):
    inputs = b2.PoissonGroup(1000, 15 * Hz)
    cells = b2.NeuronGroup(
        max(1, round(scale)),
        """dv/dt = (-74*mV - v - g*v) / (10*ms) : volt
           dg/dt = -g / (5*ms) : 1""",
        threshold="v > -54*mV", reset="v = -60*mV", method="euler",
    )  # fmt: skip
    cells.v = -60 * mV
    plastic = b2.Synapses(
        inputs,
        cells,
        """w : 1
           dx/dt = -x / (20*ms) : 1 (event-driven)
           dy/dt = -y / (20*ms) : 1 (event-driven)""",
        on_pre="g += w; x += 1; w = clip(w - 1.05e-4*y, 0, 0.01)",
        on_post="y += 1; w = clip(w + 1e-4*x, 0, 0.01)",
    )
    plastic.connect()
    plastic.w = "0.01 * rand()"
    return cells, [inputs, plastic], 100 * second


def vogels(scale):
    n_exc = round(8000 * scale)
    cells = _conductance_cells(round(10000 * scale))
    exc, inh = cells[:n_exc], cells[n_exc:]
    plastic = _random_projection(
        inh,
        exc,
        40,
        model="""w : 1
                 dx/dt = -x / (20*ms) : 1 (event-driven)
                 dy/dt = -y / (20*ms) : 1 (event-driven)""",
        on_pre="x += 1; w = clip(w + 0.01*(y - 0.12), 0, 100); g_inh += w*nS",
        on_post="y += 1; w = clip(w + 0.01*x, 0, 100)",
    )
    return (
        cells,
        [
            plastic,
            _random_projection(exc, cells, 160, on_pre="g_exc += 0.3*nS"),
            _random_projection(inh, inh, 40, on_pre="g_inh += 3*nS"),
        ],
        10 * second,
    )


def brunel_stdp(scale):
    n_exc = round(8000 * scale)
    cells = b2.NeuronGroup(
        round(10000 * scale), "dv/dt = -v / (20*ms) : volt (unless refractory)",
        threshold="v > 20*mV", reset="v = 10*mV", refractory=2 * ms, method="exact",
    )  # fmt: skip
    exc, inh = cells[:n_exc], cells[n_exc:]
    plastic = _random_projection(
        exc,
        exc,
        800,
        delay=0.8 * ms,
        model="""w : volt
                 dx/dt = -x / (20*ms) : 1 (event-driven)
                 dy/dt = -y / (20*ms) : 1 (event-driven)""",
        on_pre="v += w; x += 1; w = clip(w - 1e-9*2.02*w*y, 0*mV, 0.3*mV)",
        on_post="y += 1; w = clip(w + 1e-9*(0.3*mV - w)*x, 0*mV, 0.3*mV)",
    )
    plastic.w = 0.1 * mV
    return (
        cells,
        [
            plastic,
            b2.PoissonInput(cells, "v", 1000, 20 * Hz, 0.1 * mV),
            _random_projection(exc, inh, 800, on_pre="v += 0.1*mV", delay=0.8 * ms),
            _random_projection(inh, cells, 200, on_pre="v -= 0.5*mV", delay=0.8 * ms),
        ],
        1 * second,
    )


def adex(scale):
    n_exc = round(4000 * scale)
    cells = b2.NeuronGroup(
        round(5000 * scale),
        """dv/dt = (10*nS*(-60*mV - v) + 20*nS*mV*exp((v + 50*mV)/(2*mV)) - u + I
                    - g_exc*v + g_inh*(-80*mV - v)) / (200*pF) : volt (unless refractory)
           du/dt = (2*nS*(v + 60*mV) - u) / (200*ms) : amp
           dg_exc/dt = -g_exc / (5*ms) : siemens
           dg_inh/dt = -g_inh / (10*ms) : siemens
           I : amp (constant)""",
        threshold="v > -40*mV", reset="v = -60*mV; u += 10*pA", refractory=2.5 * ms, method="euler",
    )  # fmt: skip
    cells.v = "(-60 + 10*rand()) * mV"
    cells.I = "(200 + 200*rand()) * pA"
    return (
        cells,
        [
            _random_projection(cells[:n_exc], cells, 64, on_pre="g_exc += 3*nS", delay=1 * ms),
            _random_projection(cells[n_exc:], cells, 16, on_pre="g_inh += 40*nS", delay=1 * ms),
        ],
        3 * second,
    )


def triplet(scale, delay=1 * ms):
    n_exc = round(3200 * scale)
    cells = _conductance_cells(round(4000 * scale))
    plastic = _random_projection(
        cells[:n_exc],
        cells,
        256,
        delay=delay,
        model="""w : 1
                 dr/dt = -r / (16.8*ms) : 1 (event-driven)
                 do1/dt = -o1 / (33.7*ms) : 1 (event-driven)
                 do2/dt = -o2 / (114*ms) : 1 (event-driven)""",
        on_pre="g_exc += w*nS; w = clip(w - 7.1e-4*o1, 0, 2); r += 1",
        on_post="w = clip(w + 6.5e-4*r*o2, 0, 2); o1 += 1; o2 += 1",
    )
    plastic.w = 1
    inhibition = _random_projection(cells[n_exc:], cells, 64, on_pre="g_inh += 6*nS", delay=1 * ms)
    return cells, [plastic, inhibition], 3 * second


def noisy(scale):
    n_exc = round(2400 * scale)
    cells = b2.NeuronGroup(
        round(3000 * scale), "dv/dt = (18*mV - v) / (20*ms) + 4*mV*xi/sqrt(20*ms) : volt (unless refractory)",
        threshold="v > 20*mV", reset="v = 10*mV", refractory=2 * ms, method="euler",
    )  # fmt: skip
    cells.v = "20*mV * rand()"
    exc = _random_projection(cells[:n_exc], cells, 64, model="w : volt", on_pre="v += w", delay=1.5 * ms)
    inh = _random_projection(cells[n_exc:], cells, 16, model="w : volt", on_pre="v += w", delay=1.5 * ms)
    exc.w, inh.w = "0.4*mV * rand()", "-2*mV * rand()"
    return cells, [exc, inh], 3 * second


def _beside_coba(scale, **rule):
    n_exc = round(3200 * scale)
    cells = _conductance_cells(round(4000 * scale))
    plastic = _random_projection(cells[:n_exc], cells, 64, delay=1 * ms, **rule)
    plastic.w = 0.5
    excitation = _random_projection(cells[:n_exc], cells, 64, on_pre="g_exc += 2*nS", delay=1 * ms)
    inhibition = _random_projection(cells[n_exc:], cells, 16, on_pre="g_inh += 51*nS", delay=1 * ms)
    return cells, [plastic, excitation, inhibition], 3 * second


def power_law(scale):
    return _beside_coba(
        scale,
        model="""w : 1
                 dx/dt = -x / (20*ms) : 1 (event-driven)
                 dy/dt = -y / (20*ms) : 1 (event-driven)""",
        on_pre="g_exc += 4*nS*w; x += 1; w = clip(w - 0.001*w**0.4*y, 0, 1)",
        on_post="y += 1; w = clip(w + 0.001*(1 - w)**0.4*x, 0, 1)",
    )


def own_windows(scale):
    cells, parts, duration = _beside_coba(
        scale,
        model="""w : 1
                 tau_plus : second (constant)
                 tau_minus : second (constant)
                 dx/dt = -x / tau_plus : 1 (event-driven)
                 dy/dt = -y / tau_minus : 1 (event-driven)""",
        on_pre="g_exc += 4*nS*w; x += 1; w = clip(w - 0.00525*y, 0, 1)",
        on_post="y += 1; w = clip(w + 0.005*x, 0, 1)",
    )
    parts[0].tau_plus = parts[0].tau_minus = "(10 + 20*rand()) * ms"
    return cells, parts, duration


def dense(scale):
    inputs, cells = b2.PoissonGroup(784, 0 * Hz), _conductance_cells(round(400 * scale))
    inputs.rates = "60*Hz * rand()"
    forward = b2.Synapses(inputs, cells, "w : siemens", on_pre="g_exc += w")
    lateral = b2.Synapses(cells, cells, on_pre=f"g_inh += {0.1 / scale}*nS")
    forward.connect()
    lateral.connect()
    forward.w = "0.05*nS * rand()"
    return cells, [inputs, forward, lateral], 10 * second


def izhikevich(scale):
    cells = b2.NeuronGroup(
        round(1000 * scale),
        """dv/dt = (0.04*v**2 + 5*v + 140 - u + I) / ms : 1
           du/dt = 0.02*(0.2*v - u) / ms : 1
           I : 1 (constant)""",
        threshold="v > 30", reset="v = -65; u += 8", method="euler",
    )  # fmt: skip
    cells.v, cells.u, cells.I = -65, -13, "4 + 3*rand()"
    synapses = _random_projection(cells, cells, 100, model="w : 1", on_pre="v += w", delay="20*ms * rand()")
    synapses.w = "randn()"
    return cells, [synapses], 20 * second


def gap_junctions(scale):
    equations = "dv/dt = (1.2 + I - v) / (10*ms) : 1\nI : 1"
    cells = b2.NeuronGroup(round(2000 * scale), equations, threshold="v > 1", reset="v = 0", method="exact")
    cells.v = "rand()"
    junctions = _random_projection(cells, cells, 50, model="w : 1\nI_post = w*(v_pre - v_post) : 1 (summed)")
    junctions.w = "0.01*rand()"
    return cells, [junctions], 1 * second


def hh_single(scale):
    cells = _traub_miles_cells(max(1, round(scale)))
    cells.v = -65 * mV
    return cells, [], 100 * second


def _learning(cells, **synapse):
    split = len(cells) * 4 // 5
    return [
        _random_projection(cells[:split], cells, 320, **{"delay": 1 * ms, **synapse}),
        _random_projection(cells[split:], cells, 80, on_pre="g_inh += 6*nS", delay=1 * ms),
    ]


def triplet_rule(scale):
    cells = _conductance_cells(round(4000 * scale))
    projections = _learning(
        cells,
        model="""w : 1
                 dr1/dt = -r1 / (16.8*ms) : 1 (event-driven)
                 dr2/dt = -r2 / (101*ms) : 1 (event-driven)
                 do1/dt = -o1 / (33.7*ms) : 1 (event-driven)
                 do2/dt = -o2 / (125*ms) : 1 (event-driven)""",
        on_pre="g_exc += w*0.5*nS; w = clip(w - o1*(7e-3 + 2.3e-4*r2), 0, 2); r1 += 1; r2 += 1",
        on_post="w = clip(w + r1*(5e-10 + 6.2e-3*o2), 0, 2); o1 += 1; o2 += 1",
    )
    projections[0].w = 1
    return cells, projections, 3 * second


def voltage_rule(scale):
    """As an expert would write it: all traces and factors are on the neurons, so a synapse has only w to update.

    Brian2 cannot delay a variable in C++ mode, so a second filter stands in for the lag of 3 ms.
    """
    cells = b2.NeuronGroup(
        round(4000 * scale),
        """du/dt = (30*nS*(-70.6*mV - u + 2*mV*exp((u - theta)/(2*mV))) - I_adapt + I_after + I
                    - g_exc*u + g_inh*(-80*mV - u)) / (281*pF) : volt (unless refractory)
           dI_adapt/dt = (4*nS*(u + 70.6*mV) - I_adapt) / (144*ms) : amp (unless refractory)
           dI_after/dt = -I_after / (40*ms) : amp (unless refractory)
           dtheta/dt = (-50.4*mV - theta) / (50*ms) : volt (unless refractory)
           dg_exc/dt = -g_exc / (5*ms) : siemens
           dg_inh/dt = -g_inh / (10*ms) : siemens
           I : amp (constant)
           v = int(t - lastspike < 2.05*ms) * (31.131*mV - u) + u : volt (constant over dt)
           du_late/dt = (v - u_late) / (3*ms) : volt
           du_minus/dt = (u_late - u_minus) / (10*ms) : volt
           du_plus/dt = (u_late - u_plus) / (7*ms) : volt
           dx/dt = -x / (15*ms) : hertz
           gain = 8e-5 * clip(v/mV + 45.3, 0, inf) * clip(u_plus/mV + 70.6, 0, inf) : 1 (constant over dt)""",
        threshold="u > 20*mV", refractory=2 * ms, method="euler",
        reset="u = -49.5016*mV; I_adapt += 0.0805*pA; I_after = 400*pA; theta = -30.4*mV; x += 1/(15*ms)",
    )  # fmt: skip
    cells.u, cells.I, cells.theta = "(-70.6 + 20*rand()) * mV", "(800 + 600*rand()) * pA", -50.4 * mV
    cells.u_late = cells.u_minus = cells.u_plus = "u"
    projections = _learning(
        cells,
        model="dw/dt = clip(x_pre * gain_post, -inf/second, (3 - w)/dt) : 1 (clock-driven)",
        on_pre="g_exc += w*nS; w = clip(w - 14e-5*clip(u_minus_post/mV + 70.6, 0, inf), 0, 3)",
        method="euler",
    )
    projections[0].w = 0.5
    return cells, projections, 1 * second


def calcium_rule(scale):
    """The noise is written with randn(), because `xi` would need Heun's method, which takes longer."""
    cells = _conductance_cells(round(4000 * scale))
    projections = _learning(
        cells,
        model="""dw/dt = (-w*(1 - w)*(0.5 - w) + 725.085*(1 - w)*above_p - 331.909*w*above_d) / (346.3615*second)
                         + 3.3501*sqrt((above_p + above_d) / (346.3615*second*dt))*noise : 1 (clock-driven)
                 dc/dt = -c / (22.6936*ms) : 1 (clock-driven)
                 noise = randn() : 1 (constant over dt)
                 above_p = int(c > 1.3) : 1
                 above_d = int(c > 1) : 1""",
        on_pre={"pre": "g_exc += (1 + 4.40988*clip(w, 0, 1)) / 5.40988 * nS", "calcium": "c += 0.5617539"},
        on_post="c += 1.23964",
        delay={"pre": 1 * ms, "calcium": 5.6 * ms},
        method="euler",
    )
    projections[0].w = "int(rand() >= 0.5)"
    return cells, projections, 200 * ms


def dopamine(scale):
    """As an expert would write it: weights and eligibility advance only every 10 ms, as in the author's code.

    The STDP traces are computed from the neurons' last spikes, so a synapse has only w and c.
    """
    n, n_exc = round(1000 * scale), round(800 * scale)
    cells = b2.NeuronGroup(
        n,
        """dv/dt = ((0.04*v + 5)*v + 140 - u + I) / ms : 1
           du/dt = a*(0.2*v - u) / ms : 1
           I : 1
           a : 1 (constant)
           d : 1 (constant)
           fired : second""",
        threshold="v >= 30", reset="v = -65; u += d; fired = t", method="euler",
    )  # fmt: skip
    cells.v, cells.u, cells.fired = -65, -13, -1000 * second
    cells.a, cells.d = f"0.02 + 0.08*int(i >= {n_exc})", f"8 - 6*int(i >= {n_exc})"
    cells.run_regularly("I = 13*(rand() - 0.5)", dt=1 * ms)
    slow = {"dt": 10 * ms}
    level = b2.NeuronGroup(1, "dlevel/dt = -level / (200*ms) : 1", method="exact", **slow)
    rewards = b2.SpikeGeneratorGroup(1, [0] * 30, list(range(1, 60, 2)) * second, **slow)
    release = b2.Synapses(rewards, level, on_pre="level += 0.5")
    release.connect()
    plastic = b2.Synapses(
        cells[:n_exc],
        cells,
        "w : 1\nc : 1\ndopamine : 1 (linked)",
        on_pre="v_post += w; c -= 0.15*exp((fired_post - t) / (20*ms))",
        on_post="c += 0.1*int(t - fired_pre > 0.95*ms)*exp((fired_pre + 1*ms - t) / (20*ms))",
        delay=1 * ms,
    )
    plastic.connect(j="k for k in sample(N_post, size=100)")
    plastic.w = 1
    plastic.dopamine = b2.linked_var(level, "level")
    plastic.run_regularly("w = clip(w + c*(dopamine + 0.002), 0, 4); c *= 0.99", **slow)
    inhibition = b2.Synapses(cells[n_exc:], cells[:n_exc], on_pre="v_post -= 1", delay=1 * ms)
    inhibition.connect(j="k for k in sample(N_post, size=100)")
    return cells, [level, rewards, release, plastic, inhibition], 60 * second


def _rate_units(size):
    """As an expert would write it: tanh is computed once for each unit, and not in each synapse."""
    equations = "dh/dt = (I - h) / (10*ms) : 1\nr = tanh(h) : 1 (constant over dt)\nI : 1"
    cells = b2.NeuronGroup(round(size), equations, method="exact")
    cells.h = "randn()"
    return cells


def _rate_network(cells, inputs, weight="w : 1"):
    synapses = _random_projection(
        cells, cells, inputs, model=f"{weight}\nI_post = w*r_pre : 1 (summed)", method="euler"
    )
    synapses.w = f"{1.5 / inputs**0.5} * randn()"
    return cells, [synapses], 500 * ms


def rate_dense(scale):
    return _rate_network(_rate_units(1000 * scale), round(1000 * scale))


def rate_sparse(scale):
    return _rate_network(_rate_units(4000 * scale), 200)


def rate_plastic(scale):
    oja = "dw/dt = 0.001 * r_post * (r_pre - r_post*w) / (100*ms) : 1 (clock-driven)"
    return _rate_network(_rate_units(500 * scale), round(500 * scale), oja)


_MIXED = "(0.1 + 4.9*rand()) * ms"
NETWORKS = {
    **{each.__name__: each for each in (cuba, coba, hh, song, vogels, brunel_stdp, adex, triplet, noisy)},
    **{each.__name__: each for each in (power_law, dense, izhikevich, own_windows, gap_junctions, hh_single)},
    **{
        each.__name__: each
        for each in (triplet_rule, voltage_rule, calcium_rule, dopamine, rate_dense, rate_sparse, rate_plastic)
    },
    "dopamine_1ms": dopamine,
    "coba_delays": lambda scale: coba(scale, delay=_MIXED),
    "triplet_delays": lambda scale: triplet(scale, delay=_MIXED),
    "coba_rk4": lambda scale: coba(scale, method="rk4"),
    "coba_small": lambda scale: coba(scale / 8),
    "coba_large": lambda scale: (*coba(scale * 10)[:2], 2 * second),
    "cuba_huge": lambda scale: (*cuba(scale * 40)[:2], 2 * second),
}

"""The network of the protocol `stdp_digits` for Brian2's C++ standalone mode, written for speed."""

import brian2 as b2
from brian2 import Hz, ms, mV, second

SHOWING = 350 * ms


def _pixels(rates, images):
    """Unlike a PoissonGroup, these look up their rate once for each image, and draw nothing while it is zero."""
    pixels = b2.NeuronGroup(
        rates.shape[1],
        "chance : 1\nfired : second",
        threshold="chance > 0 and rand() < chance",
        reset="fired = t",
        namespace={"image": b2.TimedArray(rates * Hz, dt=SHOWING), "step": b2.defaultclock.dt},
    )
    pixels.fired = -1e4 * second
    pixels.run_regularly("chance = image(t, i) * step", clock=images)
    return pixels


def _traces_on_neurons(p):
    """A trace that a spike sets to 1 follows from the time of the last spike, so synapses need hold only w."""
    return {
        "model": "w : 1",
        "on_pre": f"g_exc_post += scale*w; w = clip(w - {p.depression}*o1_post, 0, 1)",
        "on_post": f"w = clip(w + {p.potentiation}*exp((fired_pre - t)/(20*ms))*o2_post, 0, 1)",
    }


def _traces_on_synapses(p):
    """As Brian2's manual and its example of this network write a rule."""
    return {
        "model": """w : 1
                    dr1/dt = -r1 / (20*ms) : 1 (event-driven)
                    do1/dt = -o1 / (20*ms) : 1 (event-driven)
                    do2/dt = -o2 / (40*ms) : 1 (event-driven)""",
        "on_pre": f"g_exc_post += scale*w; w = clip(w - {p.depression}*o1, 0, 1); r1 = 1",
        "on_post": f"w = clip(w + {p.potentiation}*r1*o2, 0, 1); o1 = 1; o2 = 1",
    }


def network(p, rates, w, scale, tuned):
    """The network, its excitatory cells and its plastic synapses. `rates` has a row in hertz for each showing."""
    b2.defaultclock.dt = 0.5 * ms
    images = b2.Clock(SHOWING)
    pixels = _pixels(rates, images)
    cells = b2.NeuronGroup(
        p.cells,
        f"""dv/dt = (-65*mV - v - g_exc*v + clip(g_inh, 0, 200)*(-100*mV - v)) / (100*ms) : volt (unless refractory)
            dtheta/dt = -theta / ({float(p.tau_theta)}*second) : volt
            dg_exc/dt = -g_exc / (1*ms) : 1
            dg_inh/dt = -g_inh / (2*ms) : 1
            total : 1"""
        + tuned * "\ndo1/dt = -o1 / (20*ms) : 1\ndo2/dt = -o2 / (40*ms) : 1",
        threshold="v > theta - 72*mV", reset="v = -65*mV; theta += 0.05*mV" + tuned * "; o1 = 1; o2 = 1",
        refractory=5 * ms, method="euler",
    )  # fmt: skip
    cells.v, cells.theta = -65 * mV, 20 * mV
    cells.run_regularly("v = -65*mV; g_exc = 0; g_inh = 0", clock=images)
    partners = b2.NeuronGroup(
        p.cells,
        "dv/dt = (-60*mV - v - g_exc*v) / (10*ms) : volt (unless refractory)\ndg_exc/dt = -g_exc / (1*ms) : 1",
        threshold="v > -40*mV", reset="v = -45*mV", refractory=2 * ms, method="euler",
    )  # fmt: skip
    partners.v = -60 * mV
    excitation = b2.Synapses(cells, partners, on_pre="g_exc_post += 10.4")
    excitation.connect(j="i")
    inhibition = b2.Synapses(partners, cells, on_pre=f"g_inh_post += {p.inhibition}")
    inhibition.connect("i != j")

    rule = (_traces_on_neurons if tuned else _traces_on_synapses)(p)
    rule["model"] += "\ntotal_post = w : 1 (summed)"
    plastic = b2.Synapses(pixels, cells, **rule, namespace={"scale": scale})
    plastic.connect()
    plastic.w = w
    # Brian2 would sum in every step, and offers no public way to do so less often.
    summing = plastic.summed_updaters["total_post"]
    summing._clock, summing.when = images, "before_start"
    plastic.run_regularly(f"w *= {p.mean_weight * len(pixels)} / total_post", clock=images)
    return b2.Network(pixels, cells, partners, excitation, inhibition, plastic), cells, plastic

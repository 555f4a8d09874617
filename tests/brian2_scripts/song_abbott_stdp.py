# Competition by additive STDP (Song, Miller & Abbott 2000), on frozen input. Parameters end in _pre and _post.
import brian2 as b2
import numpy as np
from brian2 import ms, mV

tau_pre = tau_post = 20 * ms
g_max = 0.08
dA_pre = 0.01 * g_max
dA_post = -1.05 * dA_pre

step, who = np.nonzero(np.random.rand(800, 100) < 0.004)
afferents = b2.SpikeGeneratorGroup(100, who, step * 0.1 * ms)
neurons = b2.NeuronGroup(
    3,
    """dv/dt = (-ge*v - 74*mV - v) / (10*ms) : volt
       dge/dt = -ge / (5*ms) : 1""",
    threshold="v > -54*mV", reset="v = -60*mV", method="euler",
)
neurons.v = -56 * mV
plastic = b2.Synapses(
    afferents, neurons,
    """w : 1
       dApre/dt = -Apre / tau_pre : 1 (event-driven)
       dApost/dt = -Apost / tau_post : 1 (event-driven)""",
    on_pre="""ge += w
              Apre += dA_pre
              w = clip(w + Apost, 0, g_max)""",
    on_post="""Apost += dA_post
               w = clip(w + Apre, 0, g_max)""",
)
plastic.connect()
plastic.w = "rand() * g_max"
weights = b2.StateMonitor(plastic, "w", record=plastic[:5, 1], dt=5 * ms)
out = b2.SpikeMonitor(neurons)
b2.run(80 * ms)

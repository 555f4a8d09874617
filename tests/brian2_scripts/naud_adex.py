"""Firing patterns of the adaptive exponential neuron (Naud et al. 2008), as a class with its own namespace."""
from brian2 import Mohm, Network, NeuronGroup, SpikeMonitor, StateMonitor, TimedArray, ms, mV, nS, pA, pF


class AdEx(NeuronGroup):
    EQUATIONS = """
    dV/dt = (g_L*(E_L - V) + g_L*Delta_T*exp((V - V_T)/Delta_T) + scale*current(t - onset) - w)/C : volt
    dw/dt = (a*(V - E_L) - w)/tau_w : amp
    a : siemens
    b : amp
    tau_w : second
    V_r : volt
    """

    def __init__(self, n, **parameters):
        super().__init__(n, self.EQUATIONS, threshold="V > V_T + 5*Delta_T", reset="V = V_r\nw += b",
                         namespace=parameters, name="adex")


def simulate():
    step = TimedArray([0, 500, 500, 650, 0] * pA, dt=15 * ms)
    cells = AdEx(4, g_L=10 * nS, E_L=-70 * mV, Delta_T=2 * mV, V_T=-50 * mV, C=100 * pF, current=step, scale=1.2)
    cells.set_states({"a": [2, 2, 4, -11] * nS, "b": [0, 60, 120, 30] * pA, "tau_w": [30, 300, 150, 90] * ms,
                      "V_r": [-58, -58, -50, -48] * mV, "V": -70 * mV})
    peaks = StateMonitor(cells, True, record=True, when="after_thresholds", name="peaks")
    ends = StateMonitor(cells, "V", record=0, when="end", name="ends")
    Network(cells, peaks, ends, SpikeMonitor(cells)).run(60 * ms, namespace={"onset": -7.3 * ms, "C": 1 * pF})


simulate()

# The decision circuit of Wang (2002), with saturating NMDA synapses that are summed into subgroups.
from brian2 import *

C_m, g_m, V_L = 0.5*nF, 25*nS, -70*mV
g_NMDA, g_GABA = 3*nS, 4*nS
Mg2 = 1.
tau_decay, tau_rise, alpha = 100*ms, 2*ms, 0.5/ms

eqs = '''
dv / dt = (-g_m * (v - V_L) - I_NMDA - I_GABA + I_ext) / C_m : volt (unless refractory)
I_NMDA = g_NMDA * v / (1 + Mg2 * exp(-0.062 * v / mV) / 3.57) * s_tot : amp
I_GABA = g_GABA * (v + 70*mV) * s_GABA : amp
ds_GABA / dt = -s_GABA / (5*ms) : 1
s_tot : 1
I_ext : amp
'''
cortex = NeuronGroup(30, eqs, threshold='v > -50*mV', reset='v = -55*mV', refractory=2*ms, method='rk2')
cortex.v = '-55*mV + 5*mV*rand()'
cortex.I_ext = '(0.6 + 0.2*rand())*nA'
A, B, inter = cortex[:12], cortex[12:24], cortex[24:]

nmda = '''
s_tot_post = w * s : 1 (summed)
ds / dt = -s / tau_decay + alpha * x * (1 - s) : 1 (clock-driven)
dx / dt = -x / tau_rise : 1 (clock-driven)
w : 1
'''
net = Network(cortex)
for target, name in [(A, 'synapses*'), (B, 'synapses*'), (inter, 'C_E_I')]:
    C = Synapses(cortex[:24], target, nmda, on_pre='x += 1', method='rk2', delay=0.5*ms, name=name)
    C.connect()
    C.w = '1 + 0.7*int(i < N_pre/2)*int(j % 2 == 0)'
    net.add(C)
gaba = Synapses(inter, cortex, on_pre='s_GABA += 1')
gaba.connect('i + 24 != j')
net.add(gaba, PopulationRateMonitor(A), PopulationRateMonitor(B), SpikeMonitor(cortex))
net.add(StateMonitor(B, ['s_tot', 'I_NMDA'], [0, 3]))
net.run(40*ms)

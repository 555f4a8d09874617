# Traub-Miles cells with conductance synapses, benchmark 3 of Brette et al. (2007). Equations added up from parts.
from brian2 import *

area = 20000*umetre**2
Cm = 1*ufarad*cm**-2*area
gl, g_na, g_kd = 5e-5*siemens*cm**-2*area, 100*msiemens*cm**-2*area, 30*msiemens*cm**-2*area
El, EK, ENa, VT = -60*mV, -90*mV, 50*mV, -63*mV

gate = 'dx/dt = a*(1 - x) - b*x : 1'
eqs = Equations('''dv/dt = (gl*(El - v) - ge*v + gi*(-80*mV - v)
                            - g_na*m**3*h*(v - ENa)   # sodium
                            - g_kd*n**4*(v - EK) + 0.3*nA)/Cm : volt
                   dge/dt = -ge/tau_e : siemens
                   dgi/dt = -gi/tau_i : siemens''', tau_e=5*ms, tau_i=10*ms)
for x in 'mnh':
    eqs += Equations(gate, x=x, a='alpha_' + x, b='beta_' + x)
eqs += '''
alpha_m = 1.28/exprel((13*mV - v + VT)/(4*mV))/ms : Hz
beta_m = 1.4/exprel((v - VT - 40*mV)/(5*mV))/ms : Hz
alpha_h = 0.128*exp((17*mV - v + VT)/(18*mV))/ms : Hz
beta_h = 4./(1 + exp((40*mV - v + VT)/(5*mV)))/ms : Hz
alpha_n = 0.16/exprel((15*mV - v + VT)/(5*mV))/ms : Hz
beta_n = .5*exp((10*mV - v + VT)/(40*mV))/ms : Hz
'''
P = NeuronGroup(40, eqs, threshold='v > -20*mV', refractory=3*ms, method='exponential_euler')
Pe, Pi = P[:32], P[32:]
Ce = Synapses(Pe, P, on_pre='ge += 6*nS')
Ci = Synapses(Pi, P, on_pre='gi += 67*nS')
Ce.connect(p=0.1)
Ci.connect(p=0.05)
P.v = 'El + (randn()*5 - 5)*mV'
P.h = 1
trace = StateMonitor(P, ['v', 'alpha_m'], record=[1, 10, 33])
spikes = SpikeMonitor(P)
run(30*ms)

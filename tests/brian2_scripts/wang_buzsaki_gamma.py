# Interneuron gamma (Wang & Buzsaki 1996) with graded synapses, and gap junctions besides. Units per area.
from brian2 import *

defaultclock.dt = 0.02*ms
p = dict(Cm=1*uF/cm**2, gL=0.1*msiemens/cm**2, gNa=35*msiemens/cm**2, gK=9*msiemens/cm**2, phi=5)
cells = NeuronGroup(8, '''
dv/dt = (-gNa*m**3*h*(v - 55*mV) - gK*n**4*(v + 90*mV) - gL*(v + 65*mV) + Iapp + Isyn + Igap)/Cm : volt
m = am/(am + 4*exp(-(v + 60*mV)/(18*mV))) : 1
am = 1/exprel(-(v + 35*mV)/(10*mV)) : 1
dh/dt = phi*(0.07*exp(-(v + 58*mV)/(20*mV))*(1 - h) - h/(e**(-0.1/mV*(v + 28*mV)) + 1))/ms : 1
dn/dt = phi*(0.1/exprel(-(v + 34*mV)/(10*mV))*(1 - n) - 0.125*exp(-(v + 44*mV)/(80*mV))*n)/ms : 1
Iapp = (3 + 2*i/N)*uA/cm**2 : amp/meter**2
Isyn : amp/meter**2
Igap : amp/meter**2
''', threshold='v > 0*mV', refractory='v > -20*mV', method='rk4', namespace=p, name='pv')
cells.v = linspace(-70, -56, 8)*mV
cells.h = 0.8

# By its name, Brian2 integrates this before the neurons.
gaba = Synapses(cells, model='''ds/dt = 12*(1 - s)/(1 + exp(-v_pre/(2*mV)))/ms - 0.1*s/ms : 1 (clock-driven)
                                Isyn_post = 0.1*msiemens/cm**2/N_incoming*s*(-75*mV - v) : amp/meter**2 (summed)''',
                method='euler', name='gaba')
gaba.connect('i != j')
gap = Synapses(cells, model='Igap_post = 0.02*msiemens/cm**2*(v_pre - v_post) : amp/meter**2 (summed)')
gap.connect('abs(i - j) == 1')
spikes = SpikeMonitor(cells)
lfp = StateMonitor(cells[4:], ['v', 'Iapp'], True, dt=0.2*ms)
run(8*ms)

# The current-based network of Vogels & Abbott (2005), scaled down. Star import, magic network, default method.
from brian2 import *

taum = 20*ms; taue = 5*ms; taui = 10*ms
Vt = -50*mV; Vr = -60*mV; El = -49*mV

cells = NeuronGroup(200, '''
    dv/dt = (ge + gi - (v - El))/taum : volt (unless refractory)
    dge/dt = -ge/taue : volt
    dgi/dt = -gi/taui : volt''', threshold='v>Vt', reset='v = Vr', refractory=5*ms)
cells.v = 'Vr + rand()*(Vt - Vr)*1.05'
we, wi = 1.62*mV, -9*mV
exc = Synapses(cells[:160], cells, on_pre='ge += we', delay=1.5*ms)
inh = Synapses(cells[160:], cells, on_pre='gi += wi')
exc.connect(p=0.1)
inh.connect(p=0.05)
inh.delay = 'rand()*4*ms'
raster = SpikeMonitor(cells)
inhibitory_raster = SpikeMonitor(cells[160:])
rate = PopulationRateMonitor(cells[20:120])
run(60*ms)

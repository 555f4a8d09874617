# A pulse packet in a synfire chain (Diesmann, Gewaltig & Aertsen 1999), built by a function. The groups have
# their own dt, and the synapses are left on the default clock.
from brian2 import *


def chain(layers=4, width=10, weight=28*mV, tau_psp=0.325*ms):
    P = NeuronGroup(layers*width, '''dV/dt = (-(V + 70*mV) + x)/(10*ms) : volt
                                     dx/dt = (-x + y)/tau_psp : volt
                                     dy/dt = -y/tau_psp + 25.27*mV/ms : volt''',
                    threshold='V > -55*mV', reset='V = -70*mV', refractory=1*ms, dt=0.2*ms)
    P.V = '-66*mV + 4*mV*rand()'
    packet = SpikeGeneratorGroup(width, arange(width), (5 + rand(width))*ms, dt=0.2*ms)
    forward = Synapses(P, P, on_pre='y += 2*weight', delay=5*ms)
    forward.connect(j='k for k in range((i//width + 1)*width, (i//width + 2)*width)', skip_if_invalid=True)
    start = Synapses(packet, P[:width], on_pre='y += 2*weight')
    start.connect()
    spikes = SpikeMonitor(P)
    run(30*ms)


chain()

# Depression and facilitation (Tsodyks, Pawelzik & Markram 1998), solved by hand from spike to spike.
# The stimulus is a burst that repeats.
from brian2 import *

burst = SpikeGeneratorGroup(2, [0, 0, 0, 1, 0, 1], [0, 2, 4, 4, 6.07, 11.9]*ms, period=12*ms)
cell = NeuronGroup(4, '''dv/dt = (-v + R_in*I)/(30*ms) : volt
                         dI/dt = -I/(3*ms) : amp''', method='linear')
R_in = 100*Mohm
syn = Synapses(burst, cell,
               model='''x : 1
                        u : 1
                        U : 1 (constant)
                        tau_rec : second (shared)
                        lastupdate : second''',
               on_pre='''elapsed = t - lastupdate
                         unused = 2*elapsed
                         u = U + (u - U)*exp(-elapsed/(53*ms))
                         x = 1 + (x - 1)*exp(-elapsed/tau_rec)
                         I_post += 250*pA*u*x*(1 + k)*exp(-delay/(10*ms))
                         x *= 1 - u
                         u += U*(1 - u)
                         lastupdate = t''', multisynaptic_index='k')
syn.connect(n='1 + i')
syn.x, syn.U, syn.tau_rec = 1, '0.1 + 0.1*j', 80*ms
syn.delay = '0.33*ms*(k + j)'
M = StateMonitor(cell, 'v', record=True)
stimulus = SpikeMonitor(burst)
run(55*ms)

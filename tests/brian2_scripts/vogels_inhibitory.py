# Inhibitory plasticity (Vogels et al. 2011): one run without learning, a change of names' values, and one with it.
from brian2 import *

start_scope()
gl, el, er, memc, bgcurrent = 10*nsiemens, -60*mV, -80*mV, 200*pfarad, 300*pA
neurons = NeuronGroup(50, '''dv/dt=(-gl*(v-el)-(g_ampa*v+g_gaba*(v-er))+bgcurrent)/memc : volt (unless refractory)
                             dg_ampa/dt = -g_ampa/(5*ms) : siemens
                             dg_gaba/dt = -g_gaba/(10*ms) : siemens''',
                      threshold='v > -50*mV', reset='v=el', refractory=5*ms, method='euler')
neurons.v = 'el + 10*mV*rand()'
con_e = Synapses(neurons[:40], neurons, on_pre='g_ampa += 0.3*nS')
con_e.connect(p=0.1)
alpha, gmax = 3*Hz*20*ms*2, 100
con_ie = Synapses(neurons[40:], neurons[:40],
                  '''w : 1
                     dApre/dt=-Apre/(20*ms) : 1 (event-driven)
                     dApost/dt=-Apost/(20*ms) : 1 (event-driven)''',
                  on_pre='Apre += 1.; w = clip(w+(Apost-alpha)*eta, 0, gmax); g_gaba += w*nS',
                  on_post='Apost += 1.; w = clip(w+Apre*eta, 0, gmax)')
con_ie.connect(p=0.3)
con_ie.w = 1e-10
sm = SpikeMonitor(neurons)
wm = StateMonitor(con_ie, 'w', record=[0, 1], dt=1*ms)

eta = 0
wm.active = con_ie.post.active = False
run(12.34*ms)
eta = 0.1
wm.active = con_ie.post.active = True
run(30*ms)

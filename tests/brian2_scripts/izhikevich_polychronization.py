# Izhikevich (2006): conduction delays, and weight changes that are gathered and applied at an interval.
# Resets come before synapses, as in the paper's own program.
from brian2 import *

defaultclock.dt = 0.5*ms
N, Ne = 50, 40
kicks = zeros((150, N))
kicks[arange(150), randint(N, size=150)] = 20
thalamus = TimedArray(kicks, dt=1*ms)

G = NeuronGroup(N, '''dv/dt = (0.04*v**2 + 5*v + 140 - u + 4 + thalamus(t, i))/ms : 1
                      du/dt = a*(0.2*v - u)/ms : 1
                      a : 1 (constant)
                      d : 1 (constant)''', threshold='v >= 30', reset='v = -65; u += d')
G.v, G.u = -65, -13
G.a['i < Ne'], G.d['i < Ne'] = 0.02, 8
G.a[Ne:], G.d[Ne:] = 0.1, 2

E = Synapses(G[:Ne], G, '''s : 1
                           sd : 1
                           dltp/dt = -ltp/(20*ms) : 1 (event-driven)
                           dltd/dt = -ltd/(20*ms) : 1 (event-driven)''',
             on_pre='v += s; ltp = 0.1; sd -= ltd', on_post='ltd = 0.12; sd += ltp')
E.connect(j='k for k in sample(N_post, size=8) if k != i')
E.s = 6
E.delay = '(1 + int(rand()*20))*ms'
E.run_regularly('s = clip(s + 0.01 + sd, 0, 10)\nsd *= 0.9', dt=25*ms, when='end')
I = Synapses(G[Ne:], G[:Ne], on_pre='v -= 5', delay=1*ms)
I.connect(p=0.2)
firings = SpikeMonitor(G)

net = Network(collect())
net.schedule = ['start', 'groups', 'thresholds', 'resets', 'synapses', 'end']
net.run(150*ms)

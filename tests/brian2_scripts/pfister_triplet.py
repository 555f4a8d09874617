# The triplet rule (Pfister & Gerstner 2006), with its traces recorded. Brian2 shows them as they were at the last spike.
from brian2 import *

pair = NeuronGroup(2, 'phase : second', threshold='timestep(t - phase, dt) % 70 == 0 and t >= phase', reset='')
pair.phase = [1, 3.5]*ms
taus = {'tau_plus': 16.8*ms, 'tau_x': 101*ms, 'tau_minus': 33.7*ms, 'tau_y': 125*ms}
rule = Synapses(pair[0], pair[1], '''w : 1
                                     dr1/dt = -r1/tau_plus : 1 (event-driven)
                                     dr2/dt = -r2/tau_x : 1 (event-driven)
                                     do1/dt = -o1/tau_minus : 1 (event-driven)
                                     do2/dt = (o1 - o2)/tau_y : 1 (event-driven)''',
                on_pre='w -= o1*(7e-3 + 2.3e-4*r2); r1 += 1; r2 += 1',
                on_post='w += r1*(5e-10 + 6.2e-3*o2); o1 += 1; o2 += 1', namespace=taus)
rule.connect()
traces = StateMonitor(rule, ['w', 'r1', 'o2', 'lastupdate'], record=0)
run(40*ms)

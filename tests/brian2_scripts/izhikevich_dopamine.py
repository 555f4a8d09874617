# Reward-modulated STDP (Izhikevich 2007). The synapses see one pool of dopamine through a linked variable.
from brian2 import *

neurons = NeuronGroup(12, 'dv/dt = (1.2 + 0.1*i - v)/(8*ms) : 1', threshold='v > 1', reset='v = 0', method='exact')
reward = SpikeGeneratorGroup(1, [0, 0], [14, 33]*ms)
pool = NeuronGroup(1, 'dlevel/dt = -level/(20*ms) : 1', method='exact')
release = Synapses(reward, pool, on_pre='level += 0.5')
release.connect()

tauc, taus = 100*ms, 10*ms
stdp = Synapses(neurons, neurons,
                '''mode : boolean
                   dopamine : 1 (linked)
                   dc/dt = -c/tauc : 1 (clock-driven)
                   ds/dt = int(mode)*c*dopamine/taus : 1 (clock-driven)
                   dApre/dt = -Apre/(20*ms) : 1 (event-driven)
                   dApost/dt = -Apost/(20*ms) : 1 (event-driven)''',
                on_pre='v += s; Apre += 0.01; c += Apost', on_post='Apost -= 0.015; c += Apre')
stdp.connect('i != j', p=0.4)
stdp.dopamine = linked_var(pool, 'level')
stdp.mode = 'j > 2'
stdp.s = 0.01
watch = StateMonitor(stdp, ['s', 'c', 'dopamine', 'v_post'], record=[0, 5])
spikes = SpikeMonitor(neurons)
run(50*ms)

# A layer of Diehl & Cook (2015): objects in dictionaries, adaptive thresholds, and weights normalised by a sum.
import brian2 as b
import numpy as np

groups, connections, monitors = {}, {}, {}
theta_plus, tc_theta = 0.05 * b.mV, 1e7 * b.ms
step, pixel = np.nonzero(np.random.random((600, 30)) < 0.01)
groups['Xe'] = b.SpikeGeneratorGroup(30, pixel, step * b.defaultclock.dt, name='Xe')
groups['Ae'] = b.NeuronGroup(6, '''
        dv/dt = ((-65*mV - v) + (I_synE + I_synI) / nS) / (100*ms)  : volt (unless refractory)
        I_synE = ge * nS * -v                                       : amp
        I_synI = gi * nS * (-100.*mV - v)                           : amp
        dge/dt = -ge/(1.0*ms)                                       : 1
        dgi/dt = -gi/(2.0*ms)                                       : 1
        dtheta/dt = -theta / tc_theta                               : volt
        dtimer/dt = 1                                               : second
        total                                                       : 1''',
    threshold='(v > theta - 52*mV) and (timer > 5*ms)', reset='v = -65*mV; theta += theta_plus; timer = 0*ms',
    refractory=5 * b.ms, name='Ae')
groups['Ae'].v = -60 * b.mV
connections['XeAe'] = S = b.Synapses(groups['Xe'], groups['Ae'], '''
        post2before : 1
        dpre1/dt = -pre1/(20*ms) : 1 (event-driven)
        dpost1/dt = -post1/(20*ms) : 1 (event-driven)
        dpost2/dt = -post2/(40*ms) : 1 (event-driven)
        w : 1
        total_post = w : 1 (summed)''',
    on_pre={'transmit': 'ge_post += w', 'learn': 'pre1 = 1.; w = clip(w - 0.01*post1, 0, 3)'},
    on_post='post2before = post2; w = clip(w + 0.1*pre1*post2before, 0, 3); post1 = 1.; post2 = 1.', name='XeAe')
S.connect()
S.w = 'rand()*2'
S.transmit.delay = 'rand()*3*ms'
S.run_regularly('w *= 35/total_post', dt=10 * b.ms, when='after_groups')
connections['AeAe'] = b.Synapses(groups['Ae'], groups['Ae'], on_pre='gi += 1.7', name='AeAe')
connections['AeAe'].connect('i != j')
monitors['Ae'] = b.SpikeMonitor(groups['Ae'])
monitors['counter'] = b.SpikeMonitor(groups['Xe'], record=False)
b.Network(groups, connections, monitors).run(60 * b.ms)

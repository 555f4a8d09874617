# Calcium-based plasticity (Graupner & Brunel 2012) under pairing. Calcium follows each side's spike after a delay.
from brian2 import *

lags = array([-6, -2, 0, 3, 8])
pre = SpikeGeneratorGroup(5, arange(5), 7*ones(5)*ms, period=20*ms)
post = SpikeGeneratorGroup(5, arange(5), (7 + lags)*ms, period=20*ms)
C_pre, C_post, theta_d, theta_p, gamma_d, gamma_p = 1, 2, 1, 1.3, 200, 321.808
S = Synapses(pre, post, '''
    drho/dt = (-rho*(1 - rho)*(0.5 - rho) + gamma_p*(1 - rho)*int(c > theta_p) - gamma_d*rho*int(c > theta_d))/(15*second) : 1 (clock-driven)
    dc/dt = -c/(20*ms) : 1 (clock-driven)
    pairings : integer''',
    on_pre={'pre': 'pairings += 1', 'calcium': 'c += C_pre'}, on_post='c += C_post*(1 + 0.1*(pairings % 2))',
    delay={'calcium': 13.7*ms})
S.connect(j='i')
S.pre.delay = '4*ms*i'
S.post.delay = '0.5*ms*i'
S.post.order = -2
S.rho = 0.5
mon = StateMonitor(S, ['c', 'rho', 'pairings'], record=True)
run(70*ms)

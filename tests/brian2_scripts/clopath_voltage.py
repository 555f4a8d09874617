# Voltage-based plasticity (Clopath et al. 2010), on cells with a current step and frozen input.
from brian2 import *

params = dict(theta_low=-70.6*mV, theta_high=-55*mV, A_LTD=14e-3/mV, A_LTP=8e-3/mV**2/ms)
order = permutation(400)
source = SpikeGeneratorGroup(20, order % 20, order*0.1*ms + 0.04*ms, name='inputs')
target = NeuronGroup(3, '''du/dt = (-70.6*mV - u + drive)/(9*ms) : volt (unless refractory)
                           du_minus/dt = (u - u_minus)/(10*ms) : volt
                           du_plus/dt = (u - u_plus)/(7*ms) : volt
                           drive : volt''', threshold='u > -50*mV', reset='u = -60*mV', refractory=2*ms,
                     method='euler', name='pyramids')
target.u = target.u_minus = target.u_plus = -70.6*mV
target.drive = [5, 15, 25]*mV
S = Synapses(source, target, '''dxbar/dt = -xbar/(15*ms) : 1 (clock-driven)
    dw/dt = A_LTP*xbar*clip(u_post - theta_high, 0*mV, inf*mV)*clip(u_plus_post - theta_low, 0*mV, inf*mV)/100 : 1 (clock-driven)''',
             on_pre='''u_post += w*0.3*mV
                       xbar += 1
                       w = clip(w - A_LTD*clip(u_minus_post - theta_low, 0*mV, inf*mV)/100, 0, 3)''',
             method='euler', namespace=params, name='feedforward')
S.connect(p=0.8)
S.w = 0.5
clamp = PoissonInput(target[1:], 'u', 2, 10*kHz, weight='0.01*mV*(1 + i)*drive/(20*mV)')  # fires in every step
spikes = SpikeMonitor(target)
run(40*ms)

# The ring model of orientation tuning (Ben-Yishai, Bar-Or & Sompolinsky 1995): rates, and no spikes.
# Its synapses scale slowly, on a clock of their own.
from brian2 import *

defaultclock.dt = 1*ms
J0, J2, tau, power = -2., 3., 10*ms, 2
ring = NeuronGroup(24, '''dm/dt = (-m + clip(h + recurrent, 0*Hz, inf*Hz)**power/(20*Hz))/tau : Hz
                          h = 20*Hz*(0.9 + 0.1*cos(2*(theta - target))) : Hz (constant over dt)
                          theta = pi*i/N : 1
                          target : 1 (shared)
                          recurrent : Hz''', method='heun')
ring.run_regularly('target += pi*dt/(50*ms) + 0.01*t_in_timesteps/100', dt=20*ms, when='before_start', order=-1)
ring[:6].run_regularly('m = m*(1 - 0.01*i/N - 0.01*theta)', when='end')
lateral = Synapses(ring, ring, '''dgain/dt = gain*(8*Hz - m_post)/(10*Hz*second) : 1 (clock-driven)
                                  recurrent_post = gain*(J0 + J2*cos(2*(theta_pre - theta_post)))*m_pre/N_pre : Hz (summed)''',
                   dt=5*ms, method='rk2')
lateral.connect()
lateral.gain = 1
profile = StateMonitor(ring, ['m', 'h', 'target'], record=True)
run(200*ms)

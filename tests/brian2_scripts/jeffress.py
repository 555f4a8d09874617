# Coincidence detection of interaural delays (Jeffress 1948). The ears are linked to one source of sound.
from brian2 import *

defaultclock.dt = 0.05*ms
waveform = TimedArray(cumsum(randn(800))/20 + 2*sin(2*pi*arange(800)/50), dt=defaultclock.dt)
gain = 2.0
sound = NeuronGroup(1, '''dx/dt = (waveform(t) - x)/(0.2*ms) : 1
                          rectified = gain*clip(x, 0, inf) : 1''', name='sound', order=-1)
envelope = TimedArray([0, 1, 1, 0.5, 1], dt=2*ms)
ears = NeuronGroup(2, '''dv/dt = (1 + drive*envelope((t - lag) % (10*ms)) - v)/ms : 1 (unless refractory)
                         drive : 1 (linked)
                         lag : second''', threshold='v > 1', reset='v = 0', refractory='1*ms + lag', name='ears')
ears.drive = linked_var(sound, 'rectified')
ears.lag = [0, 0.3]*ms

detectors = NeuronGroup(10, '''dv/dt = (0.05*near - v)/(0.5*ms) : 1
                               near : 1 (linked)''', threshold='v > 1 + 0.01*near', reset='v = 0', name='detectors')
detectors.near = linked_var(ears, 'v', index=arange(10)//5)
axons = Synapses(ears, detectors, on_pre='v += 0.7')
axons.connect()
axons.delay['i == 0'] = 'j*0.1*ms'
axons.delay['i == 1'] = '(9 - j)*0.1*ms'
heard = SpikeMonitor(ears)
located = SpikeMonitor(detectors)
inside = StateMonitor(detectors, 'near', [0, 9])
run(30*ms)

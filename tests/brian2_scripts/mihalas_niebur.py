# The generalised linear neuron of Mihalas & Niebur (2009), run from a stored state at two amplitudes.
# It counts its spikes, and a floor holds its threshold between integration and the test.
from brian2 import *

k1, k2, b, G_C = 0.2/ms, 0.02/ms, 10/second, 50/second
plastic = True
G = NeuronGroup(3, '''dV/dt = Ie + I1 + I2 - G_C*(V + 70*mV) : volt
                      dTheta/dt = a*(V + 70*mV) - b*(Theta + 50*mV) : volt
                      dI1/dt = -k1*I1 : volt/second
                      dI2/dt = -k2*I2 : volt/second
                      a : 1/second (constant)
                      Ie : volt/second (shared)
                      fired : integer
                      tired : boolean''',
                threshold='V > Theta and not tired', method=('rk2', 'euler'),
                reset='''I1 = 5*volt/second*int(plastic and fired < 2)
                         I2 -= 0.3*volt/second
                         V = -70*mV
                         fired += 1
                         tired = fired // 2 > 1 + i''')
G.run_regularly('Theta = clip(Theta, -51*mV, -48*mV)', when='before_thresholds')
G.V, G.Theta, G.a = -70*mV, -50*mV, [0, 50, -50]/second
spikes = SpikeMonitor(G)
store()
for amplitude in [2.5, 4]:
    restore()
    G.Ie = amplitude*volt/second
    run(30*ms)

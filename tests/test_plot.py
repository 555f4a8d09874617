import matplotlib.pyplot as plt
import numpy as np
import pytest

import neurosim as ns
from neurosim.units import ms, mV, nS, pA, second


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def recorded(net):
    cells = net.neurons(10, "lif_cond", I=400 * pA)
    synapses = net.connect(cells, cells, pattern=ns.AllToAll(autapses=False), target="g_exc", w="(i + 1)*0.1*nS")
    return {
        "spikes": net.record_spikes(cells),
        "v": net.record(cells, "v"),
        "w": net.record(synapses, "w", 10 * ms),
        "synapses": synapses,
    }


@pytest.mark.parametrize("duration", [0 * ms, 50 * ms])
@pytest.mark.parametrize(
    ("plot", "subject", "labels"),
    [
        (ns.plot.raster, "spikes", ("Time (ms)", "Neuron")),
        (ns.plot.traces, "v", ("Time (ms)", "v (mV)")),
        (ns.plot.weight_evolution, "w", ("Time (ms)", "Weight (nS)")),
        (ns.plot.weight_histogram, "synapses", ("Weight (nS)", "Synapses")),
        (ns.plot.weight_matrix, "synapses", ("Postsynaptic neuron", "Presynaptic neuron")),
    ],
)
def test_each_plot_draws_into_its_axes_and_labels_them(net, recorded, plot, subject, labels, duration):
    net.run(duration)
    ax = plt.subplots()[1]
    assert plot(recorded[subject], ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == labels
    ax.figure.canvas.draw()
    assert plot(recorded[subject]).figure is not ax.figure


def test_plots_show_the_data_in_the_unit_of_their_labels(net, recorded):
    net.run(50 * ms)
    assert ns.plot.raster(recorded["spikes"]).lines[0].get_xdata() == pytest.approx(recorded["spikes"].t / ms)
    assert ns.plot.traces(recorded["v"]).lines[3].get_ydata() == pytest.approx(recorded["v"].v[:, 3] / mV)
    counts, edges, _ = ns.plot.weight_histogram(recorded["synapses"], bins=[0, 0.55, 2] * nS).patches[0].get_data()
    assert (counts.tolist(), edges) == ([45, 45], pytest.approx([0, 0.55, 2]))
    matrix = ns.plot.weight_matrix(recorded["synapses"]).images[0].get_array()
    assert matrix[6, 2] == pytest.approx(0.7)
    assert (matrix.mask == np.eye(10)).all()


def test_a_crowded_raster_shows_the_rate(net):
    spikes = net.record_spikes(net.poisson(1000, rate="(i >= 500)*200*Hz"))
    net.run(3 * second)
    image = ns.plot.raster(spikes).images[0].get_array()
    half = len(image) // 2
    assert (image[: half - 1].max(), image[half + 1 :].mean()) == (0, pytest.approx(200, rel=0.02))

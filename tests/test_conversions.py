import sys
from pathlib import Path

import elephant.statistics
import numpy as np
import pandas as pd
import pynwb
import pytest
import quantities as pq

import neurosim as ns
from neurosim.units import Hz, ms, mV, nS, second


@pytest.fixture
def recorded(net):
    """Recorders that start at 50.5 ms, on a subset in another order whose first and last neurons are silent."""
    inputs = net.poisson(6, rate=[0, 40, 5, 80, 0, 60] * Hz, name="inputs")
    cells = net.neurons(4, "lif_cond", v_rest=[-60, -61, -62, -63] * mV, name="cells")
    synapses = net.connect(inputs, cells[:2], target="g_exc", w=np.arange(12) * nS)
    net.run(50.5 * ms)
    net.record_spikes(inputs[[4, 3, 1, 0]], name="spikes")
    net.record(cells[1:], ["v", "g_exc"], every=10 * ms, indices=[2, 0], name="state")
    net.record(synapses, "w", every=1 * second, indices=[5], name="a/b")
    net.run(1449.5 * ms)
    return net


@pytest.fixture
def empty(net):
    cells = net.neurons(2, "lif")
    net.record_spikes(cells, name="spikes")
    net.record(cells, "v", name="state")
    return net


def test_elephant_gets_our_rates_and_cvs(recorded):
    spikes = recorded["spikes"]
    trains = ns.io.to_neo(spikes)
    assert [each.annotations["neuron"] for each in trains] == [4, 3, 1, 0]
    assert [len(each) > 0 for each in trains] == [False, True, True, False]
    assert [float(trains[0].t_start), float(trains[0].t_stop)] == pytest.approx([0.0505, 1.5])
    rates = [elephant.statistics.mean_firing_rate(each).rescale(pq.Hz).item() for each in trains[1:3]]
    assert [0, *rates, 0] == pytest.approx(ns.analysis.rates(spikes) / Hz)
    cvs = [elephant.statistics.cv(elephant.statistics.isi(each).magnitude) for each in trains[1:3]]
    assert cvs == pytest.approx(ns.analysis.cv(spikes)[1:3])
    i, t, size = ns.data.read_spikes(trains)
    assert (sorted(zip(t / ms, i, strict=True)), size) == (sorted(zip(spikes.t / ms, spikes.i, strict=True)), 4)


def test_neo_s_signals_have_units_times_and_elements(recorded):
    v, g = ns.io.to_neo(recorded["state"])
    assert v.times.rescale(pq.ms).magnitude == pytest.approx(np.arange(60, 1500, 10))
    assert v.rescale(pq.mV).magnitude[:, 0] == pytest.approx(-63)
    assert g.rescale(pq.nS).magnitude == pytest.approx(recorded["state"].g_exc / nS)
    assert v.array_annotations["neuron"].tolist() == [3, 1]
    v[:] = 0 * pq.V
    assert recorded["state"].v.max() < 0 * mV

    w = ns.io.to_neo(recorded["a/b"])
    assert (w.rescale(pq.nS).item(), float(w.t_start), float(w.sampling_period)) == pytest.approx((5, 1, 1))
    assert (w.array_annotations["pre"].item(), w.array_annotations["post"].item()) == (2, 1)
    (segment,) = ns.io.to_neo(recorded).segments
    assert (len(segment.spiketrains), [each.name for each in segment.analogsignals]) == (4, ["v", "g_exc", "w"])


@pytest.mark.parametrize(
    ("unit", "theirs"),
    [
        ("1", pq.dimensionless),
        ("amp/metre**2", pq.A / pq.m**2),
        ("volt/second", pq.V / pq.s),
        ("mole/metre**3", pq.mol / pq.m**3),
        *{"ohm": pq.ohm, "farad": pq.F, "hertz": pq.Hz, "coulomb": pq.C, "kelvin": pq.K, "metre": pq.m}.items(),
    ],
)
def test_any_unit_reaches_neo(net, unit, theirs):
    recorder = net.record(net.neurons(1, ns.NeuronModel(f"x : {unit}")), "x")
    assert ns.io.to_neo(recorder).units.rescale(theirs).item() == pytest.approx(1)


def test_frames_keep_silent_neurons_and_read_back(recorded, tmp_path):
    spikes, state = recorded["spikes"], recorded["state"]
    frame = ns.io.to_pandas(spikes)
    assert frame["neuron"].value_counts(sort=False).tolist() == spikes.counts.tolist()
    assert (frame.attrs["start (s)"], frame.attrs["stop (s)"]) == pytest.approx((0.0505, 1.5))
    frame.to_csv(tmp_path / "spikes.csv")
    for again in (ns.data.read_spikes(frame), ns.data.read_spikes(tmp_path / "spikes.csv", size=4)):
        assert (again.size, again.t.magnitude.tolist()) == (4, spikes.t.magnitude.tolist())

    frame = ns.io.to_pandas(state)
    assert list(frame) == ["v[2] (V)", "v[0] (V)", "g_exc[2] (S)", "g_exc[0] (S)"]
    assert frame.index.to_numpy() == pytest.approx(np.arange(6, 150) / 100)
    signal = ns.data.read_signal(frame.iloc[:, :2], start=60 * ms)
    assert (signal.interval, signal.magnitudes.tolist()) == (0.01, state.v.magnitude.tolist())


def test_pynwb_validates_the_file_and_reads_it_back(recorded, tmp_path):
    path = ns.io.to_nwb(recorded, tmp_path / "a.nwb", lab="Rig 3")
    assert pynwb.validate(path=path) == []
    with pynwb.NWBHDF5IO(path) as io:
        file, spikes = io.read(), recorded["spikes"]
        assert (file.lab, file.experimenter, file.subject) == ("Rig 3", None, None)
        units = file.units.to_dataframe()
        assert (units["neuron"].tolist(), set(units["population"])) == ([4, 3, 1, 0], {"inputs"})
        for number, unit in units.iterrows():
            assert list(unit["spike_times"]) == spikes.t.magnitude[spikes.i == number].tolist()
            assert unit["obs_intervals"].tolist() == [pytest.approx([0.0505, 1.5])]
        v, w = file.acquisition["state.v"], file.acquisition["a_b.w"]
        assert (v.unit, w.unit, w.data[0, 0]) == ("volts", "siemens", pytest.approx(5e-9, abs=0))
        assert v.get_timestamps() == pytest.approx(np.arange(6, 150) / 100)
        assert np.array_equal(v.get_data_in_units(), recorded["state"].v.magnitude)
        assert file.acquisition["state elements"]["neuron"][:].tolist() == [3, 1]


def test_empty_recordings_keep_their_shape(empty, tmp_path):
    assert [len(each) for each in ns.io.to_neo(empty["spikes"])] == [0, 0]
    assert ns.io.to_neo(empty["state"]).shape == ns.io.to_pandas(empty["state"]).shape == (0, 2)
    assert ns.io.to_pandas(empty["spikes"])["neuron"].value_counts().tolist() == [0, 0]
    path = ns.io.to_nwb(empty, tmp_path / "a.nwb")
    assert pynwb.validate(path=path) == []
    with pynwb.NWBHDF5IO(path) as io:
        assert [len(each) for each in io.read().units.to_dataframe()["spike_times"]] == [0, 0]


def test_nwb_overwrites_only_when_asked_and_never_by_halves(empty, tmp_path, monkeypatch):
    (path := tmp_path / "a.nwb").write_text("earlier")
    with pytest.raises(ns.InputError, match="overwrite=True"):
        ns.io.to_nwb(empty, path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pynwb.NWBHDF5IO, "write", full_disk)
        with pytest.raises(ns.InputError, match="No space"):
            ns.io.to_nwb(empty, path, overwrite=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
    assert ns.io.to_nwb(empty, path, overwrite=True).read_bytes().startswith(b"\x89HDF")


def test_what_is_no_recording_is_refused(empty, tmp_path):
    for call, message in {
        lambda: ns.io.to_neo(empty["neurons"]): "expected a recorder",
        lambda: ns.io.to_neo(ns.Network()): "no recorder",
        lambda: ns.io.to_pandas(empty): "one recorder",
        lambda: ns.io.to_nwb(empty, tmp_path / "a.nwb", author="x"): "author",
        lambda: ns.io.to_nwb(empty, Path(__file__, "a.nwb")): "cannot write",
    }.items():
        with pytest.raises(ns.InputError, match=message):
            call()


def test_a_missing_library_is_named(empty, tmp_path, monkeypatch):
    for library, call in {"neo": ns.io.to_neo, "pynwb": lambda x: ns.io.to_nwb(x, tmp_path / "a.nwb")}.items():
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(ImportError, match=f"pip install {library}"):
            call(empty)
    assert isinstance(ns.io.to_pandas(empty["spikes"]), pd.DataFrame)

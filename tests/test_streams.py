"""Recordings that stream to disk."""

import copy
import shutil
import tracemalloc

import numpy as np
import pytest
import zoo
from test_saving import assert_same

import neurosim as ns
from neurosim.network import recorders
from neurosim.units import Hz, ms


def built(seed, folder=None, **options):
    net = ns.Network(seed=seed, **options)
    zoo.pair_stdp(net)
    net.step(3)
    net.record_spikes(net["poisson"][100:], to=folder and folder / "spikes", name="input")
    net.record(net["neurons"], ["v", "t"], every=0.2 * ms, to=folder and folder / "v", name="v")
    return net


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    monkeypatch.setattr(recorders, "_STREAMED_AT_ONCE", 5000)


@pytest.mark.parametrize("threads", [1, 2])
def test_they_equal_those_in_memory_and_numpy_opens_them(seed, tmp_path, threads):
    streamed, held = built(seed, tmp_path, threads=threads), built(seed)
    assert_same(streamed, held)
    for steps in (1, 0, 13, 7000, 2):
        for net in (streamed, held):
            net.step(steps)
        assert np.array_equal(np.load(tmp_path / "v/v.npy"), held["v"].v.magnitude)
        assert np.array_equal(np.load(tmp_path / "v/t.npy"), held["v"].t.magnitude)
        assert np.array_equal(np.load(tmp_path / "spikes/i.npy"), held["input"].i)
        assert np.array_equal(streamed["input"].take_counts(), held["input"].take_counts())
    assert len(held["input"]) > 10_000
    assert_same(streamed, held)
    assert streamed["v"].to_pandas().equals(held["v"].to_pandas())


def test_memory_does_not_grow_with_the_run(net, tmp_path):
    cells = net.poisson(200, rate=2000 * Hz)
    net.record_spikes(cells, to=tmp_path / "spikes")
    net.record(cells, "rate", to=tmp_path / "rate", indices=range(50))
    net.step(1)
    tracemalloc.start()
    net.run(500 * ms)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < min(net["spikes"].t.nbytes, net["recording"].rate.nbytes) / 2


def test_a_resumed_run_goes_on_in_the_same_files(seed, tmp_path):
    net, held = built(seed, tmp_path / "first"), built(seed)
    net.run(5 * ms, checkpoint=tmp_path / "first/run.h5")
    net.run(4 * ms)
    (tmp_path / "first").rename(tmp_path / "moved")
    net = ns.load(tmp_path / "moved/run.h5")
    held.run(5 * ms)
    assert_same(net, held)
    for each in (net, held):
        each.run(9 * ms)
    assert_same(net, held)
    assert sorted(each.name for each in (tmp_path / "moved").iterdir()) == ["run.h5", "spikes", "v"]


@pytest.mark.parametrize("how", ["loaded", "copied"])
def test_a_run_that_takes_another_course_overwrites_nothing(seed, tmp_path, how):
    net, held, other_held = built(seed, tmp_path), built(seed), built(seed)
    for each in (net, held, other_held):
        each.run(5 * ms)
    net.save(tmp_path / "run.h5")
    other = ns.load(tmp_path / "run.h5") if how == "loaded" else copy.deepcopy(net)
    for each in (net, held):
        each.run(5 * ms)
    for each in (other, other_held):
        each["poisson"].rate = 50 * Hz
    other_held.run(7 * ms)
    with pytest.warns(UserWarning, match="belongs to another run, so this one records to"):
        other.run(7 * ms)
    assert other["v"].folder == tmp_path / "v-2"
    assert len(np.load(tmp_path / "v/t.npy")) == len(net["v"])
    assert_same(net, held)
    assert_same(other, other_held)


def test_files_that_are_there_stay(seed, tmp_path):
    built(seed, tmp_path)
    with pytest.raises(ns.InputError, match="already holds files"):
        built(seed, tmp_path)


def test_variables_that_differ_only_in_case(net, tmp_path):
    recording = net.record(net.neurons(2, ns.NeuronModel("x : 1\nX : 1"), x=1, X=2), ["x", "X"], to=tmp_path)
    net.step(1)
    assert (recording.x.tolist(), recording.X.tolist()) == ([[1, 1]], [[2, 2]])
    assert len({each.name.lower() for each in tmp_path.glob("*.npy")}) == 3


@pytest.mark.parametrize("harm", ["removed", "replaced", "cut short"])
def test_a_checkpoint_names_the_recording_that_it_misses(seed, tmp_path, harm):
    built(seed, tmp_path).run(5 * ms, checkpoint=tmp_path / "run.h5")
    if harm == "cut short":
        (tmp_path / "v/v.npy").write_bytes((tmp_path / "v/v.npy").read_bytes()[:-8])
    else:
        shutil.rmtree(tmp_path / "v")
    if harm == "replaced":
        built(seed, tmp_path / "other").run(9 * ms)
        (tmp_path / "other/v").rename(tmp_path / "v")
    net = ns.load(tmp_path / "run.h5")
    for use in (lambda: net["v"].v, lambda: net.run(1 * ms)):
        with pytest.raises(ns.InputError, match=r"/v: (No such|the folder now holds|v.npy has lost).*del net\['v'\]"):
            use()
    del net["v"]
    held = built(seed)
    del held["v"]
    for each in (net, held):
        each.run(9 * ms - each.t)
    assert_same(net, held)


@pytest.mark.parametrize(("first", "second"), [([1.5], []), ([], [1.5]), ([1.5], [1.5, 1.7])])
def test_silence_is_a_record_too(net, tmp_path, first, second):
    source = net.spike_source(1, 0, [0.5] * ms)
    net.record_spikes(source, to=tmp_path / "spikes")
    net.run(1 * ms, checkpoint=tmp_path / "run.h5")
    source.set_spikes(0, first * ms)
    net.run(1 * ms)
    other = ns.load(tmp_path / "run.h5")
    other["spike_source"].set_spikes(0, second * ms)
    with pytest.warns(UserWarning, match="belongs to another run"):
        other.run(1 * ms)
    for folder, times in (("spikes", first), ("spikes-2", second)):
        assert np.load(tmp_path / folder / "t.npy") * 1e3 == pytest.approx([0.5, *times])


def test_a_recording_that_is_ended_keeps_what_it_has(net):
    cells = net.neurons(2, ns.NeuronModel("dx/dt = 1/ms : 1"))
    recording = net.record(cells, "x")
    net.step(3)
    del net[recording.name]
    net.step(1000)
    assert recording.x[:, 0] == pytest.approx([0, 0.1, 0.2])
    with pytest.raises(ns.InputError, match="only a recorder"):
        del net["neurons"]


def test_after_a_full_disk_the_run_goes_on_without_a_gap(seed, tmp_path, monkeypatch):
    net, held = built(seed, tmp_path), built(seed)
    write_header = np.lib.format.write_array_header_1_0

    def full(file, header):
        if len(header["shape"]) == 2:  # the times are written by now, and the values are not yet counted
            raise OSError(28, "No space left on device")
        write_header(file, header)

    with monkeypatch.context() as patch:
        patch.setattr(np.lib.format, "write_array_header_1_0", full)
        with pytest.raises(ns.InputError, match="No space left"):
            net.run(50 * ms)
    net.run(50.3 * ms - net.t)
    held.run(50 * ms)
    assert_same(net, held)

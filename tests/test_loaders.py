import pickle

import neo
import numpy as np
import pandas as pd
import pytest
import quantities as pq

import neurosim as ns
from neurosim.units import kHz, ms, mV, pA, second

SPIKES = "neuron,time (ms)\n2,30.5\n0,10\n0,1500.25\n2,10\n"
BARE = SPIKES.partition("\n")[2]
CURRENT = "time (ms),current (pA)\n0,10\n0.5,-2.5\n1,300\n"


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        if isinstance(content, np.ndarray):
            np.save(path := tmp_path / "data.npy", content)
        else:
            (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


ARRAY = np.loadtxt(BARE.splitlines(), delimiter=",")
SPIKE_FILES = {
    "clean": (SPIKES, {}),
    "unit given too": (SPIKES, {"unit": ms}),
    "unit given as text": (SPIKES.replace(" (ms)", ""), {"unit": "ms"}),
    "german": (SPIKES.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"), {}),
    "utf-16": (SPIKES.replace(",", "\t").encode("utf-16"), {}),
    "spaces": (SPIKES.replace(",", "  "), {}),
    "capitals": (SPIKES.upper(), {}),
    "square brackets": ("Cell ID,Spike time [ms]\n" + BARE, {}),
    "nest": (
        "# NEST version: 3.5\n# RecordingBackendASCII version: 2\nsender\ttime_ms\n" + BARE.replace(",", "\t"),
        {},
    ),
    "savetxt": ("# i t/ms\n" + "".join(f"{i:e} {t:e}\n" for i, t in ARRAY), {}),
    "row of units": ("Rig 2\n\nunit,t\n#,ms\n" + BARE, {}),
    "remarks": ("notes,time (s),neuron\nok; good,0.0305,2\n,0.01,0\nlate,1.50025,0\n,0.01,2\n", {}),
    "pandas' index": (pd.DataFrame(ARRAY, columns=["cell", "time (ms)"]).to_csv(), {}),
    "no header": (BARE, {"unit": ms, "columns": "neuron, time"}),
    "other names": ("a,b,c\n" + BARE.replace(",", ",7,"), {"unit": ms, "columns": ["neuron", "-", "time"]}),
    "samples": ("cluster,time\n2,610\n0,200\n0,30005\n2,200\n", {"unit": 1 / (20 * kHz)}),
    "a column each": ("a (ms),b (ms),c (s)\n1500.25,,0.01\n10,,0.0305\n", {"columns": "trains"}),
    "R": ('"","neuron","time..ms."\n"1",2,30.5\n"2",0,10\n"3",0,1500.25\n"4",2,10\n', {}),
    "MATLAB": ("neuron,time_ms_\n" + BARE, {}),
    "micro on Windows": ("cell,t (µs)\n2,30500\n0,10000\n0,1500250\n2,10000".encode("cp1252"), {}),
    "a neuron's area": ("area,cell,t_ms\nV1,2,30.5\nV2,0,10\nV2,0,1500.25\nV1,2,10\n", {}),
    "a row each": ("# Rig 2\n10 1500.25\n\n10 30.5\n", {"unit": ms, "columns": "rows"}),
    "a named row each": ("a;1500,25;10\nb;;\nc;10;30,5\n", {"unit": ms, "columns": "rows"}),
    "an array's rows": (np.array([[10, 1500.25], [np.nan, np.nan], [10, 30.5]]), {"unit": ms, "columns": "rows"}),
    "array": (ARRAY, {"unit": ms, "columns": "neuron time"}),
    "padded array": (np.array([[10, np.nan, 10], [1500.25, np.nan, 30.5]]), {"unit": ms, "columns": "trains"}),
    "records": (np.array([*map(tuple, ARRAY)], [("senders", ">i4"), ("times", "f4")]), {"unit": ms}),
}


@pytest.mark.parametrize("form", SPIKE_FILES)
def test_spikes_read_the_same_however_they_were_saved(file, form):
    content, options = SPIKE_FILES[form]
    i, t, size = ns.data.read_spikes(file(content), **options)
    assert (i.tolist(), size) == ([0, 2, 2, 0], 3)
    assert t / ms == pytest.approx([10, 10, 30.5, 1500.25], rel=1e-14)


def test_one_train_and_none(file):
    assert ns.data.read_spikes(file("3\n1\n2\n"), second).trains[0] / second == pytest.approx([1, 2, 3])
    assert ns.data.read_spikes(file(np.array([7.0])), ms).t / ms == pytest.approx([7])
    assert repr(ns.data.read_spikes(file("time (ms)\n"))) == "0 spikes of 1 neuron"


def test_empty_rows_within_a_train_and_trains_of_one_spike(file):
    assert ns.data.read_spikes(file("time (ms)\n\n2\n\n3\n")).t / ms == pytest.approx([2, 3])
    spikes = ns.data.read_spikes(file("10,20\n30\n40\n50\n"), ms, columns="rows")
    assert (spikes.i.tolist(), spikes.t / ms) == ([0, 0, 1, 2, 3], pytest.approx([10, 20, 30, 40, 50]))
    frame = pd.DataFrame([[10, np.nan], [5, 20]], ["a", "b"])
    spikes = ns.data.read_spikes(frame, ms, columns="rows")
    assert (spikes.i.tolist(), spikes.labels) == ([1, 0, 1], ["a", "b"])


@pytest.mark.parametrize(("separator", "index"), [(",", True), ("\t", False), (" ", False)])
def test_a_long_table_is_exact_and_a_fault_at_its_end_is_found(file, seed, separator, index):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"neuron": random.integers(9, size=20_000), "time_s": np.sort(random.random(20_000))})
    text = "Rig two\n\n" + frame.to_csv(sep=separator, index=index)
    spikes = ns.data.read_spikes(file(text))
    assert np.array_equal([spikes.i, spikes.t.magnitude], frame.T)
    for last, message in {
        "1.5,2": "not a neuron's",
        "1,2e": "plain number",
        "1": "missing",
        "1,2,3": "no name",
    }.items():
        with pytest.raises(ns.InputError, match=f"row 20004.*{message}"):
            ns.data.read_spikes(file(text + "20000," * index + last.replace(",", separator)))


def test_names_and_large_numbers_become_indices(file):
    named = ns.data.read_spikes(file("cell,t_s\n10a,1\n2b,2\n10a,3\n"), size=3)
    assert (named.i.tolist(), named.labels) == ([1, 0, 1], ["2b", "10a", None])
    assert pickle.loads(pickle.dumps(named)).labels == named.labels
    numbered = ns.data.read_spikes(file("unit,t_s\n950907205,1\n17,2\n"), renumber=True)
    assert (numbered.i.tolist(), numbered.labels, numbered.size) == ([1, 0], [17, 950907205], 2)


def test_start_moves_spikes_and_signals_alike(file):
    spikes = ns.data.read_spikes(file("time (s)\n0.1\n0.3\n0.5\n"), start=3 * (100 * ms))
    assert spikes.t / ms == pytest.approx([0, 200])
    signal = ns.data.read_signal(file("time (s),I (pA)\n0.2,1\n0.3,2\n0.4,3\n"), start=3 * (100 * ms))
    assert signal.magnitudes == pytest.approx([2e-12, 3e-12], abs=0)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time\n1\n2", {}, "unit is not stated"),
        ("time (h)\n1\n2", {}, "unit is not stated"),
        (np.arange(3.0), {}, "unit is not stated"),
        (SPIKES, {"unit": second}, "counts in units of 1 ms, but unit is 1 s"),
        ("time\n1\n2", {"unit": 1}, "bare number"),
        ("time\n1\n2", {"unit": -ms}, "positive"),
        ("time (mV)\n1\n2", {}, "expected a value in second"),
        ("cell,time (s)\n#,ms\n1,2", {}, "another unit, ms"),
        (BARE, {"unit": ms}, "2 without names.*columns="),
        (BARE, {"unit": ms, "columns": "time"}, "each of the 2 columns"),
        ("neuron\n1\n2", {"unit": ms}, "only column is called 'neuron'"),
        ("clu,time (s)\n1,2\n3,4", {}, "'clu'.* may tell neurons"),
        ("trial,cell,time (s)\n1,2,3\n2,2,4", {}, "'trial'.* may tell trials"),
        ("channel,unit,time (s)\n1,2,3\n2,2,4", {}, "at most one of neurons"),
        ("time,unit\n1,ms\n2,s", {"unit": ms}, "'ms' is no neuron"),
        ("cell,time (s)\n1.5,2", {}, "row 2, column 1 .*'1.5' is not a neuron's number"),
        ("cell,time (s)\n1,1\n-1,2", {}, "row 3.*'-1'"),
        ("cell,time (s)\nx,1\n1,2", {}, "row 2.*'x' is not a plain number"),
        ("cell,time (s)\n1000000000,2", {}, "renumber=True"),
        ("cell,time (s)\nab,1\nAB,2", {}, "row 3.*may be one neuron"),
        ("cell,time (s)\nab,1\nTotal,1", {}, "'Total' is no neuron"),
        ("cell,time (s)\nä,1\nö,2".encode("cp1252"), {}, "UTF-8"),
        ("cell,time (s)\nab,\ncd,2\nef,3", {"columns": "neuron time"}, "row 2.*missing"),
        ("time (s)\nabout 1\n2\n3", {"columns": "time", "unit": second}, "'about 1'"),
        ("time (s)\n2\n3\n\n1\n4", {}, "start again after the empty row 4"),
        ("ISI (ms)\n2\n3", {}, "only column.*columns='time'"),
        ("tetrode,cluster,time (s)\n1,1,5\n2,1,6", {}, "'tetrode'.* differs within a neuron"),
        ("0,1\n3,300\n4,600", {"unit": ms, "columns": "neuron time"}, "header or a sample"),
        ("t_s\n1\n2\ncell,t_s\n1,2\n2,3\n3,4", {}, "numbers above the header, row 4"),
        ("# neuron id spike time\n1 10\n2 20", {"unit": ms}, "4 words for 2 columns"),
        ("10,11\n20,0", {"unit": ms, "columns": "trains"}, "column 2 ends in 0"),
        ("10,11\n20\n30\n40", {"unit": ms, "columns": "trains"}, "decimal marks or separators"),
        ("10,,12\n20,,", {"unit": ms, "columns": "trains"}, "column 2 is empty"),
        ("10 11 12\n20    22", {"unit": ms, "columns": "trains"}, "pad them with NaN"),
        ("1,2,3\n10,11,12", {"unit": ms, "columns": "trains"}, "neurons' numbers"),
        ("1,10,20\n2,11", {"unit": ms, "columns": "rows"}, "neurons' numbers"),
        ("10,20\n11,12,x", {"unit": ms, "columns": "rows"}, "row 2, column 3: 'x'"),
        ("cell;time (s)\n1;1.234\n2;2.500", {}, "decimals or thousands"),
        ("a,b\n1,2\n,3\n4,5", {"unit": ms, "columns": "trains"}, "row 3.*inside the train"),
        (np.array([1, np.nan]), {"unit": ms}, "row 1.*missing"),
        (np.ones((2, 2, 2)), {"unit": ms}, "shape"),
        (np.array([True]), {"unit": ms}, "real numbers"),
        (SPIKES, {"size": 2}, "size must be a whole number from 3"),
    ],
)
def test_doubtful_spikes_are_refused_with_the_cause(file, content, options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.data.read_spikes(file(content), **options)


SIGNAL_FILES = {
    "clean": (CURRENT, {}),
    "unsorted, with remarks": ("I_nA;t in s;note\n0,3;0,001;ok\n0,01;0;\n-0,0025;0,0005;\n", {}),
    "row of units": ("t,I\nµs,nA\n0,0.01\n500,-0.0025\n1000,0.3\n", {}),
    "values alone": ("10\n-2.5\n300\n", {"unit": pA, "dt": 0.5 * ms}),
    "no header": (CURRENT.partition("\n")[2], {"unit": "pA", "time_unit": "ms", "columns": "time, value"}),
    "one of two": ("t_ms,V (mV),I (pA)\n0,1,10\n0.5,1,-2.5\n1,1,300\n", {"columns": "time - value"}),
    "a row": ("10,-2.5,300\n", {"unit": pA, "dt": 0.5 * ms, "columns": "rows"}),
    "an array's row": (np.array([[10, -2.5, 300]]), {"unit": pA, "dt": 0.5 * ms, "columns": "rows"}),
    "array": (np.array([10, -2.5, 300], "f4"), {"unit": pA, "dt": 0.5 * ms}),
}


@pytest.mark.parametrize("form", SIGNAL_FILES)
def test_a_current_reads_the_same_however_it_was_saved(file, form):
    content, options = SIGNAL_FILES[form]
    signal = ns.data.read_signal(file(content), **options)
    assert (signal.interval, str(signal.dimension)) == (0.0005, "amp")
    assert signal.magnitudes * 1e12 == pytest.approx([10, -2.5, 300], rel=1e-14)


def test_clampfit_s_sweeps_and_unnamed_traces(file):
    head = 'ATF\t1.0\n2\t3\n"YTop=200,200"\n"Signals="\t"IN 0"\t"IN 0"\n"Time (s)"\t"Trace #1 (pA)"\t"Trace #2 (pA)"\n'
    sweeps = ns.data.read_signal(file(head + "0\t1.5\t2\n1e-4\t2.5\t3\n", "cell.atf"))
    traces = ns.data.read_signal(file("1.5,2\n2.5,3\n"), pA, dt=0.1 * ms, columns="traces")
    for each in (sweeps, traces):
        assert [*each.magnitudes.ravel() * 1e12, each.interval] == pytest.approx([1.5, 2, 2.5, 3, 1e-4])


def test_a_start_between_two_rows_does_not_move_the_signal(file):
    signal = ns.data.read_signal(file("time (ms),x\n0,0\n100,1\n200,0\n"), 1, start=40 * ms)
    edges = np.flatnonzero(np.diff(signal.magnitudes, append=9)) + 1
    assert edges * signal.interval == pytest.approx([0.06, 0.16, 0.26])


def test_rounded_times_are_even_and_others_hold_their_values(file):
    rows = "".join(f"{k / 30:.3f},{k}\n" for k in range(3001))
    assert ns.data.read_signal(file("t (ms),x\n" + rows), 1).interval == pytest.approx(1 / 30_000)
    held = ns.data.read_signal(file("t (ms),a,b\n0,1,5\n3,2,6\n4,0,7\n"), 1, dt=ms)
    assert held.magnitudes.T.tolist() == [[1, 1, 1, 2, 0], [5, 5, 5, 6, 7]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("t (s),I_Na\n0,1\n1,2", {}, "unit is not stated"),
        ("t (s),cell A\n0,1\n1,2", {}, "unit is not stated"),
        ("t,I (pA)\n0,1\n1,2", {}, "time_unit="),
        ("I (pA)\n1\n2", {}, "dt="),
        (CURRENT, {"unit": mV}, "but unit is 1 mV"),
        ("t (s),I (pA),V (mV)\n0,1,2\n1,2,3", {}, "same kind of unit"),
        ("t (s),gain,I (pA)\n0,1,2\n1,1,3", {"unit": pA}, "same kind of unit"),
        ("x,y\n0,5\n1,3\n2,4", {"unit": pA, "dt": ms}, "may hold times"),
        ("10,5\n20,25\n5,75", {"unit": pA, "dt": ms}, "no names.*decimal marks"),
        (np.array([[3.0, 1, 2]]), {"unit": pA, "dt": ms}, "columns='rows'"),
        ("t (s),sweep,I\n0,1,2\n1,1,3", {"unit": pA}, "'sweep'.* no trace"),
        ("I\n\n1\n2", {"unit": pA, "dt": ms}, "row 2 is empty"),
        ("t..ms.,I..nA.\n0,1\n1,2", {"unit": pA}, "units of 1 nA"),
        ("t (ms),I (µA)\n0,1\n1,2".encode("cp1252"), {"unit": pA}, "but unit is 1 pA"),
        ("t (ms),I (pA)\n20,1\n120,2", {}, "starts at 20 ms"),
        ("t (ms),I (pA)\n0,1\n1,2\n2,2\n4,3", {}, "uneven: row 5 comes 2 ms after"),
        ("t (ms),I (pA)\n0,1\n1,2\n0,3", {}, "row 2 and row 4 have one time"),
        ("t (s),I (pA)\n5,1\n6,2", {}, "starts at 5 s.*start="),
        ("t (s),I (pA)\n5,1\n6,2", {"start": 0 * ms}, "start must lie within"),
        (CURRENT, {"dt": 1 * ms}, "fall into one step"),
        ("t (s),I (pA)\n0,1\n1e9,2", {"dt": ms}, "may have 1,000,000,000"),
    ],
)
def test_a_doubtful_signal_is_refused_with_the_cause(file, content, options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.data.read_signal(file(content), **options)


def test_neo_s_objects_bring_their_units():
    late = neo.SpikeTrain(np.array([3_600_001, 2], "f4"), units="ms", t_stop=4e6, name="a")
    block, segment = neo.Block(), neo.Segment()
    block.segments.append(segment)
    segment.spiketrains.extend([late, neo.SpikeTrain([] * pq.s, 1 * pq.s)])
    segment.analogsignals.append(neo.AnalogSignal([1, 2] * pq.nA, sampling_rate=2 * pq.kHz))
    for source in (block, segment, segment.spiketrains, list(segment.spiketrains)):
        spikes = ns.data.read_spikes(source)
        assert (spikes.size, spikes.labels) == (2, ["a", 1])
        assert spikes.t / ms == pytest.approx([2, 3_600_001], rel=1e-14)
    signal = ns.data.read_signal(block)
    assert [*signal.magnitudes * 1e9, signal.interval] == pytest.approx([1, 2, 0.0005])
    uneven = neo.IrregularlySampledSignal([0, 2, 3] * pq.ms, [1, 2, 3] * pq.V)
    assert ns.data.read_signal(uneven, dt=ms).magnitudes.tolist() == [1, 1, 2, 3]

    for call, message in {
        lambda: ns.data.read_spikes(late, ms): "their own units",
        lambda: ns.data.read_spikes(np.ones(3)): "expected a file",
        lambda: ns.data.read_spikes(segment.analogsignals[0]): "second",
        lambda: ns.data.read_signal(late): "one of Neo's signals",
        lambda: ns.data.read_spikes(neo.Block()): "0 segments",
    }.items():
        with pytest.raises(ns.InputError, match=message):
            call()


def test_what_was_read_goes_straight_into_a_network_and_a_rule(file, net):
    spikes, current = ns.data.read_spikes(file(SPIKES)), ns.data.read_signal(file(CURRENT))
    source = net.spike_source(spikes)
    cell = net.neurons(1, ns.NeuronModel("dq/dt = I : coulomb", parameters={"I": 0 * pA}), I=current)
    fired = net.record_spikes(source)
    net.run(40 * ms)
    assert cell.q / (pA * ms) == pytest.approx([0.5 * 10 - 0.5 * 2.5 + 39 * 300])
    source.set_spikes(ns.data.read_spikes(file("i,t (ms)\n1,45")))
    net.run(10 * ms)
    assert (fired.i.tolist(), fired.t / ms) == ([0, 2, 2, 1], pytest.approx([10, 10, 30.5, 45]))
    assert ns.analysis.rates(spikes, stop=2 * second) * second == pytest.approx([1, 0, 1])

    changes = ns.apply_rule("stdp_pair", spikes, ns.data.read_spikes(file("20\n"), ms))
    up = 0.005 * np.exp(-10 / 20)
    assert changes == pytest.approx([up, 0, up - 0.00525 * np.exp(-10.5 / 20)])


@pytest.mark.parametrize(
    ("times", "message"),
    [("0.0\n0.04", "0.04 ms later.*smaller dt"), ("7.04\n7", "7 ms.*smaller dt"), ("7\n7", "duplicate")],
)
@pytest.mark.parametrize(
    "use",
    [
        lambda spikes, path: ns.Network().spike_source(spikes),
        lambda spikes, path: ns.Network().spike_source(1).set_spikes(spikes),
        lambda spikes, path: ns.apply_rule("stdp_pair", spikes, [20] * ms, repeats=2),
        lambda spikes, path: ns.apply_rule("stdp_pair", [20] * ms, spikes),
        lambda spikes, path: ns.apply_rule("stdp_pair", [20] * ms, spikes, neuron="lif"),
        lambda spikes, path: ns.run_protocol("replay", pre=str(path), pre_unit="ms"),
    ],
)
def test_two_spikes_in_one_step_are_never_merged(file, use, times, message):
    spikes = ns.data.read_spikes(path := file(times), ms)
    assert len(spikes.t) == 2
    with pytest.raises(ns.InputError, match=f"fires twice.*{message}"):
        use(spikes, path)

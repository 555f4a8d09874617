"""Files that are huge, damaged or lying get an input error, and nothing worse."""

import contextlib
import io
import random
import tracemalloc

import numpy as np
import pytest

import neurosim as ns
from neurosim.slices.table import read_experiments
from neurosim.units import ms, pA

READERS = [
    ns.data.read_samples,
    ns.data.read_spikes,
    lambda path: ns.data.read_spikes(path, ms, columns="trains"),
    lambda path: ns.data.read_spikes(path, ms, columns="neuron time", renumber=True),
    ns.data.read_signal,
    lambda path: ns.data.read_signal(path, pA, dt=ms),
    read_experiments,
]


def header(shape, kind="<f8"):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": kind, "fortran_order": False, "shape": shape})
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "size", "message"),
    [
        ("a.csv", lambda: b"1\n", 501 * 10**6, "may have 500 MB"),
        ("a.csv", lambda: b"1," * 200_000, None, "100,000 columns"),
        ("a.csv", lambda: b"1 " * 200_000, None, "100,000 columns"),
        ("a.csv", lambda: b"," * 50_000 + b"\n1,2" * 5000, None, "100,000,000 cells"),
        ("a.npy", lambda: header((10**12,)), None, "promises more"),
        ("a.npy", lambda: header((2**62, 2**62)), None, "not an array"),
        ("a.npy", lambda: header((-1,)), None, "not an array"),
        ("a.npy", lambda: header((10**12, 0)), None, "may have 1,000,000,000"),
        ("a.npy", lambda: header((1,)) + bytes(16), None, "more than its header"),
    ],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(tmp_path, name, content, size, message):
    with (tmp_path / name).open("wb") as file:
        file.write(content())
        file.truncate(size)
    tracemalloc.start()
    try:
        for read in READERS:
            with pytest.raises(ns.InputError, match=message):
                read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_an_array_is_never_unpickled(tmp_path):
    class Marking:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(tmp_path / "a.npy", np.array([Marking()]))
    for read in READERS:
        with pytest.raises(ns.InputError, match="not an array of numbers"):
            read(tmp_path / "a.npy")
    assert not (tmp_path / "ran").exists()


FILES = [
    ("a.csv", b"neuron,time (ms)\n0,1.5\n1,2\n0,30\n"),
    ("a.csv", b"Rig\n\ncell;t\n;s\na;1,5\nb;2\n"),
    ("a.csv", b"t_ms\tI (pA)\n0\t1\n1\t-2e1\n2\t3\n"),
    ("a.csv", b"# a b\n1 2\n3 4\n"),
    ("a.csv", b"time (s)\n1\n2\n"),
    ("a.csv", b"stimulus,lag (ms),repetitions,change,error\npairs,10,2,0.1,0.1\ntetanus,,1,0,1\n"),
    ("a.npy", header((3, 2)) + np.arange(6.0).tobytes()),
    ("a.npy", header((2,), [("i", "<i4"), ("t_ms", "<f4")]) + bytes(16)),
]
PIECES = [*(bytes([each]) for each in b",;\t \n\r\"'#-.e09()[]\0\xff"), b"nan", b"1e308", b"\xff\xfe", b"ms", b"", b"O"]


def damaged(rng, content):
    for _ in range(rng.randint(1, 4)):
        place = rng.randrange(len(content) + 1)
        piece = rng.choice([*PIECES, content[rng.randrange(place + 1) : place]])
        content = content[:place] + piece + content[place + rng.choice([0, 1, 1, len(piece), 5, 100]) :]
    return content


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_file_gives_numbers_or_an_input_error(tmp_path, seed):
    rng, results = random.Random(seed), 0
    for name, content in rng.choices(FILES, k=200):
        (tmp_path / name).write_bytes(damaged(rng, content))
        for read in READERS:
            with contextlib.suppress(ns.InputError):
                found = read(tmp_path / name)
                results += 1
                if isinstance(found, ns.data.Spikes):
                    assert np.isfinite(found.t).all()
                    assert (found.t[1:] >= found.t[:-1]).all()
                    assert ((found.i >= 0) & (found.i < found.size)).all()
    assert results


def test_any_spikes_come_back_exactly_from_any_style_of_table(tmp_path, seed):
    rng, choose = np.random.default_rng(seed), random.Random(seed).choice
    for _ in range(60):
        count = rng.integers(1, 30)
        spikes = list(zip((rng.random(count) * 1000).tolist(), rng.integers(9, size=count).tolist(), strict=True))
        separator, mark = choose([",.", ";,", ";.", "\t.", "\t,", " .", "|."])
        quote, order = choose(["", '"']), choose([1, -1])
        rows = [("time_s", "cell"), *((repr(t).replace(".", mark), i) for t, i in spikes)]
        lines = [separator.join(f"{quote}{each}{quote}" for each in row[::order]) for row in rows]
        text = choose(["\n", "\r\n", "\r"]).join([*choose([[], ["Recording", ""]]), *lines, *choose([[], [""]])])
        (tmp_path / "a.csv").write_bytes(text.encode(choose(["utf-8", "utf-8-sig", "utf-16"])))
        i, t, _ = ns.data.read_spikes(tmp_path / "a.csv")
        assert list(zip(t.magnitude, i, strict=True)) == sorted(spikes), text

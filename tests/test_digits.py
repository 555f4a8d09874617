"""MNIST's files as people have them, and the network that learns from them."""

import gzip
import struct
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from neurosim.protocols import stdp_digits
from sklearn.datasets import load_digits

import neurosim as ns
from neurosim.units import Hz, ms, mV


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def images(seed):
    images = np.random.default_rng(seed).integers(0, 256, (12, 5, 5), np.uint8)
    images[:, 0, 0] = images[:, -1, -1] = 0
    return images


@pytest.fixture
def labels():
    return np.arange(12, dtype=np.uint8) % 10


@pytest.fixture
def files(images, labels):
    return {
        "train-images-idx3-ubyte": idx(images[:8]),
        "train-labels-idx1-ubyte": idx(labels[:8]),
        "t10k-images-idx3-ubyte": idx(images[8:]),
        "t10k-labels-idx1-ubyte": idx(labels[8:]),
    }


LAYOUTS = {
    "unpacked": lambda name, data: {name: data},
    "as downloaded": lambda name, data: {f"{name}.gz": gzip.compress(data)},
    "unpacked by a browser": lambda name, data: {f"{name}.gz": data},
    "unpacked on Windows": lambda name, data: {name.replace("-idx", ".idx"): data},
    "downloaded twice": lambda name, data: {f"{name}.gz": gzip.compress(data), f"{name} (1).gz": gzip.compress(data)},
    "torchvision": lambda name, data: {f"MNIST/raw/{name}": data, f"MNIST/raw/{name}.gz": gzip.compress(data)},
    "Kaggle": lambda name, data: {f"{name}/{name}": data, name.replace("-idx", ".idx"): data},
    "from a Mac": lambda name, data: {name: data, f"._{name}": b"\0\5\26\7", ".DS_Store": b""},
    "renamed": lambda name, data: {f"Fashion_{name.replace('t10k', 'test').replace('-', '_').upper()}": data},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_of_idx_files(tmp_path, files, images, labels, layout):
    for name, data in files.items():
        write(tmp_path, LAYOUTS[layout](name, data))
    np.testing.assert_equal(tuple(ns.data.mnist(tmp_path)), (images, labels, np.arange(12) >= 8))


def test_a_file_of_images_finds_its_labels_or_is_given_them(tmp_path, files, images, labels):
    write(tmp_path, files | {"x": idx(images[:, :4]), "y": gzip.compress(idx(labels))})
    np.testing.assert_equal(tuple(ns.data.mnist(tmp_path / "t10k-images-idx3-ubyte")), (images[8:], labels[8:], True))
    np.testing.assert_equal(tuple(ns.data.mnist(tmp_path / "x", tmp_path / "y")), (images[:, :4], labels, False))
    with pytest.raises(ns.InputError, match="give labels="):
        ns.data.mnist(tmp_path / "x")
    with pytest.raises(ns.InputError, match="it holds labels, where images are expected"):
        ns.data.mnist(tmp_path / "y", tmp_path / "x")


@pytest.mark.parametrize("place", [0, 25])
@pytest.mark.parametrize(
    "options",
    [
        {"header": False, "compression": "gzip"},
        {"header": False, "sep": " ", "float_format": "%.18e"},
        {"header": list(map(str, range(26)))},
        {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16", "quoting": 1},
    ],
)
def test_csv_with_the_label_at_either_end(tmp_path, images, labels, place, options):
    table = pd.DataFrame(images.reshape(12, -1).astype(float)).add_prefix("pixel")
    table.insert(place, "label", labels)
    table.to_csv(tmp_path / "mnist_5k.csv", index=False, **options)
    for path in (tmp_path, tmp_path / "mnist_5k.csv"):
        np.testing.assert_equal(tuple(ns.data.mnist(path)), (images, labels, False))


def test_a_header_tells_the_label_from_ink_in_the_corner(tmp_path):
    write(tmp_path, {"mnist_train.csv": b"Set 1\n\nlabel,1x1,1x2,2x1,2x2\n" + b"3,1,2,3,4\n" * 2})
    found = ns.data.mnist(write(tmp_path, {"mnist_test.csv": b"0,1,2,3,Class\n" + b"5,6,7,8,9\n" * 2}))
    np.testing.assert_equal([each[1:3] for each in found], [[[[1, 2], [3, 4]], [[5, 6], [7, 8]]], [3, 9], [0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,1,2,3,4\n" * 2, "the label could be in the first column or the last"),
        ("0,1,1,0\n" * 2, "4 numbers, which is no square image and a label"),
        ("0,1,1,0,7\n\n0,1,1", "row 3 has 3 numbers, but row 1 has 5"),
        ("0,1,1,0,7\n0,1,1,0,\n", "row 2 has 4 numbers"),
        ("0,1,1,0,7\n0,1,,0,7\n", "row 2: .*column 3"),
        ("0,1,1,0,7\n0,1,1,0,seven\n", "row 2: .*'seven'"),
        ("0,NA,1,0,7\n0,1,1,0,7\n", "row 1: .*'NA'"),
        ("0,0.5,1,0,7\n" * 2, "row 1, column 2: 0.5 is no whole number from 0 to 255"),
        ("0,1,1,0,7\n0,256,1,0,7\n", "row 2, column 2: 256"),
        ("0,1,1,0,7\n0,1,nan,0,7\n", "row 2, column 3: nan"),
        ("label,p1,p10,p11,p2\n" + "7,0,1,1,0\n" * 2, "pixels are not in counting order"),
        ("label,pixel\n", "fewer than two rows of numbers"),
    ],
)
def test_bad_csv(tmp_path, text, message):
    with pytest.raises(ns.InputError, match=f"digits.csv: .*{message}"):
        ns.data.mnist(write(tmp_path, {"digits.csv": text.encode()}) / "digits.csv")


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("train-images-idx3-ubyte", lambda data: data[:-1], "promises 8 × 5 × 5 bytes, but it is cut short at 199"),
        ("train-images-idx3-ubyte", lambda data: data + b"\0", "but more follow"),
        ("train-images-idx3-ubyte", lambda data: data[:9], "cut short within its header"),
        ("train-images-idx3-ubyte", lambda data: b"", "cut short within its header"),
        ("train-images-idx3-ubyte", lambda data: gzip.compress(data)[:-3], "gzip stream is cut short"),
        ("train-images-idx3-ubyte", lambda data: b"<!DOCTYPE html>403 Forbidden", "begins with b'<!DO'"),
        ("train-images-idx3-ubyte", lambda data: data[:4] + b"\xff" * 12, "promises 4294967295 × 4294967295 ×"),
        ("train-images-idx3-ubyte", lambda data: data[:4] + bytes(12), "promises 0 × 0 × 0"),
        ("t10k-labels-idx1-ubyte", lambda data: idx(np.zeros(5, np.uint8)), "4 images, but t10k-labels.* has 5 labels"),
        ("t10k-images-idx3-ubyte", lambda data: idx(np.zeros((4, 3, 3), np.uint8)), r"but test images \(3, 3\)"),
    ],
)
def test_bad_idx(tmp_path, files, name, spoil, message):
    with pytest.raises(ns.InputError, match=message):
        ns.data.mnist(write(tmp_path, files | {name: spoil(files[name])}))


def test_folders_with_too_little_or_too_much(tmp_path, files, images):
    with pytest.raises(ns.InputError, match="holds no file named like"):
        ns.data.mnist(tmp_path)
    with pytest.raises(ns.InputError, match="train-images-idx3-ubyte has no file of labels"):
        ns.data.mnist(write(tmp_path, {"train-images-idx3-ubyte": files["train-images-idx3-ubyte"]}))
    with pytest.raises(ns.InputError, match=r"train-images-idx3-ubyte and fashion.train-images-idx3-ubyte differ"):
        ns.data.mnist(write(tmp_path, files | {"fashion/train-images-idx3-ubyte": idx(images[4:])}))


def test_no_more_is_unpacked_than_the_header_promises(tmp_path, files):
    files["train-images-idx3-ubyte"] = gzip.compress(files["train-images-idx3-ubyte"] + bytes(2**24), 1)
    write(tmp_path, files)
    tracemalloc.start()
    with pytest.raises(ns.InputError, match="more follow"):
        ns.data.mnist(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", ["images-idx3-ubyte", "labels-idx1-ubyte", "mnist.csv"])
def test_damage_gives_an_input_error_or_arrays_that_fit(tmp_path, seed, images, labels, name, packed):
    rng, rows = np.random.default_rng(seed), np.column_stack([images.reshape(12, -1), labels])
    clean = {"images-idx3-ubyte": idx(images), "labels-idx1-ubyte": idx(labels)}
    if name not in clean:
        clean = {name: "\n".join(",".join(map(str, row)) for row in rows).encode()}
    original, refused = gzip.compress(clean[name]) if packed else clean[name], 0
    for _ in range(150):
        start = rng.integers(rng.choice([16, len(original)]))
        damaged = original[:start] + rng.bytes(rng.integers(4)) + original[start + rng.choice([0, 1, 2, 9999]) :]
        try:
            found = ns.data.mnist(write(tmp_path, clean | {name: damaged}))
        except ns.InputError:
            refused += 1
            continue
        assert (found.images.shape[1:], len(found.labels)) == ((5, 5), len(found.images))
        if packed:  # its checksum lets no change through
            np.testing.assert_equal(found[:2], (images, labels))
    assert refused > 50


@pytest.fixture
def digits_as_idx(tmp_path):
    def saved(test_images, test_labels):
        digits = load_digits()
        parts = {"train": (digits.images[:300], digits.target[:300]), "t10k": (test_images, test_labels)}
        for part, (images, labels) in parts.items():
            write(tmp_path, {f"{part}-images-idx3-ubyte": idx((15 * images).astype(np.uint8))})
            write(tmp_path, {f"{part}-labels-idx1-ubyte": idx(labels.astype(np.uint8))})
        return str(tmp_path)

    return saved


@pytest.mark.parametrize("validation", [False, True])
def test_nothing_is_learned_or_labelled_from_test_images(seed, digits_as_idx, validation):
    digits, options = load_digits(), {"seed": seed, "cells": 20, "showings": 300, "validation": validation}
    first, second = (
        ns.run_protocol("stdp_digits", mnist=digits_as_idx(*test), **options)
        for test in [(digits.images[-50:], digits.target[-50:]), (digits.images[-80:].mT, digits.target[:80])]
    )
    for key in ["stdp_fields", "stdp_assigned", "frozen_assigned", *(["stdp_guesses"] if validation else [])]:
        np.testing.assert_array_equal(first.data[key], second.data[key])
    assert (second.results["held_out_images"] == 80) != validation
    assert second.figure().axes


def test_validation_images_come_from_the_training_part():
    training, test = stdp_digits.images(stdp_digits.Parameters())
    fewer, validation = stdp_digits.images(stdp_digits.Parameters(validation=True))
    assert len(training.ink) + len(test.ink) == 1797
    assert len(fewer.ink) + len(validation.ink) == len(training.ink)
    cosines = np.einsum("ijk,ljk", validation.ink, test.ink) / np.prod(
        [np.linalg.norm(x.ink[0]) for x in (fewer, test)]
    )
    assert cosines.max() < 0.9999


def test_the_label_is_that_of_the_highest_mean_and_silence_has_none():
    counts = np.array([[2, 2, 3, 0], [0, 0, 0, 9], [0, 0, 0, 0], [5, 2, 3, 9]])
    assert list(stdp_digits.best_label(counts, np.array([7, 7, 4, -1]))) == [4, -1, -1, 7]


def test_the_network_agrees_with_brian2_across_images(seed):
    net = stdp_digits.network(stdp_digits.Parameters(cells=20, showings=3), seed)
    net.run(200 * ms)
    report = ns.validate(net, 300 * ms)
    assert report.ok, report
    assert "excitatory: 0 spikes" not in str(report)


def test_a_volley_of_inhibition_does_not_make_a_cell_fire():
    net = ns.Network(dt=0.5 * ms)
    cell = net.neurons(1, "lif_diehl_cook", g_inh=400 * 17)
    spikes, trace = net.record_spikes(cell), net.record(cell, "v")
    net.run(20 * ms)
    assert len(spikes) == 0
    assert trace.v.min() / mV == pytest.approx(-100, abs=0.2)


def test_the_rule_is_the_minimal_nearest_spike_triplet_rule(net):
    pre, post = net.poisson(20, rate=40 * Hz), net.poisson(5, rate=40 * Hz)
    own = net.connect(pre, post, "stdp_diehl_cook", w=0.5)
    times = {"tau_plus": 20 * ms, "tau_minus": 20 * ms, "tau_y": 40 * ms}
    general = net.connect(pre, post, "stdp_triplet", w=0.5, a3_plus=0.01, a2_minus=1e-4, nearest=True, **times)
    net.run(1000 * ms)
    assert own.w.min() > 0.5
    np.testing.assert_allclose(own.w, general.w, rtol=1e-12)

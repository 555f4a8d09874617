"""Saved networks that are damaged, foreign, newer or forged."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import zoo

import neurosim as ns
from neurosim.io import hdf5
from neurosim.units import ms


@pytest.fixture
def path(net, tmp_path):
    zoo.given_input(net)
    net.run(3 * ms)
    net.save(tmp_path / "net.h5")
    return tmp_path / "net.h5"


def test_damage_anywhere_is_found_or_does_no_harm(net, path, seed):
    rng, whole, expected, found = np.random.default_rng(seed), path.read_bytes(), zoo.everything(net), 0
    for trial in range(90):
        content, place = bytearray(whole), rng.integers(len(whole) if trial % 2 else 20_000)
        if trial % 3 == 0:
            content[place] ^= 1 << rng.integers(8)
        elif trial % 3 == 1:
            content[place : place + 512] = bytes(512)
        else:
            del content[place:]
        path.write_bytes(content)
        try:
            np.testing.assert_equal(zoo.everything(ns.load(path)), expected)
        except ns.InputError as error:
            found += "damaged" in str(error)
    assert found > 60


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.unlink(), "there is no such file"),
        (lambda path: path.write_bytes(b""), "no HDF5 file"),
        (lambda path: path.write_bytes(pickle.dumps(ns.Network())), "no HDF5 file"),
        (lambda path: h5py.File(path, "w").close(), "an HDF5 file of another kind"),
        (lambda path: (path.unlink(), path.mkdir()), "it is no file"),
    ],
)
def test_other_files(path, make, message):
    make(path)
    with pytest.raises(ns.InputError, match=message):
        ns.load(path)


def test_a_newer_format(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format"] = hdf5.FORMAT + 1
    with pytest.raises(ns.InputError, match=r"has format \d, from neurosim .*upgrade neurosim"):
        ns.load(path)


@pytest.mark.parametrize("kind", ["link", "outside", "huge", "compressed", "long description"])
def test_datasets_that_reach_outside_or_would_fill_the_memory(path, kind):
    name = "contents" if kind == "long description" else "state/objects/neurons/variables/v/values"
    with h5py.File(path, "r+") as file:
        values = file.pop(name)[...]
        if kind == "link":
            file[name] = h5py.ExternalLink("other.h5", "/")
        elif kind == "outside":
            file.create_dataset(name, values.shape, values.dtype, external=[("secret", 0, values.nbytes)])
        elif kind == "compressed":
            file.create_dataset(name, data=values, compression="gzip")
        else:
            file.create_dataset(name, (2**40,), np.uint8)
    with pytest.raises(ns.InputError, match=r"damaged: .*(is a link|no plain array|larger than it can be)"):
        ns.load(path)


@pytest.mark.parametrize("key", ["equations", "threshold", "reset", "method"])
def test_text_is_never_run(path, key):
    tree, code = hdf5.read_tree(path), f"__import__('pathlib').Path({str(path)!r}).unlink()"
    tree["outline"]["models"][0]["texts"][key] = (
        code if key == "threshold" else f"v = {code}" + " : 1" * (key != "reset")
    )
    hdf5.write_tree(path, tree)
    with pytest.raises(ns.InputError, match="cannot load"):
        ns.load(path)
    assert path.exists()


FORGERY = """
import faulthandler, resource, sys, warnings
import numpy as np, neurosim as ns, zoo
from neurosim.io import saving, outline, state
from pathlib import Path

faulthandler.enable()
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
warnings.simplefilter("ignore")
seed, trials = map(int, sys.argv[1:3])
rng = np.random.default_rng(seed)

def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)

def forged(value):
    choices = [None, -1, 0, 1, 7, 2**31, 2**70, 0.5, float("nan"), "post", "pre", True, [], {}]
    choices += [np.arange(3), np.ones((2, 2))]
    if isinstance(value, np.ndarray) and value.size and rng.random() < 0.8:
        changed = value.copy()
        changed.flat[rng.integers(value.size)] = np.array(rng.choice([0, -1, 9999, 2**31 - 1])).astype(value.dtype)
        choices = [changed, changed, value[:-1], value[::-1], np.concatenate([value, value])]
        choices += [value * 1.0, value[None], value * 0]
    return choices[rng.integers(len(choices))]

outcomes = {"refused": 0, "ran": 0}
for name in sys.argv[3:]:
    net = ns.Network(seed=seed)
    zoo.ALL[name](net)
    net.step(80)
    net.save("net.h5")
    tree = saving.read_tree(Path("net.h5"))
    everywhere = list(places(tree))
    indices = [(node, key) for node, key in everywhere if isinstance(node[key], int | np.ndarray)]
    for trial in range(trials):
        node, key = (pool := indices if trial % 2 else everywhere)[rng.integers(len(pool))]
        before, node[key] = node[key], forged(node[key])
        print(name, key, repr(node[key])[:80], flush=True)
        saving.write_tree(Path("forged.h5"), tree)
        node[key] = before
        try:
            loaded = ns.load("forged.h5")
            loaded.step(40)
            zoo.everything(loaded)
            outcomes["ran"] += 1
        except ns.NeurosimError:
            outcomes["refused"] += 1
assert min(outcomes.values()) > 0, outcomes
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the memory")
def test_a_forged_file_with_good_checksums_is_refused_or_runs(seed, tmp_path):
    command = [sys.executable, "-c", FORGERY, str(seed), "20", "sent_ahead", "mixed_delays", "given_input"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "OMP_NUM_THREADS": "1"}
    child = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout[-200:] + child.stderr

"""A run's folder: it is never overwritten, it is enough to repeat the run, and loading it runs nothing."""

import collections
import dataclasses
import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neurosim as ns
from neurosim.protocol.archive import read_archive, write_archive
from neurosim.protocol.folder import RunFolder
from neurosim.protocol.running import Setup
from neurosim.units import Hz, ms, mV, nS

MINE = '''"""A test of <b>mine</b>."""
import os
from pathlib import Path
from typing import NamedTuple
import neurosim as ns
from lab_helper import GAIN
from neurosim.units import Quantity, ms, pA

Path("imported").touch()

class Parameters(NamedTuple):
    tau: Quantity = 20 * ms
    cell: str = "lif"
    table: str = ""

def run(p, seed):
    net = ns.Network(seed=seed)
    cells = net.neurons(3, p.cell, tau_m=p.tau, I=ns.Uniform(300 * pA, 400 * pA))
    if ending := os.environ.get("ENDING"):
        raise KeyboardInterrupt if ending == "interrupt" else os._exit(9)
    net.run(5 * ms)
    offset = float(Path(p.table).read_text()) if p.table else 0
    return ns.Outcome({"v": GAIN * cells.v.mean(), "offset": offset, "in": net.precision}, [], {"v": cells.v})

def figure(data):
    return ns.plot.traces(([0, 1, 2] * ms, GAIN * data["v"]))
'''


@pytest.fixture
def lab(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/mine.py").write_text(MINE)
    (tmp_path / "lab/lab_helper.py").write_text("GAIN = 1")
    command("copy lif cell.toml")
    return tmp_path / "lab"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_folder_alone_repeats_the_run(command, lab, tmp_path, monkeypatch):
    first = command("run lab/mine.py --json --set cell=cell.toml --set tau=1/70*second --precision float32")
    line = re.search(r"<pre>neurosim (run .*?)</pre>", Path("results/mine/report.html").read_text())[1]
    before = contents("results/mine")
    (lab / "lab_helper.py").write_text("GAIN = 200")
    Path("cell.toml").write_text(Path("cell.toml").read_text().replace("-60 mV", "-61 mV").replace("10 nS", "11 nS"))
    assert command(f"{line} --json") == first
    assert before.items() <= contents("results/mine").items()
    assert "are exactly those in results/mine-2" in command("run results/mine-2")
    assert "DIFFER from" in command("run results/mine --precision float64")

    results = json.loads(first)["results"]
    assert ns.run_protocol("results/mine", cell="cell.toml").results["v"].magnitude != results["v"]
    edited = ns.run_protocol("lab/mine.py", seed=json.loads(first)["seed"])
    assert edited.results["v"] < -1000 * mV  # the lab's helper, and not the copy that was just imported

    (tmp_path / "away").mkdir()
    shutil.move("results/mine", "away/sent")
    shutil.rmtree(lab)
    monkeypatch.chdir("away")
    assert command("run sent --json") == first


def test_an_input_that_changed_is_noticed(command, lab, monkeypatch):
    Path("offset.txt").write_text("1.5")
    command("run lab/mine.py --set table=offset.txt")
    monkeypatch.chdir(lab)
    assert "are exactly" in command("run ../results/mine")
    Path("../offset.txt").write_text("2.5")
    assert "offset.txt has changed since the run" in command("run ../results/mine", status=2)
    assert "offset: 2.5" in command("run ../results/mine --set table=../offset.txt")
    Path("../offset.txt").unlink()
    assert "offset.txt is missing" in command("run ../results/mine", status=2)


def test_a_folder_that_is_passed_on_does_not_tell_where_it_was_made(command, lab, tmp_path, monkeypatch):
    Path("offset.txt").write_text("1.5")
    command("run lab/mine.py --set table=offset.txt --set cell=cell.toml")
    monkeypatch.chdir(lab)
    command("run ../results/mine")
    for content in (contents("../results") | contents("results")).values():
        assert tmp_path.name.encode() not in content

    (home := tmp_path / "Jane Doe").mkdir()
    table, cell = (str(shutil.copy(tmp_path / each, home)) for each in ("offset.txt", "cell.toml"))
    first = ns.run_protocol(lab / "mine.py", table=table, cell=cell, out=home)
    again = ns.run_protocol(first.folder, out=home)
    for page in ((again.folder / "report.html").read_text(encoding="utf-8"), again._repr_html_()):
        assert "are exactly those in …/mine." in page
        assert not re.search(f"Jane Doe|{tmp_path.name}", page)


def test_a_value_that_no_file_holds_must_be_given_again(lab):
    cell = ns.load_model("lif").using(v_rest=-70 * mV)
    first = ns.run_protocol("lab/mine.py", cell=cell, out="out")
    with pytest.raises(ns.InputError, match="no file could hold its cell"):
        ns.run_protocol(first.folder)
    assert ns.run_protocol(first.folder, cell=cell).results == first.results


def test_runs_that_start_together_get_folders_of_their_own(tmp_path):
    description = Setup.of("lif_firing", {}).description
    with ThreadPoolExecutor(8) as pool:
        claimed = list(pool.map(lambda _: RunFolder.claim(tmp_path / "new", description).path.name, range(12)))
    expected = ["lif_firing", *(f"lif_firing-{count}" for count in range(2, 13))]
    assert sorted(claimed) == sorted(expected)
    assert [each.path.name for each in RunFolder.within(tmp_path / "new")] == expected


@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_an_unfinished_run_can_be_run_into_its_folder(command, lab, ending):
    line = shlex.split("-m neurosim run lab/mine.py --set cell=cell.toml --set tau=7ms")
    done = subprocess.run([sys.executable, *line], env={**os.environ, "ENDING": ending}, check=False)
    assert done.returncode == {"interrupt": 130, "kill": 9}[ending]
    (folder,) = RunFolder.within("results")
    assert not folder.finished
    assert "has not finished" in command("plot results/mine", status=2)
    expected = ns.run_protocol("lab/mine.py", seed=folder.description().seed, tau=7 * ms)
    Path("cell.toml").unlink()
    with pytest.raises(ns.InputError, match="another seed"):
        Setup.of("lab/mine.py", {}).run_into(folder)
    Setup.repeating(folder).run_into(folder)
    assert (folder.finished, ns.load_run(folder.path).results) == (True, expected.results)
    with pytest.raises(ns.InputError, match="never overwritten"):
        Setup.repeating(folder).run_into(folder)


def test_loading_runs_no_code_and_plotting_does_not_simulate(command, lab, monkeypatch):
    command("run lab/mine.py")
    Path("imported").unlink()
    shutil.rmtree(lab)
    run = ns.load_run("results/mine")
    with pytest.raises(ns.InputError, match="runs the code of mine"):
        run.figure()
    assert "mine" in run._repr_html_()
    assert ns.load_run(run.save("copy")).results == run.results
    assert not Path("imported").exists()

    monkeypatch.setenv("ENDING", "interrupt")
    command("plot results --format pdf --format svg")
    assert Path("results/mine/figure.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("results/mine/figure.svg").read_text()


def test_a_library_protocol_is_never_taken_from_the_folder(command):
    command("run stdp_window")
    Path("results/stdp_window/source/stdp_window.py").write_text("raise SystemExit")
    command("plot results/stdp_window")
    assert ns.load_run("results/stdp_window").figure().axes
    assert "The library's stdp_window has changed" in command("run results/stdp_window")


def test_data_outlive_a_fault_in_the_figure(command, lab):
    (lab / "faulty.py").write_text(MINE.replace('data["v"]))', 'data["w"]))'))
    with pytest.raises(KeyError):
        command("run lab/faulty.py")
    assert ns.load_run("results/faulty").data["v"].shape == (3,)
    command("plot results/faulty --using lab/mine.py")
    assert "data:image/png" in Path("results/faulty/report.html").read_text()


def test_a_full_disk_leaves_the_old_files_whole(command, monkeypatch):
    command("run stdp_window")
    before = contents("results")

    def full(descriptor):
        os.ftruncate(descriptor, 10)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in command("plot results", status=2)
    assert "No space left" in command("run stdp_window", status=2)
    assert (contents("results"), os.listdir("results")) == (before, ["stdp_window"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return ns.run_protocol("stdp_window", out=tmp_path_factory.mktemp("saved")).folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2, and this neurosim reads up to 1"),
        ({"seed": "one"}, "damaged: its seed"),
        ({"hardware": {"threads": 1, "precision": "half", "device": "cpu"}}, "damaged: unknown precision"),
        ({"sources": ["../run.json"]}, "no path within the folder"),
        ({"sources": ["lost.py"]}, "lost.py is missing"),
        ({"origin": "other.py"}, "not among its sources"),
    ],
)
def test_a_damaged_or_newer_description(saved, tmp_path, change, message):
    record = shutil.copytree(saved, tmp_path / "run") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(ns.InputError, match=message):
        ns.load_run(record.parent)


def test_damaged_data_are_refused_and_never_misread(saved, tmp_path, seed):
    path, rng = shutil.copytree(saved, tmp_path / "run") / "data.npz", np.random.default_rng(seed)
    whole, original, refusals = path.read_bytes(), ns.load_run(saved), []
    for place in rng.integers(len(whole), size=60):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        path.write_bytes(flipped if place % 3 else whole[:place])
        try:
            assert_same(ns.load_run(path.parent).data, original.data)  # a date in the ZIP's directory, say
        except ns.InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 40
    assert all("data.npz is damaged" in each for each in refusals)


def test_a_pickle_in_the_data_is_not_loaded(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "run") / "data.npz"
    np.savez(path, x=np.array([print]))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("structure.json", '{"data": {"array": "x"}}')
    with pytest.raises(ns.InputError, match="allow_pickle=False"):
        ns.load_run(path.parent)


def assert_same(found, expected):
    if isinstance(expected, pd.DataFrame | pd.Series):
        {pd.DataFrame: pd.testing.assert_frame_equal, pd.Series: pd.testing.assert_series_equal}[type(expected)](
            found, expected, check_exact=True
        )
        return
    assert type(found) is type(expected)
    if isinstance(expected, dict | list | tuple):
        pairs = [each.items() if isinstance(each, dict) else each for each in (found, expected)]
        for one, other in zip(*pairs, strict=True):
            assert_same(one, other)
    else:
        assert repr(found) == repr(expected)
        if isinstance(expected, np.ndarray | np.generic) and expected.dtype != object:
            assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())


def round_trip(data, path):
    with path.open("wb") as file:
        as_text = write_archive(file, data, {})
    return read_archive(path)["data"], as_text


def test_data_come_back_as_they_were(tmp_path, seed):
    x = np.random.default_rng(seed).normal(size=(3, 4))
    frame = pd.DataFrame({"n": [1, 2], "x": [0.1, np.nan], "name": ["=a", None], 3: pd.Categorical(["u", "v"])})
    frame = frame.assign(day=pd.to_datetime(["2020-01-01", None]), maybe=pd.array([1, None]), bin=pd.cut([1, 2], 2))
    frame["zoned"] = frame.day.dt.tz_localize("UTC")
    data = {
        "quantities": [x * mV, x[0, 0] * nS / Hz**0.5, np.inf * ms, np.zeros(0) * ms],
        "keys": {1: "a", "1": x, (2, "b"): None, 0.1: [], None: (), False: {}, "array": "x", "": x.T},
        "keys/1": x.astype(np.float32),
        "numbers": [2**70, -0.0, float("nan"), 1j, np.float32(0.1), np.int8(3), np.True_, np.str_("é"), np.array(2.5)],
        "arrays": [x > 0, np.array(["a", "bc"]), np.array([[1], "a"], object), np.ma.masked_less(x, 0)],
        "others": [{1, 2}, range(1, 9, 2), b"\0", Path("a/b"), "\ud800\n", np.datetime64("2020-01-01")],
        "tables": [frame, frame.set_index(["n", "name"]).x, frame[["n", "x"]].T, frame.iloc[:0, :2]],
        "structure.json": x,
    }
    found, as_text = round_trip(data, tmp_path / "data.npz")
    assert as_text == []
    assert_same(found, data)


def test_objects_keep_their_fields_and_the_rest_is_named(tmp_path, net):
    cells = net.neurons(2, "lif", v=-40 * mV)
    spikes, voltage = net.record_spikes(cells), net.record(cells, "v")
    net.run(1 * ms)
    loop = []
    loop.append(loop)
    pair, box = collections.namedtuple("Pair", "a b")(1, 2 * ms), dataclasses.make_dataclass("Box", ["a"])([3])
    data = {"spikes": spikes, "v": voltage, "pair": pair, "box": box, "w": sparse.eye_array(3), "f": len, "loop": loop}
    found, as_text = round_trip(data, tmp_path / "data.npz")
    assert as_text == ["f (builtin_function_or_method)", "loop/0 (list)"]
    assert (found["pair"].b, found["box"].a, found["spikes"].i.tolist()) == (2 * ms, [3], [0, 1])
    assert np.array_equal(found["v"].v, voltage.v)
    assert np.array_equal(found["w"].toarray(), np.eye(3))
    assert ns.plot.raster(found["spikes"]).lines
    assert len(ns.plot.traces(found["v"]).lines) == 2

"""Finished points are used again, but never those of other code."""

import importlib
import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

import neurosim as ns
from neurosim.language.library import library_files
from neurosim.sweeps import files, job
from neurosim.sweeps.fingerprint import Fingerprints


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("lab", None)


def swept(function, **grid):
    result = ns.sweep(function, grid, workers=1, out="out")
    assert result.ok, result
    return result.table.result.tolist(), result.reused


def test_only_new_points_run_and_damaged_or_foreign_files_are_ignored(tmp_path):
    def point(x, y):
        return x * y

    assert swept(point, x=2, y=3) == ([6], 0)
    (first,) = tmp_path.glob("out/points/*/*")
    assert swept(point, y=[3, 4], x=2) == ([6, 8], 1)
    (second,) = set(first.parent.iterdir()) - {first}
    first.write_bytes(first.read_bytes()[:-9])
    second.write_text(json.dumps(json.loads(second.read_text()) | {"format": 2}))
    assert swept(point, x=2, y=[3, 4]) == ([6, 8], 0)
    assert ns.sweep(point, x=2, y=3, out="out", resume=False).reused == 0


CELL = """
import dataclasses, functools, numpy as np, neurosim as ns
from neurosim.units import ms, mV
GAIN, NAMES, TABLE, TAU = 2, {"a", "b", "c"}, np.zeros(5000), 5 * ms
MODEL = ns.NeuronModel("dv/dt = -v / (7*ms) : 1")
@dataclasses.dataclass
class Settings:
    size: int = 11
    @property
    def double(self): return self.size * 12
@functools.cache
def helper(x, power=13): return helper(x - 1) if x else 14
def make(offset):
    return lambda x: [GAIN + offset + helper(x) + Settings().double for _ in NAMES] + [TABLE, TAU, MODEL]
point = make(15)
UNUSED = 16
"""


def digest_of(text, file="cell"):
    exec(compile(text, file, "exec"), namespace := {})
    return Fingerprints()(namespace["point"])


def test_the_fingerprint_follows_all_that_a_function_uses_and_nothing_else():
    edits = {"= 2,": "= 3,", '"c"': '"d"', "5000": "5001", "5 * ms": "5 * mV", "7*ms": "8*ms", "GAIN +": "GAIN -"}
    edits |= {str(number): "99" for number in range(11, 16)}
    original = digest_of(CELL)
    assert [old for old, new in edits.items() if digest_of(CELL.replace(old, new)) == original] == []
    assert digest_of("# a comment\n" + CELL.replace("16", "99"), file="another cell") == original


def test_fingerprints_are_the_same_in_another_process(tmp_path, monkeypatch):
    script = f"""{CELL}
from neurosim.sweeps.grid import grid_of
from neurosim.sweeps.job import job_for
for each in [point, "kohonen_map", "lif_firing"]:
    print(job_for(grid_of(each, {{"x": 1}} if each is point else {{}}, 1))[0].key)
"""
    printed = []
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        printed.append(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert printed[0] == printed[1]
    assert len(set(printed[0])) == 3


def test_the_user_s_modules_count_as_they_are_in_memory(tmp_path):
    source = "GAIN = 2\nclass Rig:\n    offset = 0\ndef scaled(x):\n    return GAIN * x + Rig.offset\n"
    (tmp_path / "lab.py").write_text(source)
    lab = importlib.import_module("lab")

    def point(x):
        return lab.scaled(x)

    assert swept(point, x=5) == ([10], 0)
    lab.GAIN, lab.Rig.offset = 3, 100
    assert swept(point, x=5) == ([115], 0)
    assert swept(point, x=5) == ([115], 1)
    (tmp_path / "lab.py").write_text(source.replace("GAIN * x", "GAIN ** x"))
    with pytest.raises(ns.InputError, match=r"lab\.scaled differs .* reload"):
        swept(point, x=5)
    importlib.reload(lab)
    assert swept(point, x=5) == ([32], 0)


def test_a_module_that_is_passed_on_and_a_file_that_appears_count(tmp_path):
    (tmp_path / "lab.py").write_text("GAIN = 2")
    lab, wanted = importlib.import_module("lab"), tmp_path / "wanted.txt"

    def point():
        return vars(lab)["GAIN"] + 100 * wanted.exists()

    lab.GAIN = 3
    assert swept(point) == ([3], 0)
    wanted.touch()
    assert swept(point) == ([103], 0)


def test_files_that_a_point_reads_or_imports_count(tmp_path):
    model = 'kind = "neuron"\nequations = "dv/dt = -v / tau : 1"\n[parameters]\ntau = "1 second"\n'
    (tmp_path / "cell.toml").write_text(model)
    (tmp_path / "lab.py").write_text("GAIN = 2")

    def point():
        import lab

        return lab.GAIN * float(ns.load_model("cell.toml").parameters["tau"])

    assert swept(point) == ([2], 0)
    assert swept(point) == ([2], 1)
    (tmp_path / "cell.toml").write_text(model.replace("1 second", "5 second"))
    assert swept(point) == ([10], 0)
    (tmp_path / "lab.py").write_text("GAIN = 3")
    assert swept(point) == ([15], 0)


def test_a_file_that_changes_during_a_sweep_fails_the_points_after_it(tmp_path):
    data = tmp_path / "data.txt"
    data.write_text("1")

    def point(x):
        if x:
            subprocess.run([sys.executable, "-c", "open('data.txt', 'w').write('22')"], check=True)
        return int(data.read_text())

    table = ns.sweep(point, x=[0, 1], workers=1, out="out").table
    assert table.result.dropna().tolist() == [1]
    assert "data.txt changed during the sweep" in table.error[1]


def test_another_neurosim_has_other_points_and_its_workers_are_refused(tmp_path, monkeypatch):
    assert swept(lambda: 1) == ([1], 0)
    before = files.installation()
    (tmp_path / "lif.toml").write_text(library_files()["lif"].read_text(encoding="utf-8") + "\n", encoding="utf-8")
    with monkeypatch.context() as edit:
        edit.setitem(library_files(), "lif", tmp_path / "lif.toml")
        edited = files.installation()
    monkeypatch.setattr(job, "installation", lambda: edited)
    with pytest.raises(ns.InputError, match=f"cannot run this sweep: it has neurosim {before['neurosim']}"):
        swept(lambda: 1)


SCRIPT = """
import os, time
import neurosim as ns

def point(x):
    if x == 1 and not os.path.exists("go"):
        open("stuck", "w").close()
        time.sleep(600)
    return x * x

result = ns.sweep(point, x=[0, 1, 2], workers=1, out="out")
print(result.table.result.tolist(), result.reused)
"""


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_script_that_was_stopped_leaves_no_worker_and_resumes(tmp_path, stop):
    # A test run in the background inherits an ignored Ctrl-C.
    (tmp_path / "script.py").write_text("import signal; signal.signal(2, signal.default_int_handler)" + SCRIPT)
    with psutil.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE) as script:
        while not ((tmp_path / "stuck").exists() and list(tmp_path.glob("out/points/*/*.json"))):
            assert script.poll() is None
            time.sleep(0.02)
        assert len(script.children()) == 1
        script.send_signal(getattr(signal, stop))
        script.communicate(timeout=60)  # the worker holds stderr too, so this waits for its end
    (tmp_path / "go").touch()
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "[0, 1, 4] 1\n"

"""Long runs survive: checkpoints, killed processes, full disks, and `--resume`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zoo
from test_saving import assert_same

import neurosim as ns
from neurosim.engine.column import Column
from neurosim.io import checkpoints, hdf5
from neurosim.units import ms, second

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals and limits")
PREAMBLE = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import zoo, neurosim as ns\n"


def built(seed):
    net = ns.Network(seed=seed)
    zoo.mixed_delays(net)
    return net


def wait_for(condition, child):
    while not condition():
        assert child.poll() is None
        time.sleep(0.001)


def test_it_saves_at_each_multiple_and_at_the_end(seed, tmp_path, monkeypatch):
    net, unbroken, steps, save = built(seed), built(seed), [], ns.Network.save
    monkeypatch.setattr(
        ns.Network, "save", lambda net, path: (steps.append(round(float(net.t / net.dt))), save(net, path))
    )
    for each in (net, unbroken):
        each.run(1.25 * ms)
    net.run(10 * ms, checkpoint=tmp_path / "run.h5", checkpoint_every=4 * ms)
    unbroken.run(10 * ms)
    assert steps == [13, 40, 80, 113]
    loaded = ns.load(tmp_path / "run.h5")
    for each in (loaded, unbroken):
        each.run(0.05 * ms)  # the part of a step that is owed comes along
    assert_same(loaded, unbroken)


def test_without_an_interval_it_goes_by_the_wall_clock(seed, tmp_path, monkeypatch):
    net, saved = built(seed), []
    monkeypatch.setattr(checkpoints, "USUAL_INTERVAL", 0)
    monkeypatch.setattr(ns.Network, "save", lambda net, path: saved.append(net.t))
    net.run(1 * second, checkpoint=tmp_path / "run.h5")
    assert any(0 * ms < each < 1 * second for each in saved)


def test_a_script_that_is_started_again_does_not_overwrite_its_run(seed, tmp_path):
    net, path = built(seed), tmp_path / "run.h5"
    for _ in range(2):
        net.run(2 * ms, checkpoint=path)
    before = path.read_bytes()
    for again in (built(seed), built(seed + 1)):
        with pytest.raises(ns.InputError, match=r"has reached t = 4 ms.*ns\.load"):
            again.run(9 * ms, checkpoint=path)
        assert again.t == 0 * ms
    assert path.read_bytes() == before
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(ns.InputError, match="not a saved network"):
        net.run(1 * ms, checkpoint=tmp_path / "thesis.tex")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checkpoint_every": 1 * ms}, "checkpoint must be a path"),
        ({"checkpoint": "a.h5", "checkpoint_every": 60}, "unit"),
        ({"checkpoint": "a.h5", "checkpoint_every": 0.25 * ms}, "multiple of dt"),
        ({"checkpoint": "file/a.h5"}, "cannot write"),
        ({"checkpoint": "."}, "it is no file"),
    ],
)
def test_bad_arguments_fail_before_the_run(net, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(ns.InputError, match=message):
        net.run(1 * second, **options)
    assert net.t == 0 * ms


@pytest.mark.parametrize("end", [0.7 * second, 10.05 * ms])
def test_a_finished_run_has_nothing_left_to_do(net, end):
    for _ in range(2):
        net.run(end - net.t)
    assert end - 1e-9 * ms < net.t < end + net.dt


def test_ctrl_c_while_synapses_are_sorted_corrupts_nothing(seed, tmp_path, monkeypatch):
    net, unbroken, permute = built(seed), built(seed), Column.permute

    def interrupted(column, order):
        signal.raise_signal(signal.SIGINT)
        permute(column, order)

    with monkeypatch.context() as patch:
        patch.setattr(Column, "permute", interrupted)
        with pytest.raises(KeyboardInterrupt):
            net.run(5 * ms, checkpoint=tmp_path / "run.h5")
    loaded = ns.load(tmp_path / "run.h5")
    for each in (loaded, unbroken):
        each.run(5 * ms)
    assert_same(loaded, unbroken)


def test_a_private_file_stays_private(net, tmp_path):
    path = tmp_path / f"{'脳' * 80}.h5"
    path.touch(0o600)
    net.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", None)], ids=["ctrl-c", "kill -9"])
def test_a_process_that_is_stopped_while_it_writes(seed, tmp_path, how):
    code = f"net = ns.Network(seed={seed}); zoo.mixed_delays(net)\n"
    code += "net.run(1e6 * net.dt, checkpoint='run.h5', checkpoint_every=5 * net.dt)"
    path = tmp_path / "run.h5"
    with subprocess.Popen([sys.executable, "-c", PREAMBLE + code], cwd=tmp_path, stderr=subprocess.DEVNULL) as child:
        try:
            wait_for(lambda: path.exists() and hdf5.read_tree(path, arrays=False)["state"]["step"] > 50, child)
            wait_for(lambda: any(tmp_path.glob(".*.draft")), child)
            child.send_signal(how)
            child.wait(60)
        finally:
            child.kill()
    loaded, unbroken = ns.load(path), built(seed)
    loaded.run(5 * ms, checkpoint=path)
    unbroken.run(loaded.t)
    assert_same(loaded, unbroken)
    assert [each.name for each in tmp_path.iterdir()] == ["run.h5"]


FULL_DISK = """
import pathlib, resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
net, whole = ns.load("run.h5"), pathlib.Path("run.h5").read_bytes()
net.step(50)
for room in [0, 40, *range(1000, len(whole), len(whole) // 12)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
    try:
        net.save("run.h5")
    except ns.InputError as error:
        assert "cannot write" in str(error) and "run.h5: File too large" in str(error), error
    assert pathlib.Path("run.h5").read_bytes() == whole
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
net.save("later.h5")
"""


def test_a_full_disk_costs_neither_the_last_file_nor_the_network(seed, tmp_path):
    net = built(seed)
    net.run(5 * ms, checkpoint=tmp_path / "run.h5")
    child = subprocess.run([sys.executable, "-c", PREAMBLE + FULL_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert (child.returncode, child.stderr) == (0, "")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["later.h5", "run.h5"]
    net.step(50)
    assert_same(ns.load(tmp_path / "later.h5"), net)


PROTOCOL = '''
"""Two long runs, with a decision between them."""
import importlib, os, signal
from typing import NamedTuple
import neurosim as ns
from neurosim.units import *

class Parameters(NamedTuple):
    rate: Quantity = 20 * Hz

def run(p, seed):
    if os.environ.get("DIE"):
        importlib.import_module("neurosim.io.checkpoints")._PAYBACK = 0
    net = ns.Network(seed=seed)
    inputs, cells = net.poisson(200, rate=p.rate), net.neurons(20, "lif_cond")
    synapses = net.connect(inputs, cells, "stdp_pair", target="g_exc", scale=2 * nS, w="rand()", delay="3*ms*rand()")
    spikes = net.record_spikes(cells, to=os.environ.get("STREAM"))
    synapses.w[0] = float(os.environ.get("UNSEEDED", 0.5))
    net.run(1 * second)
    cells.I = spikes.take_counts() * pA
    stretch = net._stretch
    def watched(end, pause):
        print("from step", net._clock.step)
        if os.environ.get("DIE") and os.path.exists(os.environ["DIE"]):
            os.kill(os.getpid(), signal.SIGKILL)
        return stretch(min(end, net._clock.step + 100), pause)
    net._stretch = watched
    net.run(5 * second, checkpoint=os.environ.get("OWN"))
    results = {"w": synapses.w.tolist(), "t": (spikes.t / second).tolist(), "counts": spikes.take_counts().tolist()}
    return ns.Outcome(results)
'''


def neurosim(line, **variables):
    environment = os.environ | variables
    return subprocess.run(
        [sys.executable, "-m", "neurosim", *line.split()], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("stream", [{}, {"STREAM": "spikes", "OWN": "own.h5"}], ids=["in memory", "own files"])
def test_resume_after_kill_9(command, seed, monkeypatch, stream):
    Path("mine.py").write_text(PROTOCOL)
    options = "--set rate=30Hz --json --checkpoint-every 0.001"
    killed = neurosim(f"run mine.py --seed {seed} {options}", DIE="results/mine/checkpoints/2.h5", **stream)
    assert killed.returncode == -signal.SIGKILL
    unbroken = json.loads(command(f"run mine.py --seed {seed} --set rate=30Hz --json --out other"))

    assert "name its folder, such as results/mine" in command("run mine.py --resume", 2)
    assert "only with its own parameters" in command("run results/mine --resume --set rate=1Hz", 2)
    monkeypatch.setenv("UNSEEDED", "0.25")
    assert "has built another network" in command("run results/mine --resume", 2)
    monkeypatch.delenv("UNSEEDED")

    resumed = neurosim(f"run mine.py --resume --threads 2 {options} --checkpoint-every inf", **stream)
    assert json.loads(resumed.stdout) == unbroken
    assert int(resumed.stderr.partition("from step")[2].split()[0]) > 10_000
    assert not Path("results/mine/checkpoints").exists()
    if stream:
        assert ns.load("own.h5").t == 6 * second
        assert np.load("spikes/t.npy").tolist() == unbroken["results"]["t"]
    assert np.size(unbroken["results"]["t"]) > 100
    assert "holds no unfinished run" in command("run mine.py --resume --set rate=30Hz", 2)
    assert "has finished" in command("run results/mine --resume", 2)


def test_a_run_that_is_going_on_is_not_resumed_beside_itself(command):
    Path("mine.py").write_text(
        "import neurosim as ns\nfrom typing import NamedTuple\nclass Parameters(NamedTuple):\n    unused: int = 0\n"
        "def run(p, seed):\n    ns.run_protocol('mine.py', out='results', resume=True)\n"
    )
    assert "is still going on" in command("run mine.py", 2)


def test_a_checkpoint_that_nobody_asked_for_does_not_cost_the_run(command, monkeypatch):
    def full(*_):
        raise ns.InputError("No space left on device")

    monkeypatch.setattr("neurosim.io.saving.write_tree", full)
    Path("mine.py").write_text(PROTOCOL)
    with pytest.warns(UserWarning, match="goes on without a new checkpoint: No space"):
        assert "saved" in command("run mine.py --checkpoint-every 0.001")

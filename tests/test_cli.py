import json
import re

import numpy as np
import pytest

import neurosim as ns
from neurosim.cli.trials import trial_network
from neurosim.language.library import library_files, read_table
from neurosim.protocol.folder import RunFolder
from neurosim.protocol.loading import protocol_files
from neurosim.protocol.running import Setup
from neurosim.units import ms


@pytest.mark.parametrize("name", protocol_files())
def test_each_protocol_passes_and_saves_its_work(command, tmp_path, seed, name):
    record = json.loads(command(f"run {name} --json --seed {seed} --out here"))
    assert list(record) == ["protocol", "seed", "parameters", "results", "checks"]
    assert (record["protocol"], record["seed"]) == (name, seed)
    assert {tuple(check) for check in record["checks"]} == {("name", "value", "expected", "source", "ok")}
    folder = tmp_path / "here" / name
    assert json.loads((folder / "results.json").read_text()) == record == json.loads(ns.load_run(folder).to_json())
    assert Setup.repeating(RunFolder(folder)).description.parameters == (folder / "parameters.toml").read_text()
    report, image = (folder / "report.html").read_bytes(), (folder / "figure.png").read_bytes()
    assert image.startswith(b"\x89PNG")
    assert b"Saved only as text" not in report
    (folder / "figure.png").unlink()
    command(f"plot here/{name}")
    assert (folder / "figure.png").read_bytes() == image
    assert (folder / "report.html").read_bytes() == report


@pytest.mark.parametrize(
    "line", ["stdp_competition --set a_plus=0 --set duration=20second", "hh_firing --set resolution=0.7"]
)
def test_a_failed_check_exits_with_one(command, line):
    assert "FAIL" in command(f"run {line}", status=1)


@pytest.mark.parametrize("name", [*library_files(), "stdp_competition", "stdp_window", "lif_firing"])
def test_brian2_agrees_on_the_library(command, seed, name):
    printed = command(f"validate {name} --seed {seed}")
    assert "every spike agrees" in printed
    assert not re.search(r": 0 spikes", printed)


@pytest.mark.parametrize("name", library_files())
def test_each_model_is_listed_cited_and_shown(command, name):
    assert f"  {name} " in command("list")
    assert re.search(r"\b(19|20)\d\d\b", read_table(library_files()[name])["citation"])
    clock_driven = re.search(r"^d\w+/dt = (?!.*event-driven)", ns.load_model(name).equations, re.MULTILINE) is not None
    assert ("Method: " in command(f"show {name}")) == clock_driven


def test_a_copy_can_be_edited_and_run_and_is_never_overwritten(command, tmp_path):
    command("copy stdp_window mine.py")
    path = tmp_path / "mine.py"
    edited = (
        path.read_text(encoding="utf-8").replace("a_plus: float = 0.01", "a_plus: float = 0.25") + "print('noise')\n"
    )
    path.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    record = json.loads(command("run mine.py --json --set delay=2ms"))
    assert (record["results"]["largest_change"], record["parameters"]["delay"]) == pytest.approx((0.25, 0.002))
    assert "a_plus = 0.25" in command("show mine.py")
    assert "File exists" in command("copy stdp_window mine.py", status=2)
    command("run mine.py")
    assert sorted(each.parent.name for each in tmp_path.glob("results/*/figure.png")) == ["mine", "mine-2"]


def test_a_copied_model_works(command):
    command("copy lif")
    assert "1 of 1 agree" in command("validate lif.toml --duration 30ms")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run stdp_competiton", "Did you mean 'stdp_competition'"),
        ("run missing.py", "there is no file missing.py"),
        ("run lif_firing --set tua=5ms", "Did you mean 'tau'"),
        ("run lif_firing --set tau=5", "lif_firing, tau: expected a value in second"),
        ("run lif_firing --set tau=5mV", "got volt"),
        ("run lif_firing --set currents=2.5", "whole number"),
        ("run lif_firing --set tau=5ms,10ms", "use a sweep"),
        ("run lif_firing --set tau", "KEY=VALUE"),
        ("run lif_firing --seed -1", "the seed"),
        ("run lif_firing --set refractory=-1ms --out new/folder", "cannot be negative"),
        ("run lif_firing --parameters none.toml", "there is no file none.toml"),
        ("run results/lif_firing", "neither a .py file nor a run's folder"),
        ("plot .", "is no run's folder"),
        ("validate lif --parameters any.toml", "parameters of a protocol"),
        ("show nothing", "unknown protocol or model"),
        ("validate lif --duration 5", "bare number"),
    ],
)
def test_bad_commands(command, tmp_path, line, message):
    assert message in command(line, status=2)
    assert not list(tmp_path.iterdir())


def test_an_error_in_the_users_file_names_its_line(command, tmp_path):
    (tmp_path / "broken.py").write_text("import neurosim as ns\nns.Network(dt=1)\n")
    assert "broken.py, line 2: Network, dt: expected a value in second" in command("run broken.py", status=2)


def test_protocols_run_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = ns.run_protocol("lif_firing", seed=3, tau=10 * ms, refractory="1 ms")
    assert (run.ok, run.seed, run.parameters["refractory"]) == (True, 3, 1 * ms)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", protocol_files())
def test_protocols_use_only_the_public_interface(name):
    text = protocol_files()[name].read_text(encoding="utf-8")
    assert set(re.findall(r"(?:from|import) (neurosim\S*)", text)) - {"neurosim.units"} == {"neurosim"}
    assert not re.search(r"\._(?!replace|asdict)[a-z]", text)


UNUSUAL = """
from typing import NamedTuple
import numpy as np
import neurosim as ns
from beside_the_protocol import LABEL
from neurosim.units import ms

class Parameters(NamedTuple):
    sizes: tuple = (1, 2)
    limit: object = None

def run(p, seed):
    data = {"file": [1], "label": LABEL, "ragged": [[1, 2] * ms, [3] * ms]}
    checks = [ns.Check.close("sizes", np.array(p.sizes), [3, 4], "the command")]
    checks.append(ns.Check.close("far", 5, np.inf, "", rel=0.1))
    return ns.Outcome({"names": np.array(["a"]), "limit": p.limit, "sizes": p.sizes}, checks, data)
"""


def test_whatever_a_protocol_returns_is_saved(command, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/unusual.py").write_text(UNUSUAL)
    (tmp_path / "work/beside_the_protocol.py").write_text("LABEL = 'x'")
    assert "1 of 2 checks passed" in command("run work/unusual.py --set sizes=3,4 --set limit=2s", status=1)
    record = json.loads((tmp_path / "results/unusual/results.json").read_text())
    assert record["results"] == {"names": ["a"], "limit": 2, "sizes": [3, 4]}
    with np.load(tmp_path / "results/unusual/data.npz") as data:
        assert (data["ragged/0"].tolist(), data["ragged/1"].tolist()) == ([0.001, 0.002], [0.003])
    assert ns.load_run("results/unusual").data["label"] == "x"


@pytest.mark.parametrize("name", [name for name in library_files() if ns.load_model(name).kind == "synapse"])
def test_a_rule_s_trial_puts_it_to_work(seed, name):
    """Brian2 would agree on a rule that does nothing, too."""
    net = trial_network(library_files()[name], None, seed)
    synapses = net["recurrent"]
    changing = [key for key, column in synapses._columns.items() if column.changes]
    before = {key: getattr(synapses, key) for key in changing}
    net.run(100 * ms)
    assert [key for key in changing if np.array_equal(before[key], getattr(synapses, key))] == []


def test_a_protocol_learns_from_the_user_s_table_however_it_was_saved(command, tmp_path, seed):
    rows = [f"{x:.5f},{y:.5f}" for x, y in np.random.default_rng(seed).normal(size=(300, 2)) * [3, 1]]
    clean = "\n".join(["left,right", *rows])
    (tmp_path / "clean.csv").write_text(clean)
    (tmp_path / "saved.csv").write_text("Rig 3\n\n" + clean.replace(",", ";").replace(".", ","), encoding="utf-8-sig")
    (tmp_path / "gap.csv").write_text(clean + "\n1.5,\n")
    first, second = (
        json.loads(command(f"run oja_pca --json --seed {seed} --set data={name}.csv")) for name in ("clean", "saved")
    )
    assert first["results"] == second["results"]
    assert "row 302, column 2 ('right'): a value is missing" in command("run oja_pca --set data=gap.csv", status=2)


def test_a_set_is_checked_and_validated(command):
    assert "1 of 1 agree" in command("validate stdp_triplet:hippocampus_nearest_full --duration 20ms")
    assert "as mine.toml:cortex_full" in command("copy stdp_triplet:cortex_full mine.toml")
    assert "Did you mean 'cortex_full'" in command("show mine.toml:cortex_ful", status=2)

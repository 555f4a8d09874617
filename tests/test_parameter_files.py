import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neurosim as ns
from neurosim.protocol import Protocol
from neurosim.protocol.parameters import parameter_text
from neurosim.units import UNITS, ms, pA
from neurosim.units.quantity import split

ALL_KINDS = """
from pathlib import Path
from typing import NamedTuple
import numpy as np
import neurosim as ns
from neurosim.units import ms

class Parameters(NamedTuple):
    tau: object = 20 * ms
    gain: float = 1
    count: int = 3
    on: bool = True
    label: str = "a"
    file: Path = Path("a")
    sizes: tuple = (1, 2)
    lags: object = [1, 2] * ms
    matrix: object = np.eye(2)
    limit: object = None
    forever: object = np.inf * ms

def run(p, seed):
    return ns.Outcome({"twice": 2 * p.tau, "label": p.label, "total": sum(p.sizes)})
"""


@pytest.fixture
def kinds(command):
    Path("kinds.py").write_text(ALL_KINDS)
    return Protocol("kinds.py")


def test_saved_parameters_read_back_to_the_last_bit(kinds, seed):
    rng = np.random.default_rng(seed)
    changes = {"tau": rng.random() * ms, "gain": rng.random(), "count": 2**62 + 1, "on": False, "label": '"\\\n5 ms'}
    changes |= {"file": "b/c", "sizes": (7,), "lags": rng.random(50) * ms, "matrix": rng.random((1, 3))}
    first = ns.run_protocol("kinds.py", out="out", limit=rng.random() * pA**0.5 / ms, **changes)
    again = ns.run_protocol("kinds.py", parameters=first.folder / "parameters.toml")
    for key, value in first.parameters.items():
        assert (type(again.parameters[key]), np.all(again.parameters[key] == value)) == (type(value), True), key


def test_every_unit_reads_back(kinds, seed):
    rng = np.random.default_rng(seed)
    for unit in UNITS.values():
        values = [float(each) * unit for each in [0, 20, 0.3, *rng.normal(size=5) * 10.0 ** rng.integers(-9, 9, 5)]]
        text, unsaved = parameter_text({"limit": values}, kinds.defaults, kinds.value)
        found = kinds.value("limit", tomllib.loads(text)["limit"])
        assert (unsaved, split(found)[0].tolist()) == ({}, split(values)[0].tolist())
    assert parameter_text({"tau": 0.3 * ms}, kinds.defaults, kinds.value)[0] == 'tau = "0.3 ms"\n'


@pytest.mark.parametrize(
    "content",
    [
        b'tau = "5 ms"\ngain = 2\nsizes = [3, 4]\nlags = ["1 ms", "3 ms"]',
        b'\xef\xbb\xbf# Rig 3\r\n\r\n tau="5*ms" \r\ngain = 2.0 # twice\r\nsizes = "3,4"\r\nlags = "1ms, 3ms"\r\n',
        b"[parameters]\ntau = '0.005 s'\ngain = '2'\nsizes = [\n3,\n4.0,\n]\nlags = ['1ms', '3\xc2\xa0ms']",
    ],
)
def test_files_as_people_save_them(command, kinds, content):
    Path("p.toml").write_bytes(content)
    found = json.loads(command("run kinds.py --json --parameters p.toml --set count=9"))["parameters"]
    assert [found[key] for key in ("tau", "gain", "sizes", "lags", "count")] == [0.005, 2, [3, 4], [0.001, 0.003], 9]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tau = 5 ms", r'line 1, column 9.*as in: tau = "20 ms"'),
        ("tau = 5", "p.toml: kinds, tau: expected a value in second"),
        ('tua = "5 ms"', "p.toml: .*Did you mean 'tau'"),
        ('gain = "0,5"', "p.toml: kinds, gain"),
        ("gain = true", "expected a number"),
        ("gain = nan", "finite"),
        ("gain = [1, 2]", "expected one value"),
        ("", "is empty"),
        ("count = 2.5", "whole number"),
        ("label = 5", "expected text"),
        ("gain = 1\ngain = 2\n", "line 2"),
        ("gain = 1\n[parameters]\ngain = 2", "given twice"),
        ("[cell]\ngain = 2", r"\[cell\] is a table"),
        ("gain = " + "9" * 5000, "p.toml"),
        ("gain = " + "[" * 5000, "too many levels"),
        ("#" * 1_000_001, "the limit is 1,000,000"),
    ],
    ids=lambda each: each[:20],
)
def test_bad_files(kinds, content, message):
    Path("p.toml").write_text(content)
    with pytest.raises(ns.InputError, match=message):
        ns.run_protocol("kinds.py", parameters="p.toml", out="out")
    assert not Path("out").exists()


def test_set_wins_in_each_command(command):
    Path("p.toml").write_text('refractory = "-1 ms"\ncurrents = 5')
    assert "cannot be negative" in command("validate lif_firing --parameters p.toml", status=2)
    assert "1 of 1 agree" in command("validate lif_firing --parameters p.toml --set refractory=1ms --duration 5ms")
    run = ns.run_protocol("lif_firing", parameters="p.toml", refractory=1 * ms)
    assert (run.parameters["refractory"], len(run.data["rate"])) == (1 * ms, 5)


def test_a_sweep_takes_lists_from_a_file(command, kinds):
    Path("p.toml").write_text('tau = ["1 ms", "2 ms"]\nlabel = "a,b"\nsizes = [3, 4]\ngain = [1, 2]')
    command("sweep kinds.py --workers 1 --parameters p.toml --set gain=5")
    table = pd.read_csv("results/kinds-sweep.csv")[["twice (second)", "label", "total", "gain"]]
    assert table.values.tolist() == [[0.002, "a,b", 7, 5], [0.004, "a,b", 7, 5]]

    Path("p.toml").write_text('tau = ["1 ms", "2 ms"]\nlabel = "pi"')
    result = ns.sweep(lambda tau, label: len(label) * tau / ms, parameters="p.toml", workers=1, out="out")
    assert result.table.result.tolist() == [2, 4]
    assert "<td>2 ms</td><td>4</td>" in result._repr_html_()

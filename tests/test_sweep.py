"""Grids, tables, failures, figures and the command."""

import csv
import os
import random
import signal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import neurosim as ns
from neurosim.cli import main
from neurosim.units import Hz, ms, mV


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_protocol_gives_what_single_runs_give():
    result = ns.sweep("lif_firing", tau=[10, 20] * ms, duration="500 ms", seeds=[3, 5], resume=False)
    assert result.ok
    assert list(result.table) == ["tau", "duration", "seed", "rheobase", "highest_rate", "failed_checks", "error"]
    assert result.units == {"tau": "second", "duration": "second", "rheobase": "amp", "highest_rate": "hertz"}
    assert result.table[["tau", "seed"]].to_numpy().tolist() == [[0.01, 3], [0.01, 5], [0.02, 3], [0.02, 5]]
    for row in result.table.itertuples():
        alone = ns.run_protocol("lif_firing", seed=row.seed, tau=row.tau * 1000 * ms, duration=500 * ms)
        assert row.highest_rate == alone.results["highest_rate"] / Hz


def test_results_do_not_depend_on_order_or_workers():
    history, generator, large, draw = [], np.random.default_rng(1), np.zeros(200_000), np.random.rand

    def point(rate, extra, seed):
        net = ns.Network(seed=seed)
        spikes = net.record_spikes(net.poisson(50, rate=rate))
        net.run(100 * ms)
        history.append(seed)
        extra["count"] += 1
        large[-1] += 1
        draws = {"python": random.random(), "numpy": draw(), "own": generator.random()}
        return {"spikes": len(spikes.t), "state": len(history) + extra["count"] + large.sum(), **draws}

    one = ns.sweep(point, rate=[10, 50] * Hz, extra={"count": 0}, seeds=4, workers=1, out="one").table
    two = ns.sweep(point, rate=[50, 10] * Hz, extra={"count": 0}, seeds=[3, 2, 1, 0], workers=2, out="two").table
    pd.testing.assert_frame_equal(one, two[::-1].reset_index(drop=True), check_exact=True)
    assert set(one.state) == {3}
    assert one[["python", "numpy", "own"]].nunique().tolist() == [4, 4, 1]


def test_failed_points_are_reported_and_tried_again_and_the_rest_go_on():
    def point(x):
        print("noise on stdout")
        if x == 20:
            raise ValueError("too large")
        if x == 21:
            os.kill(os.getpid(), signal.SIGKILL)
        if x == 22:
            os._exit(3)
        return {23: None, 24: object(), 25: 1 * mV}.get(x, x * ms)

    result = ns.sweep(point, x=range(40), workers=1, out="out")
    errors = result.table.error[result.table.error != ""].to_dict()
    expected = ["ValueError: too large", "signal 9", "status 3", "returned nothing", "real numbers", "is in second"]
    assert list(errors) == list(range(20, 26))
    assert [part for part, error in zip(expected, errors.values(), strict=True) if part not in error] == []
    assert np.allclose(result.table.result.dropna(), [x / 1000 for x in range(40) if x not in errors])
    assert 'raise ValueError("too large")' in result.tracebacks[20]
    assert "ERROR at x=20, seed=0: ValueError: too large" in str(result)
    assert not result.ok
    assert ns.sweep(point, x=[19, 20], out="out").reused == 1


def test_workers_share_the_cores_and_compile_each_kernel_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")

    def point(seed):
        import time

        from neurosim.compiler import native

        compiled, original = [], native.compile_to_object
        native.compile_to_object = lambda *arguments: compiled.append(1) or original(*arguments)
        (tmp_path / f"ready{seed}").touch()
        while not (tmp_path / f"ready{1 - seed}").exists():
            time.sleep(0.01)
        net = ns.Network(seed=seed)
        net.neurons(1, ns.NeuronModel("dv/dt = -v / ms : 1"))
        net.run(1 * ms)
        return {"compiled": len(compiled), "threads": os.environ["OMP_NUM_THREADS"]}

    table = ns.sweep(point, seeds=2, workers=2).table
    assert table.compiled.sum() == len(list(tmp_path.glob("cache/*.kernel"))) > 0
    assert set(table.threads) == {"1"}


def test_whatever_is_returned_reaches_the_table_and_text_stays_text(tmp_path):
    def point(name):
        nested = {"a": np.int64(-2), "b": np.nan}
        return {"name": "@" + name, "error": 0.5, "=head": nested, "trace": [1, 2] * mV, "flag": np.True_}

    for _ in range(2):  # the second time from the disk
        result = ns.sweep(point, name=["=1+1", "-x", "plain, $^$"], out="out")
        row = result.table.iloc[0]
        assert (row["name"], row["name_result"], row["error_result"], row["error"]) == ("=1+1", "@=1+1", 0.5, "")
        assert (row["trace"].tolist(), row["flag"], np.isnan(row["=head.b"])) == ([0.001, 0.002], True, True)
    assert [each.name for each in result.files] == ["point-sweep-2.csv", "point-sweep-2.png"]
    assert result.files[0].read_bytes() == (tmp_path / "out/point-sweep.csv").read_bytes()
    with result.files[0].open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", "'-x", "plain, $^$"]
    assert (rows[0]["name_result"], rows[0]["'=head.a"], rows[0]["trace (volt)"]) == ("'@=1+1", "-2", "[0.001, 0.002]")


def response(tau=10 * ms, gain=1, rule="a", seed=0):
    return {"rate": (gain * (tau / ms) + seed) * Hz}


@pytest.mark.parametrize(
    ("grid", "xlabel", "ylabel", "panels"),
    [
        ({}, "", "rate (Hz)", 1),
        ({"rule": ["a", None, response]}, "rule", "rate (Hz)", 1),
        ({"tau": np.arange(1, 10) * ms, "gain": range(8)}, "tau (ms)", "gain", 2),
        ({"rule": ["a", "b"], "gain": [1, 2], "tau": [1, 10, 100] * ms}, "tau (ms)", "rate (Hz)", 2),
    ],
)
def test_the_plot_suits_the_grid(grid, xlabel, ylabel, panels):
    figure = ns.sweep(response, grid, seeds=3, workers=1, resume=False).plot()
    first = figure.axes[0]
    assert (first.get_xlabel(), first.get_ylabel(), len(figure.axes)) == (xlabel, ylabel, panels)
    if len(grid) == 3:
        assert np.allclose(first.lines[-1].get_xydata(), [[1, 3], [10, 21], [100, 201]])
        assert (first.get_xscale(), first.get_title()) == ("log", "rule = a")
    plt.close(figure)


@pytest.mark.parametrize(
    ("experiment", "arguments", "message"),
    [
        ("lif_firing", {"tua": [1, 2] * ms}, "Did you mean 'tau'"),
        ("lif_firing", {"tau": [1 * ms, 2 * mV]}, "tau: expected a value in second, got volt"),
        ("lif_firing", {"tau": []}, "tau: there are no values"),
        ("lif_firing", {"tau": "10ms,0.01second"}, "given twice"),
        ("lif_firing", {"seed": 3}, "give seeds as"),
        ("lif_firing", {"seeds": 0}, "seeds must be a whole number"),
        ("lif_firing", {"seeds": [1, 1]}, "all differ"),
        ("lif_firing", {"workers": 0}, "workers must be"),
        ("lif_firing", {"workers": 2, "cluster": "tcp://127.0.0.1:1"}, "local processes"),
        (response, {"gian": [1]}, "Did you mean 'gain'"),
        (response, {"tau": [1, 2]}, "bare number"),
        (response, {"gain": range(10**30)}, "too many values"),
        (response, {"gain": range(2000), "seeds": 2000}, "4,000,000 points"),
        (response, {"gain": [(each for each in "ab")]}, "cannot be sent"),
        (lambda x, y: x, {"x": [1]}, "missing a required argument: 'y'"),
        (lambda x: x, {"x": [1], "seeds": 2}, "needs a parameter called seed"),
        (3, {}, "a .py file or a function"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, experiment, arguments, message):
    with pytest.raises(ns.InputError, match=message):
        ns.sweep(experiment, out="out", **arguments)
    assert not list(tmp_path.iterdir())


PROTOCOL = """
import functools
from typing import NamedTuple
import neurosim as ns
from neurosim.units import Quantity, ms

class Parameters(NamedTuple):
    tau: Quantity = 5 * ms
    sizes: tuple = (1, 2)

@functools.cache
def total(sizes):
    return sum(sizes)

def run(p, seed):
    check = ns.Check.at_most("short", p.tau, 20 * ms, "ours")
    return ns.Outcome({"each": p.tau / (1 / total(p.sizes)) + seed * ms}, [check])
"""


def test_the_command(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(PROTOCOL)

    def command(line):
        return main(f"sweep mine.py --workers 1 {line}".split()), "".join(capsys.readouterr())

    status, printed = command("--set tau=10ms,20ms --set sizes=3,4 --seeds 3")
    assert (status, "141 ± 1" in printed, "6 of 6 points finished" in printed) == (0, True, True)
    assert pd.read_csv("results/mine-sweep.csv")["each (second)"][0] == pytest.approx(0.07)
    assert (tmp_path / "results/mine-sweep.png").read_bytes().startswith(b"\x89PNG")
    status, printed = command("--set sizes=3,4;0 --set tau=10ms")
    assert (status, "ZeroDivisionError" in printed, "1 kept from before" in printed) == (1, True, True)
    status, printed = command("--set tau=30ms --seed 7")
    assert (status, "FAIL  at seed=7: short" in printed) == (1, True)
    for line, message in {"--set tau=1ms --set tau=2ms": "set twice", "--out mine.py": "cannot keep"}.items():
        status, printed = command(line)
        assert (status, message in printed) == (2, True)

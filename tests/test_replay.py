from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import neurosim as ns
from neurosim.units import ms, mV, second

FILES = {
    "pre.csv": "neuron,time (ms)\n1,30\n0,10\n",
    "post.csv": "time (s)\n0.015\n",
    "early.csv": "time (ms)\n-30\n5\n",
    "bare.txt": "10\n",
    "current.csv": "time (ms),a (pA),b (pA)\n0,0,0\n10,50,100\n20,50,100\n",
    "ones.txt": "1\n1\n",
    "leak.toml": 'kind = "neuron"\nequations = "du/dt = (J - u) / (10*ms) : 1"\n[parameters]\nJ = 0.0\n',
    "count.toml": 'kind = "synapse"\nequations = "w : 1"\non_pre = "w += 1"\non_post = "w += 10"\n',
}


@pytest.fixture
def replay(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(**parameters):
        found = ns.run_protocol("replay", seed=seed, **parameters)
        assert all(ax.get_ylabel() for ax in found.figure().axes)
        plt.close("all")
        return found

    return run


def test_two_spike_files_drive_a_library_rule_or_the_user_s(replay):
    changes = replay(pre="pre.csv", post="post.csv").data["change"]
    assert changes[:, 0] == pytest.approx([0.005 * np.exp(-5 / 20), -0.00525 * np.exp(-15 / 20)])
    assert replay(pre="pre.csv", post="post.csv", rule="count.toml").data["change"].tolist() == [[11], [11]]


def test_cells_that_count_from_one_do_not_dilute_the_means(replay):
    Path("pre.txt").write_text("1 10\n")
    Path("post.csv").write_text("cell,time (ms)\n7,15\n")
    run = replay(pre="pre.txt", pre_columns="neuron, time", pre_unit="ms", post="post.csv", duration=1 * second)
    assert run.results["mean weight change"] == pytest.approx(0.005 * np.exp(-5 / 20))
    assert run.results["post rate"] * second == pytest.approx(1)
    assert (run.data["pre labels"], run.data["post labels"]) == ([1], [7])


def test_a_current_drives_a_library_neuron_or_the_user_s(replay):
    run = replay(current="current.csv", neuron="lif")
    assert run.results["duration"] / ms == pytest.approx(30)
    assert run.data["response"][-1] / mV == pytest.approx(-70 + np.array([5, 10]) * (1 - np.exp(-19.9 / 20)))
    run = replay(current="ones.txt", current_unit="1", current_dt="5 ms", neuron="leak.toml", into="J")
    assert run.data["response"][:, 0] == pytest.approx(1 - np.exp(-run.data["response t"] / (10 * ms)))


def test_spikes_drive_a_neuron(replay):
    run = replay(pre="bare.txt", pre_unit="ms", neuron="lif_delta", rule="static", target="v", w="3 mV")
    assert run.data["response"].max() / mV == pytest.approx(3)


def test_currents_drive_a_rate_rule(replay):
    currents = {"pre_current": "ones.txt", "current": "ones.txt", "current_unit": 1, "current_dt": 50 * ms}
    run = replay(**currents, neuron="rate_linear", rule="hebb", target="")
    assert run.data["change"].item() == pytest.approx(0.01, rel=2e-3)  # eta x y for one tau_sample


def test_a_reward_turns_a_pair_into_a_change(replay):
    Path("reward.csv").write_text("time (ms)\n100\n")
    common = {"pre": "pre.csv", "post": "post.csv", "rule": "stdp_dopamine", "duration": 3 * second}
    gain = replay(**common, reward="reward.csv", reward_size=0.1).data["change"] - replay(**common).data["change"]
    eligibility = 0.1 * np.exp(-5 / 20) * np.exp(-0.085)
    assert gain[0, 0] == pytest.approx(eligibility * 0.1 / (1 + 1 / 0.2) / 0.01, rel=2e-3)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"pre": "bare.txt"}, "unit is pre_unit"),
        ({"current": "ones.txt", "current_unit": "pA"}, "dt is current_dt"),
        ({"pre": "early.csv"}, "at -30 ms.*as start"),
        ({"post": "post.csv"}, "give pre or pre_current"),
        ({"pre": "pre.csv", "post": "post.csv", "current": "current.csv"}, "would drive nothing"),
        ({"duration": -1 * ms}, "at least one step"),
    ],
)
def test_what_cannot_be_replayed_is_refused(replay, parameters, message):
    with pytest.raises(ns.InputError, match=message):
        replay(**parameters)

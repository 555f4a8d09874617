"""Any number of threads gives the bits of one, wherever the network runs."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zoo

import neurosim as ns
from neurosim.engine import pace
from neurosim.engine.team import Signal
from neurosim.units import Hz, ms, second


@pytest.mark.parametrize("name", zoo.ALL)
def test_results_do_not_depend_on_the_threads(seed, name):
    alone = zoo.lived(zoo.ALL[name], seed=seed, threads=1)
    for threads in (2, 5):
        np.testing.assert_equal(zoo.lived(zoo.ALL[name], seed=seed, threads=threads), alone)


@pytest.mark.parametrize("name", ["sent_ahead", "dense"])
def test_nor_in_float32_or_on_64_threads(seed, name):
    options = {"seed": seed, "precision": "float32"}
    np.testing.assert_equal(
        zoo.lived(zoo.ALL[name], threads=64, **options), zoo.lived(zoo.ALL[name], threads=1, **options)
    )


def test_one_thread_and_many_take_over_from_each_other(seed):
    mixed, alone = ns.Network(seed=seed, threads=3), ns.Network(seed=seed, threads=1)
    for net in (mixed, alone):
        zoo.pair_stdp(net)
        zoo.given_input(net)
        for steps in [40, 7, 50, 1, 1, 33, 20, 90]:  # short runs stay on one thread
            net.step(steps)
    assert mixed._runner._teams
    np.testing.assert_equal(zoo.everything(mixed), zoo.everything(alone))


def test_buffers_grow_while_threads_run():
    net = ns.Network(threads=3)
    sources = net.neurons(500, ns.NeuronModel(threshold="True"))
    sink = net.neurons(500, ns.NeuronModel("count : 1"))
    for delay in (30 * ms, ns.Uniform(29.96 * ms, 30.04 * ms)):
        net.connect(sources, sink, pattern=ns.OneToOne(), target="count", w=1, delay=delay)
    spikes = net.record_spikes(sources)
    net.step(1000)
    assert spikes.i.tolist() == list(range(500)) * 1000
    assert set(sink.count) == {2 * 700}


@pytest.mark.parametrize(("name", "meetings"), [("fixed_weights", 1), ("sent_ahead", 1), ("pair_stdp", 2)])
def test_threads_meet_seldom_and_share_the_heavy_work(name, meetings):
    net = ns.Network(threads=2)
    zoo.ALL[name](net)
    net._recorders = [each for each in net._recorders if not hasattr(each, "variables")]
    net.step(40)
    sequence = net._runner._teams[2]._sequence
    assert sum(isinstance(each, Signal) and each.lag is not None and each.period == 1 for each in sequence) == meetings
    alone = [each.operation for each in sequence if not isinstance(each, Signal) and not each.share]
    assert all("log_spikes" in each.source or each.period > 1 for each in alone)


def spikes_of(seed, threads=2):
    net = ns.Network(seed=seed, threads=threads)
    zoo.pair_stdp(net)
    net.run(30 * ms)
    return net["spikes"].i.tolist()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize(
    "method", [each for each in ("fork", "spawn") if each in multiprocessing.get_all_start_methods()]
)
def test_inside_other_processes(seed, method):
    expected = spikes_of(seed)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(spikes_of, [seed, seed]).get(120) == [expected, expected]


def test_two_networks_in_two_python_threads(seed):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(spikes_of, [seed, seed + 1])) == [spikes_of(seed, 1), spikes_of(seed + 1, 1)]


def test_after_ctrl_c_the_run_goes_on_as_if_unbroken(seed):
    broken, whole = ns.Network(seed=seed, threads=2), ns.Network(seed=seed, threads=1)
    for net in (broken, whole):
        zoo.sent_ahead(net)
        net.step(40)
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        broken.run(1e5 * second)
    assert not [each for each in threading.enumerate() if each.name.startswith("neurosim")]
    broken.step(50)
    whole.run(broken.t - whole.t)
    np.testing.assert_equal(zoo.everything(broken), zoo.everything(whole))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_an_exception_from_any_signal_leaves_a_whole_step():
    code = """
import signal, neurosim as ns
net = ns.Network(threads=2)
cells = net.neurons(256, ns.NeuronModel("dx/dt = 1/dt : 1"))
net.step(40)
signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    net.step(10**12)
except ZeroDivisionError:
    assert set(cells.x.round()) == {round(net.t / net.dt)}
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_a_run_goes_on_where_no_thread_can_be_started(seed, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    expected = spikes_of(seed)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert spikes_of(seed) == expected


def test_a_fault_on_any_thread_stops_all():
    net = ns.Network(threads=3)
    cells = net.neurons(300, ns.NeuronModel("dv/dt = -v/ms : 1", threshold="v > 1", reset="v = 0"))
    net.connect(net.poisson(1, rate=1000 * Hz), cells[299:], ns.SynapseModel(on_pre="v += 1/(t - t)*ms"))
    with pytest.raises(ns.SimulationError, match=r"NaN or infinity|became inf"):
        net.run(1 * second)
    assert net.t < 100 * ms


def paced(monkeypatch, cores, cost_of, seconds=20):
    """The time that the default takes for some seconds of one thread's work, and the threads that it ends with."""
    monkeypatch.setattr(pace, "usable_cores", lambda: cores)
    chooser, left, taken = pace.Pace(None), round(seconds / cost_of(1, 0)), 0
    while left:
        threads, steps = chooser.choose(left)
        steps = min(steps, max(1, round(0.03 / cost_of(threads, taken))))
        chooser.note(threads, steps, steps * cost_of(threads, taken))
        left, taken = left - steps, taken + steps * cost_of(threads, taken)
    return taken, chooser.threads


def test_the_default_finds_the_best_number(monkeypatch):
    taken, threads = paced(monkeypatch, 64, lambda threads, _: 1e-4 / threads + 4e-7 * threads)
    assert threads == 16
    assert taken < 1.1 * 20 * (1 / 16 + 0.064)


def test_the_default_gives_way_on_a_busy_machine(monkeypatch):
    assert paced(monkeypatch, 8, lambda threads, _: 1e-5 if threads == 1 else 3e-3) == (pytest.approx(20, rel=0.02), 1)
    taken, threads = paced(monkeypatch, 8, lambda threads, now: 1e-5 / threads if threads == 1 or now < 1 else 3e-3)
    assert (threads, taken < 14) == (1, True)


def test_a_small_network_stays_on_one_thread(monkeypatch):
    assert paced(monkeypatch, 64, lambda threads, _: 2e-7 if threads == 1 else pytest.fail("tried"))[1] == 1


def test_a_batch_system_limits_the_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    for limit, cores in [("3", 3), ("40", 12), ("", 12)]:
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert pace.usable_cores() == cores

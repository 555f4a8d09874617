"""The emulated GPU must find the faults that it is there for."""

import importlib.util

import pytest
import zoo
from emulator import Emulator, GpuFault

import neurosim as ns
from neurosim.engine.gpu import layout, mirror

pytestmark = pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is None, reason="needs the extra 'cuda'")


@pytest.fixture
def net(seed, monkeypatch):
    emulator = Emulator(seed)
    monkeypatch.setattr(mirror, "card", lambda: emulator)
    monkeypatch.setattr(layout, "_ONE_BLOCK", 0)
    net = ns.Network(seed=seed, device="cuda")
    zoo.fixed_weights(net)
    return net


def with_a_meeting_changed(monkeypatch, number, change):
    original = layout.Layout._slots

    def changed(self):
        slots = list(original(self))
        at = [n for n, each in enumerate(slots) if each.task is None][number]
        return [*slots[:at], *change(slots[at]), *slots[at + 1 :]]

    monkeypatch.setattr(layout.Layout, "_slots", changed)


@pytest.mark.parametrize("number", range(3))
def test_each_missing_meeting_is_a_race(net, monkeypatch, number):
    with_a_meeting_changed(monkeypatch, number, lambda _: [])
    with pytest.raises(GpuFault, match="RACE"):
        net.step(100)


def test_a_meeting_that_some_threads_miss(net, monkeypatch):
    with_a_meeting_changed(monkeypatch, 0, lambda meeting: [meeting._replace(threads=meeting.threads[:32])])
    with pytest.raises(GpuFault, match=r"SPLIT_BARRIER|DEADLOCK|RACE"):
        net.step(3)


@pytest.mark.parametrize(("shift", "fault"), [(2**30, "OUTSIDE_AN_ALLOCATION"), (4, "MISALIGNED")])
def test_a_wrong_address(net, shift, fault):
    net.step(1)
    integration = next(each for each in net._runner._operations if "spikes" in each.changes)
    integration.block[integration.names.index("count")] += shift
    net._runner._bind(())
    with pytest.raises(GpuFault, match=fault):
        net.step(1)

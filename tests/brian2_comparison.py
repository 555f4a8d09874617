"""Compares an imported network with the Brian2 objects that it came from, after both have run."""

import brian2 as b2
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def brian2_defaults(monkeypatch):
    monkeypatch.setitem(b2.prefs, "codegen.target", "numpy")
    monkeypatch.setattr("gc.collect", lambda: 0)  # Brian2 calls it around each run, which takes longer than the run
    b2.start_scope()
    yield
    b2.defaultclock.dt, b2.defaultclock._old_dt = 0.1 * b2.ms, None


def assert_close(ours, theirs, label):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    assert ours.size == theirs.size, label
    assert np.abs(ours - theirs).max(initial=0) <= 1e-9 * np.abs(theirs).max(initial=0), label


def assert_same_run(net, objects):
    """Returns the number of recorded spikes and samples that were compared."""
    count = 0
    for theirs in objects:
        if isinstance(theirs, b2.NeuronGroup | b2.Synapses):
            ours = net[theirs.name]
            for key, equation in theirs.equations.items():
                # Brian2 cannot read all kinds of linked variable. The scripts record them instead.
                if equation.type != "subexpression" and key not in theirs._linked_variables:
                    values = getattr(ours, f"{key}_" if f"{key}_" in dir(ours) else key)
                    assert_close(values, theirs.state(key, use_units=False)[:], f"{theirs.name}.{key}")
        elif isinstance(theirs, b2.SpikeMonitor | b2.StateMonitor | b2.PopulationRateMonitor) and theirs.active:
            count += _compare_recordings(net[theirs.name], theirs, float(net.dt))
    return count


def _compare_recordings(ours, theirs, dt):
    if isinstance(theirs, b2.SpikeMonitor) and not theirs.record:
        assert float(ours.start) or ours.counts.tolist() == theirs.count[:].tolist()
        return 0
    since = theirs.t_[:] > float(ours.start) - dt / 2
    assert_close(ours.t, theirs.t_[:][since], f"{theirs.name}.t")
    if isinstance(theirs, b2.SpikeMonitor):
        assert ours.i.tolist() == theirs.i[:][since].tolist()
        assert theirs.num_spikes > 0, f"{theirs.name} has nothing to compare"
    elif isinstance(theirs, b2.PopulationRateMonitor):
        assert_close(ours.rate, theirs.rate_[:][since], theirs.name)
    else:
        for name, key in zip(ours.variables, theirs.record_variables, strict=True):
            assert_close(ours[name], theirs.variables[key].get_value()[since], f"{theirs.name}.{key}")
    return since.sum()

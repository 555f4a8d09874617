import copy
import pickle

import numpy as np
import pytest
import quantities as pq

import neurosim as ns
from neurosim.units import Hz, Mohm, Quantity, cm2, ms, mV, nS, pA, pF, second, uA


def test_ratios_are_plain_numbers():
    assert np.asarray(3 * second / ms) == 3000
    assert (3 * second) / pq.ms == pytest.approx(3000)
    assert np.exp(-15 * Hz * 20 * ms) == pytest.approx(np.exp(-0.3))
    assert 200 * pF / (10 * nS) / ms == pytest.approx(20)
    assert type([1, 2] * pA * Mohm / mV) is np.ndarray


def test_constants_cannot_be_changed():
    x = ms
    x *= 2
    assert (x / second, ms / second) == (0.002, 0.001)
    with pytest.raises(ValueError, match="read-only"):
        ms[...] = 1 * second


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda x: np.concatenate([x, x[:1]]), [1, 4, 2, 1]),
        (lambda x: np.where(x > 1.5 * mV, x, -1 * mV), [-1, 4, 2]),
        (lambda x: np.clip(x, 0, 3 * mV), [1, 3, 2]),
        (lambda x: np.append(x, 5 * pq.mV), [1, 4, 2, 5]),
        (lambda x: np.linspace(x[0], x[1], 4), [1, 2, 3, 4]),
        (lambda x: np.stack([x, x]).sum(axis=0), [2, 8, 4]),
        (lambda x: np.sqrt(x.var()), np.std([1, 4, 2])),
        (lambda x: np.histogram(x, bins=3)[1], [1, 2, 3, 4]),
        (lambda x: np.delete(x, 1), [1, 2]),
        (lambda x: np.dot(x, [1, 1, 0]), 5),
        (lambda x: np.interp(0.5 * ms, [0, 1, 2] * ms, x), 2.5),
        (np.diff, [3, -2]),
        (np.sort, [1, 2, 4]),
        (np.median, 2),
        (np.mean, 7 / 3),
        (max, 4),
        (sum, 7),
        (copy.deepcopy, [1, 4, 2]),
        (lambda x: pickle.loads(pickle.dumps(x)), [1, 4, 2]),
    ],
)
def test_numpy_keeps_the_unit(compute, expected):
    result = compute([1, 4, 2] * mV)
    assert isinstance(result, Quantity)
    assert result / mV == pytest.approx(expected)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: mV + ms,
        lambda: np.round(mV),
        lambda: np.histogram([1, 2] * ms, [0, 2, 4]),
        lambda: np.diff([1] * mV, prepend=ms),
        lambda: mV + 1,
        lambda: mV > 3,
        lambda: np.exp(mV),
        lambda: np.concatenate([[1] * mV, [1] * ms]),
    ],
)
def test_mixed_units_are_refused(mistake):
    with pytest.raises(ns.UnitError):
        mistake()


def test_closeness_has_no_absolute_tolerance():
    assert not np.allclose(1 * nS, 2 * nS)
    assert np.allclose(1 * nS, (1 + 1e-9) * nS)


def test_other_libraries_quantities(net):
    import brian2

    assert net.neurons(1, "lif", tau_m=5 * pq.ms, I=0.2 * pq.nA).I[0] / pA == pytest.approx(200)
    assert float((20 * ms).rescale("ms")) == pytest.approx(20)
    with pytest.raises(ns.UnitError, match="Brian2's units"):
        net.neurons(1, "lif", tau_m=5 * brian2.ms)


def test_printing():
    assert [str(each) for each in (20 * ms, -0.07 * 1000 * mV, 2.5 * uA / cm2, 1 / (50 * ms))] == [
        "20 ms",
        "-70 mV",
        "2.5 uA/cm2",
        "20 Hz",
    ]

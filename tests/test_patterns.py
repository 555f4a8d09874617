import numpy as np
import pytest
from scipy import sparse, stats

import neurosim as ns
from neurosim.units import ms, nS, um

PLACED = ns.NeuronModel("x : 1\ng : siemens", threshold="x < 0")


@pytest.fixture
def cells(net):
    return net.neurons(200, PLACED, x="i / 10")


def counts(synapses):
    matrix = np.zeros((len(synapses.pre), len(synapses.post)), int)
    np.add.at(matrix, (synapses.i, synapses.j), 1)
    return matrix


def test_all_to_all_and_one_to_one(net, cells):
    assert (counts(net.connect(cells[:30], cells[10:50])) == 1).all()
    assert (
        counts(net.connect(cells[:30], cells[10:50], pattern=ns.AllToAll(autapses=False))) == 1 - np.eye(30, 40, -10)
    ).all()
    assert (counts(net.connect(cells[5:9], cells[::50], pattern=ns.OneToOne())) == np.eye(4)).all()


@pytest.mark.parametrize(
    "make", [ns.Probability, lambda p: ns.Where("i >= 0", p=p), lambda p: ns.Where(p=f"{p} + 0*i")]
)
@pytest.mark.parametrize("p", [0.02, 0.7])
def test_each_pair_has_the_same_chance(net, make, p):
    matrix = counts(net.connect(net.neurons(500, PLACED), net.neurons(400, PLACED), pattern=make(p)))
    assert matrix.max() == 1
    assert stats.binomtest(int(matrix.sum()), matrix.size, p).pvalue > 1e-7
    for axis in (0, 1):
        variance = matrix.shape[axis] * p * (1 - p)
        assert matrix.sum(axis).var() == pytest.approx(variance, rel=6 * (2.2 / 400) ** 0.5)


def test_sparse_patterns_do_not_visit_every_pair(net):
    cells = net.neurons(2_000_000, ns.NeuronModel())  # four million million pairs
    assert len(net.connect(cells, cells, pattern=ns.Probability(1e-8))) == pytest.approx(40_000, abs=1200)
    assert len(net.connect(cells, cells, pattern=ns.TotalNumber(1000, autapses=False))) == 1000
    assert len(net.connect(cells, cells[:10], pattern=ns.InDegree(5))) == 50


@pytest.mark.parametrize("k", [0, 10, 120, 149])
@pytest.mark.parametrize(("pattern", "axis"), [(ns.InDegree, 0), (ns.OutDegree, 1), (ns.TotalNumber, None)])
def test_fixed_numbers(net, cells, pattern, axis, k):
    k *= 150 if axis is None else 1
    matrix = counts(net.connect(cells[:150], cells[50:], pattern=pattern(k, autapses=False)))
    assert (matrix.sum(axis) == k).all()
    assert matrix.max() <= 1
    assert not matrix.diagonal(-50).any()
    if k:
        assert stats.chisquare(matrix.sum(0 if axis else 1)).pvalue > 1e-7


def test_multapses(net, cells):
    matrix = counts(net.connect(cells[:3], cells[:3], pattern=ns.InDegree(20, autapses=False, multapses=True)))
    assert matrix.sum(0).tolist() == [20] * 3
    assert matrix.trace() == 0
    with pytest.raises(ns.InputError, match="cannot choose 3 out of 2; allow multapses"):
        net.connect(cells[:3], cells[:3], pattern=ns.InDegree(3, autapses=False))


def test_pairs_keep_their_order_whatever_the_delays(net, cells):
    i, j, w = [4, 0, 4, 2, 0], [1, 3, 0, 3, 3], [1, 2, 3, 4, 5]
    synapses = net.connect(cells[10:15], cells[20:24], pattern=ns.Pairs(i, j), target="g", w=w * nS)
    synapses.delay = [3, 2, 1, 0, 1] * ms
    assert (synapses.i.tolist(), synapses.j.tolist()) == (i, j)
    assert synapses.w / nS == pytest.approx(w)
    assert synapses.delay / ms == pytest.approx([3, 2, 1, 0, 1])
    assert synapses.x_post.tolist() == pytest.approx([2.1, 2.3, 2, 2.3, 2.3])
    assert synapses.to_matrix()[0, 3] == pytest.approx(7e-9)


@pytest.mark.parametrize("convert", [np.array, sparse.coo_matrix, sparse.csc_array, list])
def test_matrix(net, cells, convert):
    dense = [[0, 2, 0], [-1, 0, 0.5]]
    synapses = net.connect(cells[:2], cells[:3], pattern=ns.Matrix(convert(dense), unit=nS), target="g")
    assert len(synapses) == 3
    assert synapses.to_matrix().toarray() * 1e9 == pytest.approx(np.array(dense))


def test_a_matrix_of_values(net, cells):
    weights = np.arange(6).reshape(2, 3)
    synapses = net.connect(cells[:2], cells[:3], pattern=ns.Matrix(weights % 2 == 1), target="g", w=weights * nS)
    assert synapses.w / nS == pytest.approx([1, 3, 5])


def test_where_sees_indices_and_variables(net, cells):
    matrix = counts(net.connect(cells[:40], cells[20:50], pattern=ns.Where("i != j and abs(x_pre - x) < 0.25")))
    i, j = np.indices((40, 30))
    assert (matrix == ((i != j) & (np.abs(i - j - 20) <= 2))).all()


@pytest.mark.parametrize("period", [None, 100])
def test_distance(net, cells, seed, period):
    positions = np.random.default_rng(seed).uniform(0, 100, (200, 2))
    gaps = np.abs(positions[:, None] - positions)
    distances = np.linalg.norm(np.minimum(gaps, period - gaps) if period else gaps, axis=-1)
    options = {"radius": 30 * um, "period": period and period * um, "autapses": False}
    synapses = net.connect(cells, cells, pattern=ns.Distance(positions * um, **options))
    assert (counts(synapses) == ((distances <= 30) & (distances > 0))).all()
    assert synapses.distance / um == pytest.approx(distances[synapses.i, synapses.j])

    chances = np.exp(-synapses.distance / (10 * um))
    fewer = net.connect(cells, cells, pattern=ns.Distance(positions * um, p="exp(-distance/(10*um))", **options))
    assert len(fewer) == pytest.approx(chances.sum(), abs=6 * chances.sum() ** 0.5)


def test_the_seed_decides_the_wiring(seed):
    def wiring(seed):
        net = ns.Network(seed=seed)
        cells = net.neurons(50, PLACED)
        return [counts(net.connect(cells, cells, pattern=ns.Probability(0.3))).tolist() for _ in range(2)]

    assert wiring(seed) == wiring(seed) != wiring(seed + 1)
    assert wiring(seed)[0] != wiring(seed)[1]

"""The learners against naive loops, NumPy and scikit-learn."""

import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

import neurosim as ns
from neurosim import learn
from neurosim.units import Hz, ms, pA

ETA = 0.004
TRANSFORMERS = [kind for name in learn.__all__ if hasattr(kind := getattr(learn, name), "transform")]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", [*(kind() for kind in TRANSFORMERS), learn.KMeans(online=True)], ids=repr)
def test_scikit_learn_s_checks(learner):
    results = check_estimator(learner, on_fail=None)
    assert len(results) > 40
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


def covariance(w, x, y, s):
    change = (x - s.get("x", 0)) * (y - s.get("y", 0))
    s["x"], s["y"] = s.get("x", 0) * 0.99 + x / 100, s.get("y", 0) * 0.99 + y / 100
    return np.clip(w + ETA * change, -1, 1)


def bcm(w, x, y, s):
    theta = s.get("theta", 0)
    s["theta"] = theta + (y**2 - theta) / 50
    return w + ETA * x * y * (y - theta)


def trace(w, x, y, s):
    before = s.get("trace", 0)
    s["trace"] = before + (y - before) / 5
    return w + ETA * before * (x - w)


NAIVE = {
    "hebb": lambda w, x, y, _: np.clip(w + ETA * x * y, -1, 1),
    "hebb_soft": lambda w, x, y, _: w + ETA * ((1 - w) * x * y - 0.1 * w),
    "hebb_pregated": lambda w, x, y, _: w + ETA * x * (y - w),
    "hebb_postgated": lambda w, x, y, _: w + ETA * y * (x - w),
    "oja": lambda w, x, y, _: w + ETA * y * (x - y * w),
    "dw/dt = eta*y*(x - y*w)": lambda w, x, y, _: w + ETA * y * (x - y * w),
    "sanger": lambda w, x, y, _: w + ETA * (y * x - np.tril(y @ y.T) @ w),
    "hebb_nonlinear:cubic": lambda w, x, y, _: normalize(w + ETA * y**3 * x),
    "covariance": covariance,
    "bcm": bcm,
    "hebb_trace": trace,
}


@pytest.mark.parametrize("rule", NAIVE)
@pytest.mark.parametrize(("units", "features"), [(1, 2), (3, 37), (21, 4)])
def test_each_rule_equals_its_formula(rng, rule, units, features):
    X, w, state = rng.normal(size=(150, features)), rng.normal(0, 0.1, (units, features)), {}
    learner = learn.Hebbian(rule, units, eta=ETA, activation="tanh(h)", initial=w, record_every=50)
    learner.partial_fit(X[:70]).partial_fit(X[70:])
    path = []
    for x in X:
        path.append(w)
        w = NAIVE[rule](w, x, np.tanh(w @ x)[:, None], state)
    assert learner.components_ == pytest.approx(w)
    assert learner.path_ == pytest.approx(np.array(path[::50]))
    assert list(learner.path_samples_) == [0, 50, 100]
    assert learner.transform(X) == pytest.approx(np.tanh(X @ w.T))


@pytest.mark.parametrize("rule", ["bcm", "sanger", ns.rate_rule("dw/dt = eta*y*(x - y*w)", eta=1)], ids=str)
def test_one_rule_serves_the_learner_and_the_network(rng, rule):
    X, w = rng.random((200, 5)), rng.random((2, 5)) / 5
    net = ns.Network(dt=100 * ms)
    inputs, outputs = net.neurons(5, "rate_linear", I=ns.Signal(X, net.dt)), net.neurons(2, "rate_linear")
    synapses = net.connect(inputs, outputs, rule, target="I_sum", w=w.T, eta=ETA)
    net.run(200 * net.dt)
    learner = learn.Hebbian(rule, 2, eta=ETA, initial=w).partial_fit(X)
    assert learner.components_ == pytest.approx(synapses.to_matrix().toarray().T)
    assert np.abs(learner.components_ - w).max() > 0.01


def test_rate_neurons_and_spiking_ones_drive_each_other(net):
    meter, cells = net.neurons(3, "rate_leaky"), net.neurons(4, "lif")
    net.connect(net.poisson(20, 100 * Hz), meter, target="h", w=0.05)
    net.connect(meter, cells, ["rate_static", "normalize_multiplicative"], target="I_sum", scale=300 * pA, w="rand()")
    report = ns.validate(net, 60 * ms)
    assert report.verdict == "same", report
    assert len(report.spikes[cells.name][0][0])


def test_a_pickled_learner_goes_on_as_if_nothing_had_happened(rng):
    X = rng.random((300, 3))
    learner = learn.Hebbian("bcm", 2, lateral="anti_hebb", record_every=7, record=("theta",)).partial_fit(X)
    copy = pickle.loads(pickle.dumps(learner))
    for each in (learner, copy):
        each.partial_fit(X)
    assert np.array_equal(copy.path("theta"), learner.path("theta"))
    assert np.array_equal(copy.transform(X), learner.transform(X))
    assert learner.lateral_[1, 0] < 0


def test_a_rate_that_diverges_is_named_and_nothing_is_lost(rng):
    X = rng.normal(size=(500, 3))
    learner = learn.Hebbian().partial_fit(X)
    before = learner.components_.copy()
    with pytest.raises(ns.SimulationError, match=r"diverged .* eta = 5 is too large"):
        learner.set_params(eta=5).partial_fit(X)
    assert np.array_equal(learner.components_, before)
    assert np.linalg.norm(learner.set_params(eta=0.01).partial_fit(X).components_) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_default_rate_suits_any_scale(rng, scale):
    X = rng.normal(size=(2000, 3)) * [1, 3, 1] * scale
    assert np.abs(learn.Hebbian(random_state=rng).fit(X).components_[0]) == pytest.approx([0, 1, 0], abs=0.12)


def test_a_rate_that_the_user_gave_is_used_as_it_is(rng):
    X = rng.normal(size=(10, 3)) * 5
    for learner in (
        learn.Hebbian(ns.load_model("oja").using(eta=1e-4)),
        learn.Hebbian("oja", parameters={"eta": 1e-4}),
        learn.Hebbian("oja", eta=1e-4),
    ):
        assert learner.partial_fit(X).eta_ == 1e-4


@pytest.mark.parametrize("rule", ["bcm", "dw/dt = eta*x*y*(y - theta)\ndtheta/dt = (y**2 - theta)/50"])
def test_a_rule_s_variables_take_first_values(rule):
    learner = learn.Hebbian(rule, eta=0.1, initial=1, parameters={"theta": 6}).partial_fit([[2.0]])
    assert learner.components_[0] == pytest.approx([1 + 0.1 * 2 * 2 * (2 - 6)])


def test_sums_wait_for_those_that_they_read_whatever_the_order_of_connection(net):
    source, instant, leaky = (
        net.neurons(1, "rate_linear", I=1),
        net.neurons(1, "rate_linear"),
        net.neurons(1, "rate_leaky"),
    )
    for pre, post, w in [(instant, leaky, 1), (source, instant, 1), (leaky, instant, -1)]:
        net.connect(pre, post, "rate_static", target="I_sum", w=w)
    with pytest.raises(ns.InputError, match="depends on itself"):
        net.connect(instant, source, "rate_static", target="I_sum")
    assert ns.validate(net, 5 * ms).verdict == "same"
    net.run(300 * ms)
    assert (instant.r[0], leaky.r[0]) == pytest.approx((0.5, 0.5))


def test_a_recorded_output_belongs_to_its_sample_and_weights(rng):
    X = rng.normal(size=(5, 3))
    learner = learn.Hebbian("dw/dt = eta/(1 + t)*x", eta=0.1, initial=0, record=["y", "w"], record_every=1)
    learner.partial_fit(X)
    assert learner.components_[0] == pytest.approx(0.1 / np.arange(1, 6) @ X)
    assert learner.path("y")[:, 0, 0] == pytest.approx(np.sum(learner.path_[:, 0] * X, axis=1))


@pytest.mark.parametrize("name", ["Hebbian", "PCA", "KMeans", "Kohonen"])
def test_partial_fit_refines_a_fit_and_a_failed_call_changes_nothing(rng, name):
    X = rng.normal(size=(400, 2)) * [3, 1] + (0 if name == "Hebbian" else 5)
    learner = getattr(learn, name)(random_state=rng).fit(X)
    before = learner.transform(X)
    assert "components_" in dir(learner)
    with pytest.raises(ns.InputError):
        learner.set_params(record_every=-1).partial_fit(X + 9)
    assert np.array_equal(learner.transform(X), before)
    after = learner.set_params(record_every=None).partial_fit(X).transform(X)
    assert np.abs(after - before).mean() < 0.15 * before.std()


def test_pca_follows_a_stream_of_tiny_values(rng):
    X = 1e-6 * (rng.normal(size=(20000, 3)) * [1, 3, 0.3] + 5)
    learner = learn.PCA(2, whiten=True, eta=0.002, random_state=rng).partial_fit(X[:1])
    for batch in np.split(X, 400):
        learner.partial_fit(batch)
    assert np.abs(learner.components_) == pytest.approx(np.eye(3)[[1, 0]], abs=0.15)
    assert learner.transform(X).std(axis=0) == pytest.approx(1, abs=0.1)


def test_memory_does_not_grow_with_the_samples_presented(rng):
    X, peaks = rng.normal(size=(100, 4)), []
    for presentations in (10, 100_000, 5_000_000):
        tracemalloc.start()
        learn.Hebbian(presentations=presentations).fit(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2e6  # even one byte for each would be more


def test_pca_finds_weak_components_of_uncentred_data(rng):
    X = rng.normal(size=(3000, 5)) * [20, 8, 3, 1, 0.4] @ np.linalg.qr(rng.normal(size=(5, 5)))[0] + 100
    ours, theirs = learn.PCA(whiten=True, random_state=rng).fit(X), decomposition.PCA().fit(X)
    assert np.abs(np.sum(ours.components_ * theirs.components_, axis=1)) == pytest.approx(1, abs=0.01)
    assert ours.transform(X).std(axis=0, ddof=1) == pytest.approx(1)
    with pytest.warns(ConvergenceWarning, match="has not settled"):
        learn.PCA(presentations=40, random_state=rng).fit(X)


@pytest.mark.parametrize("zca", [False, True])
def test_whitening(rng, zca):
    X = rng.normal(size=(200, 4)) @ (np.eye(4) + rng.uniform(0, 0.2, (4, 4))) + 5
    whitening = learn.Whitening(zca=zca).partial_fit(X[:50]).partial_fit(X[50:])
    assert np.cov(whitening.transform(X).T) == pytest.approx(np.eye(4), abs=1e-9)
    assert whitening.inverse_transform(whitening.transform(X)) == pytest.approx(X)
    assert np.allclose(whitening.components_, whitening.components_.T) == zca


@pytest.mark.parametrize("contrast", ["logcosh", "kurtosis", "gauss"])
@pytest.mark.parametrize("method", [learn.ICA, learn.FastICA])
def test_ica_parts_heavy_and_light_tails(rng, method, contrast):
    sources = np.transpose([rng.laplace(0, 0.7, 10000), rng.uniform(-1.7, 1.7, 10000), rng.choice([-1, 1], 10000)])
    mixing = rng.normal(size=(5, 3))
    learner = method(3, contrast=contrast, random_state=rng).fit(sources @ mixing.T)
    assert ns.analysis.amari_index(learner.components_, mixing) < 0.05


def test_temporal_ica_parts_gaussian_sources(rng):
    from scipy.signal import lfilter

    memories = [0.9, 0.5, -0.4]
    sources = np.transpose([lfilter([np.sqrt(1 - a**2)], [1, -a], rng.normal(size=50000)) for a in memories])
    mixing = rng.normal(size=(3, 3))
    learner = learn.TemporalICA().fit(sources @ mixing.T)
    assert ns.analysis.amari_index(learner.components_, mixing) < 0.05
    assert learner.autocorrelations_[0] == pytest.approx(memories, abs=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Hebbian().fit(np.where(X > 1, np.nan, X))", "Hebbian: Input X contains NaN"),
        ("ICA().fit(X * [1, 0, 1])", "feature 1 is constant"),
        ("Whitening().fit(X[:, [0, 1, 1]])", "combinations of others"),
        ("Hebbian('ojas').fit(X)", "Did you mean 'oja'"),
        ("Hebbian('stdp_pair').fit(X)", "no rate rule"),
        ("Hebbian('dw/dt = eta*y*z').fit(X)", "unknown name 'z'"),
        ("Hebbian('bcm', parameters={'memroy': 3}).fit(X)", "Did you mean 'memory'"),
        ("Hebbian(eta=-1).fit(X)", "eta must be a positive number"),
        ("Hebbian(activation='tanh(u)').fit(X)", "activation: .*unknown name 'u'"),
        ("Hebbian(initial=[1, 2]).fit(X)", r"\(1, 3\)"),
        ("Hebbian().fit(X).path()", "set record_every"),
        ("Hebbian().fit(X).partial_fit(X[:, :2])", "2 features"),
        ("Hebbian().fit(X).set_params(n_components=2).partial_fit(X)", "number of units has changed"),
        ("Hebbian('dw/dt = 0.01*y*x', eta=0.1).fit(X)", "no parameter eta"),
        ("Hebbian(parameters={'w': 1}).fit(X)", "initial="),
        ("Hebbian().fit(X * 1e160)", "would overflow"),
        ("Whitening().fit(np.full((30, 1), 0.1))", "feature 0 is constant"),
        ("PCA(4).fit(X)", "n_features = 3"),
        ("FastICA(contrast='cube').fit(X)", "unknown contrast"),
    ],
)
def test_mistakes_are_named(rng, call, message):
    with pytest.raises(ns.InputError, match=message):
        eval(call, {kind.__name__: kind for kind in TRANSFORMERS} | {"np": np, "X": rng.normal(size=(300, 3))})


def test_whitening_with_fewer_samples_than_features(rng):
    X = rng.normal(size=(20, 300))
    variances = learn.Whitening(5).partial_fit(X[:9]).partial_fit(X[9:]).explained_variance_
    assert variances == pytest.approx(decomposition.PCA(5, svd_solver="full").fit(X).explained_variance_)

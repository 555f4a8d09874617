"""The network against naive layers, finite differences and scikit-learn."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import signal, special
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import neurosim as ns
from neurosim.learn import BackpropClassifier, BackpropRegressor, Convolution, Dense, Recurrent

ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "sigmoid": special.expit, "linear": lambda x: x}
NETWORKS = {
    "no hidden layer": ((3,), []),
    "dense": ((5,), [Dense(18), Dense(3, "sigmoid"), Dense(4, "linear"), Dense(2, "tanh")]),
    "convolutions": ((5, 4), [Convolution(3, 3, pool=2), Convolution(2, 2, activation="tanh"), Dense(3)]),
    "channels, pooled to a point": ((3, 4, 2), [Convolution(17, 2, pool=9, activation="sigmoid")]),
    "recurrent": ((6, 2), [Recurrent(17), Dense(3)]),
    "stacked recurrent": ((4, 1), [Recurrent(3, "relu"), Recurrent(2)]),
    "rows of a convolution in turn": ((4, 3), [Convolution(2, activation="tanh"), Recurrent(3)]),
}


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def convolved(layer, weights, biases, image):
    image, size, pool = np.atleast_3d(image), layer.size, layer.pool
    margin = (size - 1) // 2, size // 2
    framed, filters = np.pad(image, (margin, margin, (0, 0))), weights.T.reshape(-1, size, size, image.shape[2])
    maps = np.dstack([signal.correlate(framed, each, "valid", "direct") for each in filters])
    maps = ACTIVATIONS[layer.activation](maps + biases)
    rows, columns = (range(0, length, pool) for length in image.shape[:2])
    return np.array([[maps[i : i + pool, j : j + pool].max(axis=(0, 1)) for j in columns] for i in rows])


def naive(hidden, parameters, x):
    layers = [*hidden, Dense(1, "linear")]
    for layer, following, (weights, biases) in zip(layers, [*layers[1:], None], parameters, strict=True):
        activation = ACTIVATIONS[layer.activation]
        if isinstance(layer, Convolution):
            x = convolved(layer, weights, biases, x)
        elif isinstance(layer, Recurrent):
            states = [np.zeros(layer.units)]
            for step in x:
                states.append(activation(np.append(step, states[-1]) @ weights + biases))
            x = np.array(states[1:]) if isinstance(following, Recurrent) else states[-1]
        else:
            x = activation(x.ravel() @ weights + biases)
    return x


def randomised(learner, X, y, rng):
    for weights, biases in learner.fit(X, y).network_.layers:
        weights[:], biases[:] = rng.normal(0, len(weights) ** -0.5, weights.shape), rng.normal(0, 0.5, biases.shape)
    return learner


def flat(layers):
    return np.concatenate([array.ravel() for layer in layers for array in layer])


@pytest.mark.parametrize(("shape", "hidden"), NETWORKS.values(), ids=NETWORKS)
def test_the_layers_compute_what_naive_ones_do(rng, shape, hidden):
    X = rng.standard_normal((37, *shape))
    learner = randomised(BackpropRegressor(hidden, presentations=0, standardize=False), X, np.zeros((37, 3)), rng)
    assert learner.predict(X) == pytest.approx(np.array([naive(hidden, learner.network_.layers, x) for x in X]))


@pytest.mark.parametrize("classes", [None, 2, 3])
@pytest.mark.parametrize(("shape", "hidden"), NETWORKS.values(), ids=NETWORKS)
def test_gradients_are_those_of_finite_differences(rng, shape, hidden, classes):
    X, kind = rng.standard_normal((37, *shape)), BackpropClassifier if classes else BackpropRegressor
    X[:5] = 1  # equal patches tie in the pooling
    y = np.arange(37) % classes if classes else rng.standard_normal((37, 2))
    learner = randomised(kind(hidden, presentations=0, batch=37, standardize=False), X, y, rng)
    network, samples = learner.network_, X.reshape(37, -1)

    def loss():
        outputs = network(samples)
        if not classes:
            return np.sum((outputs - y) ** 2) / 2 / 37
        scores = np.pad(outputs, ((0, 0), (classes == 2, 0)))
        return -special.log_softmax(scores, axis=1)[np.arange(37), y].mean()

    slopes = []
    for array in [array for layer in network.layers for array in layer]:
        for index in np.ndindex(array.shape):
            kept, sides = array[index], []
            for array[index] in (kept - 1e-8, kept + 1e-8):
                sides.append(loss())
            array[index] = kept
            slopes.append((sides[0] - sides[1]) / 2e-8)
    before = loss()
    assert flat(learner.partial_fit(X, y).network_.gradient) == pytest.approx(slopes, abs=1e-6)
    assert learner.loss_curve_ == pytest.approx([before])


def test_training_follows_scikit_learn_s_network(rng):
    X, y = rng.standard_normal((100, 6)), np.arange(100) % 4
    ours = randomised(BackpropClassifier([9], batch=40, presentations=0, anneal=1, standardize=False), X, y, rng)
    theirs = MLPClassifier((9,), "relu", alpha=0, batch_size=40, learning_rate_init=0.003, epsilon=1e-9, shuffle=False)
    del theirs.partial_fit(X, y, classes=range(4))._optimizer
    theirs.coefs_, theirs.intercepts_ = ([*map(np.copy, each)] for each in zip(*ours.network_.layers, strict=True))
    for _ in range(20):
        ours.partial_fit(X, y)
        theirs.partial_fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=0.003)
    assert ours.loss_curve_[-1] == pytest.approx(log_loss(y, theirs.predict_proba(X)), rel=0.02)


def test_a_regression_needs_no_scaling_by_the_user(rng):
    x = rng.uniform(-1, 1, (600, 2))
    X, y = x * [1e-3, 1e4] + [-0.07, 1e6], 5000 + 300 * np.sin(3 * x[:, 0]) * x[:, 1]
    assert BackpropRegressor(random_state=rng).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_flat_rows_with_a_shape_are_images_and_share_a_scale(rng, seed):
    images, y = np.zeros((40, 7, 8)), np.arange(40) % 2
    images[:, 2, 2], images[:, 2, 3] = 1 + rng.random(40), y
    options = {"hidden": [Convolution(4, pool=8)], "presentations": 2000, "random_state": seed}
    shaped = BackpropClassifier(**options).fit(images, y)
    rows = BackpropClassifier(**options, input_shape=(7, 8)).fit(images.reshape(40, -1), y)
    assert (shaped.predict_proba(images) == rows.predict_proba(images)).all()
    assert shaped.predict_proba(np.roll(images, (2, 1), (1, 2))) == pytest.approx(shaped.predict_proba(images))
    with pytest.raises(ns.InputError, match=r"shape \(7, 8\), not \(8, 7\)"):
        shaped.predict(images.transpose(0, 2, 1))


def test_a_pickled_network_learns_on_alike_and_threads_can_share_one(rng):
    X, y = rng.standard_normal((3000, 5, 2)), rng.standard_normal(3000)
    learner = BackpropRegressor([Recurrent(8)], presentations=500).fit(X, y)
    expected = pickle.loads(pickle.dumps(learner)).partial_fit(X, y).predict(X)
    learner.partial_fit(X, y)
    with ThreadPoolExecutor(3) as pool:
        assert all((each == expected).all() for each in pool.map(learner.predict, [X] * 9))


def test_an_overflow_is_reported_and_changes_nothing(rng):
    X, y = rng.standard_normal((50, 3)), rng.standard_normal(50)
    learner = BackpropRegressor([4], presentations=100).fit(X, y)
    learner.network_.layers[-1][0][:] = 1e200
    before = pickle.dumps(learner)
    with pytest.raises(ns.SimulationError, match="overflowed"):
        learner.partial_fit(X, y)
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"hidden": 32}, "must list the hidden layers"),
        (lambda: {"hidden": [0]}, "hidden layer's size"),
        (lambda: {"hidden": [Dense(3, "ReLu")]}, "Did you mean 'relu'"),
        (lambda: {"hidden": [Convolution(3)]}, r"\(rows, columns\).*input_shape"),
        (lambda: {"hidden": [Convolution(3, 10**6)], "input_shape": (2, 3)}, "too large"),
        (lambda: {"hidden": [4, Recurrent(3)], "input_shape": (2, 3)}, r"\(steps, features\), not \(4,\)"),
        (lambda: {"input_shape": (2, 2)}, "has 6 features"),
        (lambda: {"hidden": [10**4, 10**4]}, "more than 33,554,432 weights"),
        (lambda: {"batch": 0}, "batch"),
    ],
)
def test_bad_layers_are_named(options, message):
    with pytest.raises(ns.InputError, match=message):
        BackpropClassifier(**options()).fit(np.eye(6), [0, 1] * 3)


def test_reinforcement_learning_does_not_wait_for_scikit_learn():
    subprocess.run([sys.executable, "-c", "import sys, neurosim.rl; assert 'sklearn' not in sys.modules"], check=True)

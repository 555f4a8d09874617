"""Time the read-outs beside scikit-learn's counterparts, on one thread, and print the ratios.

Both sides see the same standardized samples equally often, in batches of one size, and are scored on the same held-out
samples. Each time is the best of three whole calls, after one that fills the kernel cache.
In the rows marked "defaults", both sides solve for the optimum instead.
"""

import timeit
import warnings
from functools import partial

import numpy as np
from sklearn import datasets, linear_model, naive_bayes, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

import neurosim as ns


def best_ms(call):
    return 1e3 * min(timeit.repeat(call, number=1, repeat=4)[1:])


def row(task, ours, theirs, scores=lambda: "–"):
    mine, peer = best_ms(ours), best_ms(theirs)
    print(f"| {task} | {mine:.3g} | {peer:.3g} | **{peer / mine:.3g}** | {scores()} |")


def fits(task, ours, theirs, X, y):
    """The last fifth is held out."""
    split = 4 * len(X) // 5

    def scores():
        return ", ".join(f"{each.score(X[split:], y[split:]):.3f}" for each in (ours, theirs))

    name = f"{task}, {split:,} × {X.shape[1]}"
    row(name, partial(ours.fit, X[:split], y[:split]), partial(theirs.fit, X[:split], y[:split]), scores)


def classes(samples, features, count):
    useful = min(features, 30)
    X, y = datasets.make_classification(
        samples, features, n_informative=useful, n_redundant=0, n_classes=count, class_sep=2, random_state=1
    )
    return scale(X), y


def one_layer():
    for samples, features, count, passes in [(500, 5, 2, 200), (10_000, 100, 10, 20), (10_000, 1000, 2, 10)]:
        ours = {"presentations": passes * (4 * samples // 5), "standardize": False, "random_state": 1}
        theirs = {"max_iter": passes, "tol": None, "random_state": 1}
        X, y = datasets.make_regression(samples, features, noise=30, random_state=1)
        fits("Delta rule", ns.learn.DeltaRule(**ours), linear_model.SGDRegressor(eta0=0.002, **theirs), X, y)
        fits("Least squares, defaults", ns.learn.DeltaRule(), linear_model.LinearRegression(), X, y)
        X, y = classes(samples, features, count)
        fits(f"Perceptron, {count} classes", ns.learn.Perceptron(**ours), linear_model.Perceptron(**theirs), X, y)
        logistic = ns.learn.LogisticRegression(**ours)
        fits(f"Logistic against SGD, {count} classes", logistic, linear_model.SGDClassifier("log_loss", **theirs), X, y)
        peer = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
        fits(f"Logistic against L-BFGS, {count} classes, defaults", ns.learn.LogisticRegression(), peer, X, y)


def networks():
    for samples, features, hidden, batch, passes in [
        (500, 10, (16,), 32, 100),
        (2000, 64, (100,), 32, 30),
        (5000, 784, (256,), 32, 3),
        (5000, 784, (512, 512), 200, 3),
    ]:
        shown = {"presentations": passes * (4 * samples // 5), "standardize": False}
        ours = ns.learn.BackpropClassifier(hidden, eta=0.003, anneal=1, batch=batch, random_state=1, **shown)
        theirs = neural_network.MLPClassifier(
            hidden, learning_rate_init=0.003, batch_size=batch, max_iter=passes, n_iter_no_change=passes, random_state=1
        )
        X, y = classes(samples, features, 10)
        fits(f"Network {hidden}, batches of {batch}", ours, theirs, X, y)
        for rows in (1, samples):
            row(f"Its prediction, {rows:,} × {features}", *(partial(each.predict, X[:rows]) for each in (ours, theirs)))


def decoders():
    """The multinomial model is the Poisson one, given each trial's total count."""
    rng = np.random.default_rng(1)
    for trials, cells, stimuli in [(500, 30, 8), (50_000, 300, 100)]:
        y = rng.integers(stimuli, size=trials)
        X = rng.poisson(rng.gamma(8, 0.25, (stimuli, cells))[y])
        ours, theirs = ns.learn.PoissonDecoder(), naive_bayes.MultinomialNB()
        fits("Poisson decoder against MultinomialNB", ours, theirs, X, y)
        row(f"Its prediction, {trials:,} × {cells}", partial(ours.predict, X), partial(theirs.predict, X))


if __name__ == "__main__":
    print("| Read-out | neurosim, ms | scikit-learn, ms | Speed-up | Held-out scores |\n|---|---|---|---|---|")
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        one_layer()
        networks()
        decoders()

"""The one-layer learners, Bayesian learning and the decoders, against scikit-learn, SciPy and closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
import quantities as pq
from scipy import special, stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import neurosim as ns
from neurosim import learn
from neurosim.learn import Bayes, PoissonDecoder, PopulationVector
from neurosim.units import Hz, ms

CLASSIFIERS = [
    learn.Perceptron(presentations=5000),
    learn.SigmoidPerceptron(presentations=5000),
    learn.LogisticRegression(presentations=5000),
    learn.BackpropClassifier([16], presentations=20_000),
    PoissonDecoder(),
]
REGRESSORS = [learn.DeltaRule(presentations=5000), learn.BackpropRegressor([16], presentations=20_000)]
SOLVED = [learn.DeltaRule(), learn.LogisticRegression()]
TEXTBOOK = {"eta": 0.05, "anneal": 1, "standardize": False, "shuffle": False, "presentations": 600}
COINS = [[1, 0], [0.5, 0.5], [0, 1]]


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def name(learner):
    return type(learner).__name__


def clusters(rng, classes, count=200):
    y = np.arange(count) % classes
    return rng.standard_normal((classes, 17))[y] * 0.4 + rng.standard_normal((count, 17)), y


def their_logistic(C, **options):
    theirs = linear_model.LogisticRegression(**options)
    return theirs.set_params(**{"alpha": 1 / C} if "alpha" in theirs.get_params() else {"C": C})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", [*CLASSIFIERS, *REGRESSORS, *SOLVED, PopulationVector()], ids=name)
def test_scikit_learn_s_checks(learner):
    results = check_estimator(learner, on_fail=None)
    failures = [(each["check_name"], str(each["exception"])) for each in results if each["status"] == "failed"]
    assert len(results) > 40
    # Some checks offer only two labels, to which no cosine can be fitted.
    assert [each for each in failures if "three or more different angles" not in each[1]] == []


def test_the_delta_rule_takes_the_steps_of_scikit_learn_s_descent(rng):
    X, y = rng.standard_normal((200, 5)), rng.standard_normal(200)
    ours = learn.DeltaRule(**TEXTBOOK).fit(X, y)
    options = {"penalty": None, "learning_rate": "constant", "eta0": 0.05, "max_iter": 3, "tol": None, "shuffle": False}
    theirs = linear_model.SGDRegressor(**options).fit(X, y)
    assert [*ours.coef_, ours.intercept_] == pytest.approx([*theirs.coef_, *theirs.intercept_])


@pytest.mark.parametrize(
    ("kind", "loss", "classes"),
    [
        (learn.Perceptron, "perceptron", 2),
        (learn.Perceptron, "perceptron", 4),
        (learn.LogisticRegression, "log_loss", 2),
    ],
)
def test_classifiers_take_the_steps_of_scikit_learn_s_descent(rng, kind, loss, classes):
    X, y = clusters(rng, classes)
    ours = kind(*[np.inf] * (loss == "log_loss"), **TEXTBOOK).fit(X, y)
    options = {"penalty": None, "learning_rate": "constant", "eta0": 0.05, "max_iter": 3, "tol": None, "shuffle": False}
    theirs = linear_model.SGDClassifier(loss, **options).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X))


def test_the_sigmoid_perceptron_descends_the_squared_error_and_records_its_path(rng):
    (X, y), w, path = clusters(rng, 3, 50), np.zeros((3, 18)), []
    for x, target in zip(np.column_stack([X, np.ones(50)]), np.eye(3)[y], strict=True):
        path.append(w.copy())
        output = special.expit(w @ x)
        w += 0.05 * np.outer((target - output) * output * (1 - output), x)
    learner = learn.SigmoidPerceptron(**TEXTBOOK, record_every=7)
    learner.partial_fit(X[:1], y[:1], classes=[0, 1, 2]).partial_fit(X[1:20], y[1:20]).partial_fit(X[20:], y[20:])
    assert learner.coef_ == pytest.approx(w[:, :-1])
    assert np.dstack([learner.path_, learner.intercept_path_]) == pytest.approx(np.array(path[::7]))
    assert learner.path_samples_.tolist() == list(range(0, 50, 7))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_delta_rule_reaches_least_squares_in_any_units(rng, fit_intercept):
    x, units = rng.standard_normal((300, 4)) + 1, np.array([1e-3, 1, 10, 1e4])
    X, y = x * units, 100 * (x @ rng.standard_normal((4, 2)) + rng.standard_normal((300, 2)) + 3)
    ours = learn.DeltaRule(presentations=100_000, fit_intercept=fit_intercept, random_state=rng).fit(X, y)
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(x, y)
    assert ours.coef_ * units == pytest.approx(theirs.coef_, abs=0.5)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1)


def test_a_stream_of_single_samples_is_learned(rng):
    X, learner = 50 + rng.standard_normal((400, 2)) * [0.01, 20], learn.DeltaRule()
    for x in X:
        learner.partial_fit([x], [x @ [300, -0.2]])
    assert learner.coef_ == pytest.approx([300, -0.2], rel=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("classes", "C"), [(2, 1), (4, 1), (3, 0.05)])
def test_logistic_regression_reaches_scikit_learn_s_optimum(rng, classes, C):
    X, y = clusters(rng, classes)
    X = 5 + X * np.geomspace(0.01, 100, 17)
    theirs = make_pipeline(StandardScaler(), their_logistic(C, tol=1e-8, max_iter=999)).fit(X, y)
    ours = learn.LogisticRegression(C, presentations=100_000, random_state=rng).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("gap", [4e-3, 1e-6])
def test_a_plain_fit_finds_what_only_the_difference_of_two_features_holds(rng, gap, standardize):
    x, detail, noise = rng.standard_normal((3, 300))
    X, apart = np.column_stack([x + 50, x + gap * detail, np.full(300, 0.1), 3 * x]), np.column_stack([x, detail])
    y = detail + noise
    ours, theirs = learn.DeltaRule(standardize=standardize), linear_model.LinearRegression()
    assert ours.fit(X, y).predict(X) == pytest.approx(theirs.fit(apart, y).predict(apart), abs=1e-5)
    ours, labels = learn.LogisticRegression(np.inf, standardize=standardize), np.digitize(y, [-1, 1])
    theirs = their_logistic(1e12, tol=1e-9).fit(apart, labels)
    assert ours.fit(X, labels).predict_proba(X) == pytest.approx(theirs.predict_proba(apart), abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("C", "standardize"), [(0.01, True), (1, True), (1e6, True), (1, False)])
def test_a_plain_logistic_fit_ends_where_newton_s_method_does(rng, C, standardize):
    x, detail, noise = rng.standard_normal((3, 500))
    X, y = np.column_stack([x, x + 4e-3 * detail]) * [300, 1] + 20, np.where(x + detail + noise > 2, "rare", "usual")
    seen = StandardScaler().fit_transform(X) if standardize else X - X.mean(axis=0)
    theirs = their_logistic(C, solver="newton-cholesky", tol=1e-10).fit(seen, y)
    ours = learn.LogisticRegression(C, standardize=standardize).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(seen), abs=0.01)


def test_with_more_features_than_samples_the_rule_and_the_plain_fit_find_the_shortest_weights(rng):
    X, y = rng.standard_normal((10, 60)), rng.standard_normal(10)
    for options in {}, {"record_every": 50_000}:
        learner = learn.DeltaRule(fit_intercept=False, standardize=False, **options).fit(X, y)
        assert learner.coef_ == pytest.approx(np.linalg.pinv(X) @ y)
    assert learner.path_samples_.tolist() == [0, 50_000]


@pytest.mark.parametrize("learner", [learn.DeltaRule(), REGRESSORS[1]], ids=name)
def test_partial_fit_goes_on_from_the_function_that_fit_learned(rng, learner):
    X = rng.standard_normal((100, 2))
    before = (learner := clone(learner)).fit(X, X[:, 0]).predict(X)
    learner.set_params(eta=1e-12).partial_fit(X + 5, X[:, 0] + 9)
    assert learner.predict(X) == pytest.approx(before, abs=1e-6)


def test_features_in_any_unit_mean_the_same(rng):
    X = rng.random((20, 2))
    learner = learn.DeltaRule().fit(X * pq.kHz, X[:, 0])
    assert learner.predict(1000 * X * Hz) == pytest.approx(X[:, 0])


def test_divergence_is_reported_and_changes_nothing(rng):
    X, y = clusters(rng, 2)
    learner = learn.DeltaRule(presentations=1000).fit(X, y).set_params(eta=10)
    before = pickle.dumps(learner)
    with pytest.raises(ns.SimulationError, match="eta = 10 "):
        learner.partial_fit(X, y)
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("learner", [*CLASSIFIERS, *REGRESSORS, PopulationVector()], ids=name)
def test_labels_that_do_not_match_are_refused_and_nothing_is_lost(rng, learner):
    X, y = rng.poisson(3, (30, 4)), np.arange(30) % 3
    learner = clone(learner).fit(X, y)
    before = learner.predict(X)
    with pytest.raises(ns.InputError, match=f"{name(learner)}: X has 30 samples, but y has 29"):
        learner.fit(X[:, :3], y[1:])
    with pytest.raises(ns.InputError, match="NaN"):
        learner.fit(X, np.where(y, y, np.nan))
    assert (learner.predict(X) == before).all()


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=name)
def test_angles_are_classes_if_they_repeat(rng, learner):
    y = np.arange(30) % 3
    X, learner = 20 * np.eye(3)[y] + rng.random((30, 3)), clone(learner)
    assert learner.fit(X, y * np.pi / 3).score(X, y * np.pi / 3) == 1
    for labels, message in (X[:, 0], "continuous"), (np.eye(3)[y], "argmax"), (["a", None] * 15, "none may be missing"):
        with pytest.raises(ns.InputError, match=message):
            learner.fit(X, labels)
    with pytest.raises(ns.InputError, match="cannot match"):
        learner.score(X, y.astype(str))


def test_a_class_that_was_not_announced_is_refused():
    learner = learn.Perceptron().partial_fit(np.eye(2), ["a", "b"])
    with pytest.raises(ns.InputError, match="'c' is not among the classes"):
        learner.partial_fit(np.eye(2), ["a", "c"])


def test_bayes_on_a_fine_grid_gives_the_beta_posterior_and_laplace_s_rule(rng):
    chances, tosses = (np.arange(2000) + 0.5) / 2000, rng.random(3000) < 0.3
    heads, learner = tosses.sum(), Bayes(np.column_stack([1 - chances, chances])).fit(tosses)
    assert learner.posterior_ * 2000 == pytest.approx(stats.beta(heads + 1, 3001 - heads).pdf(chances), abs=1e-6)
    assert learner.predictive([1]) == pytest.approx((heads + 1) / 3002)
    assert learner.log_evidence_ == pytest.approx(special.betaln(heads + 1, 3001 - heads))
    assert learner.set_params(method="ml").predictive([1]) == pytest.approx(heads / 3000, abs=1 / 3000)


def test_bayes_over_densities_gives_the_conjugate_normal_in_one_call_or_several(rng):
    means, x = np.linspace(-6, 6, 121), rng.normal(0.5, 1, 8)
    learner = Bayes([stats.norm(mean) for mean in means], special.softmax(-(means**2) / 2), record_every=3)
    learner.fit([]).partial_fit(x[:4]).partial_fit(x[4]).partial_fit(x[5:, None])
    assert learner.predictive([0, 2]) == pytest.approx(stats.norm(x.sum() / 9, (10 / 9) ** 0.5).pdf([0, 2]))
    assert learner.path_ @ means == pytest.approx([0, x[:3].sum() / 4, x[:6].sum() / 7], abs=1e-6)
    assert means[[learner.map_, learner.ml_]] == pytest.approx([x.sum() / 9, x.mean()], abs=0.05)


def test_description_length_adds_the_bits_of_hypothesis_and_data():
    learner = Bayes(COINS, method="mdl", code_lengths=[1, 1, 4.5]).fit([1, 1, 1])
    assert learner.description_length_ == pytest.approx([np.inf, 4, 4.5])
    assert (learner.mdl_, learner.map_, *learner.predictive(1)) == (1, 2, 0.5)
    assert learner.partial_fit([1]).mdl_ == 2


def test_data_that_every_hypothesis_rules_out_change_nothing():
    learner = Bayes(COINS[::2]).fit([1])
    with pytest.raises(ns.InputError, match="every hypothesis rules out the data, up to observation 2"):
        learner.partial_fit([1, 1, 0, 1])
    assert (learner.n_samples_seen_, *learner.posterior_) == (1, 0, 1)


def test_the_poisson_decoder_s_posterior_is_that_of_scipy_s_probabilities(rng):
    rates, prior = rng.uniform(1, 40, (4, 6)), rng.dirichlet(np.ones(4))
    rates[1, 2] = 0
    counts, stimuli = rng.poisson(rates / 10, (10, 4, 6)).reshape(40, 6), np.array([3.5, 1, 7, 2])
    likelihood = stats.poisson.pmf(counts[:, None], rates / 10).prod(axis=2)
    for belief, joint in (None, likelihood), (prior, likelihood * prior):
        decoder = PoissonDecoder.from_tuning(stimuli, rates * Hz, 100 * ms, belief)
        assert decoder.predict_proba(counts) == pytest.approx(joint / joint.sum(axis=1, keepdims=True))
        assert (decoder.predict(counts) == stimuli[joint.argmax(axis=1)]).all()


def test_cells_that_hardly_fire_do_not_count_against_a_rare_stimulus(rng):
    stimuli, tuning = np.repeat([0, 1], [500, 5]), np.hstack([[[20, 2], [2, 20]], np.full((2, 1000), 1e-4)])
    decoder = PoissonDecoder().fit(rng.poisson(tuning[stimuli]), stimuli)
    assert decoder.score(rng.poisson(tuning, (100, 2, 1002)).reshape(200, -1), [0, 1] * 100) > 0.95


def test_a_prior_with_names_is_read_by_them():
    stimuli = pd.Series(["up", "up", "up", "down"])
    for prior in stimuli.value_counts(normalize=True), {"up": 0.75, "down": 0.25}:
        decoder = PoissonDecoder(prior, smoothing=0).fit(np.ones((4, 1)), stimuli)
        assert decoder.predict_proba([[1]])[0] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(("count", "message"), [(-1, "Negative"), (np.nan, "NaN"), (np.inf, "inf"), (1e31, "beyond")])
def test_what_is_no_count_is_not_decoded(count, message):
    decoder = PoissonDecoder().fit(np.eye(2), [0, 1])
    assert decoder.predict(np.array([[-0.0, 3]])) == [1]
    with pytest.raises(ns.InputError, match=message):
        decoder.predict(np.array([[count, 3]]))


def test_the_poisson_decoder_measures_tuning_and_priors():
    counts, stimuli = [[4, 0], [0, 3], [2, 0], [3, 0]], ["up", "down", "up", "up"]
    decoder = PoissonDecoder("empirical", smoothing=0).fit(counts, stimuli)
    assert decoder.mean_counts_.tolist() == [[0, 3], [3, 0]]
    assert decoder.predict_proba([[0, 0]])[0] == pytest.approx([0.25, 0.75])
    with pytest.raises(ns.InputError, match="every stimulus is ruled out in trial 1"):
        decoder.predict([[1, 0], [9, 1]])
    assert PoissonDecoder().fit(counts, stimuli).predict([[9, 1]]) == ["up"]


@pytest.mark.parametrize("period", [np.pi, 2 * np.pi, 360])
def test_the_population_vector_is_exact_for_even_cosine_tuning(rng, period):
    preferred, angles = (np.arange(7) + 0.5) / 7 * period, rng.uniform(0, 0.6 * period, 30)
    tuned = 10 + 8 * np.cos((angles[:, None] - preferred) * 2 * np.pi / period)
    assert PopulationVector.from_preferred(preferred, period).predict(tuned) == pytest.approx(angles)
    counts = np.column_stack([tuned + rng.uniform(0, 20, 7), np.full(30, 3)])
    fitted = PopulationVector(period).fit(counts[:20], angles[:20])
    assert fitted.preferred_ == pytest.approx([*preferred, np.nan], nan_ok=True)
    assert fitted.predict(counts[20:]) == pytest.approx(angles[20:])
    assert fitted.score(counts, angles + period / 6) == pytest.approx(0.5)
    assert np.isnan(PopulationVector.from_preferred(preferred, period).predict([[0] * 7, [2] * 7])).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Bayes(COINS, [0.1, 0.2, 0.4]).fit([1]), "the prior must sum to 1, not to 0.7"),
        (lambda: Bayes(COINS, [0.5, 0.5]).fit([1]), "one probability for each hypothesis"),
        (lambda: Bayes(COINS, [1.5, -0.5, 0]).fit([1]), "negative"),
        (lambda: Bayes([[0.5, 0.5], [0.2, 0.9]]).fit([1]), "hypothesis 1 must sum to 1"),
        (lambda: Bayes(COINS, [1, 0, 0]).fit([1]), "every hypothesis that has a prior above zero"),
        (lambda: Bayes(COINS).fit([2]), "not between 0 and 1"),
        (lambda: Bayes(COINS).fit(["lime"]), "array of numbers"),
        (lambda: Bayes(COINS, method="MAP").fit([1]), "Did you mean 'map'"),
        (lambda: Bayes([stats.poisson(2), stats.norm()]).fit([1]), "discrete and some continuous"),
        (lambda: Bayes([stats.poisson(2), stats.poisson(-1)]).fit([1]), "hypothesis 1 .* check its parameters"),
        (lambda: Bayes([stats.poisson([2, 3])]).fit([1, 2]), "several probabilities"),
        (lambda: Bayes([stats.poisson(2)]).fit([1.5]), "rules out"),
        (lambda: PoissonDecoder([0.5, 0.6]).fit(np.eye(2), [0, 1]), "the prior must sum to 1, not to 1.1"),
        (lambda: PoissonDecoder({0: 0.5, 2: 0.5}).fit(np.eye(2), [0, 1]), "the prior names"),
        (lambda: PoissonDecoder().fit(np.eye(2) * Hz, [0, 1]), "no unit"),
        (lambda: PoissonDecoder.from_tuning([0, 1], np.eye(2), 1 * ms), "rates"),
        (lambda: PoissonDecoder.from_tuning([0, 1, 2], np.eye(2) * Hz, 1 * ms), "one row for each stimulus"),
        (lambda: PopulationVector().fit(np.eye(4), [0, 90, 180, 270]), "period=360"),
        (lambda: PopulationVector().fit(np.eye(4), [0, 1, 0, 1]), "three or more different angles"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ns.InputError, match=message):
        call()

"""One layer under a teacher: the delta rule, perceptrons and logistic regression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.engine.linking import link
from neurosim.errors import SimulationError
from neurosim.learn.checks import positive
from neurosim.learn.optimum import least_cross_entropy, least_squares
from neurosim.learn.supervised import SoftmaxClassifier, Step, Supervised, SupervisedClassifier, SupervisedRegressor
from neurosim.learn.taught import LINEAR, LOGISTIC, SIGMOID, THRESHOLD, TaughtUnits
from neurosim.network.arguments import MAX_STEP, whole_number

_LARGEST_WEIGHT = 1e100
_USUAL_ANNEAL = 0.001


class _OneLayer(Supervised):
    _KIND: int
    _USUAL_STEP: float  # the default rate × the mean square length of the samples

    def __init__(
        self,
        *,
        eta: float | None = None,
        presentations: int | None = None,
        anneal: float = _USUAL_ANNEAL,
        fit_intercept: bool = True,
        standardize: bool = True,
        shuffle: bool = True,
        record_every: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.eta, self.presentations, self.anneal, self.fit_intercept = eta, presentations, anneal, fit_intercept
        self.standardize, self.shuffle = standardize, shuffle
        self.record_every, self.random_state = record_every, random_state

    def _begin(self, shape: tuple[int, ...], rng: np.random.Generator) -> int:
        self._weights, self._rows, self._squares = np.zeros((self._outputs, shape[0] + 1)), 0, 0.0
        self._path: tuple[tuple[np.ndarray, ...], ...] = ()
        return shape[0]

    @property
    def _centres(self) -> bool:
        return bool(self.fit_intercept)

    def _decay(self) -> float:
        return 0.0

    def _teach(self, X: np.ndarray, targets: np.ndarray, total: int, lessons: Callable[[Step, int], None]) -> None:
        units = TaughtUnits(self._KIND, self._weights, X, bool(self.fit_intercept), targets)
        self._rows, self._squares = self._rows + len(X), self._squares + float(units.squares.sum())
        if self.eta is None:
            eta, units.limit = self._USUAL_STEP * self._rows / (self._squares or 1), 2 * self._USUAL_STEP
        else:
            eta = positive(self.eta, "eta")
        units.decay, seen = self._decay(), self.n_samples_seen_
        if self.record_every:
            units.every, units.clock[0] = whole_number(self.record_every, "record_every", most=MAX_STEP), seen
            marks = np.arange(seen + -seen % units.every, seen + total, units.every)
            units.path = np.zeros((len(marks), *self._weights.shape))
        kernel = link(units.learn)

        def step(order: np.ndarray, stage: int, share: float) -> None:
            units.order, units.rate = order, eta * share
            kernel.bind()
            kernel(len(order))
            if not np.abs(units.weights).max() < _LARGEST_WEIGHT:
                raise SimulationError(
                    f"{type(self).__name__}: learning diverged, because eta = {eta:.3g} is too large for inputs of "
                    "this size. The weights are those from before this call"
                )

        lessons(step, 1)
        self._keep(units.weights.copy())
        if units.every:
            self._path += ((marks, *self._unscaled(units.path)),)

    def _solve(self, X: np.ndarray, targets: np.ndarray) -> bool:
        steps = self.eta, self.presentations, self.record_every
        is_steered = any(each is not None for each in steps) or self.anneal != _USUAL_ANNEAL or not self.shuffle
        if is_steered or (weights := self._optimum(X, targets)) is None:
            return False
        self._rows, self._squares = len(X), float(np.vdot(X, X)) + len(X) * self._centres
        self._keep(weights)
        return True

    def _optimum(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
        """The weights that the rule approaches, if its loss is convex."""
        return None

    def _keep(self, weights: np.ndarray) -> None:
        self._weights = weights
        self.coef_, self.intercept_ = self._unscaled(weights)

    def _unscaled(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and intercepts for the features as the user gave them."""
        coefficients = weights[..., :-1] / self._moments.scale
        return coefficients, weights[..., -1] - coefficients @ self._moments.centre

    def _respond(self, X: np.ndarray) -> np.ndarray:
        return X @ np.atleast_2d(self.coef_).T + self.intercept_

    def _recorded(self, part: int) -> np.ndarray:
        if not getattr(self, "_path", None):
            raise AttributeError("a path needs a learner that was fitted with record_every")
        return np.concatenate([each[part] for each in self._path])

    path_samples_ = property(lambda self: self._recorded(0), doc="The number of samples seen at each record.")
    path_ = property(lambda self: self._recorded(1), doc="`coef_` at each record, shaped (records, units, features).")
    intercept_path_ = property(lambda self: self._recorded(2), doc="`intercept_` at each, shaped (records, units).")


class DeltaRule(_OneLayer, SupervisedRegressor):
    """Linear regression by Widrow and Hoff's rule, whose error is the target less the output.

    The rule approaches least squares, but slowly where features are nearly collinear. So `fit` goes there at once,
    unless `eta`, `presentations`, `anneal`, `shuffle` or `record_every` is changed. `partial_fit` always takes steps.

    Args:
        eta: The first learning rate. By default it suits the size of the inputs, and no step can overshoot.
        presentations: The samples that `fit` shows; by default 20 passes, and at least 100,000.
        anneal: The factor by which `fit` lowers the rate.
        fit_intercept: Whether each unit has a bias.
        standardize: Whether the rule sees each feature with variance 1 and, given a bias, mean 0.
        shuffle: Whether each pass has a new order.
        record_every: Keeps the weights before every so many samples, as `path_` and `intercept_path_`.

    Attributes:
        coef_, intercept_: As in scikit-learn, for the features as they were given.
    """

    _KIND, _USUAL_STEP = LINEAR, 0.5

    def _optimum(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return least_squares(X, targets, self._centres)

    def _keep(self, weights: np.ndarray) -> None:
        super()._keep(weights)
        if not self._target_shape:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]


class Perceptron(_OneLayer, SupervisedClassifier):
    """Rosenblatt's threshold units, each for one class against the rest. They learn only from their mistakes.

    If a plane parts the classes, the mistakes end. The arguments and attributes are those of `DeltaRule`, but `fit`
    always takes steps.
    """

    _KIND, _USUAL_STEP = THRESHOLD, 1.0


class SigmoidPerceptron(_OneLayer, SupervisedClassifier):
    """Sigmoid units, each for one class against the rest, that descend the squared error of their outputs.

    The output is `expit(decision_function(X))`. All else is as for `Perceptron`.
    """

    _KIND, _USUAL_STEP = SIGMOID, 8.0


class LogisticRegression(_OneLayer, SoftmaxClassifier):
    """Units that descend the cross-entropy of a sigmoid or, for more than two classes, of a softmax.

    `C` is the inverse strength of a penalty on the squared weights, as in scikit-learn; `np.inf` removes it. With
    `standardize`, it acts on the weights of the standardized features. All else is as for `DeltaRule`.
    """

    _KIND, _USUAL_STEP = LOGISTIC, 8.0

    def __init__(
        self,
        C: float = 1.0,
        *,
        eta: float | None = None,
        presentations: int | None = None,
        anneal: float = _USUAL_ANNEAL,
        fit_intercept: bool = True,
        standardize: bool = True,
        shuffle: bool = True,
        record_every: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.C, self.eta, self.presentations, self.anneal = C, eta, presentations, anneal
        self.fit_intercept, self.standardize, self.shuffle = fit_intercept, standardize, shuffle
        self.record_every, self.random_state = record_every, random_state

    def _checked_c(self) -> float:
        return np.inf if np.array_equal(self.C, np.inf) else positive(self.C, "C")

    def _decay(self) -> float:
        return 1 / (self._checked_c() * self._rows)

    def _optimum(self, X: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return least_cross_entropy(X, targets, self._centres, self._checked_c(), bool(self.standardize))

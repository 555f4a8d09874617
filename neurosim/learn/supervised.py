"""What the learners with a teacher share: scaling, targets, the order of samples, and annealing."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from neurosim.errors import InputError, concerning
from neurosim.learn.checks import generator, positive, samples_for
from neurosim.learn.labels import Classifier, all_or_nothing, class_indices, classes_of, labels_for, targets_for
from neurosim.learn.online import STAGES, orders
from neurosim.network.arguments import MAX_STEP, whole_number
from neurosim.progress import Progress

_PAUSE_EVERY = 0.05  # seconds between two looks at Ctrl-C
_LONGEST_ORDER = 2**16

# Shows these rows, in this stage, at this share of the first learning rate.
Step = Callable[[np.ndarray, int, float], None]


class Moments:
    """Each column's centre, which is its mean or else zero, and root mean square distance from it, so far."""

    def __init__(self, columns: int, centring: bool = True) -> None:
        self.count, self.scale, self._centring = 0, np.ones(columns), centring
        self.centre = self._variance = np.zeros(columns)

    def including(self, rows: np.ndarray) -> "Moments":
        mean = rows.mean(axis=0) * self._centring
        new, shift, centred = copy.copy(self), mean - self.centre, rows - mean
        new.count += len(rows)
        share = len(rows) / new.count
        new.centre = self.centre + share * shift
        new._variance = (1 - share) * (self._variance + share * shift**2) + np.einsum(
            "ij,ij->j", centred, centred
        ) / new.count
        deviation = np.sqrt(new._variance)
        is_constant = deviation <= 1e-15 * new.count * np.abs(new.centre)  # but for rounding
        new.scale = np.where(is_constant, np.maximum(np.abs(new.centre), 1), deviation)
        return new

    def standardized(self, X: np.ndarray) -> np.ndarray:
        """Wider rows are taken as several in a line."""
        if not self.count:
            return X
        centred = X.reshape(-1, len(self.scale)) - self.centre
        centred /= self.scale
        return centred.reshape(X.shape)


class Supervised(BaseEstimator, ABC):
    presentations: int | None
    anneal: float
    shuffle: bool
    standardize: bool
    random_state: Any
    n_samples_seen_: int
    _fitted_by = "n_samples_seen_"
    _moments: Moments
    _outputs: int
    _scale_is_final: bool

    @abstractmethod
    def _targets(self, y: Any, samples: int, fresh: bool, classes: Any) -> np.ndarray:
        """What the kernel learns from. If `fresh`, it sets `_outputs`."""

    @abstractmethod
    def _begin(self, shape: tuple[int, ...], rng: np.random.Generator) -> int:
        """Make the first weights for samples of this shape, and tell how many features have a scale of their own."""

    @abstractmethod
    def _teach(self, X: np.ndarray, targets: np.ndarray, total: int, lessons: Callable[[Step, int], None]) -> None:
        """Call `lessons` with a step and the size of its batches, and keep what its `total` samples taught."""

    @abstractmethod
    def _respond(self, X: np.ndarray) -> np.ndarray:
        """Shaped (samples, outputs)."""

    @property
    def _centres(self) -> bool:
        return True

    def _solve(self, X: np.ndarray, targets: np.ndarray) -> bool:
        """Go straight to where learning ends, if that is known and nobody asked for the steps; and tell whether."""
        return False

    def _flat(self, X: Any, fresh: bool = False) -> tuple[Any, tuple[int, ...] | None]:
        """X as a table; and the shape that each sample had, if it was none."""
        return X, None

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and show `presentations` samples, going through the rows of X as often as that takes."""
        with all_or_nothing(self):
            rng = generator(self.random_state)
            X, targets = self._prepared(X, y, rng, None)
            total = max(100_000, 20 * len(X)) if self.presentations is None else self.presentations
            total, anneal = whole_number(total, "presentations", most=MAX_STEP), positive(self.anneal, "anneal", 1)
            if self._solve(X, targets):
                self.n_samples_seen_, self._annealed = len(X), anneal
            else:
                passes = orders(len(X), rng if self.shuffle else None)
                self._learn(X, targets, passes, total, anneal ** np.linspace(0, 1, STAGES))
            self._scale_is_final = True  # a new scale would change the meaning of the weights that were learned
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        with all_or_nothing(self):
            fresh = not hasattr(self, "n_samples_seen_")
            X, targets = self._prepared(X, y, generator(self.random_state) if fresh else None, classes)
            self._learn(X, targets, iter([np.arange(len(X))]), len(X), [self._annealed])
        return self

    def _prepared(self, X: Any, y: Any, rng: np.random.Generator | None, classes: Any) -> tuple[np.ndarray, np.ndarray]:
        """Standardized samples, and their targets. With `rng`, learning starts afresh."""
        X, shape = self._flat(X, fresh=rng is not None)
        X = samples_for(self, X, reset=rng is not None)
        if rng is not None:
            self._scale_is_final = False
        targets = self._targets(y, len(X), rng is not None, classes)
        if rng is not None:
            self._moments = Moments(self._begin(shape or X.shape[1:], rng), self._centres)
            self.n_samples_seen_, self._annealed = 0, 1.0
        if self.standardize and not self._scale_is_final:
            self._moments = self._moments.including(X.reshape(-1, len(self._moments.scale)))
        return self._moments.standardized(X), targets

    def _learn(self, X: np.ndarray, targets: np.ndarray, passes: Iterator[np.ndarray], total: int, shares: Any) -> None:
        def lessons(step: Step, batch: int) -> None:
            done, batches, waiting = 0, 16, np.zeros(0, np.int64)
            with Progress("learning", total) as progress:
                for stage, share in enumerate(shares):
                    end = total if stage + 1 == len(shares) else total * (stage + 1) // len(shares) // batch * batch
                    while (count := min(end - done, batches * batch)) > 0:
                        while len(waiting) < count:
                            waiting = np.concatenate([waiting, next(passes)])
                        began = time.monotonic()
                        step(waiting[:count], stage, float(share))
                        waiting = waiting[count:]
                        progress(done := done + count)
                        if time.monotonic() - began < _PAUSE_EVERY and batches * batch < _LONGEST_ORDER:
                            batches *= 4

        self._teach(X, targets, total, lessons)
        self.n_samples_seen_, self._annealed = self.n_samples_seen_ + total, float(shares[-1])

    def _scores(self, X: Any) -> np.ndarray:
        with concerning(type(self).__name__):
            return self._respond(samples_for(self, self._flat(X)[0]))

    def __setattr__(self, key: str, value: Any) -> None:
        if key == "eta" and "_annealed" in vars(self):
            self._annealed = 1.0
        super().__setattr__(key, value)


class SupervisedRegressor(MultiOutputMixin, RegressorMixin, Supervised):
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Go on learning: show each row once, in order, at the last rate of `fit` or else at `eta`."""
        return self._partial_fit(X, y)

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X).reshape(-1, *self._target_shape)

    def _targets(self, y: Any, samples: int, fresh: bool, classes: Any) -> np.ndarray:
        y = targets_for(y, samples)
        if fresh:
            self._target_shape, self._outputs = y.shape[1:], y[0].size
        if y[0].size != self._outputs:
            raise InputError(f"y has {y[0].size} targets for each sample, but had {self._outputs} before")
        return np.ascontiguousarray(y.reshape(samples, -1))


class SupervisedClassifier(Classifier, Supervised):
    """Two classes share one output, which is positive for the second. More have one each."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on learning: show each row once, in order, at the last rate of `fit` or else at `eta`.

        If the first call's labels lack a class, it must list all `classes`.
        """
        return self._partial_fit(X, y, classes)

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if self._outputs == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self.classes_[(scores[:, 0] > 0).astype(int) if self._outputs == 1 else scores.argmax(axis=1)]

    def _targets(self, y: Any, samples: int, fresh: bool, classes: Any) -> np.ndarray:
        y = labels_for(y, samples)
        if fresh:
            self.classes_ = classes_of(y) if classes is None else np.unique(classes)
            if len(self.classes_) < 2:
                raise InputError("the labels hold only one class. If others follow, give partial_fit all classes")
            self._outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"the classes were {self.classes_!s:.80} before, so call fit")
        wanted = np.arange(len(self.classes_))[-self._outputs :]
        return 1.0 * (class_indices(y, self.classes_)[:, None] == wanted)


class SoftmaxClassifier(SupervisedClassifier):
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`."""
        scores = self._scores(X)
        return special.expit(scores * [-1, 1]) if self._outputs == 1 else special.softmax(scores, axis=1)

"""Decoders of spike counts, which come shaped (trials, cells)."""

from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator

from neurosim.errors import InputError, concerning
from neurosim.learn.checks import log_probabilities, numbers_in, positive, samples_for
from neurosim.learn.labels import Classifier, all_or_nothing, class_indices, classes_of, labels_for, targets_for
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import in_si, scalar_in_si, split


class PoissonDecoder(Classifier, BaseEstimator):
    """The most probable of a set of stimuli, if cells fire as independent Poisson processes.

    Args:
        prior: A probability for each of `classes_`, as a list in their order or by name in a dict or Series; or
            "empirical" for their shares in the training trials. By default all are alike, which makes this the
            maximum likelihood decoder and not the MAP one.
        smoothing: Spikes that `fit` adds to each cell's total for each stimulus, with the time that they take at the
            cell's mean rate. Without them, a cell that happened to be silent would rule that stimulus out with its
            first spike.

    Attributes:
        classes_: The stimuli.
        mean_counts_: The tuning curves, shaped (stimuli, cells).
    """

    _fitted_by = "mean_counts_"
    _trials: np.ndarray  # of each stimulus

    def __init__(self, prior: Any = None, *, smoothing: float = 0.5) -> None:
        self.prior, self.smoothing = prior, smoothing

    @classmethod
    def from_tuning(cls, stimuli: Any, rates: Any, window: Any, prior: Any = None) -> Self:
        """A decoder that needs no fit: of counts in a `window` of time, from `rates` shaped (stimuli, cells)."""
        self = cls(prior)
        with concerning("PoissonDecoder, rates"):
            rates = in_si(rates, FREQUENCY)
        with concerning("PoissonDecoder, window"):
            duration = positive(scalar_in_si(window, TIME), "it")
        with concerning("PoissonDecoder"):
            if rates.ndim != 2 or np.shape(stimuli) != rates.shape[:1]:
                raise InputError(
                    f"rates need one row for each stimulus: {rates.shape} does not fit {np.shape(stimuli)}"
                )
            self.mean_counts_ = self._counts(rates * duration, reset=True)
            self.classes_, self._trials = np.array(stimuli), np.ones(len(rates), int)
            self._log_prior()
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Measure the tuning curves. The trials to be decoded must then be as long as these."""
        with all_or_nothing(self):
            X = self._counts(X, reset=True)
            y = labels_for(y, len(X))
            self.classes_ = classes_of(y)
            shown = class_indices(y, self.classes_)
            totals = sparse.csr_array((np.ones(len(X)), (shown, np.arange(len(X))))) @ X
            self._trials = np.bincount(shown)
            smoothing = 0 if np.array_equal(self.smoothing, 0) else positive(self.smoothing, "smoothing")
            # Spikes added without their time would raise the rates of rare stimuli most, and so count against those.
            added_trials = smoothing and smoothing * len(X) / (totals.sum(axis=0) + smoothing)
            self.mean_counts_ = (totals + smoothing) / (self._trials[:, None] + added_trials)
            self._log_prior()
        return self

    def predict(self, X: Any) -> np.ndarray:
        best = self._log_joint(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior over `classes_`."""
        return special.softmax(self._log_joint(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return special.log_softmax(self._log_joint(X), axis=1)

    def _counts(self, X: Any, reset: bool = False) -> np.ndarray:
        if hasattr(X, "dimensionality") and split(X)[1]:
            raise InputError("X must hold counts, which have no unit. Multiply rates by the length of a trial")
        return samples_for(self, X, reset=reset, signed=False)

    def _log_prior(self) -> np.ndarray:
        is_empirical = isinstance(self.prior, str) and self.prior == "empirical"
        prior = self._trials / self._trials.sum() if is_empirical else self.prior
        if hasattr(prior, "keys"):
            if set(prior.keys()) != set(stimuli := self.classes_.tolist()):
                raise InputError(f"the prior names {list(prior.keys())!s:.80}, but the stimuli are {stimuli!s:.80}")
            prior = [prior[stimulus] for stimulus in stimuli]
        return log_probabilities(prior, "the prior", len(self.classes_), "stimulus")

    def _log_joint(self, X: Any) -> np.ndarray:
        """Less the log of the counts' factorials, which all stimuli share."""
        with concerning("PoissonDecoder"):
            X = self._counts(X)
            silent = self.mean_counts_ == 0
            joint = X @ np.log(self.mean_counts_ + silent).T
            joint += self._log_prior() - self.mean_counts_.sum(axis=1)
            if silent.any():
                joint[X @ silent.T > 0] = -np.inf
                for trial in np.flatnonzero(np.isneginf(joint).all(axis=1))[:1]:
                    raise InputError(
                        f"every stimulus is ruled out in trial {trial} (counted from 0): for each, the prior is zero "
                        "or a cell fired whose rate is zero. Give the cells a baseline rate, or use smoothing"
                    )
        return joint

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class PopulationVector(BaseEstimator):
    """Georgopoulos's estimate of an angle: each cell votes for its preferred one, by its count above its baseline.

    It is biased unless the preferred angles are spread evenly. A trial whose votes cancel, or has none, gives NaN.

    Args:
        period: The angle of a whole turn: π for orientations, or 360 for degrees. Estimates lie from 0 up to it.

    Attributes:
        preferred_, baseline_: Of each cell, from the cosine that fits its counts best. A cell whose count never
            changed prefers NaN, and has no vote.
    """

    _fitted_by = "preferred_"

    def __init__(self, period: float = 2 * np.pi) -> None:
        self.period = period

    @classmethod
    def from_preferred(cls, preferred: Any, period: float = 2 * np.pi) -> Self:
        """A decoder that needs no fit: of cells with these preferred angles, and no baseline."""
        self = cls(period)
        with concerning("PopulationVector"):
            preferred = numbers_in(preferred, "preferred")
            self._phases(preferred)
        self.preferred_, self.baseline_, self.n_features_in_ = preferred, np.zeros(len(preferred)), len(preferred)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        with all_or_nothing(self):
            X = samples_for(self, X, reset=True, least=3)
            phases = self._phases(targets_for(y, len(X)))
            design = np.column_stack([np.ones(len(X)), np.cos(phases), np.sin(phases)])
            (self.baseline_, cosine, sine), _, rank, _ = np.linalg.lstsq(design, X)
            if rank < 3:
                raise InputError("a preferred angle can be fitted only to trials with three or more different angles")
            self.preferred_ = np.where(np.ptp(X, axis=0) > 0, self._angles(cosine + 1j * sine), np.nan)
        return self

    def predict(self, X: Any) -> np.ndarray:
        with concerning("PopulationVector"):
            votes = samples_for(self, X) - self.baseline_
        phases = self.preferred_ * (2 * np.pi / self.period)
        east, north = np.nan_to_num([np.cos(phases), np.sin(phases)]) @ votes.T
        cancels = np.hypot(east, north) <= 1e-12 * np.abs(votes).sum(axis=1)
        return np.where(cancels, np.nan, self._angles(east + 1j * north))

    def score(self, X: Any, y: Any) -> float:
        """The mean cosine of the errors: 1 without any, and 0 for guesses and NaN."""
        estimates = self.predict(X) * (2 * np.pi / self.period)
        with concerning("PopulationVector"):
            return float(np.nan_to_num(np.cos(estimates - self._phases(targets_for(y, len(estimates))))).mean())

    def _phases(self, angles: np.ndarray) -> np.ndarray:
        period = positive(self.period, "period")
        if angles.ndim != 1 or not angles.size:
            raise InputError(f"the angles must be a flat list, not of the shape {angles.shape}")
        if np.ptp(angles) > 2.001 * period:  # twice, since orientations are often given as directions
            raise InputError(
                f"the angles span {np.ptp(angles):.4g}, but the period is {period:.4g}. For degrees, give period=360"
            )
        return angles * (2 * np.pi / period)

    def _angles(self, vectors: np.ndarray) -> np.ndarray:
        return (np.angle(vectors) / (2 * np.pi) + 1) % 1 * self.period

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

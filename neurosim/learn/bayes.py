"""Bayesian learning over a finite set of hypotheses."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from neurosim.errors import InputError, concerning, unknown
from neurosim.learn.checks import log_probabilities, numbers_in
from neurosim.learn.labels import all_or_nothing
from neurosim.network.arguments import MAX_STEP, indices_below, whole_number


class Bayes(DensityMixin, BaseEstimator):
    """Weighs hypotheses by independent observations. X lists the observations, and may be empty.

    Args:
        hypotheses: A table of probabilities shaped (hypotheses, outcomes), whose outcomes are 0, 1, 2 and so on;
            or a list of SciPy's distributions, such as `stats.poisson(3)`.
        prior: A probability for each hypothesis; by default the same.
        method: What predicts: the "full" posterior, or the one best hypothesis by "map", "mdl" or "ml".
        code_lengths: The bits that describe each hypothesis; by default -log2 of its prior, which makes MDL the MAP.
        record_every: Keeps the posterior before every so many observations, as `path_`.

    Attributes:
        posterior_, log_likelihood_, description_length_: For each hypothesis; the last in bits, with the data's.
        map_, mdl_, ml_: The index of the best by each measure, or of the first such.
        log_evidence_: The log of the probability of all observations so far.
    """

    def __init__(
        self,
        hypotheses: Any,
        prior: Any = None,
        *,
        method: str = "full",
        code_lengths: Any = None,
        record_every: int | None = None,
    ) -> None:
        self.hypotheses, self.prior, self.method = hypotheses, prior, method
        self.code_lengths, self.record_every = code_lengths, record_every

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start from the prior."""
        return self._absorb(X, fresh=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add observations. The result is that of `fit` on all so far."""
        return self._absorb(X, fresh=not hasattr(self, "posterior_"))

    def score_samples(self, X: Any) -> np.ndarray:
        """For each of X, the log of the probability or density that it is the next observation."""
        check_is_fitted(self)
        with concerning("Bayes"):
            return special.logsumexp(self._log_likelihoods(X) + self._log_weights(), axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def predictive(self, X: Any) -> np.ndarray:
        """For each of X, the probability or density that it is the next observation."""
        return np.exp(self.score_samples(X))

    def _absorb(self, X: Any, fresh: bool) -> Self:
        with all_or_nothing(self):
            each = self._log_likelihoods(X)
            count = each.shape[1]
            if fresh:
                self.log_likelihood_, self.n_samples_seen_ = np.zeros(count), 0
                self.__dict__.pop("path_", None)
            if count != len(self.log_likelihood_):
                raise InputError("the number of hypotheses has changed since the first observations, so call fit")
            log_prior = log_probabilities(self.prior, "the prior", count, "hypothesis")
            likelihoods = np.cumsum(np.vstack([self.log_likelihood_, each]), axis=0)
            joint = likelihoods + log_prior
            for first in np.flatnonzero(np.isneginf(joint).all(axis=1))[:1]:
                which = "" if np.isneginf(likelihoods[first]).all() else " that has a prior above zero"
                raise InputError(
                    f"every hypothesis{which} rules out the data, up to observation {max(first - 1, 0)} of X "
                    "(counted from 0). Add one that allows them"
                )
            if every := whole_number(self.record_every or 0, "record_every", most=MAX_STEP):
                records = special.softmax(joint[-self.n_samples_seen_ % every : -1 : every], axis=1)
                self.path_: np.ndarray = np.vstack([getattr(self, "path_", records[:0]), records])
            self.log_likelihood_, self.n_samples_seen_ = likelihoods[-1].copy(), self.n_samples_seen_ + len(each)
            self.log_evidence_ = float(special.logsumexp(joint[-1]))
            self._log_posterior = special.log_softmax(joint[-1])
            self.posterior_ = np.exp(self._log_posterior)
            self.description_length_ = -joint[-1] / np.log(2)
            if self.code_lengths is not None:
                self.description_length_ = self._given_lengths(count) - self.log_likelihood_ / np.log(2)
            self.map_, self.ml_ = int(joint[-1].argmax()), int(self.log_likelihood_.argmax())
            self.mdl_ = int(self.description_length_.argmin())
            self._log_weights()
        return self

    def _given_lengths(self, count: int) -> np.ndarray:
        lengths = numbers_in(self.code_lengths, "code_lengths")
        if lengths.shape != (count,) or (lengths < 0).any():
            raise InputError(f"code_lengths must be {count} numbers of bits, one for each hypothesis")
        return lengths

    def _log_weights(self) -> np.ndarray:
        best = {"map": self.map_, "mdl": self.mdl_, "ml": self.ml_}
        if self.method not in (known := ["full", *best]):
            raise unknown("method", self.method, known)
        if self.method == "full":
            return self._log_posterior
        return np.where(np.arange(len(self.posterior_)) == best[self.method], 0, -np.inf)

    def _log_likelihoods(self, X: Any) -> np.ndarray:
        """Shaped (observations, hypotheses)."""
        X = np.atleast_1d(numbers_in(X, "the observations"))
        X = X[:, 0] if X.shape[1:] == (1,) else X
        if isinstance(self.hypotheses, list | tuple) and any(map(_densities, self.hypotheses)):
            return _under_distributions(self.hypotheses, X)
        table = numbers_in(self.hypotheses, "hypotheses, unless they are SciPy's distributions,")
        if table.ndim != 2 or not table.size:
            raise InputError(f"a table of hypotheses must be shaped (hypotheses, outcomes), not {table.shape}")
        logs = [log_probabilities(row, f"hypothesis {k}", len(row), "outcome") for k, row in enumerate(table)]
        return np.transpose(logs)[indices_below(X, table.shape[1], "the list of observed outcomes")]


def _densities(distribution: Any) -> list[str]:
    return [name for name in ("logpmf", "logpdf") if hasattr(distribution, name)]


def _under_distributions(distributions: Any, X: np.ndarray) -> np.ndarray:
    logs, kinds = np.full((len(X), len(distributions)), -np.inf), set()
    for position, distribution in enumerate(distributions):
        if not (methods := _densities(distribution)):
            raise InputError(f"hypothesis {position} is no distribution with a logpmf or logpdf: {distribution!r:.80}")
        # SciPy's newer distributions have both; a continuous one then gives no value a mass.
        for name in methods if len(X) else ():
            try:
                judge = getattr(distribution, name)
                if np.size(judge(X[:1])) != 1:
                    raise ValueError("it gives one observation several probabilities")
                logs[:, position] = np.reshape(judge(X), len(X))
            except (TypeError, ValueError) as error:
                raise InputError(f"hypothesis {position} cannot judge X of the shape {X.shape}: {error}") from None
            if not np.isneginf(logs[:, position]).all():
                kinds.add(name)
                break
    for row, position in np.argwhere(~(logs < np.inf))[:1]:
        raise InputError(f"hypothesis {position} gives {X[row]} no finite probability; check its parameters")
    if len(kinds) > 1:
        raise InputError("some hypotheses are discrete and some continuous, so their likelihoods cannot be compared")
    return logs

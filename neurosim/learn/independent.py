"""Independent components: by a Hebbian rule, by fixed-point iteration, and from delayed correlations."""

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from neurosim.errors import InputError, concerning, unknown
from neurosim.language.evaluate import evaluate_all
from neurosim.language.expression import fold, name, number, simplified
from neurosim.learn.checks import generator, positive, samples_for
from neurosim.learn.circuit import Circuit
from neurosim.learn.hebbian import as_rate_rule, output_model
from neurosim.learn.online import Learner, OnlineLearner
from neurosim.learn.whitening import Whitening
from neurosim.network.arguments import whole_number

_CONTRASTS = ("logcosh", "kurtosis", "gauss")


class _Unmixing(Learner):
    """Whitening, and then a rotation. `components_` does both, and `mixing_` undoes them."""

    n_components: int | None

    def _whiten(self, X: np.ndarray) -> None:
        whitening = Whitening(self.n_components).fit(X)
        self.mean_, self.whitening_ = whitening.mean_, whitening.components_

    def _white(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) @ self.whitening_.T

    def _rotate(self, rotation: np.ndarray) -> None:
        self.rotation_, self.components_ = rotation, rotation @ self.whitening_
        self.mixing_ = np.linalg.pinv(self.components_)

    def transform(self, X: Any) -> np.ndarray:
        """The sources, each of variance about 1. Their order and signs are arbitrary."""
        return (samples_for(self, X) - self.mean_) @ self.components_.T


def _contrast_rule(contrast: Any) -> Any:
    if not isinstance(contrast, str) or contrast not in _CONTRASTS:
        raise unknown("contrast", contrast, _CONTRASTS)
    return as_rate_rule(f"hebb_ica:{contrast}", None)


def _random_rotation(size: int, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((size, size)))[0]


class ICA(_Unmixing, OnlineLearner):
    """Independent components by the rule `hebb_ica`. Sources may have heavy tails, light ones, or be of both kinds.

    Args:
        n_components: By default, as many as there are features.
        contrast: "logcosh", "kurtosis" or "gauss".
        eta, presentations, anneal, shuffle, record_every: As for `Hebbian`; by default 400,000 samples,
            and more beyond eight components, up to ten million.

    Attributes:
        components_, mixing_, mean_, whitening_: As in scikit-learn's FastICA. The whitening is that of the first X.
        rotation_: The weights on the whitened data, which `path_` records.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        contrast: str = "logcosh",
        eta: float = 0.002,
        presentations: int | None = None,
        anneal: float = 0.02,
        shuffle: bool = True,
        record_every: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.contrast, self.eta, self.presentations = n_components, contrast, eta, presentations
        self.anneal, self.shuffle, self.record_every, self.random_state = anneal, shuffle, record_every, random_state

    def _usual_presentations(self, units: int) -> int:
        return int(np.clip(6250 * units**2, 4e5, 1e7))

    def fit(self, X: Any, y: Any = None) -> Self:
        super().fit(X)
        rotation = self.rotation_ / np.linalg.norm(self.rotation_, axis=1, keepdims=True)
        better = _fixed_point_step(self._white(samples_for(self, X)), rotation, _nonlinearity(self.contrast))
        if _largest_turn(rotation, better) > 0.05:
            message = "ICA has not settled. Raise presentations, or use FastICA; or two sources may be Gaussian"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _begin(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        self._whiten(X)
        return _random_rotation(len(self.whitening_), rng)

    def _prepared(self, X: np.ndarray) -> np.ndarray:
        return self._white(X)

    def _build(self, shape: tuple[int, int], seed: int) -> Circuit:
        return Circuit(_contrast_rule(self.contrast), output_model("h"), shape, None, seed)

    def _schedule(self, circuit: Circuit, progress: float) -> None:
        circuit.synapses.eta = positive(self.eta, "eta") * positive(self.anneal, "anneal") ** progress

    def _publish(self, weights: np.ndarray, X: np.ndarray) -> None:
        self._rotate(weights)

    def _weights(self) -> np.ndarray:
        return self.rotation_


class FastICA(_Unmixing):
    """The fixed-point iteration of Hyvärinen 1999, IEEE Trans Neural Netw 10:626, on all components at once.

    Args:
        n_components, contrast: As for `ICA`.
        tol: It stops once no component turns by more than 1 - absolute cosine = tol.

    Attributes:
        components_, mixing_, mean_, whitening_, rotation_: As for `ICA`.
        path_: The rotation before each of the `n_iter_` iterations.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        contrast: str = "logcosh",
        max_iter: int = 500,
        tol: float = 1e-7,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.contrast = n_components, contrast
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        with concerning("FastICA"):
            X, tolerance = samples_for(self, X, reset=True, least=2), positive(self.tol, "tol")
            nonlinearity = _nonlinearity(self.contrast)
            self._whiten(X)
            white, path = self._white(X), [_random_rotation(len(self.whitening_), generator(self.random_state))]
            for _ in range(whole_number(self.max_iter, "max_iter", least=1)):
                path.append(_fixed_point_step(white, path[-1], nonlinearity))
                if _largest_turn(*path[-2:]) < tolerance:
                    break
            else:
                message = f"FastICA did not converge in {self.max_iter} iterations; two sources may be Gaussian"
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._rotate(path.pop())
        self.path_, self.n_iter_ = np.array(path), len(path)
        return self


def _fixed_point_step(white: np.ndarray, rotation: np.ndarray, nonlinearity: Callable[..., Any]) -> np.ndarray:
    values, slopes = nonlinearity(white @ rotation.T)
    left, _, right = np.linalg.svd(values.T @ white / len(white) - slopes.mean(axis=0)[:, None] * rotation)
    return left @ right  # the nearest rotation


def _largest_turn(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.max(1 - np.abs(np.sum(before * after, axis=1))))


def _nonlinearity(contrast: str) -> Callable[[np.ndarray], list[np.ndarray]]:
    """The functions `f` and `f_slope` of the rule's file, with the other contrasts left out."""
    rule = _contrast_rule(contrast)
    weights = {name(key): number(rule.parameters[key]) for key in _CONTRASTS}
    formulas = [fold(rule.variables[key].expression, simplified, dict(weights)) for key in ("f", "f_slope")]
    return lambda outputs: evaluate_all(formulas, lambda _: outputs)


class TemporalICA(_Unmixing):
    """Sources with different autocorrelations, even Gaussian ones (Molgedey & Schuster 1994, Phys Rev Lett 72:3634).

    The rows of X must be in time order. The rotation makes the correlations at all `lags`, in samples, as
    nearly diagonal as it can (Belouchrani et al. 1997, IEEE Trans Signal Process 45:434).

    Attributes:
        components_, mixing_, mean_, whitening_, rotation_: As for `ICA`.
        autocorrelations_: Of the sources, shaped (lags, sources). Two that agree at all lags stay mixed.
    """

    def __init__(self, n_components: int | None = None, *, lags: int | Sequence[int] = (1, 2, 3, 5, 8)) -> None:
        self.n_components, self.lags = n_components, lags

    def fit(self, X: Any, y: Any = None) -> Self:
        with concerning("TemporalICA"):
            lags = [whole_number(each, "a lag", least=1) for each in np.ravel(self.lags)]
            if not lags:
                raise InputError("it needs at least one lag")
            X = samples_for(self, X, reset=True, least=max(lags) + 1)
            self._whiten(X)
        white = self._white(X)
        delayed = np.array([white[lag:].T @ white[:-lag] / (len(X) - lag) for lag in lags])
        rotation, diagonals = _joint_eigenvectors((delayed + delayed.transpose(0, 2, 1)) / 2)
        slowest_first = np.argsort(-diagonals[0])
        self._rotate(rotation[slowest_first])
        self.autocorrelations_ = diagonals[:, slowest_first]
        return self


def _joint_eigenvectors(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that make a stack of symmetric matrices nearly diagonal, and those diagonals. By Jacobi's rotations."""
    rotation = np.linalg.eigh(matrices.sum(axis=0))[1].T
    matrices = rotation @ matrices @ rotation.T
    for _ in range(100):
        largest = 0.0
        for pair in map(list, itertools.combinations(range(len(rotation)), 2)):
            p, q = pair
            gaps, couplings = matrices[:, p, p] - matrices[:, q, q], 2 * matrices[:, p, q]
            angle = np.arctan2(2 * gaps @ couplings, gaps @ gaps - couplings @ couplings) / 4
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            rotation[pair], matrices[:, pair] = turn @ rotation[pair], turn @ matrices[:, pair]
            matrices[:, :, pair] = matrices[:, :, pair] @ turn.T
            largest = max(largest, abs(angle))
        if largest < 1e-7:
            break
    return rotation, matrices.diagonal(axis1=1, axis2=2)

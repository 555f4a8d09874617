"""The weights that the linear and the logistic rule approach, found at once. Each row ends in its unit's bias."""

import numpy as np
from scipy import linalg
from sklearn import linear_model


def least_squares(X: np.ndarray, targets: np.ndarray, bias: bool) -> np.ndarray:
    """Of all weights with the least error, the shortest."""
    (X, centre), (targets, mean) = _centred(X, bias), _centred(targets, bias)
    weights = linalg.lstsq(X, targets, _rounding(X), check_finite=False)[0].T
    return np.column_stack([weights, mean - weights @ centre])


def least_cross_entropy(X: np.ndarray, targets: np.ndarray, bias: bool, C: float, standardized: bool) -> np.ndarray:
    """scikit-learn's default tolerance misses what nearly collinear features hold, the more so the larger C is."""
    labels = targets[:, 0] if targets.shape[1] == 1 else targets.argmax(axis=1)
    X, centre = (X, np.zeros(X.shape[1])) if standardized else _centred(X, bias)
    # The penalty curves the loss by 1 / (C × samples) or more, so a slope this small has under 1e-6 left to gain.
    tolerance, axes = float(np.clip(1e-3 / np.sqrt(C * len(X)), 1e-8, 1e-4)), None
    if np.isinf(C) and X.any():  # without a penalty, whitening changes nothing but the speed
        _, lengths, directions = linalg.svd(X, full_matrices=False, check_finite=False)
        kept = lengths > _rounding(X) * lengths[0]
        axes = directions[kept] * (np.sqrt(len(X)) / lengths[kept, None])
        X, tolerance, standardized = X @ axes.T, 1e-6, True
    solver = "lbfgs" if standardized and tolerance >= 1e-6 else "newton-cg"
    found = linear_model.LogisticRegression(fit_intercept=bias, solver=solver, tol=tolerance, max_iter=10_000)
    found.set_params(**{"alpha": 1 / C} if "alpha" in found.get_params() else {"C": C})  # from scikit-learn 1.10 on
    found.fit(X, labels)
    weights = found.coef_ if axes is None else found.coef_ @ axes
    return np.column_stack([weights, found.intercept_ - weights @ centre])


def _centred(table: np.ndarray, bias: bool) -> tuple[np.ndarray, np.ndarray]:
    """And the centre. Taking the first row away first leaves a constant column at exactly zero."""
    if not bias:
        return table, np.zeros(table.shape[1])
    centred = table - table[0]
    centred -= (rest := centred.mean(axis=0))
    return centred, table[0] + rest


def _rounding(X: np.ndarray) -> float:
    """A direction this much shorter than the longest holds no signal. The floor is for features far from zero."""
    return max(1e-10, np.finfo(float).eps * max(X.shape))

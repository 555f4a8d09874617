"""Checks of what users pass to a learner. scikit-learn's conventions put them in `fit`, not in the constructor."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosim.errors import InputError
from neurosim.network.arguments import whole_number
from neurosim.units.quantity import split

LARGEST_VALUE = 1e30


class _NotNumbers(InputError, TypeError):
    """scikit-learn's conventions ask for a TypeError here."""


def samples_for(learner: Any, X: Any, *, reset: bool = False, least: int = 1, signed: bool = True) -> np.ndarray:
    """Rows of finite floats. Without `reset`, they must have the features that the learner was fitted to."""
    if not reset and not hasattr(learner, fitted_by := getattr(learner, "_fitted_by", "components_")):
        check_is_fitted(learner, fitted_by)
    if hasattr(X, "dimensionality"):  # Neo's quantities are not in SI, and scikit-learn would only drop their unit
        X = split(X)[0]
    if not reset and _is_plain(learner, X, least):
        X = np.ascontiguousarray(X, np.float64)
    else:
        try:
            options = {"dtype": np.float64, "order": "C", "ensure_min_samples": least, "ensure_all_finite": False}
            X = validate_data(learner, X, reset=reset, **options)
        except ValueError as error:
            raise InputError(str(error)) from None
        except TypeError as error:
            raise _NotNumbers(f"X must be a dense table of numbers: {error}") from None
    _check_values(X, signed)
    for key in [key for key in vars(learner) if reset and key.endswith("_") and not key.endswith("_in_")]:
        delattr(learner, key)  # what was fitted before must not be mixed with a fit that fails
    return X


def _is_plain(learner: Any, X: Any, least: int) -> bool:
    """Whether X can skip scikit-learn's checks, which take longer than a small prediction."""
    is_table = type(X) is np.ndarray and X.dtype.kind in "biuf" and X.shape[1:] == (learner.n_features_in_,)
    return is_table and len(X) >= least and not hasattr(learner, "feature_names_in_")


def _check_values(X: np.ndarray, signed: bool) -> None:
    # As bits, NaN and negative numbers lie above all others, so one pass clears a table of counts.
    if not signed and X.view(np.uint64).max() <= np.float64(LARGEST_VALUE).view(np.uint64):
        return
    lowest, highest = X.min(), X.max()
    if not np.isfinite([lowest, highest]).all():
        raise InputError(f"Input X contains {'NaN' if np.isnan(lowest) else 'infinity'}.")
    if max(highest, -lowest) > LARGEST_VALUE:
        raise InputError(f"X has values beyond {LARGEST_VALUE:g}, whose products would overflow")
    if lowest < 0 and not signed:
        raise InputError("Negative values in data, which must be counts of spikes")


def rounding_variance(mean: np.ndarray) -> float:
    """The variance that rounding alone can give to constant data with this mean."""
    return float(np.sum((1e-13 * mean) ** 2))


def positive(value: Any, what: str, most: float = np.inf) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) <= most or np.isinf(float(value)):
        raise InputError(f"{what} must be a positive number{f' up to {most:g}' * (most < np.inf)}, not {value!r:.80}")
    return float(value)


def numbers_in(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {value!r:.80}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite, not {array[~np.isfinite(array)][0]}")
    return array


def log_probabilities(value: Any, what: str, count: int, each: str) -> np.ndarray:
    """Of a list of `count` probabilities, which by default are alike."""
    chances = np.full(count, 1 / count) if value is None else numbers_in(value, what)
    if chances.shape != (count,):
        raise InputError(
            f"{what} must have one probability for each {each}, so the shape ({count},), not {chances.shape}"
        )
    if chances.min() < 0:
        raise InputError(f"{what} has the negative probability {chances.min():g}")
    if abs(chances.sum() - 1) > 1e-6:
        raise InputError(f"{what} must sum to 1, not to {chances.sum():.7g}")
    with np.errstate(divide="ignore"):
        return np.log(chances)


def component_count(n_components: Any, X: np.ndarray) -> int:
    """By default, as many as there are features."""
    count = X.shape[1] if n_components is None else whole_number(n_components, "n_components", least=1)
    if count > X.shape[1]:
        raise InputError(f"n_components is {count}, but X has only n_features = {X.shape[1]}")
    return count


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a seed or a generator, not {random_state!r:.80}") from None

"""Checks of the labels and targets that go with samples, and what all classifiers share."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array, column_or_1d

from neurosim.errors import InputError, concerning
from neurosim.learn.checks import LARGEST_VALUE


@contextlib.contextmanager
def all_or_nothing(learner: Any) -> Iterator[None]:
    """Names the learner in errors, and gives it back its attributes if anything goes wrong."""
    before = dict(vars(learner))
    try:
        with concerning(type(learner).__name__):
            yield
    except BaseException:
        vars(learner).clear()
        vars(learner).update(before)
        raise


def labels_for(y: Any, samples: int) -> np.ndarray:
    y = _one_for_each(y, samples, None, "label")
    if y.shape[1:] not in [(), (1,)]:
        raise InputError(
            f"y must hold one label for each sample, not rows of {y.shape[1]}. For one-hot rows, use argmax"
        )
    return column_or_1d(y, warn=True)


def targets_for(y: Any, samples: int) -> np.ndarray:
    """One number for each sample, or one row."""
    y = _one_for_each(y, samples, np.float64, "target")
    if np.abs(y).max() > LARGEST_VALUE:
        raise InputError(f"y has values beyond {LARGEST_VALUE:g}, whose products would overflow")
    return y


def _one_for_each(y: Any, samples: int, dtype: Any, what: str) -> np.ndarray:
    if y is None:
        raise InputError("it requires y to be passed, but the target y is None")
    if np.isscalar(y):
        raise InputError(f"y must list one {what} for each row of X, not be {y!r:.80}")
    try:
        y = check_array(y, ensure_2d=False, dtype=dtype, ensure_min_samples=0, input_name="y")
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what}s y cannot be used: {error}") from None
    if len(y) != samples:
        raise InputError(f"X has {samples} samples, but y has {len(y)} {what}s. Give one {what} for each row of X")
    return y


def classes_of(labels: Any) -> np.ndarray:
    """Fractions, such as angles, are classes too; but not if they hardly repeat."""
    try:
        classes = np.unique(labels)
    except TypeError:
        raise InputError("the labels must be all numbers or all text, and none may be missing") from None
    if classes.dtype.kind == "f" and (classes % 1).any() and 2 * len(classes) > len(labels):
        raise InputError(
            f"Unknown label type: continuous, with {len(classes)} values in {len(labels)} samples. "
            "Round them to classes, or use a regression"
        )
    return classes


def class_indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    positions = {label: position for position, label in enumerate(classes.tolist())}
    try:
        return np.array([positions[label] for label in labels.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"the label {error} is not among the classes {classes!s:.80}") from None


class Classifier(ClassifierMixin):
    classes_: np.ndarray

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that get their own label."""
        predicted = self.predict(X)
        with concerning(type(self).__name__):
            y = labels_for(y, len(predicted))
            if isinstance(y[0], str) != isinstance(predicted[0], str):
                raise InputError(f"labels such as {y.tolist()[0]!r} cannot match the classes {self.classes_!s:.80}")
        return float(np.average(predicted == y, weights=sample_weight))

"""Checks of the counts, indices and times that users pass."""

import operator
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.engine.arrays import CHUNK
from neurosim.errors import InputError, OutOfRangeError
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join, scalar_in_si, split

MAX_ELEMENTS = 2**31 - 64  # kernels index neurons and synapses with 32 bits
MAX_STEP = 2**53  # kernels compute times from steps as floats
MAX_DELAY_STEPS = 2**24
STEP_TOLERANCE = 1e-4  # of a step, as in Brian2


def whole_number(value: Any, what: str, least: int = 0, most: float = MAX_ELEMENTS) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        count = None
    if count is None or isinstance(value, bool) or not least <= count <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most}, not {value!r:.80}")
    return count


def drawn_seed(seed: Any) -> int:
    """The user's seed, or else a fresh one."""
    return secrets.randbits(32) if seed is None else whole_number(seed, "the seed", most=2**128 - 1)


def path_of(value: Any, what: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise InputError(f"{what} must be a path, not {value!r:.80}")
    return Path(value).expanduser()


def broadcast_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{key} {shape}" for key, shape in shapes.items() if shape)
        raise InputError(f"the shapes do not broadcast together: {listed}") from None


def indices_below(value: Any, size: int, what: str) -> np.ndarray:
    """A flat array of indices from 0 up to `size`, which is excluded."""
    indices, dimension = split(np.asarray(value) if isinstance(value, range) else value)
    if (
        dimension
        or indices.ndim > 1
        or indices.dtype == bool
        or (indices.dtype.kind == "f" and (indices != np.floor(indices)).any())
    ):
        raise InputError(f"{what} must be a flat sequence of whole numbers")
    if indices.size and not (indices.min() >= 0 and indices.max() < size):
        culprit = indices.min() if indices.min() < 0 else indices.max()
        raise OutOfRangeError(f"{what} has the index {culprit}, which is not between 0 and {size - 1}")
    return np.atleast_1d(indices).astype(np.intp, copy=False)


def selection(key: Any, size: int) -> range | np.ndarray:
    """The elements that `array[key]` would pick from an array of this size."""
    if key is Ellipsis:
        return range(size)
    if isinstance(key, tuple) and len(key) == 1:  # as np.nonzero gives it
        key = key[0]
    if isinstance(key, slice):
        try:
            chosen = range(size)[key]
        except (TypeError, ValueError) as error:
            raise InputError(f"bad slice: {error}") from None
        if any(abs(bound) > size for bound in (key.start, key.stop) if bound is not None):
            raise OutOfRangeError(f"the slice {key.start or ''}:{key.stop or ''} reaches past the {size} elements")
        return chosen if chosen.step == 1 and chosen else np.arange(chosen.start, chosen.stop, chosen.step)
    if isinstance(key, tuple):
        raise InputError("give one index, slice, mask or list of indices")
    indices = split(np.asarray(key) if isinstance(key, range) else key)[0]
    if indices.dtype == bool:
        if indices.shape != (size,):
            raise InputError(f"a mask needs the shape ({size},), not {indices.shape}")
        return np.flatnonzero(indices)
    return indices_below(
        np.where((indices < 0) & (indices >= -size), indices + np.intp(size), indices), size, "the selection"
    )


def period_in_steps(interval: Any, dt: float) -> int:
    steps = scalar_in_si(interval, TIME) / dt
    if not 0.5 < steps < MAX_STEP or abs(steps - round(steps)) > STEP_TOLERANCE:
        raise InputError(f"the interval {interval} must be a positive multiple of dt, which is {join(dt, TIME)}")
    return round(steps)


def whole_steps(delays: Any, dt: float, dtype: Any = float) -> np.ndarray:
    """Rounded as Brian2 rounds delays; a part at a time, because there may be very many."""
    flat = np.ravel(delays)
    if not flat.min(initial=0) >= 0:
        raise InputError("a delay cannot be negative")
    if flat.max(initial=0) > MAX_DELAY_STEPS * dt:
        raise InputError(f"a delay can be at most {MAX_DELAY_STEPS} steps")
    steps = np.empty(len(flat), dtype)
    for first in range(0, len(flat), CHUNK):
        steps[first : first + CHUNK] = np.floor(flat[first : first + CHUNK] / dt + 0.5)
    return steps.reshape(np.shape(delays))

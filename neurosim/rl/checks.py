"""Checks of the numbers, arrays and spaces that users pass."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from neurosim.errors import InputError, unknown

LARGEST = 1e30  # of rewards, observations and features, so that their products cannot overflow


class Setting:
    """An attribute that is checked whenever it is set, as `check(value, name, *limits)`."""

    def __init__(self, check: Callable[..., Any], *limits: float) -> None:
        self._check, self._limits = check, limits

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        return self if owner is None else vars(owner)[self._name]

    def __set__(self, owner: Any, value: Any) -> None:
        vars(owner)[self._name] = self._check(value, self._name, *self._limits)


class Settings:
    """Refuses an attribute that the class does not declare, because setting it would have no effect."""

    def __setattr__(self, key: str, value: Any) -> None:
        kind: Any = type(self)
        if key[0] != "_" and key not in _declared(kind) and kind.__module__.startswith(__package__):
            raise unknown(f"setting of {kind.__name__}:", key, _declared(kind))
        super().__setattr__(key, value)


@functools.cache
def _declared(kind: Any) -> set[str]:
    settable = {key for key, each in inspect.getmembers_static(kind) if hasattr(each, "__set__")}
    return settable.union(*map(inspect.get_annotations, kind.__mro__))


def next_turn(env: Any) -> int:
    """Counts the calls in which agents use an environment. One that has missed a turn must begin a new episode."""
    inner = env.unwrapped
    inner._neurosim_turns = getattr(inner, "_neurosim_turns", 0) + 1
    return inner._neurosim_turns


def truth(value: Any, what: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be True or False, not {value!r:.80}")
    return bool(value)


def number(value: Any, what: str, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number, not {value!r:.80}")
    if not least <= float(value) <= most:
        limits = f"from {least:g} to {most:g}" if most < math.inf else f"at least {least:g}"
        raise InputError(f"{what} must be {limits}, not {value}")
    return float(value)


def positive(value: Any, what: str) -> float:
    if number(value, what) <= 0:
        raise InputError(f"{what} must be positive, not {value}")
    return float(value)


def finite_array(value: Any, what: str, *shapes: tuple[int | str, ...]) -> np.ndarray:
    """A copy as floats, in one of the shapes if any are given. A word in a shape stands for any length."""
    try:
        array = np.asarray(value).astype(float, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of numbers, not {value!r:.80}") from None
    if shapes and not any(_fits(array.shape, shape) for shape in shapes):
        wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise InputError(f"{what} must have the shape {wanted}, not {array.shape}")
    if not (usable := np.abs(array) <= LARGEST).all():
        raise InputError(f"{what} must be finite and within ±{LARGEST:g}, not {array[~usable][0]}")
    return array


def _fits(shape: tuple[int, ...], wanted: tuple[int | str, ...]) -> bool:
    return len(shape) == len(wanted) and all(
        length > 0 if isinstance(each, str) else length == each for length, each in zip(shape, wanted, strict=True)
    )


def distributions(value: Any, what: str, *shapes: tuple[int | str, ...]) -> np.ndarray:
    """An array whose last axis holds probabilities."""
    array = finite_array(value, what, *shapes)
    if (array < 0).any() or (np.abs(array.sum(axis=-1) - 1) > 1e-6).any():
        raise InputError(f"{what} must be probabilities that sum to 1")
    return array


def discrete(space: Any, what: str) -> tuple[int, int]:
    """The size of a Discrete space, and its first element."""
    if not isinstance(space, spaces.Discrete):
        raise InputError(f"{what} must be Discrete, not {space!r:.80}")
    return int(space.n), int(space.start)


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array

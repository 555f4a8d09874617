"""What a point found, in the plain form in which it travels and is kept."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from neurosim.errors import InputError, concerning
from neurosim.protocol.checks import Outcome
from neurosim.units.quantity import split


class Record(NamedTuple):
    results: dict[str, Any]  # for each name: the value in SI, and the powers of its dimension
    failed_checks: list[str]
    error: str = ""
    traceback: str = ""


class Batch(NamedTuple):
    """The records of points that ran one after another, and digests of the files that they may depend on."""

    records: list[Record]
    inputs: dict[str, str]


def failure(error: str, traceback: str = "") -> Record:
    return Record({}, [], error, traceback)


def record_of(returned: Any) -> Record:
    if returned is None:
        raise InputError("the function returned nothing; return a number, a dict or an ns.Outcome")
    outcome = returned if isinstance(returned, Outcome) else Outcome(returned)
    return Record(dict(_flat("", outcome.results)), [check.name for check in outcome.checks if not check.ok])


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, tuple) and not name:
        value = {f"result_{index}": each for index, each in enumerate(value)}
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _flat(f"{name}.{key}" if name else str(key), each)
        return
    name = name or "result"
    with concerning(f"the result {name!r}"):
        if value is None or _is_text(value):
            yield name, (np.asarray(value, object).tolist(), [])
        else:
            magnitude, dimension = split(value)
            yield name, (magnitude.tolist(), list(dimension.powers) if dimension else [])


def _is_text(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_text, value))
    return isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype.kind == "U")

"""A protocol's parameters: new values of their defaults' kinds, and TOML files of them."""

import numbers
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import quantities as pq

from neurosim.errors import InputError, concerning
from neurosim.language.checking import constant_value
from neurosim.language.library import constant_or_expression, read_table
from neurosim.language.limits import FILE_SIZE
from neurosim.network.arguments import path_of
from neurosim.pages.text import spoken, typed
from neurosim.units.quantity import in_si, join, split

_MAX_NESTING = 32  # of lists


def like(default: Any, value: Any, annotation: Any = None) -> Any:
    """`value`, which may be text, as a thing of its default's kind."""
    if isinstance(default, str | os.PathLike):
        if isinstance(value, numbers.Number | dict):
            raise InputError(f"expected text, got {value!r:.80}")
        return Path(value) if isinstance(default, os.PathLike) and isinstance(value, str) else value
    if default is None:
        return with_units(value, constant_or_expression)
    if isinstance(default, tuple | list) and default:
        parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        if not np.iterable(parts) or isinstance(parts, dict):
            raise InputError("expected several values")
        return type(default)(like(default[0], part) for part in parts)
    if isinstance(default, bool):
        truth = {"true": True, "false": False}.get(str(value).lower())
        if truth is None:
            raise InputError(f"expected true or false, got {value!r:.80}")
        return truth
    return _number_like(default, value, annotation)


def _number_like(default: Any, value: Any, annotation: Any) -> Any:
    shape, dimension = split(default)[0].shape, split(default)[1]
    is_count = isinstance(default, int | np.integer) and annotation not in (float, "float")
    if isinstance(value, bool):
        raise InputError(f"expected a number, got {str(value).lower()}")
    if isinstance(value, int) and (is_count or (isinstance(default, int) and value == default)):
        return value  # a repeated run gets `gain: float = 1` back as the 1 that the first run had
    if isinstance(value, str) and shape:
        value = value.split(",")
    elif isinstance(value, str) and "," in value and "(" not in value:
        raise InputError(f"expected one value, got {value!r:.80}. Decimals take a point; for several, use a sweep")
    magnitude = in_si(with_units(value, constant_value), dimension)
    if magnitude.ndim != len(shape):
        raise InputError(f"expected {'several values' if shape else 'one value'}")
    if is_count:
        if not float(magnitude).is_integer():
            raise InputError(f"expected a whole number, got {value}")
        return int(magnitude)
    return join(magnitude if shape else float(magnitude), dimension)


def with_units(value: Any, read: Callable[[str], Any], depth: int = 0) -> Any:
    """With each text, also within lists, replaced by what it stands for."""
    if depth > _MAX_NESTING:
        raise InputError(f"lists can be nested at most {_MAX_NESTING} deep")
    if isinstance(value, list):
        return [with_units(each, read, depth + 1) for each in value]
    return read(value) if isinstance(value, str) else value


def read_parameters(path: Any) -> dict[str, Any]:
    """The values in a TOML file, as they are written. They may stand under [parameters], as in a model's file."""
    path = path_of(path, "parameters")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if not path.stat().st_size:  # as a failed export leaves it
        raise InputError(f"{path} is empty")
    try:
        table = read_table(path)
    except InputError as error:
        raise InputError(f'{error}. Write one parameter on each line, as in: tau = "20 ms"') from None
    with concerning(path):
        inner = table.pop("parameters") if isinstance(table.get("parameters"), dict) else {}
        for key in table.keys() & inner.keys():
            raise InputError(f"{key} is given twice")
        for key, value in (table | inner).items():
            if isinstance(value, dict):
                raise InputError(f"[{key}] is a table; parameters stand at the top of the file, or under [parameters]")
            with_units(value, str)  # refuses deep nesting
    return table | inner


def parameter_text(
    values: Mapping[str, Any], defaults: Mapping[str, Any], read_back: Callable[[str, Any], Any]
) -> tuple[str, dict[str, str]]:
    """TOML that gives these values to the last bit; and in words, those changed values that it cannot hold."""
    import tomli_w

    text, unsaved = "", {}
    for key, value in values.items():
        try:
            line = tomli_w.dumps({key: (written := _written(value))})
            fits = len((text + line).encode()) < 0.99 * FILE_SIZE.most and _same(read_back(key, written), value)
        except (InputError, UnicodeError):
            fits = False
        if fits:
            text += line
        elif value is defaults[key] or _same(value, defaults[key]):
            text += f"# {key} has its default\n"
        else:
            text += f"# {key} had a value that this file cannot hold\n"
            unsaved[key] = spoken(value)[:200]
    return text, unsaved


def _written(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_written(each) for each in value]
    if isinstance(value, np.ndarray) and value.size > FILE_SIZE.most // 8:
        raise InputError("it is too large")
    return float(value) if isinstance(value, int) and value.bit_length() > 63 else typed(value)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple) or isinstance(second, list | tuple):
        return type(first) is type(second) and len(first) == len(second) and all(map(_same, first, second))
    if all(isinstance(each, str | os.PathLike) for each in (first, second)):
        return os.fspath(first) == os.fspath(second)
    if not all(isinstance(each, numbers.Real | np.ndarray | np.bool_) for each in (first, second)):
        return first is second
    if isinstance(first, pq.Quantity) or isinstance(second, pq.Quantity):
        (first, dimension), (second, other) = split(first), split(second)
        return dimension == other and np.array_equal(first, second)
    return np.array_equal(first, second)

"""What is swept: an experiment, the values of its parameters, and seeds. All bad input is refused here."""

import inspect
import itertools
import math
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Set, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import quantities as pq

from neurosim.errors import InputError, concerning, unknown
from neurosim.language.library import constant_or_expression
from neurosim.network.arguments import drawn_seed, whole_number
from neurosim.protocol.checks import checked_outcome
from neurosim.protocol.loading import Protocol
from neurosim.protocol.parameters import read_parameters, with_units
from neurosim.units.quantity import require, split

MOST_POINTS = 1_000_000
OWN_COLUMNS = ("seed", "failed_checks", "error")


class Point(NamedTuple):
    choices: tuple[int, ...]  # for each parameter, the index of its value
    seed: int


@dataclass
class Grid:
    name: str
    experiment: Callable[[dict[str, Any], int], Any]
    folder: str  # where the experiment's imports are found
    axes: dict[str, list[Any]]
    seeds: list[int]

    def points(self) -> list[Point]:
        combinations = itertools.product(*(range(len(values)) for values in self.axes.values()))
        return [Point(choices, seed) for choices in combinations for seed in self.seeds]


def grid_of(experiment: Any, parameters: Mapping[str, Any], seeds: Any, file: Any = None) -> Grid:
    written = {} if file is None else read_parameters(file)
    for name in {*parameters, *written} & {*OWN_COLUMNS}:
        hint = "give seeds as seeds=10 or seeds=[4, 5]" if name == "seed" else "the table has a column of that name"
        raise InputError(f"a sweep cannot set {name!r}: {hint}")
    if isinstance(experiment, str | os.PathLike):
        # A file has lists, so its text is one value, with commas or without.
        written = {key: [value] if isinstance(value, str) else value for key, value in written.items()}
        protocol = Protocol(experiment)
        if written := {key: value for key, value in written.items() if key not in parameters}:
            with concerning(file):
                _protocol_grid(protocol, written, 1)
        return _protocol_grid(protocol, {**written, **parameters}, seeds)
    if callable(experiment):
        with concerning(file):
            written = {key: with_units(value, _number_or_text) for key, value in written.items()}
        return _function_grid(experiment, {**written, **parameters}, seeds)
    raise InputError(f"expected a protocol's name, a .py file or a function, got {experiment!r:.80}")


def _number_or_text(text: str) -> Any:
    return constant_or_expression(text) if text.lstrip("+-. ")[:1].isdigit() else text


def _values_in_text(protocol: Protocol, name: str, text: str) -> list[str]:
    """Values are separated by commas; by semicolons if there are any, or if one value is itself a list."""
    separator = ";" if ";" in text or _is_several(protocol.defaults.get(name)) else ","
    return [part.strip() for part in text.removesuffix(";").split(separator)]


def _protocol_grid(protocol: Protocol, parameters: Mapping[str, Any], seeds: Any) -> Grid:
    given = dict(parameters)
    for name, value in parameters.items():
        if isinstance(value, str):
            given[name] = _values_in_text(protocol, name, value)
        elif _is_several(protocol.defaults.get(name)) and _is_several(value):
            value = _listed(value)
            is_text_of_lists = all(isinstance(each, str) and "," in each for each in value)
            given[name] = value if is_text_of_lists or any(map(_is_several, value)) else [value]
    axes, seeds = _axes(given, seeds)
    axes = {key: [getattr(protocol.parameters({key: each}), key) for each in values] for key, values in axes.items()}
    run: Any = protocol.run
    kind, path = type(protocol.parameters({})), protocol.path.name

    def experiment(values: dict[str, Any], seed: int) -> Any:
        return checked_outcome(run(kind(**values), seed), path)

    return Grid(protocol.name, experiment, str(protocol.path.resolve().parent), axes, seeds)


def _function_grid(function: Callable[..., Any], parameters: Mapping[str, Any], seeds: Any) -> Grid:
    name = getattr(getattr(function, "func", function), "__name__", "")
    name = name if name.isidentifier() else "sweep"
    axes, seeds = _axes(parameters, seeds)
    with concerning(name):
        try:
            signature = inspect.signature(function)
            known = signature.parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in known.values())
            takes_seed = takes_any or "seed" in known
            for key in () if takes_any else sorted(axes.keys() - known.keys()):
                raise unknown("parameter", key, known)
            signature.bind(**axes, **({"seed": 0} if takes_seed else {}))
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        if len(seeds) > 1 and not takes_seed:
            raise InputError("to run several seeds, the function needs a parameter called seed")
    for key, values in axes.items():
        with concerning(f"{name}, {key}"):
            _check_units(values, known[key].default if key in known else None)

    def experiment(values: dict[str, Any], seed: int) -> Any:
        return function(**values, seed=seed) if takes_seed else function(**values)

    return Grid(name, experiment, os.path.abspath(sys.path[0]), axes, seeds)


def _check_units(values: list[Any], default: Any) -> None:
    """If the default or any value has a unit, all numbers must have it."""
    model = next((each for each in [default, *values] if isinstance(each, pq.Quantity)), None)
    for value in values if model is not None else ():
        if isinstance(value, numbers.Real | np.ndarray):
            require(split(value)[1], split(model)[1])


def _axes(parameters: Mapping[str, Any], seeds: Any) -> tuple[dict[str, list[Any]], list[int]]:
    if not _is_several(seeds):
        seeds = range(whole_number(seeds, "seeds", least=1, most=MOST_POINTS))
    with concerning("seeds"):
        seeds = _listed(seeds)
    axes = {}
    for name, value in parameters.items():
        with concerning(name):
            axes[name] = _listed(value) if _is_several(value) else [value]
    if (count := len(seeds) * math.prod(map(len, axes.values()))) > MOST_POINTS:
        sizes = " × ".join(f"{len(values)} {name}" for name, values in [*axes.items(), ("seeds", seeds)])
        raise InputError(f"the grid has {count:,} points ({sizes}); a sweep can have at most {MOST_POINTS:,}")
    if None in seeds or len(set(seeds := [drawn_seed(each) for each in seeds])) < len(seeds):
        raise InputError("seeds must be whole numbers that all differ")
    return axes, seeds


def _is_several(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    is_sequence = isinstance(value, list | tuple | range | Set | Iterator) and not hasattr(value, "_fields")
    return is_sequence or getattr(value, "ndim", 0) == 1  # such as a column of a table


def _listed(values: Any) -> list[Any]:
    is_huge = isinstance(values, Sized) and not isinstance(values, range) and len(values) > MOST_POINTS
    listed = [] if is_huge else list(itertools.islice(values, MOST_POINTS + 1))
    if is_huge or len(listed) > MOST_POINTS:
        raise InputError(f"there are too many values; a sweep can have at most {MOST_POINTS:,} points")
    if not listed:
        raise InputError("there are no values to sweep")
    return [each.item() if isinstance(each, np.number | np.bool_ | np.str_) else each for each in listed]

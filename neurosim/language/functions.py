"""The operators and functions of the language: their spelling, and their meaning in NumPy."""

import ast
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neurosim.units import UNITS
from neurosim.units.dimension import DIMENSIONLESS, Dimension
from neurosim.units.quantity import split

CONSTANTS: dict[str, tuple[float, Dimension]] = {
    **{name: (float(unit.magnitude), split(unit)[1]) for name, unit in UNITS.items()},
    "pi": (math.pi, DIMENSIONLESS),
    "inf": (math.inf, DIMENSIONLESS),
}

ARITHMETIC: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
}
COMPARISONS: dict[type[ast.AST], str] = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
LOGIC: dict[type[ast.AST], str] = {ast.And: "logical_and", ast.Or: "logical_or"}
BOOLEAN = {*COMPARISONS.values(), *LOGIC.values(), "logical_not", "truth"}

TRANSCENDENTAL = {"exp", "expm1", "exprel", "log", "log10", "log1p", "sin", "cos", "tan"}
TRANSCENDENTAL |= {"sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"}
RANDOM = {"rand": 0, "randn": 0, "poisson": 1}
# Sums over the synapses that share a neuron on this side. A cumulative one differs from synapse to synapse.
SUMS = {"incoming": "post", "outgoing": "pre", "cumulative": None}
ARITY = {
    **dict.fromkeys([*TRANSCENDENTAL, "sqrt", "abs", "sign", "floor", "ceil", "int", *SUMS], 1),
    "timestep": 2,
    "delayed": 2,
    "clip": 3,
    **RANDOM,
}


class Site(NamedTuple):
    """The `value` of a random call: which call it is, and whether one draw serves all elements."""

    number: int
    shared: bool = False


def _exprel(x: Any) -> Any:
    return np.where(x == 0, 1.0, np.where(x == np.inf, x, np.expm1(x) / x))


def timestep(time: Any, dt: Any) -> Any:
    """The step that holds `time`. The margin, Brian2's, puts k*dt into step k."""
    return np.trunc((time + 1e-3 * dt) / dt)


_SPECIAL: dict[str, Callable[..., Any]] = {
    "negate": np.negative,
    "exprel": _exprel,
    "int": np.trunc,
    "timestep": timestep,
    "select": np.where,
    "truth": lambda x: x != 0,
}


def numpy_function(op: str) -> Callable[..., Any]:
    return _SPECIAL.get(op) or getattr(np, op)

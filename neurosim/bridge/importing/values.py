"""Brian2's dimensions and values, in our form."""

import ast
from typing import Any

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.runners import Constant, Subexpression, is_clock, syntax_of
from neurosim.errors import InputError
from neurosim.language.evaluate import evaluate
from neurosim.language.functions import RANDOM
from neurosim.language.parser import parse_expression
from neurosim.units.dimension import CURRENT, LENGTH, TIME, VOLTAGE, Dimension
from neurosim.units.quantity import join

_KILOGRAM = VOLTAGE * CURRENT * TIME**3 / LENGTH**2


def dimension_from(brian: Any) -> Dimension:
    metre, kilogram, second, amp, kelvin, mole, candela = brian._dims
    if candela:
        raise InputError("there is no candela among our units")
    return Dimension((0, amp, second, metre, mole, kelvin)) * _KILOGRAM**kilogram


def literal(value: Any, dimension: Dimension) -> str:
    number = repr(bool(value) if np.asarray(value).dtype == bool else float(value))
    return f"({number}*({dimension}))" if dimension else f"({number})"


def compact(values: np.ndarray, dimension: Dimension) -> Any:
    """A quantity; a single one if all are equal, which kernels then need not load."""
    if not values.size:
        return join(0.0, dimension)
    return join(np.asarray(values.flat[0] if values.min() == values.max() else values, float), dimension)


def stored_values(group: Any, identifier: str) -> np.ndarray:
    """A stored variable's value for each element of the group, or one for all. Perhaps Brian2's own array."""
    values, index = np.atleast_1d(group.variables[identifier].get_value()), group.variables.indices[identifier]
    if index == "0" or group.variables[identifier].scalar:
        return values[:1]
    return values if index == "_idx" else values[group.variables[index].get_value()]


def fixed_values(census: Census, group: Any, node: ast.expr) -> np.ndarray | None:
    """The values of an expression, in SI units; None if a run could change them."""
    values: dict[str, Any] = {}
    copy = ast.parse(ast.unparse(node), mode="eval")
    for each in ast.walk(copy):
        if not isinstance(each, ast.Name) or each.id in b2.DEFAULT_FUNCTIONS.keys() - RANDOM.keys():
            continue
        found = census.resolve(group, each.id)
        if isinstance(found, Subexpression):
            value = fixed_values(census, group, syntax_of(found.expr)[0].value)
        elif isinstance(found, Constant) or (is_clock(found) and found.name == "dt"):
            value = found.get_value()
        elif isinstance(found, b2.core.variables.ArrayVariable) and not (census.changes(found) or is_clock(found)):
            value = stored_values(group, each.id)
        else:
            value = None
        if value is None:
            return None
        each.id = f"x{len(values)}"
        values[each.id] = value
    return np.atleast_1d(evaluate(parse_expression(ast.unparse(copy)), values.__getitem__))

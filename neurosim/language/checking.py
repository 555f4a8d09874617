"""Checks of names and physical units in expressions and statements."""

from collections.abc import Iterable, Mapping

import numpy as np

from neurosim.errors import InputError, UnitError, concerning, unknown
from neurosim.language import limits
from neurosim.language.evaluate import evaluate
from neurosim.language.expression import ZERO, Expr, contains, fold
from neurosim.language.functions import BOOLEAN, COMPARISONS, CONSTANTS, RANDOM, SUMS
from neurosim.language.integrators import is_noise
from neurosim.language.parser import Statement, parse_constant
from neurosim.language.printing import quoted
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension
from neurosim.units.quantity import join

Dimensions = Mapping[str, Dimension]
SAME_UNIT = {"add", "subtract", "remainder", "clip", "negate", "abs", "floor", "ceil"}
SAME_UNIT_INSIDE = {*COMPARISONS.values(), "floor_divide", "timestep", "sign"}


def dimension_of(expression: Expr, dimensions: Dimensions) -> Dimension | None:
    """The dimension of an expression; None for a literal zero or infinity, which fit any."""

    def visit(node: Expr, found: list[Dimension | None]) -> Dimension | None:
        known = [each or DIMENSIONLESS for each in found]
        match node.op:
            case "number":
                return None if node is ZERO else DIMENSIONLESS
            case "unit":
                return None if node.value == "inf" else CONSTANTS[node.value][1]
            case "name" if node.value in dimensions:
                return dimensions[node.value]
            case "name" if is_noise(node.value):
                raise InputError(f"the noise {node.value} belongs in a differential equation")
            case "name":
                error = unknown("name", node.value, dimensions, CONSTANTS)
                error.args = (f"{error} (a model's constants go in parameters=)",)
                raise error
            case "delayed":
                raise InputError("delayed() must be a whole subexpression, as in 'late = delayed(v, lag) : volt'")
            case op if op in SUMS:
                raise InputError(f"{op}() must be a whole subexpression of a synapse, as in 'total = {op}(w) : 1'")
            case "multiply":
                return known[0] * known[1]
            case "divide":
                return known[0] / known[1]
            case "sqrt":
                return known[0] ** 0.5
            case "power" if known[0] and not known[1]:
                return known[0] ** _fixed_exponent(node)
            case op if op in SAME_UNIT or op in SAME_UNIT_INSIDE:
                definite = list(dict.fromkeys(each for each in found if each is not None))
                if len(definite) > 1:
                    raise UnitError(f"{quoted(node)} mixes {' and '.join(map(_spoken, definite))}")
                return next(iter(definite), None) if op in SAME_UNIT else DIMENSIONLESS
        for arg, dimension in zip(node.args, known, strict=True):
            if dimension:
                raise UnitError(f"in {quoted(node)}, {quoted(arg)} is in {dimension} but must have no unit")
        return DIMENSIONLESS

    return fold(expression, visit)


def _fixed_exponent(power: Expr) -> float:
    exponent = power.args[1]
    if exponent.names or contains(exponent, RANDOM) or not np.isfinite(evaluate(exponent)):
        raise UnitError(f"in {quoted(power)}, a value with a unit needs a plain number as its exponent")
    return float(evaluate(exponent))


def _spoken(dimension: Dimension) -> str:
    return str(dimension) if dimension else "a number without a unit"


def check_dimension(expression: Expr, wanted: Dimension, dimensions: Dimensions) -> None:
    found = dimension_of(expression, dimensions)
    if found is not None and found != wanted:
        raise UnitError(f"{quoted(expression)} gives {_spoken(found)}, but {_spoken(wanted)} is needed")


def check_derivative(expression: Expr, variable: Dimension, dimensions: Dimensions) -> None:
    noises = dict.fromkeys(filter(is_noise, expression.names), TIME**-0.5)
    check_dimension(expression, variable / TIME, {**dimensions, **noises})


def is_condition(expression: Expr, boolean_names: Iterable[str] = ()) -> bool:
    return expression.op in BOOLEAN or (expression.op == "name" and expression.value in boolean_names)


def check_statements(
    statements: Iterable[Statement], dimensions: Dimensions, strict: bool = True
) -> dict[str, Dimension]:
    """Check each statement, and return the temporaries: the new names that they assign."""
    known = dict(dimensions)
    unread: list[str] = []
    for statement in statements:
        with concerning(f"in {statement.quoted}"):
            read = statement.value.names
            unread = [each for each in unread if each not in read]
            if statement.target in known:
                check_dimension(statement.value, known[statement.target], known)
            elif statement.target == "target" and "N_post" in known:  # its unit is the definition's concern
                dimension_of(statement.operand, known)
            else:
                known[statement.target] = dimension_of(statement.value, known) or DIMENSIONLESS
                unread.append(statement.target)
    if unread and strict:  # a temporary that nothing reads is a misspelt variable
        raise unknown("variable", unread[0], dimensions)
    return {key: value for key, value in known.items() if key not in dimensions}


def check_for_brian2(expression: Expr) -> None:
    """Brian2 gets text, in which nothing is shared. It reads that by recursion, and takes 9**9**9 for an integer."""

    def factors(node: Expr, found: list[float]) -> float:
        fixed = node.op == "power" and not node.args[1].names and not contains(node.args[1], RANDOM)
        count = found[0] * max(1, abs(float(evaluate(node.args[1])))) if fixed else max(found, default=1)
        limits.BRIAN2_POWER.check(count)
        return count

    limits.BRIAN2_DEPTH.check(fold(expression, lambda _, depths: max(depths, default=-1) + 1))
    limits.BRIAN2_SIZE.check(fold(expression, lambda _, sizes: sum(sizes) + bool(sizes)))
    fold(expression, factors)


def constant_value(text: str) -> object:
    """The quantity that a text such as '20 ms' stands for."""
    expression = parse_constant(text)
    if expression.names:
        raise unknown("unit", min(expression.names), CONSTANTS)
    dimension = dimension_of(expression, {}) or DIMENSIONLESS
    return join(float(evaluate(expression)), dimension)

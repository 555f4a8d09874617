"""The lines of a model: differential equations, subexpressions and plain variables."""

import graphlib
import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from neurosim.errors import InputError, concerning, unknown
from neurosim.language import limits
from neurosim.language.checking import dimension_of
from neurosim.language.expression import Expr, Updates, substitute
from neurosim.language.functions import CONSTANTS, SUMS
from neurosim.language.parser import check_identifier, clean_lines, parse_expression
from neurosim.language.printing import quoted
from neurosim.units.dimension import DIMENSIONLESS, Dimension

Kind = Literal["differential", "subexpression", "plain"]

_LEFT_SIDE = re.compile(r"d(?P<differential>\w+)\s*/\s*dt\s*=|(?P<subexpression>\w+)\s*=(?!=)|(?P<plain>\w+)$")
_NEW_EQUATION = re.compile(r"\w+\s*(:|(/\s*dt\s*)?=(?!=))")
_FLAGS = re.compile(r"(?<=[\w)])\s*\((?P<flags>[A-Za-z ,_-]*)\)$")
_TYPES = {"boolean": bool, "integer": int}


@dataclass(frozen=True)
class Variable:
    name: str
    dimension: Dimension
    kind: Kind = "plain"
    expression: Expr | None = None
    flags: frozenset[str] = frozenset()
    type: type = float
    lag: Expr | None = None  # for a subexpression that gives the value of this long ago
    total: str | None = None  # for one that gives a sum over synapses: "incoming", "outgoing" or "cumulative"


def parse_equations(text: str, allowed_flags: Mapping[Kind, set[str]]) -> dict[str, Variable]:
    """Parse `dx/dt = ... : unit (flags)` and its kin. An equation goes on until its unit."""
    variables: dict[str, Variable] = {}
    pending = ""
    for line in clean_lines(text):
        if pending and not pending.endswith(tuple("+-*/(,=<>")) and _NEW_EQUATION.match(line):
            break
        pending = f"{pending} {line}".strip()
        if ":" in line:
            with concerning(f"in {quoted(pending)}"):
                variable = _parse_equation(pending, allowed_flags)
                if variables.setdefault(variable.name, variable) is not variable:
                    raise InputError(f"{variable.name} is defined twice")
            limits.NAMES.check(len(variables))
            pending = ""
    if pending:
        raise InputError(f"{quoted(pending)} lacks its unit; end it with ': volt', ': 1' or the like")
    return variables


def _parse_equation(line: str, allowed_flags: Mapping[Kind, set[str]]) -> Variable:
    definition, _, unit = (part.strip() for part in line.partition(":"))
    left = _LEFT_SIDE.match(definition)
    if left is None:
        raise InputError("expected 'dx/dt = ... : unit', 'x = ... : unit' or 'x : unit'")
    kind: Kind = left.lastgroup  # type: ignore[assignment]
    identifier = check_variable_name(left[kind])
    expression = None if kind == "plain" else parse_expression(definition[left.end() :], identifier)

    flags: set[str] = set()
    if suffix := _FLAGS.search(unit):
        flags, unit = {" ".join(flag.split()) for flag in suffix["flags"].split(",")}, unit[: suffix.start()]
    for flag in sorted(flags - allowed_flags[kind]):
        raise unknown("flag for this kind of equation:", flag, allowed_flags[kind])

    lag = total = None
    if kind == "subexpression" and expression and expression.op in ("delayed", *SUMS):
        if flags:
            raise InputError(f"{expression.op}() takes no flags")
        lag, total = (expression.args[1], None) if expression.op == "delayed" else (None, expression.op)
        expression = expression.args[0]

    if unit == "target":  # the unit is known only once the synapses are connected
        return Variable(
            identifier, DIMENSIONLESS, kind, expression, frozenset({*flags, "target's unit"}), float, lag, total
        )
    if unit in _TYPES and kind == "differential":
        raise InputError(f"a differential equation cannot be {unit}")
    dimension = DIMENSIONLESS if unit in _TYPES else _parse_unit(unit)
    return Variable(identifier, dimension, kind, expression, frozenset(flags), _TYPES.get(unit, float), lag, total)


def _parse_unit(text: str) -> Dimension:
    expression = parse_expression(text)
    if expression.names:
        raise unknown("unit", min(expression.names), [*CONSTANTS, *_TYPES])
    return dimension_of(expression, {}) or DIMENSIONLESS


def check_variable_name(identifier: object) -> str:
    if not isinstance(identifier, str) or not identifier.isidentifier() or keyword.iskeyword(identifier):
        raise InputError(f"{identifier!r} is not a valid name")
    return check_identifier(identifier)


def inlined(definitions: Mapping[str, Expr]) -> Updates:
    """Write out definitions that refer to each other, so that none is left in any."""
    result: Updates = {}
    for key in dependency_order({key: value.names for key, value in definitions.items()}):
        result[key] = substitute(definitions[key], result)
    limits.check_expanded(result.values())
    return result


def dependency_order(needs: Mapping[str, frozenset[str]]) -> list[str]:
    """The keys, each after the other keys that it needs."""
    graph = {key: [other for other in needs if other in names] for key, names in needs.items()}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"circular definition: {' -> '.join(error.args[1])}") from None

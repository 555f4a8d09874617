"""Linear differential equations: recognising them, and solving them exactly."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.language import limits
from neurosim.language.expression import ONE, ZERO, Expr, Updates, apply, fold, name, substitute

HALVINGS = 32
_TAYLOR_TERMS = 5


@dataclass(frozen=True)
class Linear:
    """The sum of `offset` and each variable times its coefficient."""

    coefficients: dict[str, Expr]
    offset: Expr


def as_linear(expression: Expr, variables: Collection[str]) -> Linear | None:
    """Split an expression that is linear in `variables`; None if it is not."""
    multiplied_out = 0

    def visit(node: Expr, parts: list[Any]) -> Linear | None:
        if node.names.isdisjoint(variables):
            return Linear({}, node)
        if node.op == "name":
            return Linear({node.value: ONE}, ZERO)
        if None in parts:
            return None
        first, last = parts[0], parts[-1]

        def mapped(part: Linear, change: Any) -> Linear:
            nonlocal multiplied_out
            limits.EXPANDED.check(multiplied_out := multiplied_out + len(part.coefficients))
            return Linear({key: change(c) for key, c in part.coefficients.items()}, change(part.offset))

        match node.op:
            case "add" | "subtract":
                combine = Expr.__add__ if node.op == "add" else Expr.__sub__
                coefficients = first.coefficients | {
                    key: combine(first.coefficients.get(key, ZERO), each) for key, each in last.coefficients.items()
                }
                return Linear(coefficients, combine(first.offset, last.offset))
            case "negate":
                return mapped(first, Expr.__neg__)
            case "multiply" if not first.coefficients:
                return mapped(last, lambda each: first.offset * each)
            case "multiply" if not last.coefficients:
                return mapped(first, lambda each: each * last.offset)
            case "divide" if not last.coefficients:
                return mapped(first, lambda each: each / last.offset)
        return None

    return fold(expression, visit)


def is_linear(expression: Expr, variables: Collection[str]) -> bool:
    """The answer is the same if all the variables are one, which spares a coefficient for each."""
    present = [each for each in expression.names if each in variables]
    return not present or bool(as_linear(substitute(expression, dict.fromkeys(present, name(present[0]))), present[:1]))


def influences(derivatives: Mapping[str, Expr], variable: str) -> set[str]:
    """The variable, and all variables that act on it, directly or through others."""
    found, pending = {variable}, [variable]
    while pending:
        new = (derivatives[pending.pop()].names & derivatives.keys()) - found
        found |= new
        pending.extend(new)
    return found


def relax(variable: Expr, rate: Expr, drive: Expr, span: Expr) -> Expr:
    """The solution of x' = rate*x + drive after `span`. It holds for a rate of zero, too."""
    if rate is ZERO:
        return variable + drive * span
    return variable * apply("exp", rate * span) + drive * (span * apply("exprel", rate * span))


def solve(derivatives: Mapping[str, Expr], span: Expr) -> Updates:
    """Advance a linear system x' = Mx + b by `span`: x becomes exp(M span) x + (its integral) b."""
    rows: dict[str, Any] = {}
    size = 0
    for key, derivative in derivatives.items():
        rows[key] = as_linear(derivative, derivatives.keys() & derivative.names)
        limits.EXPANDED.check(size := size + limits.operations(rows[key].coefficients.values()))
    updates = {}
    for variable, row in rows.items():
        involved = influences(derivatives, variable)
        if len(involved) == 1:
            updates[variable] = relax(name(variable), row.coefficients.get(variable, ZERO), row.offset, span)
            continue
        system = [each for each in rows if each in involved]
        entries = tuple(rows[a].coefficients.get(b, ZERO) * span for a in system for b in system)
        matrices = Expr("propagators", entries, len(system))
        total = ZERO
        for column, other in enumerate(system):
            flow, integral = (Expr("entry", (matrices,), (k, system.index(variable), column)) for k in (0, 1))
            total += flow * name(other) + (integral * span) * rows[other].offset
        updates[variable] = total
    return updates


def propagators(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """exp(A) and (exp(A) - I)/A, for stacks of float matrices or for a matrix of expressions.

    Scaling and squaring, with exp(A) - I in place of exp(A). That form loses nothing to a fixed,
    large number of halvings, so no branch depends on the values, and kernels can run it too.
    It has no trouble with equal time constants, singular matrices, or amperes beside volts.
    """
    symbolic = matrix.dtype == object
    identity = np.eye(matrix.shape[-1])
    if symbolic:
        identity = np.where(identity, np.array(ONE), np.array(ZERO))
    small = matrix * 0.5**HALVINGS
    mean = identity
    for term in range(_TAYLOR_TERMS, 1, -1):
        mean = identity + (small @ mean) * (1 / term)
    growth = small @ mean
    for _ in range(HALVINGS):
        mean = mean + (growth @ mean) * 0.5
        growth = growth * 2.0 + growth @ growth
    return identity + growth, mean

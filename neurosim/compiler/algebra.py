"""Rewrites that make an update cheaper. Kernels use no fast-math flags, so all of them are here."""

import functools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from neurosim.language import limits
from neurosim.language.expression import ONE, ZERO, Expr, Updates, apply, fold, number, rebuilt, walk
from neurosim.language.functions import BOOLEAN, RANDOM
from neurosim.language.linear import HALVINGS, propagators

_MINUS_ONE = number(-1)
_STEPWISE = {*BOOLEAN, "floor", "ceil", "int", "sign", "remainder", "floor_divide", "timestep", "sample"}


def without_small_powers(expression: Expr, done: dict[Expr, Expr] | None = None) -> Expr:
    """Replace `x**3` by multiplications, and `x**0.5` by a root."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if node.op == "power" and args[1].op == "number":
            base, exponent = args[0], args[1].value
            if exponent == 0.5:
                return apply("sqrt", base)
            if exponent.is_integer() and abs(exponent) <= 32:
                product = _whole_power(base, int(abs(exponent)))
                return product if exponent >= 0 else ONE / product
        return rebuilt(node, args)

    return fold(expression, visit, done)


def _whole_power(base: Expr, exponent: int) -> Expr:
    if exponent < 2:
        return base if exponent else ONE
    root = _whole_power(base, exponent // 2)
    return root * root * base if exponent % 2 else root * root


@functools.lru_cache(maxsize=64)
def propagator_formulas(matrices: Expr) -> tuple[np.ndarray, np.ndarray]:
    """The entries of a "propagators" node written out, for a matrix that changes during the run."""
    acts = np.reshape([each is not ZERO for each in matrices.args], (matrices.value, -1))
    reaches = np.linalg.matrix_power(acts | np.eye(matrices.value, dtype=bool), matrices.value)
    limits.KERNEL.check(2 * HALVINGS * int(reaches.sum(0) @ reaches.sum(1)))  # the multiplications alone
    entries = np.empty(len(matrices.args), object)
    entries[:] = matrices.args
    return propagators(entries.reshape(matrices.value, matrices.value))


@dataclass
class _Sum:
    """A constant plus varying terms, each with a constant coefficient."""

    terms: dict[Expr, Expr] = field(default_factory=dict)
    constant: Expr = ZERO

    def plus(self, other: "_Sum") -> "_Sum":
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, ZERO) + coefficient
        return _Sum(terms, self.constant + other.constant)

    def negated(self) -> "_Sum":
        return _Sum({term: -coefficient for term, coefficient in self.terms.items()}, -self.constant)

    def factored(self) -> tuple[Expr, Expr]:
        """A constant and a varying factor. Sums stay whole, so that `v - v_rest` still cancels exactly."""
        if not self.terms:
            return self.constant, ONE
        coefficient = next(iter(self.terms.values()))
        if self.constant is ZERO and all(each is coefficient for each in self.terms.values()):
            return coefficient, _Sum(dict.fromkeys(self.terms, ONE)).expression()
        return ONE, self.expression()

    def expression(self) -> Expr:
        total = self.constant
        # Products go last, where each joins the sum by one fused operation.
        for term, coefficient in sorted(self.terms.items(), key=lambda item: item[0].op == "multiply"):
            if total is ZERO:
                total = -term if coefficient is _MINUS_ONE else coefficient * term
            elif coefficient not in (ONE, _MINUS_ONE):
                total = apply("fma", coefficient, term, total)
            elif term.op == "multiply":
                left, right = term.args
                total = apply("fma", left if coefficient is ONE else -left, right, total)
            else:
                total = total + term if coefficient is ONE else total - term
        return total


def streamline(updates: Updates, constants: frozenset[str]) -> Updates:
    """Gather constant factors, turn divisions by them into products, and fuse multiply-adds.

    This changes the rounding, so it is for integration steps only. Statements are computed as written.
    """
    return dict(_streamline(tuple(updates.items()), constants))


@functools.lru_cache(maxsize=256)
def _streamline(items: tuple[tuple[str, Expr], ...], constants: frozenset[str]) -> Updates:
    expanded: dict[Expr, Expr] = {}
    updates = {key: without_small_powers(value, expanded) for key, value in items}
    uses = Counter(arg for node in walk(updates.values()) for arg in node.args)

    def visit(node: Expr, sums: list[_Sum]) -> _Sum:
        fixed = node.op not in (*RANDOM, "sample") and not any(each.terms for each in sums)
        if fixed and node.names <= constants:
            return _Sum(constant=node)
        if node.op in _STEPWISE and node.names.isdisjoint(updates):
            return _Sum({node: ONE})  # floor(t/period) must jump in the very step that the user expects
        match node.op:
            case "add":
                result = sums[0].plus(sums[1])
            case "subtract":
                result = sums[0].plus(sums[1].negated())
            case "negate":
                result = sums[0].negated()
            case "multiply" | "divide":
                combine = Expr.__mul__ if node.op == "multiply" else Expr.__truediv__
                coefficient, term = map(combine, sums[0].factored(), sums[1].factored())
                if term.op == "divide" and term.args[0] is ONE and uses[node] == 1:
                    coefficient, term = ONE, coefficient / term.args[1]
                result = _Sum({term: coefficient})
            case _:
                result = _Sum({rebuilt(node, (each.expression() for each in sums)): ONE})
        if uses[node] > 1 and result.terms:  # taking it apart again would compute it twice
            coefficient, term = result.factored()
            return _Sum({term: coefficient})
        return result

    done: dict[Expr, _Sum] = {}
    return {key: fold(value, visit, done).expression() for key, value in updates.items()}

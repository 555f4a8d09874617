"""Expressions as MathML, which browsers draw without scripts."""

import html
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from markupsafe import Markup

from neurosim.language.equations import parse_equations
from neurosim.language.expression import Expr, fold
from neurosim.language.models import NeuronModel, SynapseModel
from neurosim.language.parser import parse_expression, parse_statements

# How tightly a term binds: it gets parentheses where a tighter one is needed.
_OR, _AND, _NOT, _COMPARISON, _SUM, _SIGNED, _PRODUCT, _FRACTION, _POWER, _ATOM = range(10)
_INFIX = {
    "logical_or": ("or", _OR),
    "logical_and": ("and", _AND),
    "less": ("&lt;", _COMPARISON),
    "less_equal": ("≤", _COMPARISON),
    "greater": ("&gt;", _COMPARISON),
    "greater_equal": ("≥", _COMPARISON),
    "equal": ("=", _COMPARISON),
    "not_equal": ("≠", _COMPARISON),
    "add": ("+", _SUM),
    "subtract": ("−", _SUM),
    "remainder": ("mod", _SUM),
    "multiply": ("⋅", _PRODUCT),
}
_FENCES = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega"
_LETTERS = dict(zip(_GREEK.split(), "αβγδεζηθκλμνξρστφχψω", strict=True))
_LETTERS |= {key.title(): letter.upper() for key, letter in _LETTERS.items()}
_SUBSCRIPTS = _LETTERS | {"plus": "+", "minus": "−", "inf": "∞"}
_CONSTANTS = {"pi": "π", "inf": "∞", "second": "s", "volt": "V", "amp": "A", "hertz": "Hz"}


class _Term(NamedTuple):
    markup: str  # one element
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.markup if self.binding >= binding else _fenced(self.markup)


class Line(NamedTuple):
    label: str
    formula: Markup
    remark: str = ""


def lines_of(table: Mapping[str, Any]) -> Iterator[Line]:
    """All that a model does, from the form of its file."""
    flags = (NeuronModel if table["kind"] == "neuron" else SynapseModel)._FLAGS
    variables = parse_equations(table.get("equations", ""), flags).values()
    for each in sorted(variables, key=lambda each: each.expression is None):
        unit = "target's unit" if "target's unit" in each.flags else str(each.dimension) * bool(each.dimension)
        remark = ", ".join(filter(None, [unit, *sorted(each.flags - {"target's unit"})]))
        left = _symbol(each.name)
        if each.expression is None:
            yield Line("Variables", _math(left), remark)
            continue
        if each.kind == "differential":
            left = f"<mfrac>{_row(_upright('d'), left)}{_row(_upright('d'), _symbol('t'))}</mfrac>"
        right = Expr("delayed", (each.expression, each.lag)) if each.lag else each.expression
        right = Expr(each.total, (right,)) if each.total else right
        yield Line("Equations", _math(left, "<mo>=</mo>", _term(right).within(_SUM)), remark)
    for key, label in (("threshold", "Fires if"), ("refractory", "Refractory")):
        if key in table:
            formula = _math(_term(parse_expression(table[key])).markup)
            yield Line(label, formula)
    blocks = {"Reset": table.get("reset"), "On pre": table.get("on_pre"), "On post": table.get("on_post")}
    for key, label in (("after_pre", "{} after pre"), ("after_post", "{} after post"), ("every", "Every {}")):
        blocks |= {label.format(time): text for time, text in table.get(key, {}).items()}
    for label, text in blocks.items():
        for statement in parse_statements(text or "", label):
            yield Line(label, _math(_symbol(statement.target), "<mo>←</mo>", _term(statement.value).markup))
    for key, pair in table.get("bounds", {}).items():
        low, high = (_term(parse_expression(each)).markup for each in pair)
        yield Line("Bounds", _math(low, "<mo>≤</mo>", _symbol(key), "<mo>≤</mo>", high))


def _math(*parts: str) -> Markup:
    return Markup(f'<math displaystyle="true">{_row(*parts)}</math>')


def _term(expression: Expr) -> _Term:
    return fold(expression, _visit)


def _visit(node: Expr, args: list[_Term]) -> _Term:
    match node.op:
        case "number":
            return _number(node.value)
        case "name":
            return _Term(_symbol(node.value))
        case "unit":
            return _Term(_upright(_CONSTANTS.get(node.value, node.value)))
        case "truth":
            return _Term(_upright("true" if node.args[0].value else "false"))
        case "negate":
            return _Term(_row("<mo>−</mo>", args[0].within(_PRODUCT)), _SIGNED)
        case "logical_not":
            return _Term(_row('<mo lspace="0" rspace="0.3em">not</mo>', args[0].within(_SUM)), _NOT)
        case "divide" | "floor_divide":
            fraction = f'<mfrac displaystyle="true">{args[0].markup}{args[1].markup}</mfrac>'
            return _Term(fraction, _FRACTION) if node.op == "divide" else _Term(_fenced(fraction, _FENCES["floor"]))
        case "power":
            return _Term(f"<msup>{args[0].within(_ATOM)}{args[1].markup}</msup>", _POWER)
        case "sqrt":
            return _Term(f"<msqrt>{args[0].markup}</msqrt>", _POWER)
        case op if op in _FENCES:
            return _Term(_fenced(args[0].markup, _FENCES[op]))
        case op if op in _INFIX:
            return _infix(node, *args)
    return _Term(_row(_upright(node.op), _fenced("<mo>,</mo>".join(each.markup for each in args))))


def _infix(node: Expr, left: _Term, right: _Term) -> _Term:
    sign, binding = _INFIX[node.op]
    operator = f'<mo lspace="0.6em" rspace="0.6em">{sign}</mo>' if sign.isalpha() else f"<mo>{sign}</mo>"
    if node.op == "multiply":
        if [each.op for each in node.args] == ["number", "unit"]:
            operator = '<mspace width="0.17em"/>'
        return _Term(_row(left.within(_SIGNED), operator, right.within(_PRODUCT)), _leading(left, _PRODUCT))
    if node.op == "remainder":  # readers disagree on how tightly it binds
        return _Term(_row(left.within(_FRACTION), operator, right.within(_FRACTION)), _COMPARISON)
    if binding == _SUM:
        return _Term(_row(left.within(_SUM), operator, right.within(_PRODUCT)), _SUM)
    tighter = binding + (binding == _COMPARISON)
    return _Term(_row(left.within(tighter), operator, right.within(tighter)), binding)


def _leading(first: _Term, binding: int) -> int:
    """A product that starts with a sign must not follow another sign."""
    return _SIGNED if first.binding == _SIGNED else binding


def _number(value: float) -> _Term:
    digits, _, exponent = repr(abs(value)).removesuffix(".0").partition("e")
    term = _Term(f"<mn>{digits}</mn>")
    if exponent:
        power = f"<msup><mn>10</mn>{_number(int(exponent)).markup}</msup>"
        term = _Term(power, _POWER) if digits == "1" else _Term(_row(term.markup, "<mo>×</mo>", power), _PRODUCT)
    return _Term(_row("<mo>−</mo>", term.markup), _SIGNED) if value < 0 else term


def _symbol(name: str) -> str:
    """tau_plus as τ₊, and r1 as r₁. Words such as not_refractory stay whole."""
    head, *tail = name.split("_")
    stem = head.rstrip("0123456789")
    if (len(stem) > 1 and stem not in _LETTERS) or not all(tail):
        return _upright(name)
    base = f"<mi>{html.escape(_LETTERS.get(stem, stem))}</mi>"
    below = ",".join(_SUBSCRIPTS.get(each, each) for each in filter(None, [head[len(stem) :], *tail]))
    return f"<msub>{base}{_upright(below)}</msub>" if below else base


def _upright(text: str) -> str:
    return f'<mi mathvariant="normal">{html.escape(text)}</mi>'


def _fenced(markup: str, fences: str = "()") -> str:
    stretchy = str("<mfrac" in markup).lower()  # or else they grow with each subscript
    left, right = (f'<mo stretchy="{stretchy}" lspace="0" rspace="0">{each}</mo>' for each in fences)
    return _row(left, markup, right)


def _row(*parts: str) -> str:
    return f"<mrow>{''.join(parts)}</mrow>"

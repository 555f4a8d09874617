"""From expressions back to text, without recursion: graphs can be deep."""

import itertools
from collections.abc import Iterator

from neurosim.language import limits
from neurosim.language.expression import Expr

# From the loosest binding to the tightest, as in Python.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
INFIX = {
    "logical_or": ("or", _OR),
    "logical_and": ("and", _AND),
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
    "equal": ("==", _COMPARISON),
    "not_equal": ("!=", _COMPARISON),
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "floor_divide": ("//", _PRODUCT),
    "remainder": ("%", _PRODUCT),
    "power": ("**", _POWER),
}
_PREFIX = {"logical_not": ("not ", _NOT), "negate": ("-", _SIGN)}
_QUOTED_LENGTH = 200

# Text, or an operand and how tightly it must bind to need no brackets.
_Part = str | tuple[Expr, int]


def text_of(expression: Expr) -> str:
    """The expression in the notation that `parse_expression` reads."""
    pieces, length = [], 0
    for piece in _pieces(expression):  # a graph that shares its parts can stand for an endless text
        pieces.append(piece)
        limits.PRINTED.check(length := length + len(piece))
    return "".join(pieces)


def quoted(*parts: Expr | str) -> str:
    """Expressions and texts in quotes, for a message. Only the start of a long one is shown."""
    pieces = (piece for part in parts for piece in ([part] if isinstance(part, str) else _pieces(part)))
    text = "".join(itertools.islice(pieces, _QUOTED_LENGTH + 1))
    return repr(text if len(text) <= _QUOTED_LENGTH else f"{text[:_QUOTED_LENGTH]}...")


def _pieces(expression: Expr) -> Iterator[str]:
    stack: list[_Part] = [(expression, _OR)]
    while stack:
        if isinstance(part := stack.pop(), str):
            yield part
        else:
            parts, binding = _layout(part[0])
            stack.extend(reversed(parts if binding >= part[1] else ["(", *parts, ")"]))


def _layout(node: Expr) -> tuple[list[_Part], int]:
    """The parts of a node's text, and how tightly they bind."""
    while node.op == "truth" and node.args[0].op != "number":
        node = node.args[0]
    match node.op:
        case "number":
            whole = abs(node.value) < 1e9 and node.value.is_integer()
            return [repr(int(node.value) if whole else node.value)], _SIGN if node.value < 0 else _ATOM
        case "name" | "unit":
            return [node.value], _ATOM
        case "truth":
            return [repr(bool(node.args[0].value))], _ATOM
        case op if op in _PREFIX:
            sign, binding = _PREFIX[op]
            return [sign, (node.args[0], binding)], binding
        case op if op in INFIX:
            sign, binding = INFIX[op]
            left, right = binding + (binding in (_COMPARISON, _POWER)), binding + (binding != _POWER)
            return [(node.args[0], left), f" {sign} ", (node.args[1], right)], binding
    arguments: list[_Part] = [part for arg in node.args for part in (", ", (arg, _OR))]
    return [f"{node.op}(", *arguments[1:], ")"], _ATOM

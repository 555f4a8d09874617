"""From text to expressions and statements, and back. Text is never executed."""

import ast
import itertools
import math
import re
import unicodedata
import warnings
import zlib
from dataclasses import dataclass
from functools import reduce
from typing import Any

from neurosim.errors import InputError, concerning, unknown
from neurosim.language.expression import Expr, apply, fold, name, number
from neurosim.language.functions import ARITHMETIC, ARITY, COMPARISONS, CONSTANTS, LOGIC, RANDOM, UNARY, Site

MAX_TEXT_LENGTH = 200_000
_LETTERS = {"s": "second", "V": "volt", "A": "amp", "S": "siemens", "F": "farad"}  # too short for equations
_SYNTAX = {op: kind for table in (ARITHMETIC, COMPARISONS, LOGIC, UNARY) for kind, op in table.items()}


@dataclass(frozen=True)
class Statement:
    """`target = operand`, or with an `op`, an augmented assignment such as `target += operand`."""

    target: str
    op: str | None
    operand: Expr

    @property
    def value(self) -> Expr:
        return apply(self.op, name(self.target), self.operand) if self.op else self.operand

    def __str__(self) -> str:
        sign = text_of(apply(self.op, 0, 0)).split()[1] if self.op else ""
        return f"{self.target} {sign}= {text_of(self.operand)}"


def clean_lines(text: object) -> list[str]:
    """The lines of `text` that say something, without comments and indentation."""
    if not isinstance(text, str):
        raise InputError(f"expected text, got {text!r:.80}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
    # Python normalises identifiers in this way, so the equations' left sides must follow.
    lines = unicodedata.normalize("NFKC", text).splitlines()
    return [code for line in lines if (code := line.partition("#")[0].strip())]


def parse_expression(text: str, label: str = "") -> Expr:
    """Parse one expression. Random calls under different labels draw different numbers."""
    source = " ".join(clean_lines(text))
    with concerning(f"in {source[:200]!r}"):
        return _Reader(label).expression(_syntax_tree(source, "eval").body)


def parse_statements(text: str, label: str) -> tuple[Statement, ...]:
    """Parse assignments, separated by semicolons or line breaks."""
    source = "\n".join(clean_lines(text))
    reader = _Reader(label)
    with concerning(f"in {source[:200]!r}"):
        return tuple(reader.statement(node) for node in _syntax_tree(source, "exec").body)


def parse_constant(text: str) -> Expr:
    """Parse a value as people type it: `20*ms`, `20 ms`, `20ms` or `2 s`."""
    typed = re.fullmatch(r"\s*([-+]?(?>[\d.]+(?:[eE][-+]?\d+)?))\s*([^\W\d].*?)\s*", text)
    return parse_expression(f"{typed[1]}*{_LETTERS.get(typed[2], typed[2])}" if typed else text)


def _syntax_tree(source: str, mode: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode=mode)
    except (SyntaxError, ValueError) as error:
        hint = "; write 2*ms, not 2ms or 2 ms" if re.search(r"\b[\d.]+ ?[a-df-zA-DF-Z]", source) else ""
        raise InputError(f"bad syntax ({getattr(error, 'msg', error)}){hint}") from None
    except (RecursionError, MemoryError):
        raise InputError("the expression is nested too deeply") from None


class _Reader:
    """Converts the allowed nodes of Python's syntax tree, and refuses all others."""

    def __init__(self, label: str) -> None:
        self._sites = (zlib.crc32(f"{label}:{count}".encode()) for count in itertools.count())

    def statement(self, node: ast.stmt) -> Statement:
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=value):
                return Statement(check_identifier(target), None, self.expression(value))
            case ast.AugAssign(target=ast.Name(id=target), op=op, value=value) if type(op) in ARITHMETIC:
                return Statement(check_identifier(target), ARITHMETIC[type(op)], self.expression(value))
        raise InputError("a statement must be an assignment such as 'v = ...' or 'v += ...'")

    def expression(self, node: ast.expr) -> Expr:
        try:
            return self._read(node)
        except RecursionError:
            raise InputError("the expression is nested too deeply") from None

    def _read(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value=bool(value)):
                return apply("truth", float(value))
            case ast.Constant(value=int(value) | float(value)):
                if not abs(value) < 1e308:
                    raise InputError("a number is too large")
                return number(value)
            case ast.Name(id=identifier) if identifier in CONSTANTS:
                return Expr("unit", value=identifier)
            case ast.Name(id=identifier):
                return name(check_identifier(identifier))
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self._read(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._read(operand)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return apply("logical_not", self._read(operand))
            case ast.BinOp(op=ast.BitXor()):
                raise InputError("write ** for a power, not ^")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                raise InputError("write 'and' and 'or', not & and |")
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return apply(ARITHMETIC[type(op)], self._read(left), self._read(right))
            case ast.BoolOp(op=op, values=values):
                return reduce(lambda a, b: apply(LOGIC[type(op)], a, b), map(self._read, values))
            case ast.Compare(left=left, ops=ops, comparators=rest) if set(map(type, ops)) <= set(COMPARISONS):
                pairs = itertools.pairwise(map(self._read, [left, *rest]))
                tests = (apply(COMPARISONS[type(op)], *pair) for op, pair in zip(ops, pairs, strict=True))
                return reduce(lambda a, b: apply("logical_and", a, b), tests)
            case ast.Call(func=ast.Name(id=function), args=args, keywords=[]):
                if function not in ARITY:
                    raise unknown("function", function, ARITY)
                if len(args) != ARITY[function]:
                    raise InputError(f"{function} takes {ARITY[function]} argument(s), not {len(args)}")
                site = Site(next(self._sites)) if function in RANDOM else None
                return Expr(function, tuple(map(self._read, args)), site)
        raise InputError(f"{ast.unparse(node)[:80]!r} is not part of the equation language")


def check_identifier(identifier: str) -> str:
    if identifier.startswith("_"):
        raise InputError(f"the name {identifier!r} starts with an underscore, which is reserved")
    if identifier in CONSTANTS or identifier in ARITY:
        raise InputError(f"the name {identifier!r} is taken by a unit, constant or function")
    return identifier


def text_of(expression: Expr) -> str:
    """The expression in the notation that `parse_expression` reads."""
    return ast.unparse(fold(expression, _syntax_of))


def _syntax_of(node: Expr, args: list[Any]) -> Any:
    if node.op == "number":
        size = abs(node.value)
        literal = ast.Constant(int(size) if size < 1e9 and size == math.floor(size) else size)
        return ast.UnaryOp(ast.USub(), literal) if node.value < 0 else literal
    if node.op in ("name", "unit"):
        return ast.Name(node.value)
    if node.op == "truth":
        constant = node.args[0].op == "number"
        return ast.Constant(bool(node.args[0].value)) if constant else args[0]
    if node.op not in _SYNTAX:
        return ast.Call(ast.Name(node.op), args, [])
    sign: Any = _SYNTAX[node.op]()
    if type(sign) in ARITHMETIC:
        return ast.BinOp(args[0], sign, args[1])
    if type(sign) in COMPARISONS:
        return ast.Compare(args[0], [sign], args[1:])
    return ast.BoolOp(sign, args) if type(sign) in LOGIC else ast.UnaryOp(sign, args[0])

"""From text to expressions and statements. Text is never executed."""

import ast
import itertools
import operator
import re
import unicodedata
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from neurosim.errors import InputError, concerning, unknown
from neurosim.language import limits
from neurosim.language.expression import Expr, apply, name, number
from neurosim.language.functions import ARITHMETIC, ARITY, COMPARISONS, CONSTANTS, LOGIC, RANDOM, Site
from neurosim.language.printing import INFIX, quoted
from neurosim.language.printing import text_of as text_of

_LETTERS = {"s": "second", "V": "volt", "A": "amp", "S": "siemens", "F": "farad"}  # too short for equations
_SYMBOLS = str.maketrans({"\N{GREEK SMALL LETTER MU}": "u", "\N{GREEK CAPITAL LETTER OMEGA}": "ohm"})
_RAISED_DIGIT = re.compile("[⁰¹³⁴-⁹]|(?<!\\b[cuµμ]m)²")  # cm² is the unit cm2


@dataclass(frozen=True)
class Statement:
    """`target = operand`, or with an `op`, an augmented assignment such as `target += operand`."""

    target: str
    op: str | None
    operand: Expr

    @property
    def value(self) -> Expr:
        return apply(self.op, name(self.target), self.operand) if self.op else self.operand

    @property
    def quoted(self) -> str:
        return quoted(self._left_side, self.operand)

    @property
    def _left_side(self) -> str:
        return f"{self.target} {INFIX[self.op][0] if self.op else ''}= "

    def __str__(self) -> str:
        return self._left_side + text_of(self.operand)


def normalised(text: str) -> str:
    """Python normalises identifiers in this way, so all other places where they stand must follow."""
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")


def clean_lines(text: object) -> list[str]:
    """The lines of `text` that say something, without comments and indentation."""
    if not isinstance(text, str):
        raise InputError(f"expected text, got {text!r:.80}")
    limits.TEXT.check(len(text))
    lines = [code for line in text.splitlines() if (code := line.partition("#")[0].strip())]
    for line in filter(_RAISED_DIGIT.search, lines):  # normalising would make 103 of 10³
        raise InputError(f"in {quoted(line)}: write ** for a power, not a raised digit")
    return list(map(normalised, lines))


def parse_expression(text: str, label: str = "") -> Expr:
    """Parse one expression. Random calls under different labels draw different numbers."""
    source = " ".join(clean_lines(text))
    with concerning(f"in {quoted(source)}"):
        return _Reader(source, label).expression(_syntax_tree(source, "eval").body)


def parse_statements(text: str, label: str) -> tuple[Statement, ...]:
    """Parse assignments, separated by semicolons or line breaks."""
    source = "\n".join(clean_lines(text))
    with concerning(f"in {quoted(source)}"):
        nodes = _syntax_tree(source, "exec").body
        limits.STATEMENTS.check(len(nodes))
        return tuple(map(_Reader(source, label).statement, nodes))


def parse_constant(text: str) -> Expr:
    """Parse a value as people type it: `20*ms`, `20 ms`, `20ms`, `2 s` or `5 µS`."""
    text = " ".join(clean_lines(text))
    if typed := re.fullmatch(r"([-+]?(?>[\d.]+(?:[eE][-+]?\d+)?))\s*([^\W\d_].*)", text):
        unit = re.sub(r"\w+", _in_ascii, _LETTERS.get(typed[2], typed[2]))
        text = f"{typed[1]}*{unit}"
    return parse_expression(text)


def _in_ascii(word: re.Match[str]) -> str:
    unit = word[0].translate(_SYMBOLS)
    return unit if unit in CONSTANTS else word[0]


def _syntax_tree(source: str, mode: str) -> Any:
    steps = (1 if bracket in "([{" else -1 for bracket in re.findall(r"[][(){}]", source))
    limits.BRACKETS.check(max(itertools.accumulate(steps, initial=0)))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode=mode)
    except (SyntaxError, ValueError) as error:
        if "integer string conversion" in str(error):
            raise _too_large() from None
        hint = "; write 2*ms, not 2ms or 2 ms" if re.search(r"(?<![\w.])[\d.]+ ?[a-df-zA-DF-Z]", source) else ""
        raise InputError(f"bad syntax ({getattr(error, 'msg', error)}){hint}") from None
    except (RecursionError, MemoryError):  # how Python's parser refuses what is far deeper than our limit
        raise limits.DEPTH.error() from None


def _too_large() -> InputError:
    return InputError("a number is too large: the limit is 1e308")


class _Reader:
    """Converts the allowed nodes of Python's syntax tree, and refuses all others."""

    def __init__(self, source: str, label: str) -> None:
        self._source = source
        self._sites = (zlib.crc32(f"{label}:{count}".encode(errors="replace")) for count in itertools.count())
        self._names: set[str] = set()

    def statement(self, node: ast.stmt) -> Statement:
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=value):
                return Statement(check_identifier(target), None, self.expression(value))
            case ast.AugAssign(target=ast.Name(id=target), op=op, value=value) if type(op) in ARITHMETIC:
                return Statement(check_identifier(target), ARITHMETIC[type(op)], self.expression(value))
        raise InputError("a statement must be an assignment such as 'v = ...' or 'v += ...'")

    def expression(self, root: ast.expr) -> Expr:
        """Check the nodes from the top down, then build from the bottom up. Neither takes recursion."""
        plan, pending = [], [(root, 0)]
        while pending:
            node, depth = pending.pop()
            build, operands = self._step(node)
            plan.append((build, len(operands)))
            depth += len(operands) - 1 if isinstance(node, ast.BoolOp | ast.Compare) else bool(operands)
            limits.DEPTH.check(depth)
            pending.extend((each, depth) for each in reversed(operands))
        built: list[Expr] = []
        for build, count in reversed(plan):
            built.append(build(*(built.pop() for _ in range(count))))
        return built[0]

    def _step(self, node: ast.expr) -> tuple[Callable[..., Expr], Sequence[ast.expr]]:
        """What builds a node's expression from those of its operands, and the operands."""
        match node:
            case ast.Constant(value=bool(value)):
                return partial(apply, "truth", float(value)), ()
            case ast.Constant(value=int(value) | float(value)):
                if not abs(value) <= 1e308:
                    raise _too_large()
                return partial(number, value), ()
            case ast.Name(id=identifier) if identifier in CONSTANTS:
                return partial(Expr, "unit", (), identifier), ()
            case ast.Name(id=identifier):
                self._names.add(check_identifier(identifier))
                limits.NAMES.check(len(self._names))
                return partial(name, identifier), ()
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return lambda same: same, [operand]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return operator.neg, [operand]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return partial(apply, "logical_not"), [operand]
            case ast.BinOp(op=ast.BitXor()):
                raise InputError("write ** for a power, not ^")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                raise InputError("write 'and' and 'or', not & and |")
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return partial(apply, ARITHMETIC[type(op)]), [left, right]
            case ast.BoolOp(op=logic, values=values):
                return lambda *each: reduce(partial(apply, LOGIC[type(logic)]), each), values
            case ast.Compare(left=left, ops=ops, comparators=rest) if set(map(type, ops)) <= set(COMPARISONS):
                return partial(_chain, [COMPARISONS[type(op)] for op in ops]), [left, *rest]
            case ast.Call(func=ast.Name(id=function), args=args, keywords=[]):
                if function not in ARITY:
                    raise unknown("function", function[: limits.NAME.most], ARITY)
                if len(args) != ARITY[function]:
                    raise InputError(f"{function} takes {ARITY[function]} argument(s), not {len(args)}")
                site = Site(next(self._sites)) if function in RANDOM else None
                return lambda *each: Expr(function, each, site), args
        raise InputError(
            f"{quoted(str(ast.get_source_segment(self._source, node)))} is not part of the equation language"
        )


def _chain(comparisons: Sequence[str], *operands: Expr) -> Expr:
    """`a < b <= c` as `a < b and b <= c`."""
    return reduce(partial(apply, "logical_and"), map(apply, comparisons, operands, operands[1:]))


def check_identifier(identifier: str) -> str:
    if len(identifier) > limits.NAME.most:
        with concerning(f"{identifier:.20}..."):
            raise limits.NAME.error()
    if identifier.startswith("_"):
        raise InputError(f"the name {identifier!r} starts with an underscore, which is reserved")
    if identifier in CONSTANTS or identifier in ARITY:
        raise InputError(f"the name {identifier!r} is taken by a unit, constant or function")
    return identifier

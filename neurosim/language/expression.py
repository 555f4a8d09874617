"""Expression graphs. Equal expressions are one object, so shared work is found for free."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


class Expr:
    """An operation on `args`, or a leaf: a "number", "name" or "unit" with a `value`.

    The arithmetic operators build new expressions, and drop zeros and ones on the way.
    """

    __slots__ = ("__weakref__", "args", "names", "op", "value")
    op: str
    args: tuple[Expr, ...]
    value: Any
    names: frozenset[str]

    def __new__(cls, op: str, args: tuple[Expr, ...] = (), value: Any = None) -> Expr:
        with _lock:
            node = _known.get((op, args, value))
            if node is None:
                node = _known[op, args, value] = super().__new__(cls)
                node.op, node.args, node.value = op, args, value
                names = frozenset([value] if op in ("name", "sample") else [])  # a sample is a signal at a given time
                for arg in args:  # in a large model these sets take most of the memory, so they are shared
                    if not arg.names <= names:
                        names = arg.names if names <= arg.names else names | arg.names
                node.names = names
            return node

    def __reduce__(self) -> Any:
        """A flat list, because `pickle` would recurse through a deep graph."""
        places = {node: place for place, node in enumerate(walk([self]))}
        return _from_rows, ([(node.op, [places[arg] for arg in node.args], node.value) for node in places],)

    def __deepcopy__(self, memo: Any) -> Expr:
        return self

    def __add__(self, other: Expr | float) -> Expr:
        other = _expression(other)
        return other if self is ZERO else self if other is ZERO else apply("add", self, other)

    def __sub__(self, other: Expr | float) -> Expr:
        other = _expression(other)
        return self if other is ZERO else -other if self is ZERO else apply("subtract", self, other)

    def __mul__(self, other: Expr | float) -> Expr:
        other = _expression(other)
        if ZERO in (self, other):
            return ZERO
        return other if self is ONE else self if other is ONE else apply("multiply", self, other)

    def __truediv__(self, other: Expr | float) -> Expr:
        other = _expression(other)
        return self if self is ZERO or other is ONE else apply("divide", self, other)

    def __neg__(self) -> Expr:
        if self.op == "number":
            return number(-self.value)
        return self.args[0] if self.op == "negate" else apply("negate", self)

    __radd__ = __add__
    __rmul__ = __mul__


_lock = threading.RLock()
_known: weakref.WeakValueDictionary[tuple[Any, ...], Expr] = weakref.WeakValueDictionary()


def _from_rows(rows: Iterable[tuple[str, list[int], Any]]) -> Expr:
    nodes: list[Expr] = []
    for op, places, value in rows:
        nodes.append(Expr(op, tuple(nodes[place] for place in places), value))
    return nodes[-1]


def number(value: float) -> Expr:
    return Expr("number", value=float(value) + 0.0)


def name(identifier: str) -> Expr:
    return Expr("name", value=identifier)


def apply(op: str, *args: Expr | float) -> Expr:
    return Expr(op, tuple(map(_expression, args)))


def select(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    return if_true if if_true is if_false else apply("select", condition, if_true, if_false)


def _expression(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else number(value)


ZERO, ONE = number(0), number(1)
TIME, DT, STEP = name("t"), name("dt"), name("_step")

# The new value of each variable that a piece of work changes, in terms of the values before it.
Updates = dict[str, Expr]


def walk(
    roots: Iterable[Expr], done: Container[Expr] = (), is_leaf: Callable[[Expr], bool] = lambda _: False
) -> Iterator[Expr]:
    """Each node that is not `done`, once, after its arguments. No recursion: graphs can be deep."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, opened = stack.pop()
        if opened:
            yield node
        elif node not in seen and node not in done:
            seen.add(node)
            stack.append((node, True))
            if not is_leaf(node):
                stack.extend((arg, False) for arg in reversed(node.args))


def fold(root: Expr, visit: Callable[[Expr, list[T]], T], results: dict[Expr, T] | None = None) -> T:
    """Compute `visit(node, results of its arguments)` from the leaves up, adding to `results`."""
    results = {} if results is None else results
    for node in walk([root], results):
        results[node] = visit(node, [results[arg] for arg in node.args])
    return results[root]


def rebuilt(node: Expr, args: Iterable[Expr]) -> Expr:
    return Expr(node.op, tuple(args), node.value)


def simplified(node: Expr, args: list[Expr]) -> Expr:
    """Like `rebuilt`, but drops what zeros and ones among the new arguments make idle."""
    return _SIMPLIFYING[node.op](*args) if node.op in _SIMPLIFYING else rebuilt(node, args)


_SIMPLIFYING: dict[str, Callable[..., Expr]] = {
    "add": Expr.__add__,
    "subtract": Expr.__sub__,
    "multiply": Expr.__mul__,
    "divide": Expr.__truediv__,
    "negate": Expr.__neg__,
    "fma": lambda a, b, c: a * b + c,
    "select": select,
}


def substitute(root: Expr, replacements: Mapping[str, Expr]) -> Expr:
    """Replace names, all at once."""
    present = {name(each): replacements[each] for each in root.names if each in replacements}
    return fold(root, rebuilt, present) if present else root


def substitute_all(updates: Mapping[str, Expr], replacements: Mapping[str, Expr]) -> Updates:
    done = {name(each): replacements[each] for each in names_in(updates.values()) if each in replacements}
    return {target: fold(value, rebuilt, done) if done else value for target, value in updates.items()}


def compose(first: Updates, second: Updates) -> Updates:
    """The effect of `first`, then `second`."""
    return first | substitute_all(second, first)


def names_in(expressions: Iterable[Expr]) -> frozenset[str]:
    return frozenset[str]().union(*(each.names for each in expressions))


def contains(root: Expr, ops: Container[str]) -> bool:
    return any(node.op in ops for node in walk([root]))

"""Turns a method, and all that it calls, into one kernel for neurosim's cache.

So a rule, its features and its environment are each written once, as methods of their own objects, and any
combination compiles to one loop without calls. In such a method:

- `self.a.b` is an argument of the kernel: a number, or a flat pointer if it is an array. Only arrays can be written.
- `self.a.f(...)` and functions of neurosim are inlined. A method `f_in_kernel` takes the place of `f`.
- Upper-case names of the module are constants. Other names are built in, or come from `neurosim.primitives`.
"""

import ast
import inspect
import operator
import textwrap
from collections.abc import Callable
from typing import Any

from neurosim.engine.operation import Operation

_linked: dict[Any, tuple[str, dict[str, Callable[[Any], Any]]]] = {}


class Part:
    """An object with methods that run in kernels. Its class, and those of the parts it holds, decide the source."""


def link(method: Any) -> Operation:
    """The kernel for a bound method that takes an integer and returns one, bound to its object's present values."""
    root = method.__self__
    key = method.__name__, _anatomy(root)
    if key not in _linked:
        _linked[key] = _Linker(root).kernel(method.__name__)
    source, getters = _linked[key]
    operation = Operation(source, lambda: {name: get(root) for name, get in getters.items()})
    operation.bind()
    return operation


def _anatomy(part: Part) -> tuple[Any, ...]:
    return type(part), *[(name, _anatomy(each)) for name, each in vars(part).items() if isinstance(each, Part)]


class _Linker(ast.NodeTransformer):
    def __init__(self, root: Part) -> None:
        self._root = root
        self._functions: dict[str, ast.FunctionDef] = {}  # each after those that it calls
        self._getters: dict[str, Callable[[Any], Any]] = {}
        self._scopes: list[tuple[tuple[str, ...], dict[str, Any]]] = []  # the path to `self`, and the globals

    def kernel(self, method: str) -> tuple[str, dict[str, Callable[[Any], Any]]]:
        entry = self._member((method,))
        body = "\n".join([*map(ast.unparse, self._functions.values()), f"return {entry}(step)"])
        return f"def kernel({', '.join(['step', *self._getters])}):\n{textwrap.indent(body, '    ')}", self._getters

    def _member(self, path: tuple[str, ...]) -> str:
        name, dotted = "of_" + "__".join(path), ".".join(path)
        value = operator.attrgetter(dotted)(self._root)
        if inspect.ismethod(value):
            self._inline(name, getattr(value.__self__, f"{path[-1]}_in_kernel", value).__func__, path[:-1])
        else:
            self._getters[name] = operator.attrgetter(dotted)
        return name

    def _inline(self, name: str, function: Any, owner: tuple[str, ...]) -> None:
        if name not in self._functions:
            tree: Any = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
            tree.name, tree.returns = name, None
            tree.args.args = [ast.arg(each.arg) for each in tree.args.args if each.arg != "self"]
            self._scopes.append((owner, function.__globals__))
            self._functions[name] = self.visit(tree)
            self._scopes.pop()

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        _, *path = ast.unparse(node).split(".")
        return ast.Name(self._member((*self._scopes[-1][0], *path)))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        value = self._scopes[-1][1].get(node.id)
        if node.id.isupper() and isinstance(value, int | float):
            return ast.Constant(value)
        if inspect.isfunction(value) and value.__module__.startswith("neurosim."):
            self._inline(node.id, value, ())
        return node

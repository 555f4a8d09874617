"""A model under construction, and the translation of Brian2's code into its names."""

import ast
import copy
import keyword
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.runners import Constant, Subexpression, is_clock, syntax_of
from neurosim.bridge.importing.timed_arrays import as_signal, as_table
from neurosim.bridge.importing.values import compact, dimension_from, literal, stored_values
from neurosim.errors import InputError, concerning
from neurosim.language.functions import ARITY, CONSTANTS
from neurosim.language.integrators import is_noise
from neurosim.language.parser import clean_lines
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension
from neurosim.units.quantity import join

_TYPES = {"float64": None, "int32": "integer", "int64": "integer", "bool": "boolean"}


@dataclass(frozen=True)
class Setting:
    """Where a piece of code stands."""

    group: Any  # whose elements it runs on, which may be a subgroup
    role: Literal["subexpression", "routine"] | None = None
    period: int = 1
    bare: bool = False  # Brian2 wrote it, and has not kept its units straight, so it gets plain numbers
    spellings: dict[str, str] = field(default_factory=dict)  # of temporaries, and of a pathway's delay


class Draft(ABC):
    """The equations, parameters and values of one group. `built` is our object, once there is one."""

    _RESERVED: ClassVar[set[str]]  # names that mean something else in our kind of group

    def __init__(self, census: Census, group: Any) -> None:
        self.census, self.group = census, group
        self.names: dict[str, str] = {}  # ours for each of Brian2's variables
        self.lines: list[str] = []
        self.parameters: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.linked: set[str] = set(getattr(group, "_linked_variables", ()))
        self.method: str | None = None
        self.built: Any = None
        self._taken = {*CONSTANTS, *ARITY, *keyword.kwlist, *self._RESERVED}
        self._externals: dict[str, str] = {}

    def refuse(self, reason: str) -> None:
        self.census.refuse(self.group.name, reason)

    # Declarations

    def fresh(self, wish: str) -> str:
        """A new name. It is the one wished for, with underscores added if that is not allowed here."""
        name = wish.lstrip("_")
        name = f"x{name}" if is_noise(name) or not name[:1].isalpha() else name
        while name.endswith(("_pre", "_post")) or name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _temporary(self, wish: str) -> str:
        return self.fresh(wish)

    def add_line(self, left: str, variable: Any, flags: Iterable[str] = ()) -> None:
        kind = np.dtype(variable.dtype).name
        if kind not in _TYPES:
            self.refuse(f"{variable.name} has the dtype {kind}; only {', '.join(_TYPES)} behave alike here")
        if kind == "int64" and self.census.changes(variable):
            self.refuse(f"{variable.name} is an int64 that changes; whole numbers are exact only up to 2**53 here")
        listed = ", ".join(flags)
        unit = _TYPES.get(kind) or dimension_from(variable.dim)
        self.lines.append(f"{left} : {unit}" + (f" ({listed})" if listed else ""))

    def add_constant(self, wish: str, values: np.ndarray, dimension: Dimension) -> str:
        name = self.fresh(wish)
        self.lines.append(f"{name} : {dimension} (constant)")
        self.values[name] = compact(values, dimension)
        return name

    def declare(self, key: str, derivative: str | None = None, flags: Iterable[str] = ()) -> None:
        """One of Brian2's variables, with its values; with a `derivative`, as a differential equation."""
        variable, name = self.group.variables[key], self.names[key]
        shared = ["shared"] if variable.scalar else []
        if isinstance(variable, Subexpression):
            formula = self.expression(variable.expr, Setting(self.group, "subexpression"))
            self.add_line(f"{name} = {formula}", variable, shared)
        elif key in self.linked:
            self._link(key, name)
        else:
            self.values[name] = compact(stored_values(self.group, key), dimension_from(variable.dim))
            if derivative is None:
                self.add_line(name, variable, shared + ["constant"] * variable.constant)
            else:
                self.add_line(f"d{name}/dt = {self.expression(derivative)}", variable, flags)

    @abstractmethod
    def _link(self, key: str, name: str) -> None:
        """Declare `name` as what Brian2's `key` is linked to."""

    @abstractmethod
    def _builtin(self, identifier: str, setting: Setting) -> str | None:
        """Our spelling of a name that the group has without declaring it."""

    # Translation

    def expression(self, text: Any, setting: Setting | None = None) -> str:
        if not isinstance(text, str):
            raise InputError(f"expected an expression as text, got {text!r:.80}")
        (statement,) = syntax_of(" ".join(clean_lines(text)) or "None")
        return self._text(statement.value, setting or Setting(self.group))

    def statements(self, code: str, setting: Setting) -> str:
        setting, lines = replace(setting, spellings=dict(setting.spellings)), []
        for statement in self._effective(syntax_of(code)):
            key, operand = _target(statement), self._text(statement.value, setting)
            sign = ast.unparse(statement).split()[1]
            if self._is_temporary(key):
                if sign != "=" and key not in setting.spellings:
                    raise InputError(f"{ast.unparse(statement)!r} changes {key}, which is no variable")
                if key not in setting.spellings:
                    setting.spellings[key] = self._temporary(key)
                lines.append(f"{setting.spellings[key]} {sign} {operand}")
                continue
            if self._is_linked(key):
                self.refuse(f"{ast.unparse(statement)!r} writes to a linked variable")
            if setting.bare and (dimension := dimension_from(self.group.variables[key].dim)):
                operand = f"({operand})*({dimension})"
            lines.append(f"{self.spelling(key, setting)} {sign} {operand}")
        return "\n".join(lines)

    def _is_temporary(self, key: str) -> bool:
        return key not in self.group.variables or is_noise(key)

    def _is_linked(self, key: str) -> bool:
        return key in self.linked

    def _effective(self, statements: list[Any]) -> Iterator[Any]:
        """Without assignments to temporaries that nothing reads, which we would take for misspellings."""
        kept, needed = [], set[str]()
        for statement in reversed(statements):
            key, replaces = _target(statement), isinstance(statement, ast.Assign)
            if key in needed or not (replaces and self._is_temporary(key)):
                kept.append(statement)
                needed = needed - {key} if replaces else needed | {key}
                needed |= {each.id for each in ast.walk(statement.value) if isinstance(each, ast.Name)}
        return reversed(kept)

    def _text(self, node: Any, setting: Setting) -> str:
        return ast.unparse(self._translated(node, setting))

    def _translated(self, node: Any, setting: Setting) -> Any:
        try:
            match node:
                case ast.Name(id=identifier) if identifier in setting.spellings:
                    return ast.Name(setting.spellings[identifier])
                case ast.Name(id=identifier):
                    text = self.spelling(identifier, setting)
                    return self._parsed(text, self.census.resolve(self.group, identifier), setting)
                case ast.Call(func=ast.Name(id=function)) if function not in b2.DEFAULT_FUNCTIONS:
                    array = self.census.resolve(self.group, function)
                    return self._parsed(self._timed_array(function, array, node.args, setting), array, setting)
                case ast.BinOp(op=ast.Pow()) if not setting.bare and self._may_have_a_unit(node.left):
                    return ast.BinOp(self._translated(node.left, setting), node.op, self._numeric(node.right))
        except InputError as error:
            self.refuse(str(error))
            return node
        node = copy.copy(node)
        for key, child in ast.iter_fields(node):
            if isinstance(child, list):
                setattr(node, key, [self._translated(each, setting) for each in child])
            elif isinstance(child, ast.expr) and key != "func":
                setattr(node, key, self._translated(child, setting))
        return node

    def _parsed(self, text: str, meaning: Any, setting: Setting) -> ast.expr:
        if setting.bare and (dimension := dimension_from(meaning.dim)):
            text = f"({text})/({dimension})"
        return ast.parse(text, mode="eval").body

    def _may_have_a_unit(self, node: ast.expr) -> bool:
        known = {each.id: self.census.resolve(self.group, each.id) for each in ast.walk(node) if type(each) is ast.Name}
        try:
            return not b2.parsing.expressions.parse_expression_dimensions(ast.unparse(node), known).is_dimensionless
        except (AttributeError, KeyError, SyntaxError, TypeError, ValueError, b2.DimensionMismatchError):
            return False  # a temporary, or a fault that our own check will name

    def _numeric(self, exponent: ast.expr) -> ast.expr:
        """The unit of a power follows from its exponent, so that cannot be a parameter."""
        exponent = copy.deepcopy(exponent)
        for each in ast.walk(exponent):
            if isinstance(each, ast.Name) and isinstance(found := self.census.resolve(self.group, each.id), Constant):
                each.id = literal(found.value, DIMENSIONLESS)
        return exponent

    def spelling(self, identifier: str, setting: Setting) -> str:
        """Our text for one of Brian2's names."""
        if identifier in self.names:
            return self.names[identifier]
        if (variable := self.group.variables.get(identifier)) is None:
            return self._external(identifier)
        if is_clock(variable):
            return self._time(variable, setting)
        if builtin := identifier if is_noise(identifier) else self._builtin(identifier, setting):
            return builtin
        if not identifier.startswith("_"):
            raise InputError(f"Brian2's {identifier} has no counterpart here")
        # Brian2 has made this name for a part of a linked subexpression.
        if isinstance(variable, Constant):
            return literal(variable.value, dimension_from(variable.dim))
        if isinstance(variable, Subexpression):
            return f"({self.expression(variable.expr, replace(setting, bare=False))})"
        self.names[identifier] = self.fresh(f"linked_{variable.name}")
        self._link(identifier, self.names[identifier])
        return self.names[identifier]

    def _time(self, variable: Any, setting: Setting) -> str:
        dt = float(variable.owner.dt_)
        step = "dt" if dt == self.census.dt and setting.role != "routine" else literal(dt, TIME)
        if variable.name == "dt":
            return step
        ticks = setting.period * self.census.dt / dt
        if abs(ticks - round(ticks)) > 1e-9 * ticks:
            raise InputError(f"it reads the time of a clock with dt = {join(dt, TIME)} between that clock's steps")
        if variable.name != "t":
            return f"timestep(t, {step})"
        return "t" if dt == self.census.dt else f"(timestep(t, {step})*{step})"  # as that clock rounds it

    def _external(self, identifier: str) -> str:
        if identifier not in self._externals:
            found = self.census.resolve(self.group, identifier)
            if identifier in self.linked:
                raise InputError(f"{identifier} is (linked), but has not been linked to anything")
            if not isinstance(found, Constant):
                raise InputError(
                    f"{identifier} is neither a variable nor a single number in the group's namespace, "
                    "in namespace=, or else among the caller's variables"
                )
            dimension, value = dimension_from(found.dim), found.value
            if CONSTANTS.get(identifier) == (value, dimension):
                name = identifier
            elif identifier in {*b2.core.namespace.DEFAULT_UNITS, "e"} or found.is_boolean or np.isinf(value):
                name = literal(value, dimension)
            else:
                name = self.fresh(identifier)
                self.parameters[name] = join(float(value), dimension)
            self._externals[identifier] = name
        return self._externals[identifier]

    def _timed_array(self, function: str, array: Any, arguments: list[ast.expr], setting: Setting) -> str:
        if array is None:
            raise InputError(f"the function {function} is not defined")
        if not isinstance(array, b2.TimedArray):
            raise InputError(f"{function} is a Python function; write it out as a subexpression")
        call = f"{function}({', '.join(map(ast.unparse, arguments))})"
        key = f"{call} {setting.group.name if array.values.ndim == 2 else ''}"
        with concerning(f"the TimedArray in {call}"):
            if len(arguments) != array.values.ndim:
                raise InputError(f"it takes {array.values.ndim} argument(s)")
            time = self._text(arguments[0], replace(setting, bare=False))
            if key not in self._externals:
                local = any(getattr(each, "id", "") in setting.spellings for a in arguments for each in ast.walk(a))
                signal = None if local else as_signal(self.census, setting.group, array, arguments, len(self.group))
                if signal is None:
                    return as_table(array, time, float(self.group.clock.dt_))
                self._externals[key] = self.fresh(function)
                self.parameters[self._externals[key]] = signal
        return self._externals[key]


def _target(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(targets=[ast.Name(id=key)]) | ast.AugAssign(target=ast.Name(id=key)):
            return key
    raise InputError(f"{ast.unparse(statement)[:80]!r} is not an assignment")

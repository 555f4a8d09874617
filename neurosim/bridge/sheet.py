"""The equations, names and values of one Brian2 object, collected as its code is translated."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.replay import EXPREL, Replay
from neurosim.compiler.work import side_of, stem
from neurosim.engine.scope import Scope
from neurosim.errors import InputError
from neurosim.language.checking import SAME_UNIT, SAME_UNIT_INSIDE, check_for_brian2, check_statements, dimension_of
from neurosim.language.definition import Block
from neurosim.language.expression import ZERO, Expr, apply, fold, name, rebuilt
from neurosim.language.functions import BOOLEAN, COMPARISONS, CONSTANTS, RANDOM
from neurosim.language.integrators import is_noise
from neurosim.language.parser import parse_expression, text_of
from neurosim.network.component import Component
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension

# Attributes that Brian2's groups get when they are made, and so are not found on their classes.
_TAKEN = {"source", "target", "pre", "post", "start", "stop", "order", "when", "namespace", "variables"}
_TAKEN |= {"equations", "events", "method", "delay", "lastupdate", "t_in_timesteps", "indices", "group"}


@dataclass
class Context:
    """What all objects of one export have in common."""

    replay: Replay | None
    namespace: dict[str, Any] = field(default_factory=dict)
    counter: Any = field(default_factory=itertools.count)

    def fresh(self, hint: str) -> str:
        return f"ns{next(self.counter)}_{hint}"

    def share(self, hint: str, value: Any) -> str:
        self.namespace[key := self.fresh(hint)] = value
        return key


def brian_unit(dimension: Dimension) -> Any:
    bases = (b2.volt, b2.amp, b2.second, b2.metre, b2.mole, b2.kelvin)
    unit = 1.0
    for base, power in zip(bases, dimension.powers, strict=True):
        unit = unit * base**power if power else unit
    return unit


class Sheet:
    """Translates a group's expressions, and declares what they need.

    Args:
        scope: The elements, in the order that the Brian2 object has them.
        sides: The sheets of the neurons, if the object is a `Synapses`.
        borrowed: The group's own variables are the postsynaptic neurons'. That serves a subset.
    """

    def __init__(
        self, context: Context, owner: Component, scope: Scope, sides: dict[str, Sheet], borrowed: bool = False
    ) -> None:
        self.context, self.owner, self.scope, self.sides = context, owner, scope, sides
        self.definition = owner._definition
        self.lines: dict[str, str] = {}
        self.values: dict[str, Any] = {}
        self.object: Any = None
        self.names: dict[str, str] = {}
        for key in self.definition.variables:
            self.names[key] = sides["post"].suffixed(key, "post") if borrowed else self._usable(key)
        for key in self.definition.foreign:
            self.names[key] = sides[side_of(key)].suffixed(stem(key), side_of(key))

    def suffixed(self, key: str, side: str) -> str:
        return f"{self.names[key]}_{side}"

    def _usable(self, key: str) -> str:
        """The model's own name, wherever Brian2 allows it."""
        if key in ("lastspike", "not_refractory"):
            return key
        try:
            b2.Equations.check_identifier(key)
        except (SyntaxError, ValueError):
            return self.context.fresh("renamed")
        if not key.isascii():
            return self.context.fresh("renamed")
        clash = any(key in {*side.names, *side.lines} for side in self.sides.values())
        taken = key in {*_TAKEN, *self.definition.waits} or hasattr(b2.NeuronGroup, key) or hasattr(b2.Synapses, key)
        return self.context.fresh(key) if clash or taken else key

    def declare(self, key: str, dimension: Dimension, values: Any, flags: Iterable[str] = (), formula: str = "") -> str:
        """Add an equation for the Brian2 name `key`. `formula` is all of it before the unit."""
        listed = ", ".join(flags)
        self.lines[key] = f"{formula or key} : {dimension}" + (f" ({listed})" if listed else "")
        if values is not None:
            self.values[key] = values
        return key

    def constant(self, hint: str, values: Any) -> str:
        flags = ["constant"] if np.ndim(values) else ["constant", "shared"]
        return self.declare(self.context.fresh(hint), DIMENSIONLESS, values, flags)

    def declare_variables(self, integrated: dict[str, list[str]], derivatives: dict[str, Expr]) -> None:
        """Declare the group's variables; those in `integrated` as differential equations with these flags."""
        for key, variable in self.definition.variables.items():
            column, called = self.owner._columns[key], self.names[key]
            values = self.scope.evaluate(self.owner._up_to_date(name(key)))
            if "automatic" in variable.flags:
                self.values[called] = values
            elif key in integrated:
                formula = f"d{called}/dt = {self.derivative(derivatives[key], variable.dimension)}"
                self.declare(called, variable.dimension, values, integrated[key], formula)
            elif column.timing:
                self._declare_signal(key)
            else:
                shared = column.shared or (column.uniform and not column.changes)
                self.declare(
                    called, variable.dimension, values, ["shared"] * shared + ["constant"] * (not column.changes)
                )

    def declare_subexpression(self, key: str) -> str:
        if key not in self.names:
            formula = self.text(self.definition.expression(name(key)), self.dimension(key), as_number=True)
            called = (
                self._usable(key) if key in self.definition.aliases and stem(key) == key else self.context.fresh("x")
            )
            self.names[key] = self.declare(called, self.dimension(key), None, formula=f"{called} = {formula}")
        return self.names[key]

    def _declare_signal(self, key: str) -> None:
        column: Any = self.owner._columns[key]
        rows = column.data[: column.timing.rows * column.timing.width].reshape(column.timing.rows, -1)
        table = (rows[:, 0] if column.uniform else rows) * brian_unit(self.dimension(key))
        function = self.context.share("signal", b2.TimedArray(table, dt=column.timing.interval * b2.second))
        index = "" if column.uniform else f", int({self.constant('column', np.arange(self.scope.size))})"
        formula = f"{self.names[key]} = {function}(t{index})"
        self.declare(self.names[key], self.dimension(key), None, ["shared"] * column.uniform, formula)

    def dimension(self, key: str) -> Dimension:
        return self.definition.dimensions.get(key, TIME if key == "_interval" else DIMENSIONLESS)

    def derivative(self, expression: Expr, dimension: Dimension) -> str:
        # Substeps rewrite `dt` in Brian2's generated code, which must spare a `dt` in the model.
        spellings = {"dt": self.context.share("dt", self.scope.clock.dt * b2.second)}
        for key, column in self.scope.columns(itertools.filterfalse(is_noise, expression.names)).items():
            if column.timing and self.definition.method == "exact":  # which holds a signal through the step
                held = spellings[key] = self.context.fresh("held")
                self.declare(held, self.dimension(key), None, ["constant over dt"], f"{held} = {self.names[key]}")
        return self.text(fold(expression, self._decided), dimension / TIME, spellings, as_number=True)

    def _decided(self, node: Expr, args: list[Expr]) -> Expr:
        """A comparison of parameters, as a constant. Brian2's exact method cannot see that it is one."""
        if node.op not in COMPARISONS.values() or any(map(is_noise, node.names)):
            return rebuilt(node, args)
        if not node.names <= self.scope.fixed(node.names, [None, "own", "pre", "post"]):
            return rebuilt(node, args)
        key = self.constant("decided", self.scope.evaluate(node))
        self.names[key] = key
        return name(key)

    def code(self, block: Block, renamed: dict[str, str] | None = None, diverted: dict[str, str] | None = None) -> str:
        """Statements, with our conversions to integers and booleans. Writes to `diverted` names go elsewhere."""
        self._refuse_two_clamps(block)
        known = {key: self.dimension(key) for each in block for key in each.value.names | {each.target}}
        stored = {key: each for key, each in known.items() if key in self.definition.dimensions or key[0] == "_"}
        temporaries = check_statements(block, stored, strict=False)
        spellings = {key: self.context.fresh("temporary") for key in temporaries} | (renamed or {})
        lines = []
        for statement in block:
            variable = self.definition.variable(statement.target)
            kind = variable.type if variable else float
            plain = kind is float and statement.op in ("add", "subtract")
            value = statement.operand if plain else statement.value
            if kind is not float:
                value = apply("int", apply("not_equal", value, ZERO) if kind is bool else value)
            wanted = temporaries.get(statement.target, known[statement.target])
            text = self.text(value, wanted, spellings, temporaries, as_number=True)
            sign = {"add": "+=", "subtract": "-="}[str(statement.op)] if plain else "="
            lines.append(f"{(self.names | spellings | (diverted or {}))[statement.target]} {sign} {text}")
        return "\n".join(lines)

    def _refuse_two_clamps(self, block: Block) -> None:
        """Brian2 keeps one refractory flag for a block, and may take it from the wrong side."""
        clamped = {key for key, variable in self.definition.foreign.items() if "unless refractory" in variable.flags}
        used = clamped & {key for each in block for key in each.value.names | {each.target}}
        if len(set(map(side_of, used))) > 1 and any(each.target in used for each in block):
            raise InputError(f"Brian2 confuses the refractory periods of {' and '.join(sorted(used))} in one block")

    def text(
        self,
        expression: Expr,
        wanted: Dimension = DIMENSIONLESS,
        spellings: dict[str, str] | None = None,
        temporaries: dict[str, Dimension] | None = None,
        *,
        as_number: bool,
    ) -> str:
        """Brian2 is stricter than we are: zero needs its unit, and conditions and numbers do not mix."""
        check_for_brian2(expression)
        dimensions = {key: TIME**-0.5 if is_noise(key) else self.dimension(key) for key in expression.names}
        dimensions |= temporaries or {}

        def with_unit(original: Expr, node: Expr, dimension: Dimension | None) -> Expr:
            unitless = dimension and dimension_of(original, dimensions) is None
            return apply("multiply", node, parse_expression(str(dimension))) if unitless else node

        def visit(node: Expr, args: list[Expr]) -> Expr:
            if node.op == "name":
                return self._spelt(node.value, spellings or {})
            if node.op == "unit" and node.value in ("uV", "mS", "pS"):  # Brian2's equations lack these
                return name(self.context.share("unit", CONSTANTS[node.value][0] * brian_unit(CONSTANTS[node.value][1])))
            if node.op in ("logical_and", "logical_or", "logical_not"):
                return rebuilt(node, map(_as_condition, args))
            args = [_as_number(arg) for arg in args] if node.op not in ("truth", "int") else args
            if node.op in SAME_UNIT | SAME_UNIT_INSIDE:
                common = next(filter(None, (dimension_of(arg, dimensions) for arg in node.args)), None)
                args = [with_unit(old, new, common) for old, new in zip(node.args, args, strict=True)]
            if node.op == "exprel" and self.context.replay:
                return apply(self.context.share("exprel", EXPREL), *args)
            if node.op in RANDOM and self.context.replay:
                return self._replayed(node, args)
            return rebuilt(node, args)

        converted = with_unit(expression, fold(expression, visit), wanted)
        return text_of(_as_number(converted) if as_number else _as_condition(converted))

    def _spelt(self, key: str, spellings: dict[str, str]) -> Expr:
        if key in spellings:
            return name(spellings[key])
        if key in ("t", "dt"):
            return name(key)
        if is_noise(key):
            return self._noise(key)
        if key not in self.names:  # i, j, N and their kin count within subsets, which Brian2 does not see
            self.names[key] = self.constant("count", self.scope.evaluate(name(key)))
        return name(self.names[key])

    def _noise(self, key: str) -> Expr:
        """One draw for each step. Unlike Brian2's `xi`, this form can be replayed, and can multiply."""
        if key not in self.names:
            called = self.names[key] = self.context.fresh("noise")
            draw = self.text(parse_expression("randn()", key), as_number=True)
            self.declare(called, DIMENSIONLESS, None, ["constant over dt"], f"{called} = {draw}")
        return name(self.names[key]) / apply("sqrt", name("dt"))

    def _replayed(self, call: Expr, args: list[Expr]) -> Expr:
        replay: Any = self.context.replay
        function = self.context.share(call.op, replay.draws(call.op, self.scope.stream, call.value.number))
        return apply(function, ZERO if call.value.shared else name(self.element()), *args)

    def element(self) -> str:
        """A variable that holds each element's index in our kernels."""
        if "_element" not in self.names:
            index = self.scope.index("own")
            self.names["_element"] = self.constant(
                "element", np.arange(self.scope.size) if index is None else np.array(index)
            )
        return self.names["_element"]

    @property
    def equations(self) -> str:
        return "\n".join(self.lines.values())

    def fill(self) -> None:
        """Give the finished Brian2 object its values."""
        for key, values in self.values.items():
            self.object.variables[key].set_value(values)

    def array(self, key: str) -> np.ndarray:
        """The live values of one of our variables in Brian2."""
        return self.object.variables[self.names[key]].get_value()


def _is_condition(node: Expr) -> bool:
    return node.op in BOOLEAN or (node.op == "name" and stem(node.value) == "not_refractory")


def _as_condition(node: Expr) -> Expr:
    return node if _is_condition(node) else apply("not_equal", node, ZERO)


def _as_number(node: Expr) -> Expr:
    return node.args[0] if node.op == "truth" else apply("int", node) if _is_condition(node) else node

"""Neuron and synapse models, as users write them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from neurosim.errors import InputError, UnknownNameError, concerning, unknown
from neurosim.language.checking import check_statements, constant_value
from neurosim.language.definition import NEURON_NAMES, SYNAPSE_NAMES, Definition, check_equation
from neurosim.language.equations import Kind, Variable, check_variable_name, parse_equations
from neurosim.language.expression import name
from neurosim.language.integrators import is_noise
from neurosim.language.parser import parse_expression, parse_statements
from neurosim.units.dimension import TIME, Dimension
from neurosim.units.quantity import require, scalar_in_si, split


class Model:
    """What neuron and synapse models have in common."""

    kind: ClassVar[str]
    _FLAGS: ClassVar[dict[Kind, set[str]]]
    _RESERVED: ClassVar[set[str]]

    def __init__(
        self,
        equations: str,
        parameters: Mapping[str, Any] | None,
        initial: Mapping[str, Any] | None,
        max_step: Any,
        name: str | None,
    ) -> None:
        self.name = name
        self.equations = equations
        with concerning(self):
            for label, table in (("parameters", parameters), ("initial", initial)):
                if not isinstance(table, Mapping | None):
                    raise InputError(f"{label} must map names to values")
            self.parameters, self.initial = dict(parameters or {}), dict(initial or {})
            self.variables = parse_equations(equations, self._FLAGS)
            for key, value in self.parameters.items():
                self._add_parameter(key, value)
            with concerning("max_step"):
                self.max_step = None if max_step is None else scalar_in_si(_quantity(max_step), TIME)
                if self.max_step is not None and self.max_step <= 0:
                    raise InputError("it must be positive")

    def _add_parameter(self, key: str, value: Any) -> None:
        with concerning(f"parameter {key!r}"):
            self.parameters[key] = value = _quantity(value)
            declared = self.variables.get(check_variable_name(key))
            if declared is None:
                self.variables[key] = Variable(key, dimension_of_value(value), flags=frozenset({"parameter"}))
            elif declared.kind != "plain":
                raise InputError("it has an equation; to give it a first value, use initial=")
            elif "target's unit" not in declared.flags:
                require(dimension_of_value(value), declared.dimension)

    def _check_names(self) -> None:
        for variable in self.variables.values():
            sided = variable.name.endswith(("_pre", "_post"))
            if "summed" in variable.flags:
                if not sided and variable.name != "target":
                    raise InputError(f"the summed variable {variable.name} must end in _post or _pre")
            elif variable.name in self._RESERVED or is_noise(variable.name):
                raise InputError(f"the name {variable.name!r} is reserved")
            elif sided:
                raise InputError(f"{variable.name}: the endings _pre and _post are reserved for synapses")
            elif "target's unit" in variable.flags and self.kind == "neuron":
                raise InputError(f"{variable.name}: only a synapse has a target")
        for key in self.initial:
            if key not in self.variables or self.variables[key].kind == "subexpression":
                raise unknown("variable in initial:", key, self.variables)

    def __repr__(self) -> str:
        return f"{self.kind} model" + (f" {self.name!r}" if self.name else "")


class NeuronModel(Model):
    """A neuron, written as equations in Brian2's notation.

    Args:
        equations: Differential equations, subexpressions and variables, each with its unit.
        threshold: The condition for a spike.
        reset: Statements that run after a spike.
        refractory: A time, which becomes the parameter `refractory`; an expression that gives a
            time; or a condition that keeps the neuron refractory while it holds.
        parameters: Default values of the other names in the model.
        initial: First values of variables, which may be expressions. The rest start at zero.
        method: "exact", "exponential_euler", "euler", "rk2" or "rk4"; by default, the best that applies.
        max_step: The longest step at which the method is accurate. A longer `dt` is split into substeps.
        name: What messages call the model.
    """

    kind = "neuron"
    _FLAGS: ClassVar[dict[Kind, set[str]]] = {
        "differential": {"unless refractory", "learned"},
        "subexpression": {"shared", "constant over dt"},
        "plain": {"shared", "constant", "learned"},
    }
    _RESERVED: ClassVar[set[str]] = {*NEURON_NAMES, "lastspike", "not_refractory", "j", "target"}

    def __init__(
        self,
        equations: str = "",
        *,
        threshold: str | None = None,
        reset: str | None = None,
        refractory: Any = None,
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        method: str | None = None,
        max_step: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(equations, parameters, initial, max_step, name)
        with concerning(self):
            if threshold is None and (reset is not None or refractory is not None):
                raise InputError("a reset or a refractory period needs a threshold")
            with concerning("refractory"):
                period = None if refractory is None else self._refractory_expression(refractory)
            self._check_names()
            self.definition = Definition.of_neuron(
                self.variables,
                method,
                self.max_step,
                threshold=None if threshold is None else parse_expression(threshold, "threshold"),
                refractory=period,
                reset=parse_statements("" if reset is None else reset, "reset"),
            )
        self.method = self.definition.method

    def _refractory_expression(self, refractory: Any) -> Any:
        if isinstance(refractory, str):
            try:
                refractory = constant_value(refractory)
            except InputError:
                return parse_expression(refractory, "refractory")
        if scalar_in_si(refractory, TIME) < 0:
            raise InputError("it cannot be negative")
        self._add_parameter("refractory", refractory)
        return name("refractory")


class SynapseModel(Model):
    """A synapse or learning rule. What it says about the neurons is checked when it is connected.

    Args:
        equations: As for a neuron. Differential equations are `(event-driven)` or `(clock-driven)`.
        on_pre: Statements that run when a presynaptic spike reaches the synapse.
            `target += x` adds to the variable that `connect` names.
        on_post: Statements that run when a postsynaptic spike reaches the synapse.
        parameters, initial, method, max_step, name: As for a neuron.
    """

    kind = "synapse"
    _FLAGS: ClassVar[dict[Kind, set[str]]] = {
        "differential": {"event-driven", "clock-driven", "learned"},
        "subexpression": {"summed", "shared", "constant over dt"},
        "plain": {"shared", "constant", "learned"},
    }
    _RESERVED: ClassVar[set[str]] = {*SYNAPSE_NAMES, "target", "scale", "delay", "dendritic_delay"}

    def __init__(
        self,
        equations: str = "",
        *,
        on_pre: str = "",
        on_post: str = "",
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        method: str | None = None,
        max_step: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(equations, parameters, initial, max_step, name)
        with concerning(self):
            self._check_names()
            if (weight := self.variables.get("w")) and weight.kind != "subexpression":
                self.variables["w"] = replace(weight, flags=weight.flags | {"learned"})
            self.on_pre = parse_statements(on_pre, "on_pre")
            self.on_post = parse_statements(on_post, "on_post")
            self._check_own_units()
            self.named_method = method
            self.method = Definition.method_for(self.variables, method, self.max_step)

    def _check_own_units(self) -> None:
        """Check now all that can be checked without the neurons."""
        own = {key: each for key, each in self.variables.items() if not each.flags & {"target's unit", "summed"}}
        dimensions = SYNAPSE_NAMES | {key: variable.dimension for key, variable in own.items()}
        for variable in own.values():
            with suppress(UnknownNameError):
                check_equation(variable, dimensions)
        for statement in (*self.on_pre, *self.on_post):
            with suppress(UnknownNameError):
                check_statements([statement], dimensions)


def _quantity(value: Any) -> Any:
    return constant_value(value) if isinstance(value, str) else value


def dimension_of_value(value: Any) -> Dimension:
    """The dimension of a quantity, or of a distribution or signal, which state their own."""
    value = _quantity(value)
    return value.dimension if hasattr(value, "dimension") else split(value)[1]

"""Neuron and synapse models, as users write them."""

import copy
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

from neurosim.display import Displayed
from neurosim.errors import InputError, UnknownNameError, concerning, unknown
from neurosim.language import limits
from neurosim.language.checking import check_statements, constant_value
from neurosim.language.definition import (
    MODULATOR,
    NEURON_NAMES,
    SYNAPSE_NAMES,
    Block,
    Bounds,
    Definition,
    Event,
    Periodic,
    check_equation,
)
from neurosim.language.equations import Kind, Variable, check_variable_name, parse_equations
from neurosim.language.expression import ONE, Expr, name, names_in, substitute
from neurosim.language.integrators import is_noise
from neurosim.language.parser import clean_lines, normalised, parse_constant, parse_expression, parse_statements
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension
from neurosim.units.quantity import require, scalar_in_si, split

_OWN_PERIOD = name("refractory")  # a refractory period that was given as a time


class Model(Displayed):
    """What neuron and synapse models have in common."""

    kind: ClassVar[str]
    _FLAGS: ClassVar[dict[Kind, set[str]]]
    _RESERVED: ClassVar[set[str]]

    def __init__(
        self,
        equations: str,
        parameters: Mapping[str, Any] | None,
        initial: Mapping[str, Any] | None,
        every: Mapping[str, str] | None,
        max_step: Any,
        name: str | None,
    ) -> None:
        self.name = name
        self.equations = equations
        self.texts: dict[str, Any] = {"equations": equations}  # the arguments that rebuild it, beside its values
        if not isinstance(name, str | None):
            raise InputError(f"a model's name must be text, not {name!r:.80}")
        with concerning(self):
            self.parameters, self.initial = _table(parameters, "parameters"), _table(initial, "initial")
            self.periodic = [Periodic(*pair) for pair in _timed_blocks(every, "every")]
            self.texts["every"] = dict(every or {})
            self.variables = parse_equations(equations, self._FLAGS)
            limits.NAMES.check(len({*self.variables, *self.parameters}))
            for key, value in self.parameters.items():
                self._add_parameter(key, value)
            with concerning("max_step"):
                self.max_step = None if max_step is None else scalar_in_si(_quantity(max_step), TIME)
                if self.max_step is not None and self.max_step <= 0:
                    raise InputError("it must be positive")

    def using(self, parameter_set: str | None = None, /, **values: Any) -> Self:
        """A copy with other defaults: those of one of the `sets`, then those given for parameters and variables."""
        changed = copy.copy(self)
        stored = {key for key, each in self.variables.items() if each.kind != "subexpression"} - self.parameters.keys()
        changed.initial = self.initial | {key: value for key, value in values.items() if key in stored}
        parameters = {key: value for key, value in values.items() if key not in stored}
        with concerning(self):
            if parameter_set is not None:
                if not isinstance(parameter_set, str) or parameter_set not in self.sets:
                    raise unknown("set of parameters", parameter_set, self.sets)
                changed.name = f"{self.name}:{parameter_set}" if self.name else None
            changed.parameters = self.parameters | self.sets.get(str(parameter_set), {}) | self._checked(parameters)
        return changed

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """New values for parameters that the model has."""
        for key, value in values.items():
            if key not in self.parameters:
                raise unknown("parameter", key, self.parameters)
            with concerning(f"parameter {key!r}"):
                if "target's unit" not in self.variables[key].flags:
                    require(dimension_of_value(value), self.variables[key].dimension)
        return {key: _quantity(value) for key, value in values.items()}

    def _add_sets(self, sets: Mapping[str, Mapping[str, Any]] | None) -> None:
        self.sets: dict[str, dict[str, Any]] = {}
        for key, values in _table(sets, "sets").items():
            with concerning(f"set {key!r}"):
                self.sets[key] = self._checked(_table(values, "it"))

    def _add_parameter(self, key: str, value: Any) -> None:
        with concerning(f"parameter {key!r:.110}"):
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
                raise InputError(f"{variable.name}: names in _pre and _post mean a neuron's variable; choose another")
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
        sets: Named sets of other values for some parameters, for `using`.
        initial: First values of variables, which may be expressions. The rest start at zero.
        every: For each interval, such as "10 ms" or a parameter's name, the statements that run at it.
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
        sets: Mapping[str, Mapping[str, Any]] | None = None,
        initial: Mapping[str, Any] | None = None,
        every: Mapping[str, str] | None = None,
        method: str | None = None,
        max_step: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(equations, parameters, initial, every, max_step, name)
        with concerning(self):
            if threshold is None and (reset is not None or refractory is not None):
                raise InputError("a reset or a refractory period needs a threshold")
            with concerning("refractory"):
                period = None if refractory is None else self._refractory_expression(refractory)
            self._add_sets(sets)
            self._check_names()
            self._firing: dict[str, Any] = {
                "threshold": None if threshold is None else parse_expression(threshold, "threshold"),
                "refractory": period,
                "reset": parse_statements("" if reset is None else reset, "reset"),
            }
            self._define(method)
        refractory = "refractory" if period is _OWN_PERIOD else refractory
        self.texts |= {"threshold": threshold, "reset": reset, "refractory": refractory, "method": self.method}
        self.further_firing: list[tuple[str, str]] = []

    def _define(self, method: str | None) -> None:
        self.definition = Definition.of_neuron(
            self.variables, method, self.max_step, periodic=self.periodic, **self._firing
        )
        self.method = self.definition.method

    def also_firing(self, condition: str, equations: str) -> Self:
        """A copy that fires on a further condition too, and has the further `equations` that it needs."""
        changed = copy.copy(self)
        changed.variables = self.variables | parse_equations(equations, self._FLAGS)
        threshold = Expr("logical_or", (self._firing["threshold"], parse_expression(condition)))
        changed._firing = self._firing | {"threshold": threshold}
        changed.further_firing = [*self.further_firing, (condition, equations)]
        changed._define(self.method)
        return changed

    def _refractory_expression(self, refractory: Any) -> Any:
        if isinstance(refractory, str):
            try:
                refractory = constant_value(refractory)
            except InputError:
                return parse_expression(refractory, "refractory")
        if scalar_in_si(refractory, TIME) < 0:
            raise InputError("it cannot be negative")
        self._add_parameter("refractory", refractory)
        return _OWN_PERIOD


class SynapseModel(Model):
    """A synapse or learning rule. What it says about the neurons is checked when it is connected.

    Args:
        equations: As for a neuron. Differential equations are `(event-driven)` or `(clock-driven)`.
        on_pre: Statements that run when a presynaptic spike reaches the synapse.
            `target += x` adds to the variable that `connect` names.
        on_post: Statements that run when a postsynaptic spike reaches the synapse.
        after_pre, after_post: For each wait, such as "5 ms" or a parameter's name, the statements
            that run so long after `on_pre` or `on_post`.
        bounds: For a variable, the two parameters or constants that it stays between, as in
            `{"w": ("0", "w_max")}`. It is clipped after each step of its equation, and after statements.
        parameters, sets, initial, every, method, max_step, name: As for a neuron.
    """

    kind = "synapse"
    _FLAGS: ClassVar[dict[Kind, set[str]]] = {
        "differential": {"event-driven", "clock-driven", "learned"},
        "subexpression": {"summed", "shared", "constant over dt"},
        "plain": {"shared", "constant", "learned"},
    }
    _RESERVED: ClassVar[set[str]] = {*SYNAPSE_NAMES, MODULATOR, "target", "scale", "delay", "dendritic_delay"}

    def __init__(
        self,
        equations: str = "",
        *,
        on_pre: str = "",
        on_post: str = "",
        after_pre: Mapping[str, str] | None = None,
        after_post: Mapping[str, str] | None = None,
        bounds: Mapping[str, Sequence[Any]] | None = None,
        parameters: Mapping[str, Any] | None = None,
        sets: Mapping[str, Mapping[str, Any]] | None = None,
        initial: Mapping[str, Any] | None = None,
        every: Mapping[str, str] | None = None,
        method: str | None = None,
        max_step: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(equations, parameters, initial, every, max_step, name)
        with concerning(self):
            self._add_sets(sets)
            self._check_names()
            if (weight := self.variables.get("w")) and weight.kind != "subexpression":
                self.variables["w"] = replace(weight, flags=weight.flags | {"learned"})
            self.on_pre = parse_statements(on_pre, "on_pre")
            self.on_post = parse_statements(on_post, "on_post")
            self.later = [
                Event(side, *pair)
                for side, table in (("pre", after_pre), ("post", after_post))
                for pair in _timed_blocks(table, f"after_{side}")
            ]
            limits.TIMED_BLOCKS.check(len(self.later) + len(self.periodic))
            self.bounds = {key: self._parsed_bounds(key, pair) for key, pair in _table(bounds, "bounds").items()}
            self._check_own_units()
            self.named_method = method
            self.method = Definition.method_for(self.variables, method, self.max_step)
        tables = {"after_pre": after_pre, "after_post": after_post, "bounds": bounds}
        self.texts |= {"on_pre": on_pre, "on_post": on_post, "method": method}
        self.texts |= {key: copy.deepcopy(dict(table or {})) for key, table in tables.items()}
        self.rules: Sequence[SynapseModel] = ()  # those that it is composed of

    def _parsed_bounds(self, key: str, pair: Any) -> Bounds:
        stored = [each.name for each in self.variables.values() if each.kind != "subexpression"]
        if key not in stored:
            raise unknown("variable in bounds:", key, stored)
        with concerning(f"the bounds of {key}"):
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError("expected two values or parameters' names, such as (0, 'w_max')")
            return _bound(pair[0]), _bound(pair[1])

    @property
    def is_modulated(self) -> bool:
        return MODULATOR in self.mentioned

    @property
    def takes_efficacy(self) -> bool:
        """Whether `on_pre` reads `efficacy`: the factor that the other rules of a projection give each spike."""
        own = "efficacy" in {*self.variables, *(statement.target for statement in self.on_pre)}
        return not own and "efficacy" in names_in(statement.operand for statement in self.on_pre)

    def on_pre_with(self, efficacy: Expr) -> Block:
        given = {"efficacy": efficacy} if self.takes_efficacy else {}
        return tuple(replace(each, operand=substitute(each.operand, given)) for each in self.on_pre)

    @property
    def events(self) -> list[Event]:
        return [Event("pre", None, self.on_pre_with(ONE)), Event("post", None, self.on_post), *self.later]

    @property
    def scheduling(self) -> frozenset[str]:
        """The parameters that give waits, lags and intervals."""
        times = [*(each.wait for each in self.later), *(each.lag for each in self.variables.values())]
        return names_in([*filter(None, times), *(each.interval for each in self.periodic)])

    @property
    def mentioned(self) -> frozenset[str]:
        """Every name in the equations and statements."""
        timed: list[Event | Periodic] = [*self.events, *self.periodic]
        statements = [statement for each in timed for statement in each.block]
        equations = [each.expression for each in self.variables.values() if each.expression]
        used = names_in([*equations, *(each.operand for each in statements)])
        return used.union(self.variables, (each.target for each in statements))

    def _check_own_units(self) -> None:
        """Check now all that can be checked without the neurons."""
        own = {key: each for key, each in self.variables.items() if not each.flags & {"target's unit", "summed"}}
        dimensions = SYNAPSE_NAMES | {MODULATOR: DIMENSIONLESS}
        dimensions |= {key: variable.dimension for key, variable in own.items()}
        for variable in own.values():
            with suppress(UnknownNameError):
                check_equation(variable, dimensions)
        for statement in (*self.on_pre, *self.on_post):
            with suppress(UnknownNameError):
                check_statements([statement], dimensions)


def rate_rule(equations: str, /, **parameters: Any) -> SynapseModel:
    """A rule in a textbook's notation, such as "dw/dt = eta*y*(x - y*w)", for `ns.learn` and for networks.

    x and y are the variable `r` of the two neurons, and the synapse sums `w*x` into its target. Nothing has
    a unit, and time counts in samples: in a network, one lasts `tau_sample`. Each equation takes one line,
    and each variable counts as learned.
    """
    lines = ["x = r_pre : 1", "y = r_post : 1", "target = w*x : 1 (summed)"]
    for line in clean_lines(equations):
        left, equals, right = line.partition("=")
        if not equals or ":" in line:
            raise InputError(f"expected an equation without a unit, such as 'dw/dt = eta*x*y', not {line[:200]!r}")
        right = re.sub(
            r"\b(d?t)\b", r"(\1 / tau_sample)", re.sub(r"\b(xi(_\w+)?)\b", r"(\1 * sqrt(tau_sample))", right)
        )
        lines.append(f"{left}= ({right}) / tau_sample : 1 (learned)" if "/" in left else f"{left}= {right} : 1")
    return SynapseModel("\n".join(lines), parameters={"tau_sample": "100 ms", **parameters}, method="euler")


def _table(table: Mapping[str, Any] | None, label: str) -> dict[str, Any]:
    if not isinstance(table, Mapping | None):
        raise InputError(f"{label} must map names to values")
    return {normalised(key) if isinstance(key, str) else key: value for key, value in (table or {}).items()}


def _timed_blocks(table: Mapping[str, str] | None, label: str) -> list[tuple[Expr, Block]]:
    with concerning(label):
        if not isinstance(table, Mapping | None) or not all(isinstance(key, str) for key in table or {}):
            raise InputError("it must map times, as text such as '10 ms' or a parameter's name, to statements")
        limits.TIMED_BLOCKS.check(len(table or {}))
        return [(parse_constant(key), parse_statements(text, f"{label} {key}")) for key, text in (table or {}).items()]


def _bound(value: Any) -> Expr:
    if isinstance(value, str):
        return parse_constant(value)
    magnitude, dimension = split(value)
    if magnitude.ndim or magnitude != magnitude:
        raise InputError("a bound is one number; for one in each synapse, name a parameter")
    return parse_constant(f"{float(magnitude)} * ({dimension})" if dimension else str(float(magnitude)))


def _quantity(value: Any) -> Any:
    return constant_value(value) if isinstance(value, str) else value


def dimension_of_value(value: Any) -> Dimension:
    """The dimension of a quantity, or of a distribution or signal, which state their own."""
    value = _quantity(value)
    return value.dimension if hasattr(value, "dimension") else split(value)[1]

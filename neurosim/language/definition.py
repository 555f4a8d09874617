"""A model with every name resolved and every unit checked: what the rest of neurosim works from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from neurosim.errors import InputError, UnitError, concerning, unknown
from neurosim.language.checking import (
    check_derivative,
    check_dimension,
    check_statements,
    dimension_of,
    is_condition,
)
from neurosim.language.equations import Variable, inlined
from neurosim.language.expression import Expr, Updates, contains, fold, name, names_in, substitute, substitute_all
from neurosim.language.functions import RANDOM
from neurosim.language.integrators import choose_method, is_noise
from neurosim.language.parser import Statement, text_of
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension

Block = tuple[Statement, ...]

NEURON_NAMES = {"t": TIME, "dt": TIME, "i": DIMENSIONLESS, "N": DIMENSIONLESS}
SYNAPSE_NAMES = NEURON_NAMES | dict.fromkeys(["j", "N_pre", "N_post", "N_incoming", "N_outgoing"], DIMENSIONLESS)
_AUTOMATIC = frozenset({"automatic"})  # kept by the simulator; users and statements only read them


@dataclass
class Definition:
    """The equations and statements of a group, in terms of stored variables alone.

    In a synapse's definition, the neurons' variables carry the suffix `_pre` or `_post`.
    """

    variables: dict[str, Variable]  # the group's own stored variables
    dimensions: dict[str, Dimension]  # every name that an expression may use
    aliases: Updates  # subexpressions, and postsynaptic variables without their suffix
    foreign: dict[str, Variable] = field(default_factory=dict)
    derivatives: Updates = field(default_factory=dict)
    event_driven: Updates = field(default_factory=dict)
    summed: Updates = field(default_factory=dict)
    each_step: Block = ()  # computes the subexpressions that are `constant over dt`
    blocks: dict[str, Block] = field(default_factory=dict)  # "reset", "on_pre" and "on_post"
    threshold: Expr | None = None
    refractory: Expr | None = None
    target: str | None = None  # the postsynaptic variable that `target` stands for
    method: str = "exact"
    max_step: float | None = None

    @classmethod
    def of_neuron(
        cls,
        variables: Mapping[str, Variable],
        method: str | None,
        max_step: float | None,
        *,
        threshold: Expr | None,
        refractory: Expr | None,
        reset: Block,
    ) -> Definition:
        variables = dict(variables)
        if refractory is not None:
            variables["lastspike"] = Variable("lastspike", TIME, flags=_AUTOMATIC)
            variables["not_refractory"] = Variable("not_refractory", DIMENSIONLESS, flags=_AUTOMATIC, type=bool)
        self = cls._of_equations(variables, NEURON_NAMES, {}, {}, method, max_step)
        if self.flagged("unless refractory") and refractory is None:
            raise InputError("(unless refractory) needs a refractory period")
        if threshold is not None:
            with concerning("threshold"):
                self.threshold = self.expression(threshold)
                if not self.is_condition(self.threshold):
                    raise InputError(f"{text_of(threshold)!r} is not a condition such as 'v > -50*mV'")
        if refractory is not None:
            with concerning("refractory"):
                self.refractory = self.expression(refractory)
                if not self.is_condition(self.refractory):
                    check_dimension(refractory, TIME, self.dimensions)
        with concerning("reset"):
            self.blocks["reset"] = self.statements(reset)
        return self

    @classmethod
    def of_synapse(
        cls,
        variables: Mapping[str, Variable],
        method: str | None,
        max_step: float | None,
        blocks: Mapping[str, Block],
        sides: Mapping[str, Definition],
        target: str | None,
        scale: Dimension,
    ) -> Definition:
        """Bind a synapse model to the neurons on both `sides`, and `target` to one of their variables."""
        foreign: dict[str, Variable] = {}
        aliases: Updates = {}
        dimensions: dict[str, Dimension] = {}
        for side, neuron in sides.items():
            suffixed = {key: name(f"{key}_{side}") for key in neuron.variables}
            suffixed |= {"i": name(f"_i_{side}"), "N": name(f"_N_{side}")}
            foreign |= {f"{key}_{side}": variable for key, variable in neuron.variables.items()}
            for key in [*neuron.variables, *neuron.aliases]:
                for spelling in (f"{key}_{side}", key) if side == "post" else (f"{key}_{side}",):
                    dimensions[spelling] = neuron.dimensions[key]
                    aliases[spelling] = substitute(neuron.aliases.get(key, name(key)), suffixed)

        if target is not None and target not in sides["post"].variables:
            raise unknown("target", target, sides["post"].variables)
        unit = DIMENSIONLESS if target is None else sides["post"].dimensions[target] / scale
        own = {key: Variable(key, TIME, flags=frozenset({"constant"})) for key in ("delay", "dendritic_delay")}
        own["scale"] = Variable("scale", scale, flags=frozenset({"parameter"}))
        sums: dict[str, Variable] = {}
        for key, variable in variables.items():
            if "target's unit" in variable.flags:
                variable = replace(variable, dimension=unit)
            (sums if "summed" in variable.flags else own)[key] = variable
        aliases = {key: value for key, value in aliases.items() if key not in {*own, *SYNAPSE_NAMES}}
        self = cls._of_equations(own, dimensions | SYNAPSE_NAMES, aliases, foreign, method, max_step)
        self.target = target
        self._add_sums(sums)
        for label, block in blocks.items():
            with concerning(label):
                self.blocks[label] = self.statements(block)
        self._check_event_driven()
        return self

    @staticmethod
    def method_for(variables: Mapping[str, Variable], method: str | None, max_step: float | None) -> str:
        """The method for the clock-driven equations among `variables`."""
        subexpressions = inlined(_expressions(filter(_is_alias, variables.values())))
        clock_driven = (v for v in variables.values() if v.kind == "differential" and "event-driven" not in v.flags)
        derivatives = substitute_all(_expressions(clock_driven), subexpressions)
        if max_step is not None and any(map(is_noise, names_in(derivatives.values()))):
            raise InputError("max_step cannot be used with noise; choose a smaller dt instead")
        return choose_method(derivatives, method)

    @classmethod
    def _of_equations(
        cls,
        variables: Mapping[str, Variable],
        dimensions: Mapping[str, Dimension],
        aliases: Updates,
        foreign: dict[str, Variable],
        method: str | None,
        max_step: float | None,
    ) -> Definition:
        dimensions = {**dimensions, **{key: variable.dimension for key, variable in variables.items()}}
        for variable in variables.values():
            check_equation(variable, dimensions)
        subexpressions = inlined(_expressions(filter(_is_alias, variables.values())))
        stored = {key: variable for key, variable in variables.items() if key not in subexpressions}
        self = cls(stored, dimensions, aliases | substitute_all(subexpressions, aliases), foreign)
        equations = substitute_all(_expressions(stored.values()), self.aliases)
        for key, expression in equations.items():
            if stored[key].kind == "differential":
                (self.event_driven if "event-driven" in stored[key].flags else self.derivatives)[key] = expression
        held = inlined({key: value for key, value in equations.items() if stored[key].kind == "subexpression"})
        self.each_step = self.for_all(tuple(Statement(key, None, equations[key]) for key in held))
        for key in subexpressions:
            if "shared" in variables[key].flags and (individual := self.aliases[key].names - self._common_names()):
                raise InputError(f"{key} is shared, so it cannot depend on {min(individual)}")
        cls.method_for(variables, method, max_step)
        self.method, self.max_step = choose_method(self.derivatives, method), max_step
        return self

    def _add_sums(self, sums: Mapping[str, Variable]) -> None:
        for key, expression in _expressions(sums.values()).items():
            with concerning(f"summed variable {key}"):
                check_dimension(expression, sums[key].dimension, self.dimensions)
                if key == "target":
                    if self.target is None:
                        continue
                    key, expression = f"{self.target}_post", self._scaled(expression, self.dimensions)
                if key not in self.foreign:
                    raise unknown("variable", key, self.foreign)
                check_dimension(expression, self.foreign[key].dimension, self.dimensions)
                total = self.foreign[key]
                if total.kind != "plain" or total.type is not float or total.flags - {"parameter"}:
                    raise InputError("the neuron must declare it as 'name : unit', without equation or flags")
                self.summed[key] = self.expression(expression)

    def _check_event_driven(self) -> None:
        for key, derivative in self.event_driven.items():
            with concerning(f"the event-driven variable {key}"):
                choose_method({**dict.fromkeys(self.event_driven, name(key)), key: derivative}, "exact")
                for other in sorted(derivative.names & self.derivatives.keys()):
                    raise InputError(f"it depends on {other}, which is clock-driven, so it must be too")
        for key, expression in (self.derivatives | self.summed).items():
            for other in sorted(expression.names & self.event_driven.keys()):
                raise InputError(f"{key} needs {other} in every step, so make {other} (clock-driven)")

    def variable(self, identifier: str) -> Variable | None:
        return self.variables.get(identifier) or self.foreign.get(identifier)

    def flagged(self, flag: str) -> list[str]:
        return [key for key, variable in self.variables.items() if flag in variable.flags]

    def is_condition(self, expression: Expr) -> bool:
        variables = self.variables | self.foreign
        return is_condition(expression, [key for key, variable in variables.items() if variable.type is bool])

    def expression(self, expression: Expr) -> Expr:
        """Check an expression, and write it in terms of stored variables."""
        dimension_of(expression, self.dimensions)
        return substitute(expression, self.aliases)

    def statements(self, block: Block, renamed: Updates | None = None) -> Block:
        """Check statements, and write them in terms of stored variables and temporaries."""
        temporaries = check_statements(block, self.dimensions)
        resolved = []
        for statement in block:
            target, operand = statement.target, statement.operand
            with concerning(f"in {str(statement)!r}"):
                if target == "target":
                    if statement.op not in ("add", "subtract"):
                        raise InputError("only += and -= can change the target")
                    if self.target is None:
                        continue
                    target, operand = f"{self.target}_post", self._scaled(operand, self.dimensions | temporaries)
                if target not in temporaries:
                    target = self.writable(target)
            resolved.append(Statement(target, statement.op, substitute(operand, self.aliases | (renamed or {}))))
        return tuple(resolved)

    def writable(self, spelling: str) -> str:
        postsynaptic = f"{spelling}_post"
        target = postsynaptic if self.aliases.get(spelling) is name(postsynaptic) else spelling
        variable = self.variable(target)
        if variable is None or variable.kind == "subexpression" or variable.flags & {"constant", "automatic"}:
            raise InputError(f"{spelling} is read-only")
        return target

    def _scaled(self, sent: Expr, dimensions: Mapping[str, Dimension]) -> Expr:
        """What the target receives when a synapse sends it `sent`."""
        found, wanted = dimension_of(sent, dimensions), dimensions[f"{self.target}_post"]
        if found is not None and found * dimensions["scale"] != wanted:
            cure = f"give scale= in {wanted / found}" if wanted != found else "scale= must have no unit"
            raise UnitError(
                f"the target {self.target} has the unit {wanted} and {text_of(sent)} has {found}, so {cure}"
            )
        return name("scale") * sent

    def for_all(self, block: Block) -> Block:
        """Prepare a block that runs on all elements, where a shared variable is computed once."""
        prepared = []
        common = self._common_names()
        for statement in block:
            variable = self.variable(statement.target)
            individual = sorted(statement.value.names - common)
            if variable is None and not individual and not contains(statement.value, RANDOM):
                common.add(statement.target)
            elif variable is None:
                common.discard(statement.target)
            elif "shared" in variable.flags and individual:
                raise InputError(f"{statement.target} is shared, so it cannot depend on {individual[0]}")
            elif "shared" in variable.flags:
                statement = replace(statement, operand=fold(statement.operand, _drawn_once))
            else:
                common.discard(statement.target)
            prepared.append(statement)
        return tuple(prepared)

    def _common_names(self) -> set[str]:
        """The names that can have one value for all elements."""
        shared = {key for key, each in (self.variables | self.foreign).items() if each.flags & {"shared", "parameter"}}
        return shared | {"t", "dt", "_interval", "N", "N_pre", "N_post"}


def _drawn_once(node: Expr, args: list[Expr]) -> Expr:
    return Expr(node.op, tuple(args), node.value._replace(shared=True) if node.op in RANDOM else node.value)


def _is_alias(variable: Variable) -> bool:
    return variable.kind == "subexpression" and not variable.flags & {"constant over dt", "summed"}


def _expressions(variables: Iterable[Variable]) -> Updates:
    return {variable.name: variable.expression for variable in variables if variable.expression is not None}


def check_equation(variable: Variable, dimensions: Mapping[str, Dimension]) -> None:
    if variable.expression is None:
        return
    differential = variable.kind == "differential"
    with concerning(f"d{variable.name}/dt" if differential else variable.name):
        (check_derivative if differential else check_dimension)(variable.expression, variable.dimension, dimensions)
        if {"event-driven", "clock-driven"} <= variable.flags:
            raise InputError("it cannot be both event-driven and clock-driven")
        if contains(variable.expression, RANDOM) and "constant over dt" not in variable.flags:
            raise InputError("random functions need a subexpression that is (constant over dt); or use xi")

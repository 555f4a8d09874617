"""A model with every name resolved and every unit checked: what the rest of neurosim works from."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neurosim.errors import InputError, UnitError, concerning
from neurosim.language.checking import (
    check_derivative,
    check_dimension,
    check_statements,
    dimension_of,
    is_condition,
)
from neurosim.language.equations import Variable, dependency_order, inlined
from neurosim.language.expression import (
    Expr,
    Updates,
    apply,
    contains,
    fold,
    name,
    names_in,
    rebuilt,
    substitute,
    substitute_all,
)
from neurosim.language.functions import RANDOM, SUMS
from neurosim.language.integrators import choose_method, is_noise
from neurosim.language.limits import check_expanded
from neurosim.language.linear import influences
from neurosim.language.parser import Statement
from neurosim.language.printing import quoted, text_of
from neurosim.units.dimension import DIMENSIONLESS, TIME, Dimension

Block = tuple[Statement, ...]
Bounds = tuple[Expr, Expr]
MODULATOR = "modulator"

NEURON_NAMES = {"t": TIME, "dt": TIME, "i": DIMENSIONLESS, "N": DIMENSIONLESS}
SYNAPSE_NAMES = NEURON_NAMES | dict.fromkeys(["j", "N_pre", "N_post", "N_incoming", "N_outgoing"], DIMENSIONLESS)
_AUTOMATIC = frozenset({"automatic"})  # kept by the simulator; users and statements only read them


class Event(NamedTuple):
    """Statements that run `wait` after a spike from the `side` "pre" or "post" has reached a synapse."""

    side: str
    wait: Expr | None
    block: Block


class Periodic(NamedTuple):
    """Statements at an interval.

    Once resolved, `_interval` stands in them for what the user called `dt`, and each name in `sums` for
    the sum of an expression over the synapses that share a neuron on one side.
    """

    interval: Expr
    block: Block
    sums: Mapping[str, tuple[str, Expr]] = {}


class Delayed(NamedTuple):
    """What a variable repeats `lag` later. In a synapse, that is a value of the neuron on one `side`."""

    source: Expr
    lag: Expr
    side: str | None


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
    bounds: dict[str, Bounds] = field(default_factory=dict)
    summed: Updates = field(default_factory=dict)
    each_step: Block = ()  # computes the subexpressions that are `constant over dt`
    delayed: dict[str, Delayed] = field(default_factory=dict)  # each after those that it uses
    totals: Updates = field(default_factory=dict)  # the terms of sums over synapses; likewise
    blocks: dict[str, Block] = field(default_factory=dict)  # "reset", "drive", or a synapse's pathways
    waits: dict[str, Expr] = field(default_factory=dict)  # for the pathways other than "pre" and "post"
    periodic: list[Periodic] = field(default_factory=list)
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
        periodic: Iterable[Periodic],
    ) -> Definition:
        variables = dict(variables)
        if refractory is not None:
            variables["lastspike"] = Variable("lastspike", TIME, flags=_AUTOMATIC)
            variables["not_refractory"] = Variable("not_refractory", DIMENSIONLESS, flags=_AUTOMATIC, type=bool)
        self = cls.of_equations(variables, NEURON_NAMES, {}, {}, method, max_step)
        self.add_periodic(periodic)
        if self.flagged("unless refractory") and refractory is None:
            raise InputError("(unless refractory) needs a refractory period")
        if threshold is not None:
            with concerning("threshold"):
                self.threshold = self.expression(threshold)
                if not self.is_condition(self.threshold):
                    raise InputError(f"{quoted(threshold)} is not a condition such as 'v > -50*mV'")
        if refractory is not None:
            with concerning("refractory"):
                self.refractory = self.expression(refractory)
                if not self.is_condition(self.refractory):
                    check_dimension(refractory, TIME, self.dimensions)
        with concerning("reset"):
            self.blocks["reset"] = self.statements(reset)
        return self

    @staticmethod
    def method_for(variables: Mapping[str, Variable], method: str | None, max_step: float | None) -> str:
        """The method for the clock-driven equations among `variables`."""
        subexpressions = inlined(expressions_of(filter(_is_alias, variables.values())))
        clock_driven = (v for v in variables.values() if v.kind == "differential" and "event-driven" not in v.flags)
        derivatives = substitute_all(expressions_of(clock_driven), subexpressions)
        check_expanded(derivatives.values())
        if max_step is not None and any(map(is_noise, names_in(derivatives.values()))):
            raise InputError("max_step cannot be used with noise; choose a smaller dt instead")
        return choose_method(derivatives, method)

    @classmethod
    def of_equations(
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
        subexpressions = inlined(expressions_of(filter(_is_alias, variables.values())))
        stored = {key: variable for key, variable in variables.items() if key not in subexpressions}
        self = cls(stored, dimensions, aliases | substitute_all(subexpressions, aliases), foreign)
        equations = substitute_all(expressions_of(stored.values()), self.aliases)
        check_expanded([*(self.aliases[key] for key in subexpressions), *equations.values()])
        for key, expression in equations.items():
            if stored[key].kind == "differential":
                (self.event_driven if "event-driven" in stored[key].flags else self.derivatives)[key] = expression
        self._add_delayed({key: equations.pop(key) for key, variable in stored.items() if variable.lag})
        terms = {key: equations.pop(key) for key, variable in stored.items() if variable.total}
        if terms and not self.is_synapse:
            raise InputError(f"{min(terms)} is a sum over synapses, so it belongs in a synapse model")
        self.totals = {key: terms[key] for key in dependency_order({key: each.names for key, each in terms.items()})}
        held = inlined({key: value for key, value in equations.items() if stored[key].kind == "subexpression"})
        self.each_step = self.for_all(tuple(Statement(key, None, equations[key]) for key in held))
        for key in subexpressions:
            if "shared" in variables[key].flags and (individual := self.aliases[key].names - self._common_names()):
                raise InputError(f"{key} is shared, so it cannot depend on {min(individual)}")
        cls.method_for(variables, method, max_step)
        self.method, self.max_step = choose_method(self.derivatives, method), max_step
        return self

    def constant(self, expression: Expr, dimension: Dimension = TIME) -> Expr:
        """A wait, lag, interval or bound. What it is made of becomes constant."""
        check_dimension(expression, dimension, self.dimensions)
        constant = self.expression(expression)
        for key in sorted(constant.names - {"dt"}):
            variable = self.variables.get(key)
            if variable is None or variable.kind != "plain" or "automatic" in variable.flags:
                raise InputError(f"{quoted(expression)} can use only the model's own parameters, and not {key}")
            self.variables[key] = replace(variable, flags=variable.flags | {"constant"})
        if contains(constant, RANDOM):
            raise InputError(f"{quoted(expression)} cannot be random")
        return constant

    def _add_delayed(self, sources: Updates) -> None:
        for key in dependency_order({key: source.names for key, source in sources.items()}):
            with concerning(key):
                names, side = sources[key].names - {"t", "dt"}, None
                if self.is_synapse:
                    side = next((s for s in ("post", "pre") if all(_belongs(each, s) for each in names)), None)
                    if side is None:
                        raise InputError("a synapse can delay the values of one of its neurons, and nothing else")
                for held in sorted(names & {*self.flagged("constant over dt")}):
                    raise InputError(f"it cannot delay {held}, which is (constant over dt)")
                lag = self.constant(self.variables[key].lag)  # type: ignore[arg-type]
                self.delayed[key] = Delayed(sources[key], lag, side)

    def add_periodic(self, periodic: Iterable[Periodic]) -> None:
        with concerning("every"):
            timed = [(self.constant(each.interval), each.block) for each in periodic]
            self.periodic = [self.at_interval(*each) for each in timed]

    @property
    def is_synapse(self) -> bool:
        return "N_post" in self.dimensions

    @property
    def targets(self) -> list[str]:
        """All that the model's statements assign to."""
        blocks = [*self.blocks.values(), *(each.block for each in self.periodic)]
        return [statement.target for block in blocks for statement in block]

    @property
    def homes(self) -> dict[str, str | None]:
        """The variables that belong to one side by their nature, or with None, to neither."""
        sums = {key: SUMS[str(self.variables[key].total)] for key in self.totals}
        return {key: each.side for key, each in self.delayed.items()} | sums

    @functools.cached_property
    def restless(self) -> list[str]:
        """The event-driven variables whose course between events depends on the modulator or on bounds."""
        causes = {*self.bounds, *(key for key, each in self.event_driven.items() if MODULATOR in each.names)}
        return [key for key in self.event_driven if influences(self.event_driven, key) & causes]

    @functools.cached_property  # asked whenever a value is set
    def scheduling(self) -> frozenset[str]:
        """The parameters that give waits, lags, intervals and bounds."""
        lags, intervals = (each.lag for each in self.delayed.values()), (each.interval for each in self.periodic)
        return names_in(
            [*self.waits.values(), *lags, *intervals, *(each for pair in self.bounds.values() for each in pair)]
        )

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
        resolved, aliases = [], self.aliases | (renamed or {})
        for statement in block:
            target, operand = statement.target, statement.operand
            with concerning(f"in {statement.quoted}"):
                if target == "target":
                    if statement.op not in ("add", "subtract"):
                        raise InputError("only += and -= can change the target")
                    if self.target is None:
                        continue
                    target, operand = f"{self.target}_post", self.scaled(operand, self.dimensions | temporaries)
                if target not in temporaries:
                    target = self.writable(target)
            resolved.append(Statement(target, statement.op, substitute(operand, aliases)))
        check_expanded(each.operand for each in resolved)
        return (*resolved, *self.clipping(each.target for each in resolved))

    def clipping(self, keys: Iterable[str]) -> Block:
        """The statements that put those of these variables that have bounds back within them."""
        bounded = dict.fromkeys(key for key in keys if key in self.bounds)
        return tuple(Statement(key, None, within(name(key), self.bounds[key])) for key in bounded)

    def at_interval(self, interval: Expr, block: Block) -> Periodic:
        """Resolve statements that run on all elements. Their sums are taken before the first of them."""
        renamed, sums = {"dt": name("_interval")}, {}
        written: set[str] = set()

        def named(node: Expr, args: list[Expr]) -> Expr:
            if not (side := SUMS.get(node.op)) or not self.is_synapse:
                return rebuilt(node, args)
            term = substitute(node.args[0], self.aliases | renamed)
            for key in sorted(term.names & {*written, *(f"{each}_post" for each in written)}):
                raise InputError(f"{text_of(node)} is summed before {key} is assigned; use a second `every`")
            key = f"_sum{len(self.dimensions)}"
            self.dimensions[key] = dimension_of(node.args[0], self.dimensions) or DIMENSIONLESS
            sums[key] = side, term
            return name(key)

        statements = []
        for statement in block:
            with concerning(f"in {statement.quoted}"):
                statements.append(replace(statement, operand=fold(statement.operand, named)))
            written.add(statement.target)
        return Periodic(interval, self.for_all(self.statements(tuple(statements), renamed)), sums)

    def writable(self, spelling: str) -> str:
        postsynaptic = f"{spelling}_post"
        target = postsynaptic if self.aliases.get(spelling) is name(postsynaptic) else spelling
        variable = self.variable(target)
        if variable is None or variable.kind == "subexpression" or variable.flags & {"constant", "automatic"}:
            raise InputError(f"{spelling} is read-only")
        return target

    def scaled(self, sent: Expr, dimensions: Mapping[str, Dimension]) -> Expr:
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
        return shared | {"t", "dt", "_interval", MODULATOR, "N", "N_pre", "N_post"}


def within(value: Expr, bounds: Bounds | None) -> Expr:
    return apply("clip", value, *bounds) if bounds else value


def _drawn_once(node: Expr, args: list[Expr]) -> Expr:
    return Expr(node.op, tuple(args), node.value._replace(shared=True) if node.op in RANDOM else node.value)


def _is_alias(variable: Variable) -> bool:
    stored = variable.flags & {"constant over dt", "summed"} or variable.lag or variable.total
    return variable.kind == "subexpression" and not stored


def _belongs(identifier: str, side: str) -> bool:
    return identifier.endswith(f"_{side}")


def side_of_pathway(pathway: str) -> str:
    return pathway.rstrip("0123456789")


def expressions_of(variables: Iterable[Variable]) -> Updates:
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

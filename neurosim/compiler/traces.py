"""How event-driven variables are stored.

Three things make them cheap. A variable that decays alone at one common rate is stored as it would
have been at a common epoch, so one factor for each step brings all synapses up to date: no time
stamps, and no `exp` for each synapse. A variable that integrates such a trace times the modulator
needs one running integral for all synapses. And a variable that follows the spikes of one side
alone is the same in all synapses of a neuron, so it is kept once, at that neuron's index.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from neurosim.compiler.work import Work
from neurosim.language.definition import MODULATOR, Bounds, within
from neurosim.language.expression import (
    DT,
    ONE,
    STEP,
    ZERO,
    Expr,
    Updates,
    apply,
    contains,
    name,
    names_in,
    select,
    substitute,
    substitute_all,
    walk,
)
from neurosim.language.functions import RANDOM
from neurosim.language.linear import as_linear, solve

EPOCH, STAMP = "_epoch", "_updated"  # steps: one for the projection, and one for each synapse
_SLOWEST_RATE = 1e-3  # hertz; slower, and a resting value of drive/rate would swallow the variable's digits
_MAX_DECAY = 200  # e-folds between epochs; stored values then stay within 1e87 of true ones
_MAX_ACCRUING_DECAY = 6  # each e-fold costs an accrued variable a factor of e in rounding error
_LONGEST_ACCRUAL = 5  # seconds; without decay, a large past integral would swallow a small present one


class Accrual(NamedTuple):
    """A derivative that is `slope * drive`. The slope decays at `rate`, and all synapses share the drive.

    The true value is the stored one plus the stored slope times the integral of the decayed drive. While
    that integral keeps its direction, each synapse does too, so one late `clip` equals a clip in every step.
    """

    slope: Expr
    rate: Expr
    drive: Expr


def integral_names(key: str) -> tuple[str, str, str, str]:
    """A variable's integral, its value a step earlier, whether it has just turned round, and the decay so far."""
    return f"_integral of {key}", f"_previous of {key}", f"_turned of {key}", f"_decay of {key}"


@dataclass(frozen=True)
class Encoding:
    """The relation between the stored and the true values of event-driven variables."""

    scaled: dict[str, tuple[Expr, Expr]] = field(default_factory=dict)  # rate and resting value
    stamped: Updates = field(default_factory=dict)  # derivatives; stored as of each synapse's last event
    accrued: dict[str, Accrual] = field(default_factory=dict)
    stepped: Updates = field(default_factory=dict)  # one step's update, for what no lazy form fits
    bounds: Mapping[str, Bounds] = field(default_factory=dict)

    @classmethod
    def choose(
        cls,
        derivatives: Updates,
        restless: Collection[str],
        bounds: Mapping[str, Bounds],
        uniform: Collection[str],
        value: Callable[[Expr], float],
    ) -> Encoding:
        """`restless` variables have no closed form between events. `uniform` names have one value in a run."""
        free = {key: each for key, each in derivatives.items() if key not in restless}
        scaled = {}
        for key, derivative in free.items():
            others = names_in(each for other, each in free.items() if other != key)
            if key in others or not derivative.names <= {key, *uniform}:
                continue
            linear: Any = as_linear(derivative, [key])
            rate = linear.coefficients.get(key, ZERO)
            if linear.offset is ZERO or abs(value(rate)) > _SLOWEST_RATE:
                scaled[key] = rate, -linear.offset / rate

        decays = {key: rate for key, (rate, rest) in scaled.items() if rest is ZERO}
        accrued = {
            key: accrual
            for key in derivatives.keys() - free.keys() - names_in(derivatives.values())
            if (accrual := _accrual(derivatives[key], derivatives, decays, uniform, value))
        }
        rest = [key for key in derivatives if key not in {*free, *accrued}]
        updates = solve(derivatives, DT) if rest else {}
        stepped = {key: within(updates[key], bounds.get(key)) for key in rest}
        stamped = {key: each for key, each in free.items() if key not in scaled}
        kept = {key: each for key, each in bounds.items() if key in derivatives}
        return cls(scaled, stamped, dict(sorted(accrued.items())), stepped, kept)

    def epoch_length(self, value: Callable[[Expr], float]) -> float:
        """The longest time for which values can stay as they are stored."""
        limits = [(rate, _MAX_DECAY) for rate, _ in self.scaled.values()]
        limits += [(each.rate, _MAX_ACCRUING_DECAY) for each in self.accrued.values()]
        longest = _LONGEST_ACCRUAL if self.accrued else 1e9
        return min([longest, *(decay / abs(value(rate)) for rate, decay in limits if abs(value(rate)) > 0)])

    def decay(self, key: str) -> Expr:
        """The factor by which a scaled variable has decayed since the epoch."""
        return _decay(self.scaled[key][0])

    def current(self) -> Updates:
        """The true value of each variable, in terms of what is stored."""
        values = {key: rest + name(key) * self.decay(key) for key, (_, rest) in self.scaled.items()}
        values |= {key: self.accrued_by(key, integral_names(key)[0]) for key in self.accrued}
        return values | solve(self.stamped, (STEP - name(STAMP)) * DT)

    def accrued_by(self, key: str, integral: str) -> Expr:
        return within(name(key) + self.accrued[key].slope * name(integral), self.bounds.get(key))

    def advanced_integral(self, key: str) -> Updates:
        """One step of an accrued variable's integral. With bounds, it starts afresh where it turns round."""
        (_, rate, drive), (integral, previous, turned, decay) = self.accrued[key], integral_names(key)
        gain = drive * name(decay) * (DT * apply("exprel", rate * DT))
        updates = {decay: name(decay) * apply("exp", rate * DT), integral: name(integral) + gain}
        if key not in self.bounds:
            return updates
        turns = apply("less", gain * name(integral), 0)
        return updates | {integral: select(turns, gain, updates[integral]), previous: name(integral), turned: turns}

    def fresh_epoch(self) -> Updates:
        """The shared values as an epoch begins."""
        names = [integral_names(key) for key in self.accrued]
        return {EPOCH: STEP, **{each[0]: ZERO for each in names}, **{each[3]: ONE for each in names}}

    def applied_to(self, work: Work) -> Work:
        """The same work, on stored values in place of true ones."""
        current = self.current()
        writes = substitute_all(work.writes, current)
        if writes.keys() & {*self.stamped, *names_in(self.stamped.values())}:
            writes = {key: current[key] for key in self.stamped} | writes | {STAMP: STEP}
        for key in writes.keys() & self.scaled.keys():
            writes[key] = (writes[key] - self.scaled[key][1]) * apply("divide", 1, self.decay(key))
        for key, (slope, _, _) in self.accrued.items():
            if writes.keys() & {key, *slope.names}:
                writes[key] = writes.get(key, current[key]) - substitute(slope, writes) * name(integral_names(key)[0])
        return replace(
            work,
            writes=writes,
            increments=substitute_all(work.increments, current),
            postponed=substitute_all(work.postponed, current),
            samples=tuple(substitute(each, current) for each in work.samples),
        )


def _decay(rate: Expr) -> Expr:
    return ONE if rate is ZERO else apply("exp", (rate * DT) * (STEP - name(EPOCH)))


def _accrual(
    derivative: Expr,
    variables: Collection[str],
    decays: Updates,
    uniform: Collection[str],
    value: Callable[[Expr], float],
) -> Accrual | None:
    """The derivative as an accrual, if it is one. `decays` has the rate of each trace that tends to zero."""
    linear: Any = as_linear(derivative, variables)
    rates = [decays.get(key) for key in linear.coefficients]
    if None in rates or len({float(value(rate)) for rate in rates}) > 1 or (rates and linear.offset is not ZERO):  # type: ignore[arg-type]
        return None
    if len(rates) == 1:  # c*modulator + c*baseline is a product too
        ((trace, coefficient),) = linear.coefficients.items()
        derivative = name(trace) * coefficient
    slope, drive = _factors(derivative, {*uniform, MODULATOR})
    return None if MODULATOR in slope.names else Accrual(slope, rates[0] if rates else ZERO, drive)  # type: ignore[arg-type]


def _factors(product: Expr, common: set[str]) -> tuple[Expr, Expr]:
    """Two factors, of which the second has only `common` names, and as much as it can."""
    found: dict[Expr, tuple[Expr, Expr]] = {}
    for node in walk([product]):
        if node.names <= common:
            found[node] = ONE, node
        elif node.op == "negate":
            own, shared = found[node.args[0]]
            found[node] = own, -shared
        elif node.op in ("multiply", "divide"):
            combine = Expr.__mul__ if node.op == "multiply" else Expr.__truediv__
            own, shared = map(combine, *(found[each] for each in node.args))
            found[node] = own, shared
        else:
            found[node] = node, ONE
    return found[product]


def one_sided(writers: Sequence[tuple[Updates, Collection[str]]], candidates: Collection[str]) -> set[str]:
    """The candidates whose new values depend only on each other, and on the names that each writer has in common."""
    found = {key for key in candidates if not any(contains(writes.get(key, ZERO), RANDOM) for writes, _ in writers)}

    def stays(key: str) -> bool:
        return all(writes.get(key, ZERO).names <= {*found, *common} for writes, common in writers)

    while (kept := set(filter(stays, found))) != found:
        found = kept
    return found

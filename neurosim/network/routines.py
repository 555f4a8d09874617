"""Work at an interval: a user's or a model's statements, and the normalisation of weights."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.engine.column import Column, Index
from neurosim.engine.operation import Operation
from neurosim.engine.scope import Scope
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.definition import Periodic
from neurosim.language.expression import DT, ONE, ZERO, apply, name, number, select
from neurosim.language.parser import Statement, text_of
from neurosim.network.arguments import period_in_steps
from neurosim.network.group import Group
from neurosim.network.sweeps import summing, sweep
from neurosim.units.dimension import TIME
from neurosim.units.quantity import in_si, join, scalar_in_si

if TYPE_CHECKING:
    from neurosim.network.projection import Projection

_W, _SUM, _TOTAL = name("w"), name("_sum"), name("_total")
_MODES = {
    "multiplicative": _W * select(apply("not_equal", _SUM, 0), _TOTAL / _SUM, ONE),
    "subtractive": _W + (_TOTAL - _SUM) / name("N_incoming"),
}


class Routine:
    """Resolved statements, and the elements that they run on."""

    def __init__(self, group: Group, periodic: Periodic, text: str | None = None) -> None:
        self.group, self.text = group, text  # a user's own statements have a text
        self.interval, self.block, self.sums = periodic

    @property
    def period(self) -> int:
        owner = self.group._owner
        with concerning(f"every {text_of(self.interval)}" if self.interval.names else "every"):
            return period_in_steps(join(owner._common_value(self.interval), TIME), owner._network._clock.dt)

    def _extended(self, scope: Scope) -> Scope:
        return scope.extended({"_interval": Column(1, self.period * scope.clock.dt)})

    def operations(self, frozen: Collection[str]) -> Iterator[Operation]:
        owner: Any = self.group._owner
        # A shared variable changes once, not once for each synapse.
        individual = [key for key, each in owner._definition.foreign.items() if "shared" not in each.flags]
        work, period = owner._work(self.block, frozen, foreign=individual), self.period
        if not work.targets or not len(self.group):
            return
        in_order = work.writes.keys() & individual  # the last synapse to write a neuron's variable wins
        scope = self._extended(self.group._user_scope() if in_order else self.group._scope())
        if in_order and not self.sums:
            scope = _in_ranges(scope, work)
        for key, (side, term) in self.sums.items():
            neurons = owner._ends[side]._owner
            sums = {key: Column.scratch(len(neurons))}
            yield neurons._scope().extended(sums, "own").operation(Work(writes={key: ZERO}), period=period)
            adding, synapses = Work(increments={key: term}), self._extended(owner._scope()).extended(sums, side)
            rows = summing(owner, side if self in owner._routines else None)  # a single use is the CPU's work
            yield rows.on_all(synapses, owner._encoded(adding), period=period)
            scope = scope.extended(sums, side)
        yield from self._doing(scope, owner._encoded(work))

    def _doing(self, scope: Scope, work: Work) -> Iterator[Operation]:
        yield scope.operation(work, period=self.period)


def _in_ranges(scope: Scope, work: Work) -> Scope:
    """If the synapses only set their targets, and those are a range, they are as independent as neurons."""
    columns, places = scope.columns(work.names), scope.places(work.names)
    index = {side: _as_range(scope.index(side)) for side in ("pre", "post")}
    sets_targets = not work.increments and all(places[key].side == "post" for key in work.writes)
    if not (sets_targets and isinstance(index["post"], range) and len({*columns.values()}) == len(columns)):
        return scope

    def resolve(key: str) -> tuple[Column, str | None]:
        column, side = scope.resolve(key)
        return column, None if side == "pre" and column.size == 1 and not column.timing else side

    return replace(scope, resolve=resolve, index=lambda side: index.get(side, scope.index(side)), of_synapses=False)


def _as_range(index: Index) -> Index:
    if isinstance(index, np.ndarray) and np.all(np.diff(index.astype(np.intp)) == 1):
        return range(int(index[0]), int(index[-1]) + 1)
    return index


class Normalization(Routine):
    """Holds the sum of each neuron's incoming weights."""

    def __init__(self, projection: Projection, total: Any, mode: str, every: Any) -> None:
        post, weight = projection._ends["post"], projection._definition.variables.get("w")
        if (
            weight is None
            or weight.kind == "subexpression"
            or weight.type is not float
            or weight.flags & {"constant", "shared"}
        ):
            raise InputError("it needs a real weight w that each synapse stores and that may change")
        if not isinstance(mode, str) or mode not in _MODES:
            raise unknown("mode", mode, _MODES)
        with concerning("total"):
            totals = in_si(total, weight.dimension)
            if totals.shape not in ((), (len(post),)):
                raise InputError(f"expected one value or {len(post)}, got the shape {totals.shape}")
        if every is not None:
            period_in_steps(every, projection._network._clock.dt)
        interval = DT if every is None else number(scalar_in_si(every, TIME))
        block = (Statement("w", None, _MODES[mode]), *projection._definition.clipping(["w"]))
        super().__init__(projection, Periodic(interval, block, {"_sum": ("post", _W)}))
        self.mode = mode
        self.totals = np.zeros(len(post._owner))
        self.totals[post._in_population()] = totals

    def _extended(self, scope: Scope) -> Scope:
        return scope.extended({"_total": Column(len(self.totals), self.totals)}, "post")

    def _doing(self, scope: Scope, work: Work) -> Iterator[Operation]:
        """Each neuron divides once, and not each synapse."""
        projection: Any = self.group
        return sweep(projection, scope, work, self.period)

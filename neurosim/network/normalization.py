"""Holding the sum of each neuron's incoming weights."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.engine.column import Column
from neurosim.engine.operation import Operation
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.expression import ZERO, apply, name, select
from neurosim.network.arguments import period_in_steps
from neurosim.units.quantity import in_si

if TYPE_CHECKING:
    from neurosim.network.projection import Projection

_W, _SUM, _TOTAL = name("w"), name("_sum"), name("_total")
_MODES = {
    "multiplicative": select(apply("not_equal", _SUM, 0), _W * (_TOTAL / _SUM), _W),
    "subtractive": _W + (_TOTAL - _SUM) / name("N_incoming"),
}


class Normalization:
    """Three passes: clear the sums, add up the weights, and correct them."""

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
        self.projection, self.mode = projection, mode
        self.period = 1 if every is None else period_in_steps(every, projection._network._clock.dt)
        self.totals = np.zeros(len(post._owner))
        self.totals[post._in_population()] = totals

    def operations(self) -> Iterator[Operation]:
        projection, size = self.projection, len(self.totals)
        sums = Column(size, np.zeros(size))
        sums.changes = True
        neurons = projection._ends["post"]._owner._scope().extended({"_sum": sums})
        synapses = projection._scope().extended({"_sum": sums, "_total": Column(size, self.totals)}, "post")
        yield neurons.operation(Work(writes={"_sum": ZERO}), period=self.period)
        adding, correcting = Work(increments={"_sum": _W}), Work(writes={"w": _MODES[self.mode]})
        yield projection._pathway("pre").on_all(synapses, projection._encoded(adding), period=self.period)
        yield synapses.operation(projection._encoded(correcting), period=self.period)

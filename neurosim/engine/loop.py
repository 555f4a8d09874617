"""Work in a loop over the elements of a scope, and the operation that does it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.loops import Access, Shape, write_kernel
from neurosim.compiler.work import Place, Work, stem
from neurosim.compiler.writer import Kernel
from neurosim.engine import division
from neurosim.engine.arrays import readable_ahead
from neurosim.engine.column import Index
from neurosim.engine.operation import ALWAYS, Arguments, Change, Fetch, Operation
from neurosim.engine.precomputed import Precomputed
from neurosim.engine.spikes import StepList
from neurosim.language.expression import names_in

if TYPE_CHECKING:
    from neurosim.engine.scope import Scope


@dataclass(frozen=True, eq=False)
class Loop:
    """`neurosim.compiler.loops` describes the shapes.

    Args:
        fan_side: The side of a fan's neurons. Each has the synapses between two of the `bounds`.
        due: The list that the loop goes through.
        dense: All of a fan's neurons reach the same range of neurons on the other side.
        buffers: Gives the arguments for rings, samples and spikes.
    """

    scope: Scope
    work: Work
    shape: Shape = "sweep"
    fan_side: str | None = None
    due: StepList = None  # type: ignore[assignment]
    bounds: np.ndarray = None  # type: ignore[assignment]
    dense: bool = False
    buffers: Callable[[], Arguments] = dict
    reads: Collection[object] = ()
    period: int = 1
    only_if: np.ndarray = field(default_factory=lambda: ALWAYS)
    harvest: Callable[[Fetch], None] | None = None

    @functools.cached_property
    def places(self) -> dict[str, Place]:
        return self.scope.places(self.work.names)

    def sides(self, keys: Collection[str]) -> set[Any]:
        return {self.places[key].side for key in keys}

    def kernel(self, gpu: bool) -> tuple[Kernel, dict[str, Access]]:
        sides = sorted({"own", *filter(None, self.sides(self.places))} - {self.fan_side})
        accesses = {side: _access(self.scope.index(side)) for side in sides}
        if self.dense:
            accesses |= dict.fromkeys(accesses.keys() & {"pre", "post"}, "dense")
        places = tuple(self.places.items())
        return write_kernel(self.work, places, tuple(accesses.items()), self.shape, self.fan_side, gpu), accesses

    def operation(self, gpu: bool = False, **further: Any) -> Operation:
        scope, (kernel, accesses) = self.scope, self.kernel(gpu)
        structure = {"size": scope.size, "begin": 0, "end": scope.size, "stream": scope.stream, **further}
        for side, access in accesses.items():
            index: Any = scope.index(side)
            if access in ("offset", "dense"):
                structure[f"{side}_offset"] = index.start if isinstance(index, range) else int(index[0])
            elif index is not None:
                table = readable_ahead(index)
                structure[f"{side}_table"] = table if gpu or self.shape == "rows" else table.view(np.uint8)
                structure[f"{side}_width"] = table.itemsize
        if self.due:
            structure |= self.due.as_due()
        if self.fan_side:
            structure |= {"starts": self.bounds[:-1], "stops": self.bounds[1:]}

        inputs = scope.columns(names_in([*kernel.constants.values(), *kernel.derived.values()]))
        precomputed = Precomputed(kernel, inputs, scope.whole)
        columns = {key: scope.resolve(identifier)[0] for key, identifier in kernel.arrays.items()}

        def arguments() -> Arguments:
            return {**structure, **precomputed(), **{key: each.data for key, each in columns.items()}, **self.buffers()}

        written = {*self.work.writes, *self.work.increments}
        changes = {key: Change.State for key, identifier in kernel.arrays.items() if identifier in written}
        changes |= {f"ring{n}": Change.State for n in range(len(self.work.postponed))}
        changes |= {f"out{n}": Change.Output for n in range(len(self.work.samples))}
        changes |= dict.fromkeys(["spikes", "count"] if self.work.spike else (), Change.Output)
        changes |= {"tally": Change.State} if gpu and self.due else {}
        return Operation(
            kernel.source,
            arguments,
            reads={*inputs.values(), *self.reads},
            only_if=self.due.count if self.due and not gpu else self.only_if,
            period=self.period,
            harvest=self.harvest,
            changes=changes,
            divided=functools.partial(division.among_threads, self),
            on_gpu=functools.partial(division.on_gpu, self),
        )

    def parted(self) -> tuple[Loop, Loop | None]:
        """The work for each element; and after it, the work that is done once for a spike or for a sweep."""
        writes = self.work.writes
        once = {key: each for key, each in writes.items() if self.places[key].side == self.fan_side}
        if self.fan_side:
            once = {key: each for key, each in once.items() if stem(key) == key}
        if not once or (self.shape != "sweep" and not self.fan_side):
            return self, None
        rest = replace(self, work=replace(self.work, writes={k: v for k, v in writes.items() if k not in once}))
        last = replace(self, work=Work(writes=once), fan_side=None, dense=False)
        if self.fan_side:
            return rest, replace(last, scope=self.scope.on_side(self.fan_side), shape="list")
        return rest, replace(last, scope=replace(self.scope, size=1))


def _access(index: Index) -> Access:
    return "same" if index is None else "offset" if isinstance(index, range) else "table"

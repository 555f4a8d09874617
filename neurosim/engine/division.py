"""How threads share a loop.

On a CPU, a thread owns a range of neurons and the synapses onto them. So each value gets the same
changes in the same order as on one thread. On a GPU, elements go to any thread, and add atomically.
A loop whose elements could disturb each other in any other way stays on one thread.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.engine.arrays import readable_ahead
from neurosim.engine.column import Index
from neurosim.engine.operation import Arguments, Operation, fixed_kernel
from neurosim.engine.schedule import Domain, Task
from neurosim.engine.spikes import StepList
from neurosim.language.expression import names_in
from neurosim.primitives import WARP

if TYPE_CHECKING:
    from neurosim.engine.loop import Loop

_ANY_ORDER = "sums that may be taken in any order"


def among_threads(loop: Loop, threads: int) -> Iterator[Task]:
    """The tasks that take a loop's place on a CPU; none if one thread must do all of it."""
    for part in loop.parted() if loop.fan_side == "pre" else [loop]:
        if part is None or not (part.work.targets or part.work.spike):
            continue
        if tasks := [] if _meets_itself(part) else _shared(part, threads):
            yield from tasks
        elif part is not loop:
            yield Task(part.operation())


def _shared(loop: Loop, threads: int) -> list[Task]:
    scope, written = loop.scope, loop.sides(loop.work.targets) or {"own"}
    if None in written or loop.work.samples:
        return []
    if loop.shape == "sweep":
        (side, *others), within = written, scope.index(min(written))
        if others or isinstance(within, np.ndarray) or loop.work.increments:
            return []
        domain, operation = scope.domains[side], loop.operation()
        owned, masks = _owned(loop, False, {side}, domain), ["spikes", "count"] if loop.work.spike else []
        return [Task(operation, lambda thread: domain.share(thread, threads, within), owned=owned, private=masks)]
    if not scope.of_synapses:
        return _filtered(loop, threads, scope.domains[min(written)], None, written)
    if not written <= {"own", "post"}:
        return []
    targets, sides = scope.domains["post"], {"own", "post"}
    if loop.fan_side != "pre":
        return _filtered(loop, threads, targets, None if loop.fan_side else scope.index("post"), sides)

    partners: Any = scope.index("post")
    edges = targets.edges(threads)
    if (cuts := _cuts(loop.bounds, partners, edges)) is None:
        return []
    rows, first = list(cuts), int(partners[0]) if len(partners) else 0

    def share(thread: int) -> Arguments:
        return {"starts": rows[thread], "stops": rows[thread + 1], "post_offset": max(first, edges[thread])}

    return [Task(loop.operation(), share, owned=_owned(loop, False, sides, targets))]


def _filtered(loop: Loop, threads: int, domain: Domain, table: Index, sides: set[Any]) -> list[Task]:
    """Each thread takes its own items from the list. `table` gives each item's element of the domain."""
    own = StepList(loop.due.capacity)
    lookup = readable_ahead(table) if isinstance(table, np.ndarray) else np.zeros(0, np.uint8)
    arguments = {**loop.due.as_spikes(), **own.as_due(), "begin": 0, "end": 0}
    arguments |= {"table": lookup.view(np.uint8), "width": 0 if table is None else lookup.itemsize}
    filtering = Operation(fixed_kernel("own_part"), lambda: arguments, period=loop.period)
    return [
        Task(filtering, lambda thread: domain.share(thread, threads), private=own.as_due()),
        Task(replace(loop, due=own).operation(), lambda _: {}, owned=_owned(loop, False, sides, domain)),
    ]


def _cuts(bounds: np.ndarray, partners: np.ndarray, edges: list[int]) -> np.ndarray | None:
    """For each edge and row, where the partners reach the edge; None unless they rise along every row."""
    if not np.isin(np.flatnonzero(partners[1:] < partners[:-1]) + 1, bounds).all():
        return None
    low, high = np.tile(bounds[:-1], (len(edges), 1)), np.tile(bounds[1:], (len(edges), 1))
    for _ in range(int(np.diff(bounds).max(initial=0)).bit_length()):
        middle = (low + high) >> 1
        below = (low < high) & (partners.take(middle, mode="clip") < np.array(edges)[:, None])
        low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
    return low


def _owned(loop: Loop, gpu: bool, sides: set[Any], domain: Domain) -> dict[str, Hashable]:
    """The arrays on these sides go with the domain: element by element, or as the synapses onto its neurons."""
    places: Any = {key: loop.places[identifier].side for key, identifier in loop.kernel(gpu)[0].arrays.items()}
    owned = {key: side for key, side in places.items() if side in sides}
    rings = dict.fromkeys((f"ring{n}" for n in range(len(loop.work.postponed))), domain)
    return rings | {key: domain if loop.scope.domains[side] is domain else (domain,) for key, side in owned.items()}


def _meets_itself(loop: Loop) -> bool:
    """Whether a synapse changes a value that others use under another name, as with v_pre and v_post."""
    columns = loop.scope.columns(loop.places)
    used = {key for key in columns if key not in loop.work.postponed}
    return any(columns[key] is columns[other] for key in used & {*loop.work.targets} for other in used - {key})


def on_gpu(loop: Loop) -> Iterator[Task]:
    """The tasks that take a loop's place on a GPU."""
    for part in loop.parted():
        if part is not None and (part.work.targets or part.work.spike or part.work.samples):
            yield from _spread(part) if _is_independent(part) else _in_turn(part)


def _is_independent(loop: Loop) -> bool:
    written = loop.sides(loop.work.writes)
    if loop.shape == "sweep" and written == {None}:
        return False
    alone = {loop.fan_side or "own", "own"} if loop.scope.of_synapses else written
    return written <= alone - {None} and not _meets_itself(loop) and not (loop.shape == "queue" and written)


def _spread(loop: Loop) -> Iterator[Task]:
    scope, written = loop.scope, loop.sides(loop.work.targets) or {"own"}
    # Equal amounts repeat bit for bit if projections keep their order. Others do not, so they may as well mingle.
    amounts = (loop.sides(names_in([each]) & loop.places.keys()) - {None} for each in loop.work.postponed.values())
    owned: dict[str, Hashable] = {f"ring{n}": _ANY_ORDER for n, differ in enumerate(amounts) if differ}
    crew, breadth = 1, loop.due.usual if loop.due else scope.size
    if loop.shape == "sweep" and len(written) == 1 and scope.index(side := min(written)) is None:
        owned = _owned(loop, True, {side}, scope.domains[side]) if scope.size == scope.domains[side].size else {}
    elif loop.fan_side and loop.fan_side not in loop.sides(loop.work.writes):  # else a neuron's synapses go in turn
        row = 1.1 * scope.size / max(int(np.count_nonzero(np.diff(loop.bounds))), 1)
        if loop.fan_side in written:  # a sum, which one warp or one thread takes in a fixed order
            crew = WARP if row > WARP / 2 else 1
        else:
            crew = WARP * int(np.ceil(row / WARP)) if row > WARP / 2 else max(round(row), 1)
    yield Task(loop.operation(True, crew=crew, tally=np.zeros(1)), breadth=max(breadth * crew, 2), owned=owned)


def _in_turn(loop: Loop) -> Iterator[Task]:
    """One thread does the work, in the order that a CPU has."""
    if loop.due and not loop.due.in_order:
        due = StepList(loop.due.capacity)
        delays = np.zeros(1, np.int32) if loop.due.delays is None else loop.due.delays
        arguments = {**loop.due.as_spikes(), **due.as_due(), "delays": delays, "stride": int(len(delays) > 1)}
        yield Task(Operation(fixed_kernel("sort_list"), lambda: arguments, period=loop.period), breadth=due.usual)
        loop = replace(loop, due=due)
    yield Task(loop.operation(True, crew=1, tally=np.zeros(1)))

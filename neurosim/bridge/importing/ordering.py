"""Our work in the order of Brian2's step, with linked variables copied wherever they would be stale."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neurosim.engine.column import Column
from neurosim.engine.operation import Phase
from neurosim.errors import InputError
from neurosim.language.definition import Block
from neurosim.language.expression import Expr, names_in
from neurosim.network.network import Network
from neurosim.network.order import THRESHOLD
from neurosim.network.projection import Projection

_LAST = Phase.REMEMBER_SPIKES


@dataclass(frozen=True)
class Task:
    """A piece of work, known to the network's `Order` by its `owner`, `phase` and `part`."""

    owner: Any
    phase: Phase
    part: str
    reads: frozenset[Column]
    writes: frozenset[Column]
    at_start: bool = False  # Brian2 has it before any group is integrated

    @classmethod
    def of(
        cls, owner: Any, phase: Phase, part: str, reads: Iterable[Expr | None], writes: Iterable[str] = ()
    ) -> "Task":
        group = getattr(owner, "source", owner)._owner if phase == Phase.SAMPLE else owner

        def columns(names: Iterable[str]) -> frozenset[Column]:
            return frozenset(group._resolve(key)[0] for key in names if group._definition.variable(key))

        return cls(owner, phase, part, columns(names_in(filter(None, reads))), columns(writes))

    @classmethod
    def of_block(cls, owner: Any, phase: Phase, part: str, block: Block) -> "Task":
        return cls.of(owner, phase, part, (each.value for each in block), (each.target for each in block))

    @classmethod
    def of_new_routine(cls, group: Any, steps: int, statements: str) -> "Task":
        owner = group._owner
        group.every(steps * owner._network.dt, statements)
        return cls.of_block(owner, owner._ROUTINE_PHASE, str(len(owner._routines) - 1), owner._routines[-1].block)


@dataclass(frozen=True)
class Copy:
    """A projection whose `statement` brings a linked variable, the `target`, up to date with its `source`."""

    projection: Projection
    statement: str
    source: Column
    target: Column


def with_copies(tasks: Sequence[Task], copies: Sequence[Copy]) -> Iterator[Task]:
    """Users may set a source between runs, so each step begins with stale links; and it ends with none."""
    stale = list(copies)
    for task in tasks:
        for copy in [each for each in stale if each.target in task.reads]:
            stale.remove(copy)
            yield Task.of_new_routine(copy.projection, 1, copy.statement)
        yield task
        for copy in copies:
            if copy.source in task.writes and copy.target in task.reads and task.phase in (Phase.ON_PRE, Phase.ON_POST):
                raise InputError(f"{task.owner.name} changes a variable at a spike, and reads it through a link")
            if copy.source in task.writes and copy not in stale:
                stale.append(copy)
    yield from (Task.of_new_routine(copy.projection, 1, copy.statement) for copy in stale)


def arrange(net: Network, tasks: Sequence[Task]) -> None:
    """Each task gets its usual phase if the order allows it, so that objects which are added later fit in."""
    first_step = next((k for k, each in enumerate(tasks) if each.phase == Phase.INTEGRATE_NEURONS), len(tasks))
    phase = _LAST
    for rank, task in reversed(list(enumerate(tasks))):
        phase = min(phase, _wish(task, is_early=rank < first_step))
        net._order.put(task.owner, task.phase, task.part, (int(phase), rank))
        if task.phase == Phase.SPIKE:
            net._order.put(task.owner, Phase.SPIKE, THRESHOLD, (int(phase), rank))
            if not (task.owner._definition.derivatives and _follows_integration(tasks[:rank], task)):
                net._order.put(task.owner, Phase.INTEGRATE_NEURONS, THRESHOLD, (int(phase), rank))


def _wish(task: Task, is_early: bool) -> Phase:
    if task.at_start:
        return Phase.NEURON_STATEMENTS
    is_free = task.phase < Phase.SUM or task.phase == Phase.LOG_SPIKES or (task.phase == Phase.SUM and not is_early)
    return _LAST if is_free else task.phase


def _follows_integration(earlier: Sequence[Task], threshold: Task) -> bool:
    """Whether the threshold would decide the same if it were tested in the pass that integrates its neurons."""
    for task in reversed(earlier):
        if task.owner is threshold.owner and task.phase == Phase.INTEGRATE_NEURONS:
            return True
        if task.writes & threshold.reads:
            return False
    return False

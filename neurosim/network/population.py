"""Populations of neurons, and subsets of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.engine.arrays import padded
from neurosim.engine.column import Column, picked
from neurosim.engine.operation import Phase
from neurosim.engine.refractory import RefractoryQueue
from neurosim.engine.scope import Scope
from neurosim.engine.spikes import RecentSpikes, StepList
from neurosim.errors import InputError, concerning
from neurosim.language.expression import DT, TIME, ZERO, Expr, Updates, apply, compose, contains, name, substitute
from neurosim.language.functions import RANDOM
from neurosim.language.integrators import FREE
from neurosim.language.models import NeuronModel
from neurosim.network.arguments import whole_number
from neurosim.network.component import Component, Scheduled
from neurosim.network.group import Group
from neurosim.network.order import THRESHOLD
from neurosim.primitives import LANES

if TYPE_CHECKING:
    from neurosim.network.network import Network

_BYTES_FOR_SPIKES = 48  # for each neuron, in lists, queues and recordings
_LONG_AGO = -1e4  # seconds: the last spike of a neuron that has had none, as in Brian2


class Neurons(Group):
    """A population, or some of its neurons."""

    _owner: Population

    def __getitem__(self, key: Any) -> Subset:
        """A subset, by a slice, a mask, indices, or a condition such as "i % 2 == 0"."""
        with concerning(self):
            chosen = self._chosen(key)
            if not isinstance(chosen, range) and len(np.unique(chosen)) < len(chosen):
                raise InputError("a subset cannot hold a neuron twice")
        return Subset(self._owner, self._scope().select(chosen).index("own"))

    def _in_population(self) -> np.ndarray:
        """The index of each of these neurons in its population."""
        return picked(np.arange(len(self._owner)), self._members)

    def _local_indices(self) -> np.ndarray:
        """For each neuron of the population, its index among these neurons, or -1."""
        local = np.full(len(self._owner), -1)
        local[self._in_population()] = np.arange(len(self))
        return local


class Subset(Neurons):
    """Some neurons of a population. Their variables are the population's; `i` counts from their start."""

    def __init__(self, population: Population, members: Any) -> None:
        self._owner = population
        self._members = members

    def __len__(self) -> int:
        return len(self._members)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"{len(self)} neurons of {self._owner}"

    def _scope(self) -> Scope:
        counts = {"i": Column(len(self), np.arange(len(self))), "N": Column(1, len(self))}
        return self._owner._scope().select(self._members).extended(counts)


class Population(Component, Neurons):
    """Neurons of one model. `cells.v` reads or sets a variable, and `cells[:80]` is a subset."""

    _KIND = "population"
    _owner: Population

    def __init__(self, network: Network, name: str, size: int, model: NeuronModel, values: Mapping[str, Any]) -> None:
        super().__init__(network, name)
        self._model = model
        with concerning(self):
            size = whole_number(size, "the size", least=1)
            stored = (each for each in model.variables.values() if "parameter" not in each.flags)
            network._promise(size * (_BYTES_FOR_SPIKES + 8 * len({*(each.name for each in stored), *values})))
        self._allocate(model.definition, size)
        self._spikes = StepList(size)
        self._recent = RecentSpikes(self._spikes)
        if self._definition.refractory is not None:
            self._columns["lastspike"].replace(_LONG_AGO)
            self._columns["not_refractory"].dtype = np.uint8
            self._columns["not_refractory"].replace(1)
        self._claim(self._definition.targets)
        self._set_all({**model.parameters, **model.initial, **values})
        self._check_schedule()

    @property
    def model(self) -> NeuronModel:
        return self._model

    @property
    def _can_spike(self) -> bool:
        return self._definition.threshold is not None

    def _check_values(self, key: str, values: Any) -> None:
        if name(key) is self._definition.refractory and np.any(values < 0):
            raise InputError("a refractory period cannot be negative")

    def _operations(self) -> Scheduled:
        yield from super()._operations()
        definition, scope = self._definition, self._scope()
        updates: Updates = {}
        if definition.refractory is not None:
            queue = RefractoryQueue(
                self._columns["lastspike"], self._columns["not_refractory"], scope.clock, self._domain
            )
            if self._has_common_period(period := definition.refractory) and not scope.memory.on_gpu:
                reads = set(scope.columns(period.names).values())
                yield Phase.INTEGRATE_NEURONS, queue.leaving(lambda: scope.evaluate(period), reads)
            else:
                updates = {"not_refractory": self._release(period)}

        if self._substeps == 1 and not self._network._order.tests_apart(self):
            updates = compose(updates, self._integration())
        else:
            if updates:
                yield Phase.INTEGRATE_NEURONS, scope.operation(Work(writes=updates))
            for operation in self._substep_operations(self._integration()):
                yield Phase.INTEGRATE_NEURONS, operation
            updates = {}
        for phase, operation in self._firing(updates):
            operation.part = "" if updates else THRESHOLD
            yield phase, operation

        if "not_refractory" in self._columns and scope.memory.on_gpu:
            yield (
                Phase.SPIKE,
                scope.operation(Work({"lastspike": TIME, "not_refractory": ZERO}), "list", due=self._spikes),
            )
        elif "not_refractory" in self._columns:
            yield Phase.SPIKE, queue.entering(self._spikes)
        if (reset := self._work(definition.blocks["reset"], clamping=False)).targets:
            yield Phase.RESET, scope.operation(reset, "list", due=self._spikes)

    def _has_common_period(self, period: Expr) -> bool:
        steady = period.names <= self._scope().fixed(period.names) and not contains(period, RANDOM)
        return steady and not self._definition.is_condition(period)

    def _release(self, refractory: Expr) -> Expr:
        """Whether a neuron is free in this step."""
        if self._definition.is_condition(refractory):
            return apply("logical_or", FREE, apply("logical_not", refractory))
        waited = apply("timestep", TIME - name("lastspike"), DT)
        return apply("greater_equal", waited, apply("timestep", refractory, DT))

    def _firing(self, updates: Updates, checks: tuple[Expr, ...] = ()) -> Scheduled:
        """Make the updates and test the threshold in one pass over the neurons; then list the spikes."""
        spike = self._definition.threshold
        if spike is None:
            if updates:
                yield Phase.INTEGRATE_NEURONS, self._scope().operation(Work(writes=updates))
            return
        if self._definition.refractory is not None:
            spike = apply("logical_and", spike, FREE)
        work = Work(writes=updates, spike=substitute(spike, updates), checks=checks)
        if self._network._memory.on_gpu:  # each thread appends its own spike
            yield Phase.INTEGRATE_NEURONS, self._scope().operation(work, buffers=self._spikes.as_spikes)
            return
        masks = padded(-(-self._size // 64), np.int64)
        buffers = {"spikes": masks.view(f"u{LANES // 8}"), "count": self._spikes.count}
        yield (
            Phase.INTEGRATE_NEURONS,
            self._scope().operation(work, buffers=buffers.copy),
        )
        yield Phase.SPIKE, self._spikes.collecting(masks, self._domain)

    def _last_spikes(self) -> np.ndarray:
        """The neurons that fired in the step just finished."""
        memory, spikes = self._network._memory, self._spikes
        memory.fetch(spikes.count)
        fired = spikes.items[: spikes.count[(self._network._clock.step - 1) & memory.on_gpu]]
        memory.fetch(fired)
        return np.sort(fired)

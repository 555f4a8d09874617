"""The synapses between two groups of neurons."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.traces import STAMP
from neurosim.compiler.work import Work, side_of, stem, work_of
from neurosim.engine.column import Column, Index
from neurosim.engine.delays import InputRing, ring_arguments
from neurosim.engine.operation import Operation, Phase
from neurosim.engine.pathway import Pathway
from neurosim.engine.runner import interrupts_deferred
from neurosim.engine.schedule import Domain
from neurosim.engine.scope import Scope
from neurosim.engine.wiring import Delays, Wiring
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.binding import bound
from neurosim.language.checking import check_dimension
from neurosim.language.definition import MODULATOR, Block, Definition, side_of_pathway
from neurosim.language.equations import Variable
from neurosim.language.evaluate import drawing_from
from neurosim.language.expression import DT, ZERO, Expr, apply, name, names_in, substitute
from neurosim.language.models import SynapseModel, dimension_of_value
from neurosim.language.parser import text_of
from neurosim.network.arguments import whole_steps
from neurosim.network.capacity import bytes_for_a_synapse
from neurosim.network.component import Component, Scheduled
from neurosim.network.event_driven import EventDriven
from neurosim.network.homes import choose_homes, move_to_synapses
from neurosim.network.inboxes import WAIT, draining
from neurosim.network.modulator import Modulator
from neurosim.network.order import as_part
from neurosim.network.patterns import Connections, Ends, Pattern
from neurosim.network.population import Neurons
from neurosim.network.routines import Normalization
from neurosim.network.sums import ordered_sums
from neurosim.network.sweeps import leading_side, sweep, totals
from neurosim.units.dimension import DIMENSIONLESS

if TYPE_CHECKING:
    from neurosim.network.network import Network

_DELAYS = {"delay": "pre", "dendritic_delay": "post"}
_LOAD_OF_A_SYNAPSE, _LOAD_OF_LEARNING = 0.005, 0.04  # beside that of a neuron, at usual rates
_SIDE_OF_COUNT = {"i": "pre", "j": "post", "N_pre": "pre", "N_post": "post", "N_outgoing": "pre", "N_incoming": "post"}


class Projection(Component):
    """Synapses of one model. `.i`, `.j`, `.w`, `.delay` and all other variables share one order."""

    _KIND = "projection"
    _ROUTINE_PHASE = Phase.SYNAPSE_STATEMENTS

    def __init__(
        self,
        network: Network,
        name: str,
        ends: dict[str, Neurons],
        model: SynapseModel,
        pattern: Pattern,
        target: str | None,
        modulator: Modulator | None,
        values: Mapping[str, Any],
    ) -> None:
        super().__init__(network, name)
        self._ends, self._model, self._modulator = ends, model, modulator
        self._counts: dict[str, Column] = {}
        with concerning(self):
            self._definition = definition = self._bound(pattern, target, values["scale"])
            if definition.summed:
                ordered_sums([*network._projections, self])  # refuses a loop
            with concerning(pattern):
                connections = self._connections(pattern, values)
            for key in definition.flagged("target's unit") if target is None else []:
                if not isinstance(value := values.get(key, 0), str) and dimension_of_value(value):
                    raise InputError(f"{key} takes the unit of the target, so name the variable with target=")
        given = {"pre": connections.i, "post": connections.j}
        neurons = {side: self._in_population(side, given[side]) for side in ends}
        recent = {side: each._owner._recent for side, each in ends.items()}
        pathways = {key: bool(block) for key, block in definition.blocks.items()}
        self._wiring = Wiring(neurons, recent, pathways, network._clock, network._memory.on_gpu)
        self._allocate(definition, len(connections.i))
        first_values = {**model.parameters, **model.initial, **connections.values, **values}
        del connections, given, neurons  # with millions of synapses, every live array counts
        for key, pathway in _DELAYS.items():
            self._columns[key] = Delays(self._wiring, pathway, len(self), network._clock.dt)
        for key, side in definition.homes.items():
            self._columns[key].move(side, len(ends[side]._owner) if side else len(self), 0.0)
        self._lazy = EventDriven(self)

        with concerning(self):
            for block in [*definition.blocks.values(), *(each.block for each in definition.periodic)]:
                self._check_block(block)
        targets = definition.targets
        self._claim([key for key in targets if key in definition.variables])
        self._set_all(first_values)
        self._check_schedule()
        # From here on the neurons are affected, so nothing may fail once the claim has succeeded.
        with concerning(self):
            dependencies = self._lazy.dependencies()
            foreign = [*(key for key in targets if key in definition.foreign), *definition.summed]
            for key in foreign:
                if self._resolve(key)[0] in dependencies:
                    raise InputError(f"{key} cannot change, because event-driven equations depend on it")
            self._claim(foreign)
        for column in dependencies:
            column.lazy_readers.append(self._lazy)
        self._wiring.compact()
        weight = _LOAD_OF_LEARNING if definition.blocks["post"] else _LOAD_OF_A_SYNAPSE
        self.post._owner._domain.add_load(self.post._members, weight * len(self) / max(len(self.post), 1))

    def _bound(self, pattern: Pattern, target: str | None, scale: Any) -> Definition:
        model = self._model
        added = {key: Variable(key, each, flags=frozenset({"constant"})) for key, each in pattern.variables.items()}
        with concerning("scale"):
            scale_dimension = dimension_of_value(scale)
        if scale_dimension and target is None and self._ends["post"]._owner._definition.derivatives:
            raise InputError("scale says what the target receives, so name that variable with target=")
        for key in sorted(model.mentioned):
            neurons = self._ends[side_of(key)]._owner if stem(key) != key else None
            if neurons and stem(key) not in (known := neurons._definition.dimensions):
                with concerning(f"{model} uses {key}, which {neurons} lacks"):
                    raise unknown("variable", stem(key), known)
        if model.is_modulated and self._modulator is None:
            raise InputError(f"{model} reads the modulator, so give one, as in modulator=net.modulator(tau=200*ms)")
        if self._modulator is not None and not model.is_modulated:
            raise InputError(f"{model} does not read `modulator`, so {self._modulator} would have no effect")
        sides = {side: each._owner._definition for side, each in self._ends.items()}
        definition = bound(model, added, sides, target, scale_dimension)
        for pathway, block in definition.blocks.items():
            if block and not (neurons := self._ends[side := side_of_pathway(pathway)]._owner)._can_spike:
                raise InputError(f"the model has on_{side}, but {neurons} has no threshold")
        return definition

    def _connections(self, pattern: Pattern, values: Mapping[str, Any]) -> Connections:
        pre, post = self._ends["pre"], self._ends["post"]
        rng = np.random.default_rng([self._stream, zlib.crc32(b"connections")])

        def evaluate(expression: Expr, i: np.ndarray, j: np.ndarray, **further: np.ndarray) -> np.ndarray:
            shape = np.broadcast_shapes(i.shape, j.shape)
            known = self._definition.dimensions.keys() - {*self._definition.variables, "N", "N_incoming", "N_outgoing"}
            check_dimension(
                expression, DIMENSIONLESS, {key: self._definition.dimensions[key] for key in {*known, *further}}
            )
            index = {"pre": self._in_population("pre", i), "post": self._in_population("post", j)}
            scope = Scope(0, self._resolve, index.get, self._network._clock, self._stream, self._network._memory, {})
            scope = scope.extended({key: Column(len(each), each) for key, each in further.items()})
            return np.broadcast_to(
                scope.evaluate(substitute(expression, self._definition.aliases), drawing_from(rng, shape)), shape
            )

        same = post._local_indices()[pre._in_population()] if pre._owner is post._owner else np.full(len(pre), -1)
        each = bytes_for_a_synapse(self, values)
        connections = pattern.connect(
            Ends(len(pre), len(post), same, rng, evaluate, self._network._room(each), self._network._memory)
        )
        self._network._promise(len(connections.i) * each.later)
        return connections

    def _in_population(self, side: str, local: np.ndarray) -> np.ndarray:
        members = self._ends[side]._members
        if isinstance(members, range):
            return np.add(local, members.start, dtype=np.int32, casting="unsafe") if members.start else local
        return local if members is None else members[local]

    # What users call

    @property
    def model(self) -> SynapseModel:
        return self._model

    @property
    def pre(self) -> Neurons:
        return self._ends["pre"]

    @property
    def post(self) -> Neurons:
        return self._ends["post"]

    @property
    def modulator(self) -> Modulator | None:
        return self._modulator

    def to_matrix(self, variable: str = "w") -> Any:
        """A SciPy sparse array (sources, targets) of SI values. Synapses between one pair are summed."""
        from scipy import sparse

        self._check_known(variable)
        values = np.broadcast_to(self._read(variable), len(self))
        return sparse.csr_array((values, (self.i, self.j)), shape=(len(self.pre), len(self.post)), copy=True)

    def normalize(self, total: Any, mode: str = "multiplicative", every: Any = None) -> None:
        """Make the weights onto each neuron sum to `total`: now, or at an interval while learning.

        `mode` is "multiplicative", which leaves weights that sum to zero alone, or "subtractive".
        Only a model's `bounds` apply afterwards. `total` is one value, or one for each postsynaptic neuron.
        """
        with concerning(f"{self}.normalize"):
            normalization = Normalization(self, total, mode, every)
            if every is not None or self._columns["w"].timing:
                self._claim(["w"])
        self._network._memory.take()
        self._network._replan()
        if every is not None:
            self._routines.append(normalization)
            return
        self._network._recall_loans(self._columns["w"])
        for reader in self._columns["w"].lazy_readers:
            reader.settle()
        self._columns["w"].expand()
        self._columns["w"].version += 1
        with interrupts_deferred():
            self._sort(self._wiring.leading)
        for operation in normalization.operations(frozen=()):
            operation.bind()
            operation(self._network._clock.step)

    # Values

    @property
    def _members(self) -> Index:  # type: ignore[override]
        return self._wiring.positions

    def _scope(self) -> Scope:
        return replace(super()._scope(), of_synapses=True)

    @property
    def _domains(self) -> dict[str, Domain]:
        return {"own": self._domain, **{side: each._owner._domain for side, each in self._ends.items()}}

    def _can_be_narrow(self, variable: Variable, changes: bool) -> bool:
        return not changes and super()._can_be_narrow(variable, changes)

    def _holder(self, key: str) -> tuple[Component, Variable]:
        return super()._holder(key) if stem(key) == key else self._ends[side_of(key)]._owner._holder(stem(key))

    def _user_scope(self) -> Scope:
        return self._scope().select(self._members)

    def _index(self, side: str) -> Index:
        return self._wiring.index(side)

    def _resolve(self, key: str) -> tuple[Column, str | None]:
        if self._modulator is not None and (key == MODULATOR or key.startswith("_modulator ")):
            return self._modulator._columns[key.partition(" ")[2] or "mean"], None
        if key in _SIDE_OF_COUNT:
            if key not in self._counts:
                self._counts[key] = self._count(key)
            return self._counts[key], _SIDE_OF_COUNT[key]
        if stem(key) != key:
            side = side_of(key)
            return self._ends[side]._owner._resolve(stem(key).removeprefix("_"))[0], side
        return (self._lazy.columns[key], "own") if key in self._lazy.columns else super()._resolve(key)

    def _count(self, key: str) -> Column:
        side = _SIDE_OF_COUNT[key]
        neurons, size = self._ends[side], len(self._ends[side]._owner)
        if key in ("N_pre", "N_post"):
            return Column(1, len(neurons))
        return Column(
            size, neurons._local_indices() if key in "ij" else np.bincount(self._wiring.index(side), minlength=size)
        )

    def _up_to_date(self, expression: Expr) -> Expr:
        current = self._lazy.encoding.current()
        if self._modulator is not None:
            theirs = {key: name(f"_modulator {key}") for key in self._modulator._definition.variables}
            current[MODULATOR] = substitute(self._modulator._up_to_date(name("mean")), theirs)
        return substitute(super()._up_to_date(expression), current)

    def _flattened(self, values: np.ndarray, scope: Scope) -> np.ndarray:
        """A matrix (sources, targets) gives each synapse its entry."""
        if values.shape != (len(self.pre), len(self.post)):
            return values
        return values[tuple(scope.evaluate(name(key)).astype(np.intp) for key in "ij")]

    def _check_values(self, key: str, values: Any) -> None:
        if key == "dendritic_delay" and np.any(values > 0):
            self._postsynaptic_inputs()

    def _store(self, key: str, values: Any, index: Index) -> None:
        self._network._memory.take()
        column = self._columns[key]
        if key in _DELAYS:
            values = whole_steps(values, self._network._clock.dt, np.int32)
        stored_singly = column.changes and not column.uniform and key not in ("w", *self._definition.derivatives)
        if (stored_singly or column.home) and index is None and np.ndim(values) == 0:
            # One value for all lets a trace go back to being kept once for each neuron.
            self._lazy.settle()
            column.move(None, self._size, values)
            self._network._replan()
            return
        move_to_synapses(self, key)
        super()._store(key, values, index)

    def _sort(self, leading: str) -> bool:
        """Tells whether any synapse moved. Half of it would corrupt them, so callers defer interrupts."""
        if (order := self._wiring.sort(leading)) is not None:
            for column in [*self._columns.values(), self._lazy.columns[STAMP]]:
                column.permute(order)
        return order is not None

    def _first_value(self, key: str) -> Any:
        if home := self._columns[key].home:  # spares spreading a neuron's trace over all its synapses
            values = np.unique(self._scope().on_side(home).evaluate(self._up_to_date(name(key))))
            if len(values) == 1:
                return values[0]
        return super()._first_value(key)

    def _reset(self) -> None:
        with self._lazy.decoded():
            super()._reset()
        self._wiring.drop_spikes()

    # Work

    def _check_block(self, block: Block) -> None:
        definition = self._definition
        writes = work_of(block, definition.variables | definition.foreign, foreign=definition.foreign).writes
        for key in writes:
            twice = key.endswith("_pre") and f"{stem(key)}_post" in writes and self.pre._owner is self.post._owner
            if twice and (
                self._resolve(key)[0].shared or (self._wiring.index("pre") == self._wiring.index("post")).any()
            ):
                raise InputError(
                    f"{key} and {stem(key)}_post can be one value, and then one change to it would be lost. "
                    "Connect with autapses=False, or only add to them without reading them"
                )

    def _pathway(self, key: str) -> Pathway:
        return self._wiring.pathway(key)

    def _frozen(self) -> set[str]:
        return super()._frozen() | {
            f"{key}_{side}" for side, each in self._ends.items() for key in each._owner._frozen()
        }

    def _encoded(self, work: Work) -> Work:
        return self._lazy.encoding.applied_to(work)

    def _postsynaptic_inputs(self) -> list[str]:
        """The variables that presynaptic spikes add to, which a dendritic delay holds back."""
        blocks = [block for key, block in self._definition.blocks.items() if side_of_pathway(key) == "pre"]
        inputs = [each for block in blocks for each in block if each.target.endswith("_post")]
        for statement in inputs:
            variable = self._definition.foreign[statement.target]
            if statement.op not in ("add", "subtract") or "shared" in variable.flags or variable.type is not float:
                raise InputError(f"it can hold back += and -= to a neuron's own real variables, but not '{statement}'")
        return list(dict.fromkeys(each.target for each in inputs))

    def _spike_works(self) -> dict[str, Work]:
        wait = apply("timestep", name("dendritic_delay"), DT)
        # A pathway whose statements are all frozen stays, because its spikes in flight must move on.
        return {
            key: self._work(block, postponed=self._wiring.rings if side_of_pathway(key) == "pre" else (), wait=wait)
            for key, block in self._definition.blocks.items()
            if block
        }

    def _waits(self, scope: Scope) -> dict[str, np.ndarray]:
        """The steps by which each further pathway follows "pre" or "post"."""
        waits = {}
        for key, wait in self._definition.waits.items():
            with concerning(f"after_{side_of_pathway(key)} {text_of(wait)}"):
                waits[key] = whole_steps(scope.evaluate(wait), scope.clock.dt, np.int32)
        return waits

    def _check_schedule(self) -> None:
        super()._check_schedule()
        with concerning(self):
            self._waits(self._scope())
            self._check_bounds()

    def _check_bounds(self) -> None:
        for key, (low, high) in self._definition.bounds.items():
            if np.any(self._scope().evaluate(high - low) < 0):
                raise InputError(f"the lower bound of {key}, {text_of(low)}, is above the upper, {text_of(high)}")

    def _sweep(self, scope: Scope, work: Work) -> Iterator[Operation]:
        return sweep(self, scope, work)

    def _prepare(self) -> None:
        for key, wait in self._waits(self._scope()).items():
            self._wiring.set_delays(key, np.add(self._wiring.delays[side_of_pathway(key)], wait, dtype=np.int32))
        if longest := int(np.max(self._wiring.delays["post"])):
            for key in self._postsynaptic_inputs():
                ring = self._wiring.rings.setdefault(key, InputRing(len(self.post._owner)))
                ring.reach(longest, self._network._clock.step)
        self._check_bounds()
        self._lazy.encode()
        self._choose_homes()
        works = [Work(writes=self._integration()), Work(increments=self._definition.summed)]
        if self._sort(leading_side(self, works)):
            self._choose_homes()  # sorting lists the spikes in flight by synapse, so they are no longer in step

    def _choose_homes(self) -> None:
        stamped = self._lazy.encoding.stamped
        barred = {"w", *self._definition.restless, *stamped, *names_in(stamped.values())}
        barred |= {statement.target for routine in self._routines for statement in routine.block}
        sweeps = [self._work(self._definition.each_step).writes, self._integration()]
        choose_homes(self, self._spike_works(), sweeps, barred)
        super()._prepare()

    def _sum_operations(self, key: str, cleared: Neurons | None) -> Iterator[Operation]:
        if cleared is not None:
            yield from as_part(key, [cleared._scope().operation(Work(writes={stem(key): ZERO}))])
        yield from as_part(key, self._sweep(self._scope(), Work(increments={key: self._definition.summed[key]})))

    def _operations(self) -> Scheduled:
        yield from super()._operations()
        yield from self._lazy.operations()
        scope, rings = self._scope(), self._wiring.rings
        for operation in [*totals(self), *self._substep_operations(self._integration())]:
            yield Phase.INTEGRATE_SYNAPSES, operation

        for key, work in self._spike_works().items():
            side, pathway, work = side_of_pathway(key), self._pathway(key), self._encoded(work)
            buffers = ring_arguments([rings[each] for each in work.postponed])
            operations, here = list(pathway.late_operations(scope, work, buffers)), scope
            if key == "pre" and self._wiring.sends_ahead:
                work, inboxes = self._network._inboxes.sending(self)
                here = scope.extended({WAIT: Column.wrapping(self._wiring.delays[key])}, "own")
                buffers = ring_arguments(inboxes)
            operations += pathway.operations(here, work, self._ends[side]._owner._spikes, buffers)
            yield from ((Phase.ON_PRE if side == "pre" else Phase.ON_POST, each) for each in as_part(key, operations))
        for key, ring in rings.items():
            yield Phase.ON_PRE, draining(self, key, ring)

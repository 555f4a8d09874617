"""A network, as it stands, rebuilt from Brian2's objects.

Brian2 gets the equations and statements, and does the integrating, the event-driven updates and
the spike queues in its own way. None of our compiler's work carries over.
"""

import itertools
from functools import partial
from typing import Any

import numpy as np

from neurosim.bridge.assembly import Assembly, Band
from neurosim.bridge.brian import AllAtOnce, OneByOne, b2
from neurosim.bridge.methods import fine_steps_for, in_substeps, with_times
from neurosim.bridge.replay import Replay
from neurosim.bridge.sheet import Context, Sheet
from neurosim.bridge.stand_ins import dendrite, history, normalizer, summing
from neurosim.compiler.work import side_of, stem
from neurosim.engine.operation import Phase
from neurosim.errors import InputError, concerning
from neurosim.language.definition import MODULATOR, Block, side_of_pathway
from neurosim.language.expression import Updates
from neurosim.language.expression import name as name_of
from neurosim.language.parser import Statement
from neurosim.network.component import Component
from neurosim.network.counterparts import RateRecorder, RepeatingSource
from neurosim.network.inputs import PoissonDrive, PoissonSource, SpikeSource
from neurosim.network.modulator import Modulator
from neurosim.network.network import Network
from neurosim.network.population import Neurons, Population
from neurosim.network.projection import Projection
from neurosim.network.recorders import StateRecorder
from neurosim.network.routines import Normalization, Routine
from neurosim.network.sums import ordered_sums
from neurosim.units.dimension import DIMENSIONLESS


def to_brian2(net: Network) -> Any:
    """A `brian2.Network` with the state, time and spikes in flight that `net` has now.

    Objects and variables keep their names where Brian2 allows them. Brian2 draws its own random
    numbers. Synapses and spike monitors see whole populations, so their indices do not count from
    the start of a subset. Dendritic delays, `normalize`, `delayed` and sums need Brian2's runtime mode.
    """
    export = Export(net, None)
    export.add_recorders()
    return export.assembly.finish()


class Export:
    """Translates each object of a network. `assembly.finish()` then gives Brian2's network."""

    def __init__(self, net: Network, replay: Replay | None) -> None:
        self._net = net
        net._memory.take()
        self._context = Context(replay)
        self.assembly = Assembly(self._context, net._clock)
        self.sheets: dict[Component, Sheet] = {}
        self.notes: list[str] = []
        self.refreshers: dict[Component, Any] = {}
        for component in net._components:
            with concerning(component):
                if isinstance(component, Population):
                    self._population(component)
                elif isinstance(component, Projection):
                    self._projection(component)
                elif isinstance(component, PoissonDrive):
                    self._drive(component)
        for each in ordered_sums(net._projections):
            with concerning(each.projection):
                self._sum(*each)

    def _band(self, usual: str, owner: Any, phase: Phase, part: str = "") -> Band:
        return self._net._order.place(owner, phase, part) or usual

    # Groups

    def _place_neurons(self, population: Population, group: Any) -> None:
        parts = {
            Phase.INTEGRATE_NEURONS: getattr(group, "state_updater", None),
            Phase.SPIKE: group if isinstance(population, SpikeSource) else group.thresholder.get("spike"),
            Phase.RESET: getattr(group, "resetter", {}).get("spike"),
        }
        for phase, runner in parts.items():
            if runner is not None and (place := self._net._order.place(population, phase)):
                self.assembly.place(runner, place)

    def _method(self, component: Component, derivatives: Updates, method: str) -> Any:
        if method == "exact" and (count := fine_steps_for(derivatives, component._scope())):
            self.notes.append(f"{component}: Brian2 lacks this exact solution, so it used rk4 at dt/{count}")
            return in_substeps("rk4", count)
        return in_substeps(method, component._substeps)

    def _population(self, population: Population) -> None:
        definition = population._definition
        sheet = self.sheets[population] = self.assembly.sheet(population, population._scope(), {})
        common = {"clock": self.assembly.clock(), "name": self.assembly.name(population.name)}
        self.assembly.later(lambda: self._place_neurons(population, sheet.object))
        if isinstance(population, SpikeSource):
            steps, sources = population._timetable.pending()
            if isinstance(population, RepeatingSource) and population._period:
                steps, sources = population._steps, population._sources
                common["period"] = population._period * self._net._clock.dt * b2.second
                passed = np.searchsorted(steps, self._net._clock.step % population._period)
                self.assembly.later(lambda: _skip_spikes(sheet.object, passed))
            times = steps * self._net._clock.dt * b2.second
            self.assembly.make(
                sheet, lambda: b2.SpikeGeneratorGroup(len(population), sources, times, sorted=True, **common)
            )
            return

        derivatives = population._moving(definition.derivatives)
        flags = {key: list(definition.variables[key].flags & {"unless refractory"}) for key in derivatives}
        sheet.declare_variables(flags, derivatives)
        options = {"method": self._method(population, derivatives, definition.method), **common}
        if isinstance(population, PoissonSource) and population._skips_ahead and self._context.replay:
            fired = self._context.share("fired", self._context.replay.spikes(population))
            options["threshold"] = f"{fired}({sheet.element()}) > 0"
        elif definition.threshold is not None:
            options["threshold"] = sheet.text(definition.threshold, as_number=False)
        if (period := definition.refractory) is not None:
            timed = not definition.is_condition(period)
            options["refractory"] = sheet.text(
                period, sheet.dimension("t") if timed else DIMENSIONLESS, as_number=timed
            )
        options["reset"] = self._event_code(sheet, definition.blocks["reset"]) or None
        namespace = self._context.namespace
        self.assembly.make(
            sheet, lambda: b2.NeuronGroup(len(population), sheet.equations, namespace=namespace, **options)
        )
        self._routines(sheet, "modulator statements" if isinstance(population, Modulator) else "neuron statements")

    def _synapses(self, sheet: Sheet, i: Any, j: Any, **options: Any) -> None:
        def make() -> Any:
            ends = sheet.sides["pre"].object, sheet.sides["post"].object
            synapses = b2.Synapses(
                *ends, sheet.equations, clock=self.assembly.clock(), namespace=self._context.namespace, **options
            )
            synapses.connect(i=np.asarray(i, np.int32), j=np.asarray(j, np.int32))
            return synapses

        self.assembly.make(sheet, make)

    def _beside(self, owner: Component, neurons: Any, scope: Any, name: str, borrowed: bool) -> Sheet:
        """An object with one element for each of some neurons: a synapse from each to itself."""
        sheet = self.assembly.sheet(owner, scope, dict.fromkeys(("pre", "post"), self.sheets[neurons._owner]), borrowed)
        self._synapses(sheet, neurons._in_population(), neurons._in_population(), name=name)
        return sheet

    def _drive(self, drive: PoissonDrive) -> None:
        if len(drive):
            sheet = self.sheets[drive] = self._beside(
                drive, drive._cells, drive._scope(), self.assembly.name(drive.name), False
            )
            sheet.declare_variables({}, {})
            code = sheet.code(drive._active(drive._definition.blocks["drive"]))
            self.assembly.regularly(sheet, code, self._band("drive", drive, Phase.DRIVE), runner=AllAtOnce)
            self._routines(sheet, "neuron statements")

    def _event_code(self, sheet: Sheet, block: Block, diverted: dict[str, str] | None = None) -> str:
        for statement in (block := sheet.owner._active(block)):
            if (variable := sheet.definition.variable(statement.target)) and "shared" in variable.flags:
                raise InputError(f"Brian2 cannot change the shared variable {statement.target} at a spike")
        return sheet.code(block, diverted=diverted)

    def _routines(self, sheet: Sheet, usual: str) -> None:
        owner = sheet.owner
        for key, delayed in owner._definition.delayed.items():
            self.assembly.regularly(sheet, sheet.code((Statement(key, None, delayed.source),)), "hold")
            self.assembly.in_python(history(sheet, key), "hold")
        if owner._definition.each_step:
            self._refresh(sheet, "hold", 1)
            self.assembly.regularly(sheet, sheet.code(owner._definition.each_step), "hold")
        for count, routine in enumerate(owner._routines):
            band = self._band(usual, owner, owner._ROUTINE_PHASE, str(count))
            self._refresh(sheet, band, routine.period)
            if isinstance(routine, Normalization):
                if owner.learning:
                    self.assembly.in_python(normalizer(sheet, routine), band, routine.period)
                    self.assembly.regularly(sheet, sheet.code(routine.block[1:]), band, routine.period)
            elif len(group := routine.group):
                host, block = sheet, owner._active(routine.block)
                runner = OneByOne if _overwrites_neurons(owner, block) else None
                if group is not owner:
                    host = self._beside(owner, group, group._scope(), self._context.fresh("subset"), True)
                    runner = AllAtOnce
                interval = self._context.share("interval", routine.period * self._net._clock.dt * b2.second)
                renamed = {"_interval": interval}
                renamed |= self._routine_sums(sheet, routine, renamed, band)
                for part in _shared_first(owner, block):
                    self.assembly.regularly(host, host.code(part, renamed), band, routine.period, runner)

    def _routine_sums(self, sheet: Sheet, routine: Routine, renamed: dict[str, str], band: Band) -> dict[str, str]:
        """Each synapse computes its term, and Python replaces that by the sum for its neuron."""
        names = {}
        for key, (side, term) in routine.sums.items():
            names[key] = sheet.declare(self._context.fresh("sum"), sheet.dimension(key), None)
            code = f"{names[key]} = {sheet.text(term, sheet.dimension(key), renamed, as_number=True)}"
            self.assembly.regularly(sheet, code, band, routine.period)
            self.assembly.in_python(summing(sheet, names[key], side), band, routine.period)
        return names

    # Projections

    def _projection(self, projection: Projection) -> None:
        definition, scope = projection._definition, projection._user_scope()
        sides = {side: self.sheets[neurons._owner] for side, neurons in projection._ends.items()}
        if not len(projection):
            return
        sheet = self.sheets[projection] = self.assembly.sheet(projection, scope, sides)
        clocked, lazy = projection._moving(definition.derivatives), projection._moving(definition.event_driven)
        flags = {key: ["clock-driven"] for key in clocked}
        if projection._modulator is not None:
            self._link_modulator(sheet, self.sheets[projection._modulator])
        if count := fine_steps_for(lazy, scope, always=not lazy.keys().isdisjoint(definition.restless)):
            self._step_by_step(sheet, lazy, count)
        else:
            flags |= {key: ["event-driven"] for key in lazy}
            if lazy:
                sheet.values["lastupdate"] = self._net._clock.t
                self.refreshers[projection] = None
        sheet.declare_variables(flags, clocked | lazy)

        held = {}
        if projection._wiring.rings or np.any(projection._read("dendritic_delay")):
            held = {key: self._context.fresh("sent") for key in projection._postsynaptic_inputs()}
        for key, variable in held.items():  # what a dendritic delay holds back goes to the synapse's own variables
            sheet.declare(variable, sheet.dimension(key), None)
        code = {
            pathway: text
            for pathway, block in definition.blocks.items()
            if (text := self._event_code(sheet, block, held if side_of_pathway(pathway) == "pre" else None))
        }
        options: dict[str, Any] = {
            f"on_{side}": {key: text for key, text in code.items() if side_of_pathway(key) == side} for side in sides
        }
        options["method"] = self._method(projection, clocked, definition.method)
        self._synapses(
            sheet, scope.index("pre"), scope.index("post"), name=self.assembly.name(projection.name), **options
        )
        self.assembly.later(lambda: self._finish_projection(projection, sheet, list(code)))
        for key, variable in held.items():
            self.assembly.in_python(dendrite(sheet, key, variable, self.assembly.clock()), "pre")
        for key, term in definition.totals.items():
            self._refresh(sheet, "totals", 1)
            self.assembly.regularly(sheet, sheet.code((Statement(key, None, term),)), "totals")
            self.assembly.in_python(summing(sheet, sheet.names[key], definition.homes[key]), "totals")
        for keys, band in ((clocked, "synapse integration"), (lazy, "end")):
            self.assembly.regularly(sheet, sheet.code(definition.clipping(keys)), band)
        self._routines(sheet, "synapse statements")

    def _link_modulator(self, sheet: Sheet, modulator: Sheet) -> None:
        called = sheet.names[MODULATOR] = self._context.fresh(MODULATOR)
        self.assembly.later(
            lambda: sheet.object.variables.add_reference(called, modulator.object, modulator.names["mean"], index="0")
        )

    def _finish_projection(self, projection: Projection, sheet: Sheet, pathways: list[str]) -> None:
        synapses, wiring, waits = sheet.object, projection._wiring, projection._waits(sheet.scope)
        if synapses.state_updater is not None:
            band = self._band("synapse integration", projection, Phase.INTEGRATE_SYNAPSES)
            self.assembly.place(synapses.state_updater, band)
        for key in pathways:
            pathway, side = getattr(synapses, key), side_of_pathway(key)
            self.assembly.place(pathway, self._band(side, projection, Phase[f"ON_{side.upper()}"], key))
            delays = projection._read("delay" if side == "pre" else "dendritic_delay")
            pathway.variables["delay"].set_value(delays + waits.get(key, 0) * self._net._clock.dt)
            arrivals, positions = wiring.in_flight(key)
            overwrites = _overwrites_neurons(projection, projection._definition.blocks[key])
            # After a change of delays, two spikes can reach one synapse in the same step.
            if self._context.replay and (overwrites or wiring.pathway(key).stragglers):
                pathway.codeobj_class = OneByOne
            if len(arrivals):
                given = wiring.index("given")
                slots: list[list[int]] = [[] for _ in range(arrivals.max() - self._net._clock.step + 1)]
                for wait, synapse in zip(
                    arrivals - self._net._clock.step, positions if given is None else given[positions], strict=True
                ):
                    slots[wait].append(synapse)
                pathway.queue._restore_from_full_state((0, slots))
        if projection in self.refreshers and self._context.replay:
            # The comparison runs this by hand, so its own schedule only needs to be sparse.
            code, sparse = _refresh_code(synapses), self.assembly.clock(100)
            self.refreshers[projection] = synapses.run_regularly(code, clock=sparse, when="before_start")

    def _refresh(self, sheet: Sheet, band: Band, period: int) -> None:
        """Bring event-driven variables up to date. Brian2 leaves them stale between events."""
        if sheet.owner in self.refreshers:
            name = self._context.fresh("refresh")
            self.assembly.later(
                lambda: sheet.object.run_regularly(
                    _refresh_code(sheet.object),
                    clock=self.assembly.clock(period),
                    name=name,
                    **self.assembly.slot(band),
                )
            )

    def _step_by_step(self, sheet: Sheet, derivatives: Updates, count: int) -> None:
        """Event-driven equations that Brian2 cannot solve, advanced at the end of each step instead."""
        self.notes.append(f"{sheet.owner}: Brian2 lacks this event-driven solution, so it used rk4 at dt/{count}")
        lines = (
            f"d{sheet.names[key]}/dt = {sheet.derivative(each, sheet.dimension(key))} : {sheet.dimension(key)}"
            for key, each in derivatives.items()
        )
        code = with_times(b2.rk4(b2.Equations("\n".join(lines))), f"(dt/{count})")
        self.assembly.regularly(sheet, "\n".join([code] * count), "end")

    def _sum(self, projection: Projection, key: str, cleared: Neurons | None) -> None:
        """Brian2 lets one projection sum into a variable, so each gets its own, and the neurons add them."""
        neurons, dimension = self.sheets[projection._ends[side_of(key)]._owner], projection._definition.dimensions[key]
        total, part = neurons.names[stem(key)], neurons.declare(self._context.fresh("sum"), dimension, None)
        band = self._band("sums", projection, Phase.SUM, key)
        if cleared is not None:
            kept = neurons.constant("kept", cleared._local_indices() < 0)
            self.assembly.regularly(neurons, f"{total} *= {kept}", band)
        if sheet := self.sheets.get(projection):
            summed = f"{part}_{side_of(key)}"
            formula = f"{summed} = {sheet.text(projection._definition.summed[key], dimension, as_number=True)}"
            sheet.declare(summed, dimension, None, ["summed"], formula)
            self.assembly.later(lambda: self.assembly.place(sheet.object.summed_updaters[summed], band))
            self.assembly.regularly(neurons, f"{total} += {part}", band)

    # Recorders

    def add_recorders(self) -> None:
        for recorder in self._net._recorders:
            if (sheet := self.sheets.get(recorder.source._owner)) is None:
                continue
            options: dict[str, Any] = {"source": sheet, "name": self.assembly.name(recorder.name)}
            kind = b2.PopulationRateMonitor if isinstance(recorder, RateRecorder) else b2.SpikeMonitor
            if isinstance(recorder, StateRecorder):
                kind, options["band"] = b2.StateMonitor, self._band("samples", recorder, Phase.SAMPLE)
                members = getattr(recorder.source, "_members", None)
                options["record"] = recorder.indices if members is None else np.array(members)[recorder.indices]
                options["clock"] = self.assembly.clock(recorder._period)
                when = options["band"], recorder._period
                self._refresh(sheet, *when)
                options["variables"] = [self._recordable(sheet, key, *when) for key in recorder.variables]
            self.assembly.later(partial(self._add_monitor, kind, **options))

    def _recordable(self, sheet: Sheet, key: str, band: Band, period: int) -> str:
        """Brian2's monitors cannot follow a synapse's subexpression to its neurons, so that is stored first."""
        formula = sheet.definition.expression(name_of(key))
        if key in sheet.names or formula.names.isdisjoint(sheet.definition.foreign):
            return sheet.declare_subexpression(key)
        dimension = sheet.dimension(key)
        stored = sheet.declare(sheet._usable(key) if stem(key) == key else self._context.fresh("x"), dimension, None)
        self.assembly.regularly(sheet, f"{stored} = {sheet.text(formula, dimension, as_number=True)}", band, period)
        return stored

    def _add_monitor(self, kind: Any, source: Sheet, band: Band | None = None, **options: Any) -> None:
        self.assembly.add(kind(source.object, **options, **(self.assembly.slot(band) if band else {})))


def _skip_spikes(generator: Any, count: Any) -> None:
    """A generator that begins within a period would fire that period's earlier spikes at once."""
    generator.variables["_lastindex"].set_value(count)
    generator._spikes_changed = False


def _overwrites_neurons(owner: Component, block: Block) -> bool:
    """Whether the outcome depends on the order of the synapses."""
    variables = owner._definition.foreign
    return any(key in variables and "shared" not in variables[key].flags for key in owner._work(block).writes)


def _shared_first(owner: Component, block: Block) -> list[Block]:
    """Brian2 writes shared variables only at the head of a block, so cut before each later write."""
    variables: list[Any] = [owner._definition.variable(statement.target) for statement in block]
    if None in variables:  # a temporary must stay in its block
        return [block]
    shared = ["shared" in variable.flags for variable in variables]
    cuts = [k for k in range(1, len(block)) if shared[k] and not shared[k - 1]]
    return [block[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(block)])]


def _refresh_code(synapses: Any) -> str:
    return with_times(b2.exact(synapses.event_driven, synapses.variables), "(t - lastupdate)") + "\nlastupdate = t"

"""`from_brian2`, and what becomes of each piece of Brian2's work."""

import ast
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.draft import Setting
from neurosim.bridge.importing.neurons import NeuronDraft
from neurosim.bridge.importing.ordering import Copy, Task, arrange, with_copies
from neurosim.bridge.importing.runners import (
    Pathway,
    Resetter,
    StateUpdaters,
    Summer,
    Thresholder,
    check_refractory_flags,
    code_of,
    identifiers_behind,
    syntax_of,
    whole,
)
from neurosim.bridge.importing.synapses import SynapseDraft
from neurosim.bridge.importing.values import dimension_from, fixed_values
from neurosim.engine.operation import Phase
from neurosim.errors import InputError
from neurosim.language.expression import name as name_of
from neurosim.language.models import SynapseModel
from neurosim.network.counterparts import BinomialDrive, RateRecorder
from neurosim.network.network import Network
from neurosim.network.patterns import Pairs
from neurosim.network.stability import check_couplings
from neurosim.units.dimension import FREQUENCY, TIME
from neurosim.units.quantity import join

Maker = Callable[[], Iterable[Task]]  # called once the groups are built
_AT_START = ("before_start", "start", "after_start")
_IMPORTED: set[tuple[str, str]] = set()  # the name of each object, and where it was made


def from_brian2(network: Any = None, namespace: Mapping[str, Any] | None = None, **options: Any) -> Network:
    """A network with the models, state, time and order of work that a Brian2 network has now.

    Objects keep their names. Brian2's network is left as it is. Whatever cannot be carried over
    exactly is named in one `InputError`.

    Args:
        network: A `brian2.Network`, or a collection of its objects. By default, those that `brian2.run` would find.
        namespace: The values of names that the groups' own namespaces lack. By default, the caller's variables.
        options: `seed`, `threads`, `precision` and `device`, as for `Network`.
    """
    collected: list[Any] = []
    if network is None or network is b2.magic_network:
        network, collected = b2.magic_network, list(b2.collect(level=1))
    elif isinstance(network, set | frozenset | list | tuple) and all(isinstance(o, b2.BrianObject) for o in network):
        network, collected = b2.magic_network, list(network)
    elif not isinstance(network, b2.Network):
        raise InputError(f"from_brian2: expected a brian2.Network or a collection of its objects, got {network!r:.80}")
    if not isinstance(namespace, Mapping | None):
        raise InputError(f"from_brian2: namespace must map names to values, and {namespace!r:.80} does not")
    for key in sorted(options.keys() - {"seed", "threads", "precision", "device"}):
        raise InputError(f"from_brian2 takes seed, threads, precision and device, but not {key}")
    if not isinstance(b2.get_device(), b2.devices.RuntimeDevice):
        raise InputError("from_brian2: a standalone device has no values before its run; leave out set_device")
    census = Census(network, collected, b2.get_local_namespace(level=1) if namespace is None else namespace)
    if not census.objects:
        raise InputError("from_brian2 found no Brian2 objects")
    net = Import(census, Network(join(census.dt, TIME), **options)).finish()
    _IMPORTED.update((repr(each.name), each._creation_stack) for each in census.objects)
    return net


def _is_not_about_an_import(record: logging.LogRecord) -> bool:
    """Brian2 warns when it deletes an object that it has never run, but these have been put to use."""
    message = record.getMessage()
    return not any(name in message and message.endswith(origin) for name, origin in _IMPORTED)


logging.getLogger("brian2.core.base.unused_brian_object").addFilter(_is_not_about_an_import)


class Import:
    """Goes on after a refusal, with all that does not depend on it, so that one message can name them all."""

    def __init__(self, census: Census, net: Network) -> None:
        self._census, self._net = census, net
        net._clock.counter[0], net._overshoot = net._steps_in(join(census.t, TIME))
        self._drafts: dict[str, Any] = {}
        self._fired: set[str] = set()
        self._makers: list[tuple[Any, Any, Maker]] = []
        for group in sorted(census.objects, key=lambda each: (isinstance(each, b2.Synapses), each.name)):
            with census.refusing(group.name):
                self._add_draft(group)
        for runner in census.runners:
            with census.refusing(runner.name):
                self._add_work(runner)

    def finish(self) -> Network:
        census, tasks, copies = self._census, list[Task](), list[Copy]()
        for name, draft in self._drafts.items():
            if not census.has_refused(name) and all(each.built for each in getattr(draft, "ends", {}).values()):
                with census.refusing(name):
                    draft.build(self._net)
        for name, draft in self._drafts.items():
            with census.refusing(name):
                copies += self._copies(draft)
        for runner, draft, maker in self._makers:
            with census.refusing(runner.name):
                made = () if draft.built is None else maker()
                tasks += [replace(each, at_start=runner.when in _AT_START) for each in made]
        with census.refusing("the network"):
            arrange(self._net, list(with_copies(tasks, copies)))
            check_couplings(self._net._projections)
        census.raise_refusals()
        return self._net

    # Groups

    def _add_draft(self, group: Any) -> None:
        if isinstance(group, b2.SpatialNeuron):
            raise InputError("a SpatialNeuron; build the cell from the models cable_segment and cable_link")
        if isinstance(group, b2.Synapses):
            if isinstance(group.source, b2.Synapses) or isinstance(group.target, b2.Synapses):
                raise InputError("it begins or ends on synapses; here, synapses join neurons")
            ends = {"pre": self._draft_of(group.source), "post": self._draft_of(group.target)}
            self._drafts[group.name] = SynapseDraft(self._census, group, ends)
        elif isinstance(group, b2.NeuronGroup | b2.PoissonGroup | b2.SpikeGeneratorGroup):
            self._drafts[group.name] = NeuronDraft(self._census, group)
            firing = getattr(group, "thresholder", {"spike": group}).values()
            if not all(each.active for each in [*firing, getattr(group, "state_updater", group)]):
                self._census.refuse(group.name, "active=False; leave the group and its synapses out of the network")
        else:
            return
        self._drafts[group.name].translate()

    def _draft_of(self, group: Any) -> Any:
        name = whole(group).name
        if name not in self._drafts:
            known = any(each.name == name for each in self._census.objects)
            raise InputError(f"it needs {name}, which {'cannot be carried over' if known else 'is not in the network'}")
        return self._drafts[name]

    def _copies(self, draft: Any) -> Iterator[Copy]:
        for link in getattr(draft, "links", ()):
            source = self._drafts.get(link.source)
            if not isinstance(source, NeuronDraft):
                raise InputError(f"{link.name} is linked to {link.source}, which is no neuron group of the network")
            if draft.built and source.built:
                pairs, name = Pairs(link.indices, np.arange(len(link.indices))), f"{draft.group.name}.{link.name}"
                projection = self._net.connect(source.built, draft.built, SynapseModel(name="link"), pairs, name=name)
                key = source.spelling(link.variable, Setting(source.group))
                statement = f"{link.name}_post = {key if key == 'i' else f'{key}_pre'}"
                yield Copy(projection, statement, source.built._resolve(key)[0], draft.built._columns[link.name])

    # Work

    def _add_work(self, runner: Any) -> None:
        is_monitor = isinstance(runner, b2.StateMonitor | b2.EventMonitor | b2.PopulationRateMonitor)
        group = runner.source if is_monitor else runner.group
        is_part = any(runner is each for each in getattr(whole(group), "contained_objects", ()))
        if is_part and whole(group).name not in self._drafts and self._census.has_refused(whole(group).name):
            return
        draft, period = self._draft_of(group), self._census.period(runner)
        if isinstance(runner, b2.StateMonitor):
            maker = self._state_monitor(runner, draft, period)
        elif isinstance(runner, StateUpdaters):
            maker = self._integration(draft, period)
        elif code_of(runner) and not isinstance(runner, Pathway | Resetter | b2.PoissonInput):
            maker = self._routine(runner, draft, period)
        elif period != 1 and isinstance(runner, Summer | b2.PoissonInput | b2.PopulationRateMonitor):
            raise InputError(f"it has dt = {runner.clock.dt}, but can only work in every step, of {self._net.dt}")
        elif isinstance(runner, b2.PoissonInput):
            maker = self._poisson_input(runner, draft)
        elif is_monitor:
            maker = self._spike_monitor(runner, draft)
        else:
            maker = self._part_of_a_model(runner, draft)
        if not is_monitor:
            check_refractory_flags(runner)
        self._makers.append((runner, draft, maker))

    def _after_threshold(self, runner: Any, source: Any) -> None:
        name = whole(source).name
        if name not in self._fired and not self._census.has_refused(name):
            raise InputError(f"with when={runner.when!r} it gets the spikes of {name} a step late, or never")

    def _routine(self, runner: Any, draft: Any, period: int) -> Maker:
        code = draft.statements(code_of(runner), Setting(runner.group, "routine", period))
        return lambda: [Task.of_new_routine(_elements(draft, runner.group), period, code)]

    def _integration(self, draft: Any, period: int) -> Maker:
        is_synapse = isinstance(draft, SynapseDraft)
        code = draft.statements(draft.integration.code, Setting(draft.group, "routine", period, bare=True))

        def make() -> Iterator[Task]:
            definition = draft.built._definition
            phase = Phase.INTEGRATE_SYNAPSES if is_synapse else Phase.INTEGRATE_NEURONS
            reads = [*definition.derivatives.values(), definition.refractory]
            yield Task.of(
                draft.built, phase, "", reads, [*definition.derivatives, *["not_refractory"] * (not is_synapse)]
            )
            if code:
                yield Task.of_new_routine(draft.built, period, code)

        return make

    def _part_of_a_model(self, runner: Any, draft: Any) -> Maker:
        """What the draft has translated already, and what now needs only its place."""
        if isinstance(runner, Thresholder | b2.SpikeGeneratorGroup):
            self._fired.add(draft.group.name)
        elif isinstance(runner, Pathway | Resetter):
            self._after_threshold(runner, runner.source if isinstance(runner, Pathway) else runner.group)
        elif not isinstance(runner, Summer) and runner.template != "stateupdate":
            raise InputError(f"a {type(runner).__name__} with the template {runner.template!r} has no counterpart here")

        def make() -> Iterator[Task]:
            owner, definition = draft.built, draft.built._definition
            if isinstance(runner, Pathway):
                key = draft.pathways[runner.name]
                yield Task.of_block(owner, Phase[f"ON_{runner.prepost.upper()}"], key, definition.blocks[key])
            elif isinstance(runner, Summer):
                key = draft.sums[runner.name]
                yield Task.of(owner, Phase.SUM, key, [definition.summed[key]], [key])
            elif isinstance(runner, Resetter):
                yield Task.of_block(owner, Phase.RESET, "", definition.blocks["reset"])
            elif isinstance(runner, Thresholder | b2.SpikeGeneratorGroup):
                yield Task.of(owner, Phase.SPIKE, "", [definition.threshold], ["lastspike", "not_refractory"])

        return make

    def _poisson_input(self, runner: Any, draft: Any) -> Maker:
        group, census = runner.group, self._census
        if not isinstance(draft, NeuronDraft) or runner.target_var in draft.linked:
            raise InputError("its target is not a variable that neurons store")
        if group.dt_[:] != runner._stored_dt:
            raise InputError("dt has changed since it was made, which Brian2 refuses too")
        target = draft.spelling(runner.target_var, Setting(group))
        dimension = dimension_from(group.variables[runner.target_var].dim)
        weight = syntax_of(runner.abstract_code.partition("()*")[2])[0].value
        is_constant = identifiers_behind(group, [ast.unparse(weight)]).isdisjoint(group.variables)
        fixed = fixed_values(census, group, weight) if is_constant else None
        gain = "1" if fixed is not None else f"({draft.expression(ast.unparse(weight), Setting(group))})/({dimension})"
        w, rate = join(1.0 if fixed is None else fixed[0], dimension), join(float(runner.rate), FREQUENCY)

        def make() -> Iterator[Task]:
            net = self._net
            drive = BinomialDrive(net, runner.name, draft.neurons(group), target, int(runner.N), rate, w, gain)
            yield Task.of_block(net._add(drive), Phase.DRIVE, "", drive._definition.blocks["drive"])

        return make

    # Monitors

    def _state_monitor(self, monitor: Any, draft: Any, period: int) -> Maker:
        setting = Setting(monitor.source, period=period)
        names = list(dict.fromkeys(draft.spelling(key, setting) for key in monitor.record_variables))
        indices = (
            None if monitor.record_all and len(monitor.record) == len(monitor.source) else np.array(monitor.record)
        )

        def make() -> Iterator[Task]:
            source = _elements(draft, monitor.source)
            recorder = self._net.record(source, names, period * self._net.dt, indices, name=monitor.name)
            yield Task.of(recorder, Phase.SAMPLE, "", [source._stored(name_of(key)) for key in names])

        return make

    def _spike_monitor(self, monitor: Any, draft: Any) -> Maker:
        if (event := getattr(monitor, "event", "spike")) != "spike":
            raise InputError(f"it records the custom event {event!r}")
        if further := sorted(getattr(monitor, "record_variables", set()) - {"i", "t"}):
            raise InputError(f"it records {', '.join(further)} at each spike; use a StateMonitor for that")
        self._after_threshold(monitor, monitor.source)

        def make() -> Iterable[Task]:
            cells = draft.neurons(monitor.source)
            if isinstance(monitor, b2.EventMonitor):
                recorder: Any = self._net.record_spikes(cells, name=monitor.name)
            else:
                recorder = self._net._add(RateRecorder(monitor.name, cells))
            return [Task(recorder, Phase.LOG_SPIKES, "", frozenset(), frozenset())]

        return make


def _elements(draft: Any, group: Any) -> Any:
    return draft.neurons(group) if isinstance(draft, NeuronDraft) else draft.built

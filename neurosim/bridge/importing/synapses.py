"""Synapses, with their pathways, sums, traces and spikes in flight."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.draft import Draft, Setting
from neurosim.bridge.importing.methods import Integration, Unsupported, integration_of
from neurosim.bridge.importing.neurons import NeuronDraft, linked_indices
from neurosim.bridge.importing.runners import Constant, Pathway, Subexpression, code_of, identifiers_behind, is_clock
from neurosim.bridge.importing.values import compact, stored_values
from neurosim.bridge.methods import with_times
from neurosim.compiler.work import side_of, stem
from neurosim.engine.column import Column
from neurosim.errors import InputError
from neurosim.language.expression import name as name_of
from neurosim.language.linear import solve
from neurosim.language.models import SynapseModel
from neurosim.network.arguments import whole_steps
from neurosim.network.network import Network
from neurosim.network.patterns import Pairs
from neurosim.network.projection import Projection
from neurosim.units.dimension import TIME

_COUNTS = {key: key for key in ("i", "j", "N", "N_pre", "N_post", "N_incoming", "N_outgoing")}
_COUNTS |= {"i_pre": "i", "i_post": "j"}
_ROUNDING = 1e-12  # traces that differ by no more have had the same spikes


class SynapseDraft(Draft):
    _RESERVED: ClassVar[set[str]] = {*SynapseModel._RESERVED, *dir(Projection), "efficacy", "pattern", "self"}

    def __init__(self, census: Census, group: Any, ends: dict[str, NeuronDraft]) -> None:
        super().__init__(census, group)
        self.ends = ends
        self.integration = Integration()
        self.pathways: dict[str, str] = {}  # our key for each of Brian2's, by its name
        self.sums: dict[str, str] = {}  # likewise
        self._events: dict[str, Any] = {"after_pre": {}, "after_post": {}}
        self._groups = {"pre": group.source, "post": group.target}
        self._is_lazy = False

    def translate(self) -> None:
        group = self.group
        with self.census.refusing(group.name):
            self.integration = integration_of(self.census, group)
        self.method = self.integration.method
        traces = {key: group.event_driven[key] for key in getattr(group.event_driven, "diff_eq_names", ())}
        self._is_lazy = bool(traces) and not self._shows_stale_values()
        own = [key for key in [*group.equations, *sorted(traces)] if key in group.variables]
        own += ["lastupdate"] if traces and not self._is_lazy else []
        self.names |= {key: self.fresh(key) for key in own}
        for key in own:
            if key in traces and self._is_lazy:
                self.declare(key, traces[key].expr.code, ["event-driven"])
            elif key in group.equations.diff_eq_names and self.method:
                self.declare(key, group.equations[key].expr.code, ["clock-driven"])
            else:
                self.declare(key)
        for key, updater in group.summed_updaters.items():
            if updater.active:
                total = self.sums[updater.name] = self.spelling(key, Setting(group))
                self.add_line(f"{total} = {self.expression(updater.expression.code)}", group.variables[key], ["summed"])
        self._add_pathways(self._catching_up() if traces and not self._is_lazy else "")

    # Names

    def _temporary(self, wish: str) -> str:
        # Without a suffix, a name of the postsynaptic neuron would stand for its variable.
        return self.fresh(self.ends["post"].fresh(wish))

    def _foreign(self, identifier: str) -> tuple[str, str]:
        return (stem(identifier), side_of(identifier)) if stem(identifier) != identifier else (identifier, "post")

    def _is_linked(self, key: str) -> bool:
        variable, side = self._foreign(key)
        return key in self.linked if key in self.names else variable in self.ends[side].linked

    def _builtin(self, identifier: str, setting: Setting) -> str | None:
        if identifier in _COUNTS:
            return _COUNTS[identifier]
        key, side = self._foreign(identifier)
        if key not in (neurons := self.ends[side]).names:
            return None
        if isinstance(neurons.group.variables[key], Subexpression):
            for each in sorted(identifiers_behind(neurons.group, [key]) - neurons.group.variables.keys()):
                ours, theirs = self.census.resolve(self.group, each), self.census.resolve(neurons.group, each)
                same = ours.value == theirs.value if type(ours) is type(theirs) is Constant else ours is theirs
                if ours is not None and not same:
                    raise InputError(f"{identifier} uses {each}, which means something else in {neurons.group.name}")
        return f"{neurons.names[key]}_{side}"

    def _link(self, key: str, name: str) -> None:
        """The neurons of one side hold the link, if all their synapses have the same."""
        indices, variable = linked_indices(self.census, self.group, key), self.group.variables[key]
        for side in ("post", "pre"):
            neurons, members = self.ends[side], self._members(side)
            of_neurons = np.zeros(len(neurons.group), np.intp)
            of_neurons[members] = indices
            if np.array_equal(of_neurons[members], indices) and not isinstance(neurons.group, b2.SpikeGeneratorGroup):
                neurons.add_link(held := neurons.fresh(f"{self.group.name}_{name}"), variable, of_neurons)
                self.add_line(f"{name} = {held}_{side}", variable)
                return
        raise InputError(f"{key} is linked in a way that neither the sources nor the targets can hold")

    def _members(self, side: str) -> np.ndarray:
        return self.group.variables[f"_synaptic_{side}"].get_value()

    # Event-driven equations

    def _shows_stale_values(self) -> bool:
        """Brian2's traces stand still between events, and ours do not. Could anything tell the difference?"""
        group, census = self.group, self.census
        traces = group.event_driven.diff_eq_names
        for key in identifiers_behind(group, [group.event_driven[key].expr.code for key in traces]) - traces:
            found = census.resolve(group, key)
            if census.changes(found) or is_clock(found) or isinstance(found, b2.TimedArray) or key in self.linked:
                return True
        for runner in census.runners:
            is_monitor = isinstance(runner, b2.StateMonitor)
            if (runner.source if is_monitor else runner.group).name == group.name:
                used = identifiers_behind(group, runner.record_variables if is_monitor else [code_of(runner)])
                if "lastupdate" in used or (used & traces and not isinstance(runner, Pathway)):
                    return True
        ticks = census.dt / float(group.clock.dt_)
        return abs(ticks - round(ticks)) > 1e-9 * ticks  # its time is not that of the events

    def _catching_up(self) -> str:
        """Brian2's own statements that bring the traces from the last event to this one."""
        try:
            return with_times(b2.linear(self.group.event_driven, self.group.variables), "(t - lastupdate)")
        except Unsupported:
            raise InputError("Brian2 itself cannot solve its event-driven equations") from None

    def _bring_traces_up_to_date(self) -> None:
        projection = self.built
        spans = projection._network._clock.t - stored_values(self.group, "lastupdate")
        if not spans.any():
            return
        scope = projection._user_scope().extended({"_span": Column(len(spans), spans)})
        solutions = solve(projection._definition.event_driven, name_of("_span"))
        for key, values in {key: np.array(scope.evaluate(each)) for key, each in solutions.items()}.items():
            projection.set_si(key, self._without_rounding(np.broadcast_to(values, len(spans))))

    def _without_rounding(self, values: np.ndarray) -> np.ndarray:
        """A trace can be kept once for each neuron only if all its synapses agree to the bit."""
        for side, neurons in self.ends.items():
            common, members = np.zeros(len(neurons.group)), self._members(side)
            common[members] = values
            if np.all(np.abs(common[members] - values) <= _ROUNDING * np.abs(values) + 1e-290):
                return common[members]
        return values

    # Pathways

    def _add_pathways(self, catching_up: str) -> None:
        """One pathway of each side can be our `on_pre` or `on_post`. The others follow it after a wait."""
        active = [each for each in self.group._pathways if each.active]
        steps = {each.name: self._delay_in_steps(each) for each in active}
        for side in ("pre", "post"):
            pathways = [each for each in active if each.prepost == side]
            delays = [steps[each.name] for each in pathways] if side == "pre" else [np.zeros(1)]
            first = next((p.name for p in pathways if all(np.all(steps[p.name] <= each) for each in delays)), None)
            least = 0 if first is None else steps[first]
            if side == "pre":
                self.values["delay"] = compact(np.asarray(least * self.census.dt), TIME)
            for pathway in pathways:
                code = self._pathway_code(pathway, catching_up)
                if pathway.name == first:
                    self._events[f"on_{side}"], self.pathways[pathway.name] = code, side
                else:
                    waits = (steps[pathway.name] - least) * self.census.dt
                    count = sum(len(self._events[f"after_{each}"]) for each in ("pre", "post"))
                    self._events[f"after_{side}"][self.add_constant(f"{pathway.objname}_wait", waits, TIME)] = code
                    self.pathways[pathway.name] = f"{side}{2 + count}"

    def _delay_in_steps(self, pathway: Any) -> np.ndarray:
        """Brian2 rounds it to the clock of the neurons that fire."""
        return whole_steps(pathway.variables["delay"].get_value(), float(pathway.clock.dt_)) * self.census.period(
            pathway
        )

    def _pathway_code(self, pathway: Any, catching_up: str) -> str:
        if pathway.event != "spike":
            self.refuse(f"the pathway {pathway.objname} listens to the custom event {pathway.event!r}")
        spellings = {}
        if "delay" in identifiers_behind(self.group, [code_of(pathway)]):  # ours is rounded to steps
            given = pathway.variables["delay"].get_value()
            spellings["delay"] = self.add_constant(f"{pathway.objname}_delay", given, TIME)
        setting = Setting(self.group, period=self.census.period(pathway))
        parts = [
            self.statements(catching_up, replace(setting, bare=True)),
            self.statements(code_of(pathway), replace(setting, spellings=spellings)),
            self.statements("lastupdate = t" if catching_up else "", setting),
        ]
        return "\n".join(filter(None, parts))

    def build(self, net: Network) -> None:
        options = {"parameters": self.parameters, "method": self.method, "name": self.group.name, **self._events}
        model = SynapseModel("\n".join(self.lines), **options)
        pre, post = (self.ends[side].neurons(group) for side, group in self._groups.items())
        i, j = (self._members(side) - int(getattr(group, "start", 0)) for side, group in self._groups.items())
        self.built = net.connect(pre, post, model, Pairs(i, j), name=self.group.name, **self.values)
        if self._is_lazy:
            self._bring_traces_up_to_date()
        for pathway in self.group._pathways:
            if key := self.pathways.get(pathway.name):
                waits, synapses = _in_flight(pathway)
                if len(waits) and getattr(pathway.clock, "_old_dt", None) not in (None, float(pathway.clock.dt_)):
                    raise InputError("dt has changed while spikes are in flight")
                period = self.census.period(pathway)
                self.built._wiring.expect(key, (-(-net._clock.step // period) + waits) * period, synapses)


def _in_flight(pathway: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each arrival to come, the steps until then and the synapse. Those of one step are in their order."""
    state = pathway.queue._full_state()
    if len(state) == 3:  # from the queue in plain Python, which Brian2 has where its compiled one is missing
        return state[1][:, 0], state[1][:, 1]
    now, ring = state
    slots = ring[now:] + ring[:now]
    synapses: Iterator[int] = itertools.chain.from_iterable(slots)
    return np.repeat(np.arange(len(slots)), np.fromiter(map(len, slots), np.intp)), np.fromiter(synapses, np.intp)

"""Neuron groups, Poisson groups and spike generators."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.importing.census import Census
from neurosim.bridge.importing.draft import Draft, Setting
from neurosim.bridge.importing.methods import Integration, integration_of
from neurosim.bridge.importing.runners import whole
from neurosim.bridge.importing.values import compact, dimension_from, stored_values
from neurosim.engine.spikes import Timetable
from neurosim.errors import InputError
from neurosim.language.functions import timestep
from neurosim.language.models import NeuronModel
from neurosim.network.counterparts import RepeatingSource
from neurosim.network.network import Network
from neurosim.network.population import Neurons, Population
from neurosim.units.dimension import DIMENSIONLESS, TIME
from neurosim.units.quantity import join

_REFRACTORY = ("lastspike", "not_refractory")
_FIXED_CONDITIONS = {"True": "dt > 0*second", "False": "dt < 0*second"}  # we would read them as bare numbers
_LONGEST_PERIOD = 2**31 - 1  # steps; Brian2 takes a longer one for none


class Link(NamedTuple):
    """Neuron k's variable `name` shows Brian2's `variable` of the neuron `indices[k]` in the group `source`."""

    name: str
    source: str
    variable: str
    indices: np.ndarray


class NeuronDraft(Draft):
    _RESERVED: ClassVar[set[str]] = {*NeuronModel._RESERVED, *dir(RepeatingSource), "refractory", "self"}

    def __init__(self, census: Census, group: Any) -> None:
        super().__init__(census, group)
        self.links: list[Link] = []
        self.firing: dict[str, Any] = {}
        self.integration = Integration()
        self._index: str | None = None

    def translate(self) -> None:
        group = self.group
        for event in sorted(group.events.keys() - {"spike"}):
            self.refuse(f"the custom event {event!r}; a neuron has only the event 'spike' here")
        if isinstance(group, b2.PoissonGroup):
            self.names["rates"] = self.fresh("rate")
            self.declare("rates")
        elif isinstance(group, b2.NeuronGroup):
            with self.census.refusing(group.name):
                self.integration = integration_of(self.census, group)
            self.method = self.integration.method
            self._equations()
        if group.events.get("spike") is not None:
            self._add_firing()
        elif getattr(group, "_refractory", False) is not False:
            self.firing = {"threshold": "False", "refractory": join(0.0, TIME)}

    def _add_firing(self) -> None:
        """A group on a slower clock fires, and ends its refractory time, only in that clock's steps."""
        group, period = self.group, self.census.period(self.group)
        setting, is_due = Setting(group, period=period), f"timestep(t, dt) % {period} == 0"
        threshold = self.expression(group.events["spike"], setting)
        self.firing["threshold"] = threshold if period == 1 else f"({threshold}) and {is_due}"
        if (resetter := getattr(group, "resetter", {}).get("spike")) and resetter.active:
            self.firing["reset"] = self.statements(group.event_codes["spike"], setting)
        if (refractory := group._refractory) is False:
            return
        if b2.prefs.legacy.refractory_timing:
            raise InputError("the preference legacy.refractory_timing has no counterpart here")
        if period == 1 and isinstance(refractory, str):
            text = self.expression(refractory)
            self.firing["refractory"] = _FIXED_CONDITIONS.get(text, text)
        elif period == 1:
            self.firing["refractory"] = join(float(refractory), TIME)
        elif isinstance(refractory, str):
            raise InputError(f"with a dt of its own, {group.clock.dt}, its refractory period cannot be an expression")
        else:
            dt = float(group.clock.dt_)
            self.firing["refractory"] = join(max(timestep(float(refractory), dt), 1) * dt, TIME)

    def _equations(self) -> None:
        group, is_refractory = self.group, self.group._refractory is not False
        equations = {key: each for key, each in group.user_equations.items() if key in group.variables}
        self.names |= {key: self.fresh(key) for key in equations}
        self.names |= {key: key for key in _REFRACTORY if is_refractory}
        for key, equation in equations.items():
            flags = ["unless refractory"] if is_refractory and "unless refractory" in equation.flags else []
            if key in group.equations.diff_eq_names and self.method:
                self.declare(key, equation.expr.code, flags)
            else:  # only a differential equation can carry the flag that guards a variable
                self.declare(key, "0" if flags else None, flags)

    def _builtin(self, identifier: str, setting: Setting) -> str | None:
        if identifier not in ("i", "N"):
            return None
        if setting.role != "subexpression" or not self._has_work_on_a_subgroup():
            return identifier
        # Read through a subgroup, Brian2's subexpressions still count within the whole group.
        if identifier == "i" and self._index is None:
            self._index = self.add_constant("index", np.arange(len(self.group)), DIMENSIONLESS)
        return self._index if identifier == "i" else str(len(self.group))

    def _has_work_on_a_subgroup(self) -> bool:
        groups = (each.source if isinstance(each, b2.StateMonitor) else each.group for each in self.census.runners)
        return any(isinstance(each, b2.Subgroup) and whole(each).name == self.group.name for each in groups)

    def _link(self, key: str, name: str) -> None:
        self.add_link(name, self.group.variables[key], linked_indices(self.census, self.group, key))

    def add_link(self, name: str, variable: Any, indices: np.ndarray) -> None:
        self.add_line(name, variable)
        self.values[name] = compact(variable.get_value()[indices], dimension_from(variable.dim))
        self.links.append(Link(name, variable.owner.name, variable.name, indices))

    def build(self, net: Network) -> None:
        group, size = self.group, len(self.group)
        if isinstance(group, b2.SpikeGeneratorGroup):
            self.built = self._spike_source(net)
        elif isinstance(group, b2.PoissonGroup) and self._has_plain_rates():
            self.built = net.poisson(size, self.values["rate"], name=group.name)
        else:
            options = {"parameters": self.parameters, "method": self.method, "name": group.name, **self.firing}
            self.built = net.neurons(
                size, NeuronModel("\n".join(self.lines), **options), name=group.name, **self.values
            )
            for key in _REFRACTORY if "refractory" in self.firing else ():
                self.built._columns[key].write(np.maximum(stored_values(group, key), -1e12))

    def _has_plain_rates(self) -> bool:
        if self.parameters or self.values.keys() != {"rate"} or self.census.changes(self.group.variables["rates"]):
            return False
        chances = np.asarray(self.values["rate"]) * self.census.dt
        return self.census.period(self.group) == 1 and bool(np.all((chances >= 0) & (chances <= 1)))

    def _spike_source(self, net: Network) -> Population:
        group, dt, now = self.group, self.census.dt, net._clock.step
        if self.lines or self.parameters:
            raise InputError("a spike source has no variables here")
        sources, times = (group.variables[key].get_value() for key in ("neuron_index", "spike_time"))
        steps = timestep(times, float(group.clock.dt_)).astype(np.int64) * self.census.period(group)
        if not 0 < (period := float(group.variables["period"].get_value()[0])) / dt <= _LONGEST_PERIOD:
            sources, steps = sources[steps >= now], steps[steps >= now]
            source = net.spike_source(len(group), sources, join(steps * dt, TIME), name=group.name)
            # Brian2 keeps the spikes of a step in the order of their times.
            source._timetable = Timetable(steps, sources)
            return source
        if not (cycle := self.census.steps_in(period)):
            raise InputError("its period is not a whole number of steps")
        if group._spikes_changed and now > cycle and steps.min(initial=cycle) < now % cycle <= steps.max(initial=0):
            raise InputError("it would begin within a period, and Brian2 then fires the spikes before that all at once")
        repeating = RepeatingSource(net, group.name, len(group))
        repeating._repeat(steps, sources, cycle)
        return net._add(repeating)

    def neurons(self, group: Any) -> Neurons:
        """Our counterpart of the group, or of one of its subgroups."""
        return self.built[int(group.start) : int(group.stop)] if isinstance(group, b2.Subgroup) else self.built


def linked_indices(census: Census, group: Any, key: str) -> np.ndarray:
    """For each element, the one in another group whose value its linked variable shows."""
    index = group.variables.indices[key]
    if index in ("0", "_idx"):
        return np.arange(len(group)) * (index == "_idx")
    if census.changes(group.variables[index]):
        raise InputError(f"{key} is linked through the index {index}, which changes during a run")
    return np.array(group.variables[index].get_value(), np.intp)

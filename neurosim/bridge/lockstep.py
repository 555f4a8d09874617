"""Both simulators, advanced one step at a time and compared after each."""

import importlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurosim.bridge.brian import b2
from neurosim.bridge.export import Export
from neurosim.bridge.replay import Replay
from neurosim.bridge.sheet import Sheet
from neurosim.errors import NeurosimError
from neurosim.language.evaluate import evaluate
from neurosim.language.expression import contains, name
from neurosim.language.functions import RANDOM
from neurosim.network.component import Component
from neurosim.network.network import Network
from neurosim.network.population import Population
from neurosim.progress import Progress

TOLERANCES = {"float64": 1e-9, "float32": 1e-4}  # of a variable's largest magnitude
_SYNAPSES_PER_STEP = 4000  # larger projections are compared less often, down to every hundredth step


@dataclass
class Series:
    """How one variable compared, at each step at which it was looked at."""

    owner: Component
    variable: str
    # Step, largest difference, its element, our and their value there, largest magnitudes, means.
    rows: list[tuple[float, ...]] = field(default_factory=list)

    def add(self, step: int, ours: np.ndarray, theirs: np.ndarray) -> None:
        gaps = np.abs(ours - theirs)
        worst = int(gaps.argmax())
        extremes = np.abs(ours).max(), np.abs(theirs).max()
        self.rows.append((step, gaps[worst], worst, ours[worst], theirs[worst], *extremes, ours.mean(), theirs.mean()))


@dataclass
class Trains:
    """One population's spikes in both simulators, as lists of (step, neurons)."""

    owner: Population
    ours: list[tuple[int, np.ndarray]] = field(default_factory=list)
    theirs: list[tuple[int, np.ndarray]] = field(default_factory=list)


@dataclass(frozen=True)
class Mismatch:
    """The first spike that only one simulator has."""

    step: int
    owner: Population
    neuron: int
    is_ours: bool
    on_the_edge: bool  # within the tolerance, the neuron stood right at its threshold


class Lockstep:
    """Runs `net`, which it uses up, beside its export."""

    def __init__(self, net: Network, steps: int) -> None:
        self.first_step, self.last_step = net._clock.step, net._clock.step + steps
        self.series: list[Series] = []
        self.trains: list[Trains] = []
        self.mismatch: Mismatch | None = None
        self.notes: list[str] = []
        self.tolerance = TOLERANCES[net.precision]
        self._net = net
        net._advance(0)  # settles how values are stored
        self._replay = Replay()
        self._watched: list[tuple[Sheet, int, list[tuple[Series, Any]]]] = []
        self._finished = False

    def run(self) -> None:
        with _brian_on_numpy(), Progress("comparing with Brian2", self.last_step - self.first_step) as self._progress:
            self._export = export = Export(self._net, self._replay)
            self.notes = export.notes
            network, clock = export.assembly.finish(), export.assembly.clock()
            for owner, sheet in export.sheets.items():
                self._watch(owner, sheet)
            network.add(b2.NetworkOperation(self._begin_step, clock=clock, when="before_start", order=-(10**9)))
            network.add(b2.NetworkOperation(self._compare_spikes, clock=clock, when="after_thresholds"))
            # One step more than ours, at whose start the final states are compared.
            # Brian2 takes times within this part of a clock's period as equal; it must stay below one step.
            b2.Clock.epsilon_dt = min(b2.Clock.epsilon_dt, 0.1 / export.assembly.longest_period)
            network.run((self.last_step - self.first_step + 1) * clock.dt, namespace={})
        if b2.Network._globally_stopped:
            raise KeyboardInterrupt  # Brian2 answers Ctrl-C by ending its run quietly
        if not self._finished:
            raise NeurosimError("Brian2 ended its run early")

    def _watch(self, owner: Component, sheet: Sheet) -> None:
        pairs = [
            (Series(owner, key), owner._up_to_date(name(key)))
            for key, variable in owner._definition.variables.items()
            if owner._columns[key].changes and variable.kind != "subexpression" and "automatic" not in variable.flags
        ]
        self.series += [series for series, _ in pairs]
        stride = 1 if isinstance(owner, Population) else min(-(-len(owner) // _SYNAPSES_PER_STEP), 100)
        self._watched.append((sheet, stride, pairs))
        if isinstance(owner, Population) and owner._can_spike:
            self.trains.append(Trains(owner))

    def _begin_step(self) -> None:
        step = self._replay.step = self._net._clock.step
        self._finished = step == self.last_step
        for sheet, stride, pairs in self._watched:
            if pairs and ((step - self.first_step) % stride == 0 or self._finished):
                if refresher := self._export.refreshers.get(sheet.owner):
                    refresher.run()
                for series, expression in pairs:
                    theirs = np.atleast_1d(sheet.array(series.variable))
                    series.add(step, np.broadcast_to(sheet.scope.evaluate(expression), theirs.shape), theirs)
        if not self._finished:
            self._net._advance(1)
            self._progress(step - self.first_step)

    def _compare_spikes(self) -> None:
        for trains in [] if self._finished else self.trains:
            sheet, step = self._export.sheets[trains.owner], self._replay.step
            ours, theirs = trains.owner._last_spikes(), np.sort(sheet.object.spikes)
            for spikes, neurons in ((trains.ours, ours), (trains.theirs, theirs)):
                if len(neurons):
                    spikes.append((step, neurons))
            if self.mismatch is None and not np.array_equal(ours, theirs):
                differing = np.setxor1d(ours, theirs)
                on_the_edge = self._at_threshold(sheet)[differing]
                neuron = differing[on_the_edge.argmin()]
                self.mismatch = Mismatch(step, trains.owner, int(neuron), neuron in ours, bool(on_the_edge.all()))

    def _at_threshold(self, sheet: Sheet) -> np.ndarray:
        """For each neuron, whether an error within the tolerance would reverse Brian2's decision."""
        threshold, undecided = sheet.definition.threshold, np.zeros(sheet.scope.size, bool)
        if threshold is None or contains(threshold, RANDOM):
            return undecided
        values = {
            key: np.asarray(sheet.object.state(sheet.names.get(key, key), use_units=False)[:], float)
            for key in threshold.names
        }
        decision = evaluate(threshold, values.__getitem__)
        for series in self.series:
            if series.owner is sheet.owner and (key := series.variable) in values:
                margin = self.tolerance * max(row[6] for row in series.rows)
                for nudged in (values[key] - margin, values[key] + margin):
                    undecided |= evaluate(threshold, (values | {key: nudged}).__getitem__) != decision
        return undecided


@contextmanager
def _brian_on_numpy() -> Iterator[None]:
    """Brian2 without a C++ compiler and without its chatter; the user's settings come back after."""
    device: Any = importlib.import_module("brian2.devices.device")  # a plain import finds a proxy of that name
    before = b2.prefs.codegen.target, device.active_device, b2.Clock.epsilon_dt, logging.root.manager.disable
    b2.prefs.codegen.target, device.active_device = "numpy", device.all_devices["runtime"]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        b2.prefs.codegen.target, device.active_device, b2.Clock.epsilon_dt = before[:3]
        logging.disable(before[3])

"""The network: it owns everything, and runs it."""

import copy
import functools
import importlib
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from neurosim.display import Displayed
from neurosim.engine.column import Column, Loans
from neurosim.engine.memory import Memory
from neurosim.engine.operation import NEVER
from neurosim.engine.pace import Pace
from neurosim.engine.program import Clock
from neurosim.engine.runner import CpuRunner, Runner, interrupts_deferred
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.library import as_model
from neurosim.language.models import Model, NeuronModel, SynapseModel
from neurosim.network import planning
from neurosim.network.arguments import MAX_STEP, STEP_TOLERANCE, drawn_seed, whole_number
from neurosim.network.capacity import Cost, check_room, check_synapses
from neurosim.network.component import Component
from neurosim.network.counterparts import RateRecorder
from neurosim.network.given import Spikes
from neurosim.network.group import Group
from neurosim.network.hardware import chosen_hardware
from neurosim.network.inboxes import Inboxes
from neurosim.network.inputs import PoissonDrive, PoissonSource, SpikeSource
from neurosim.network.journal import journal
from neurosim.network.modulator import Modulator
from neurosim.network.order import Order
from neurosim.network.patterns import AllToAll, Pattern
from neurosim.network.population import Neurons, Population
from neurosim.network.profile import Ledger, Profile
from neurosim.network.projection import Projection
from neurosim.network.recorders import Folder, Recorder, SpikeRecorder, StateRecorder
from neurosim.network.witness import note_hardware, note_model
from neurosim.progress import Progress
from neurosim.units import ms
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join, scalar_in_si

T = TypeVar("T", bound=Component | SpikeRecorder | StateRecorder | RateRecorder)
File = str | os.PathLike[str]
ModelName = File
Rules = Model | ModelName | Sequence[Model | ModelName]
_KINDS: dict[type, str] = {
    Neurons: "a population or a subset",
    Group: "a population, a subset or a projection",
    Modulator: "what net.modulator() gives",
}


class Network(Displayed):
    """Neurons, synapses, inputs and recorders, on one clock and one seed.

    Args:
        dt: The time step, fixed for the network's life.
        seed: Decides all that is random. Without it, one is drawn, and shown as `net.seed`.
        threads: By default, as many of the process's cores as are found to help. No result depends on it.
        precision: "float64" by default. "float32" stores neurons' variables and fixed weights in 32 bits.
        device: "cpu" by default, or "cuda" for an NVIDIA GPU.
    """

    def __init__(
        self,
        dt: Any = 0.1 * ms,
        seed: int | None = None,
        threads: int | None = None,
        precision: str | None = None,
        device: str | None = None,
    ) -> None:
        with concerning("Network, dt"):
            self._clock = Clock(scalar_in_si(dt, TIME))
            if self._clock.dt <= 0:
                raise InputError("it must be positive")
        with concerning("Network"):
            self._seed = drawn_seed(seed)
            threads, self._precision, self._device = hardware = chosen_hardware(threads, precision, device)
        note_hardware(hardware)
        self._pace = Pace(threads)
        self._memory = self._new_memory()
        self._inboxes, self._ledger, self._order = Inboxes(), Ledger(), Order()
        self._promised = 0.0  # bytes that the first run will allocate
        self._components: list[Component] = []
        self._recorders: list[SpikeRecorder | StateRecorder] = []
        self._learning = True
        self._overshoot = 0.0  # the part of a step by which rounding up has put the clock ahead
        self._runner: Runner | None = None
        self._remembered = False
        self._loans = Loans()
        self._plan_rests_on: set[Column] = set()
        self._plan_ends = NEVER

    @property
    def dt(self) -> Any:
        return join(self._clock.dt, TIME)

    @property
    def t(self) -> Any:
        """The time of the next step."""
        return join(self._clock.t, TIME)

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def threads(self) -> int:
        """The number that was asked for, or else the best that has been found so far."""
        return self._pace.threads

    @property
    def precision(self) -> str:
        return self._precision

    @property
    def device(self) -> str:
        return self._device

    @property
    def learning(self) -> bool:
        """Set it to False to freeze all `(learned)` variables. Each object also has its own switch."""
        return self._learning

    @learning.setter
    def learning(self, value: bool) -> None:
        self._learning = self._switched(value, self._learning)

    def __getitem__(self, name: str) -> Any:
        objects = self._by_name()
        if name not in objects:
            raise unknown("object", name, objects)
        return objects[name]

    def __delitem__(self, name: str) -> None:
        """End a recording. Its recorder keeps what it has."""
        if not isinstance(recorder := self[name], Recorder):
            raise InputError(f"{recorder} cannot be removed; only a recorder can")
        self._recorders.remove(recorder)  # type: ignore[arg-type]
        recorder._clock = copy.deepcopy(self._clock)
        self._replan()

    def __contains__(self, name: str) -> bool:
        return name in self._by_name()

    def __setattr__(self, key: str, value: Any) -> None:
        if not key.startswith("_") and key != "learning":
            raise InputError(f"Network: {key} cannot be set; only 'learning' can")
        super().__setattr__(key, value)

    def __repr__(self) -> str:
        return (
            f"Network(dt={self.dt}, seed={self.seed}) at t = {self.t}, with {', '.join(self._by_name()) or 'nothing'}"
        )

    def __getstate__(self) -> dict[str, Any]:
        self._memory.take()
        return vars(self) | {"_runner": None, "_memory": None, "_ledger": Ledger()}  # addresses mean nothing in a copy

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._memory = self._new_memory()

    def _new_memory(self) -> Memory:
        if self._device == "cpu":
            return Memory()
        from neurosim.engine.gpu.mirror import Mirror

        return Mirror()

    # Building

    def neurons(self, size: int, model: Model | ModelName, /, *, name: str | None = None, **values: Any) -> Population:
        """Add a population. `model` is a `NeuronModel`, a library name, or a .toml file.

        A value is a scalar, an array, an expression, a distribution or, for a parameter, a `Signal`.
        """
        name, cell = self._new_name(name, "neurons"), as_model(model, NeuronModel)
        note_model(cell)
        return self._add(Population(self, name, size, cell, values))

    def poisson(self, size: int, rate: Any, *, name: str | None = None) -> PoissonSource:
        """Add sources of Poisson spikes."""
        return self._add(PoissonSource(self, self._new_name(name, "poisson"), size, rate))

    def spike_source(self, size: int | Spikes, i: Any = (), t: Any = (), *, name: str | None = None) -> SpikeSource:
        """Add sources that fire at given times: source `i[k]` at `t[k]`, or as `ns.data.read_spikes` says."""
        return self._add(SpikeSource(self, self._new_name(name, "spike_source"), size, i, t))

    def poisson_drive(self, cells: Neurons, target: str, rate: Any, w: Any, *, name: str | None = None) -> PoissonDrive:
        """Add background input: each step adds `w` times a Poisson count of mean `rate*dt` to `target`."""
        name = self._new_name(name, "poisson_drive")
        return self._add(PoissonDrive(self, name, self._mine(cells, Neurons, "cells"), target, rate, w))

    def modulator(self, tau: Any = None, *, name: str | None = None) -> Modulator:
        """Add a signal that rules read as `modulator`. Its `level` decays with `tau`; without one, it holds."""
        return self._add(Modulator(self, self._new_name(name, "modulator"), tau))

    def connect(
        self,
        pre: Neurons,
        post: Neurons,
        model: Rules = "static",
        pattern: Pattern | None = None,
        *,
        target: str | None = None,
        scale: Any = 1,
        delay: Any = 0 * ms,
        dendritic_delay: Any = 0 * ms,
        modulator: Modulator | None = None,
        name: str | None = None,
        **values: Any,
    ) -> Projection:
        """Add synapses; by default, from all to all.

        Args:
            model: A `SynapseModel`, a library name or a .toml file; or a list of rules that share `w`.
            target: The postsynaptic variable to which the model's `target += x` adds `scale * x`.
            delay: From a presynaptic spike to the synapse.
            dendritic_delay: From the synapse to the soma, and from a postsynaptic spike back.
            modulator: What the rule reads as `modulator`.
        """
        ends = {"pre": self._mine(pre, Neurons, "pre"), "post": self._mine(post, Neurons, "post")}
        pattern = AllToAll() if pattern is None else pattern
        if not isinstance(pattern, Pattern):
            raise InputError(f"pattern must be a pattern such as ns.Probability(0.1), not {pattern!r:.80}")
        if not isinstance(target, str | None):
            raise InputError(f"target must be the name of a variable, not {target!r:.80}")
        values = {"scale": scale, "delay": delay, "dendritic_delay": dendritic_delay, **values}
        if modulator is not None:
            self._mine(modulator, Modulator, "modulator")
        name, rule = self._new_name(name, "synapses"), as_model(model, SynapseModel)
        if "p" in values and "p" not in rule.variables:
            raise InputError("for random connections, give pattern=ns.Probability(p)")
        note_model(rule)
        return self._add(Projection(self, name, ends, rule, pattern, target, modulator, values))

    def record_spikes(self, cells: Neurons, *, to: Folder = None, name: str | None = None) -> SpikeRecorder:
        """Record every spike of a population or subset; with `to`, in that new folder instead of in memory."""
        return self._add(SpikeRecorder(self._new_name(name, "spikes"), self._mine(cells, Neurons, "cells"), to))

    def record(
        self,
        obj: Group,
        variables: str | Sequence[str],
        every: Any = None,
        indices: Any = None,
        *,
        to: Folder = None,
        name: str | None = None,
    ) -> StateRecorder:
        """Record one or more variables: in every step, or at each multiple of `every`. `to` is as for spikes."""
        name = self._new_name(name, "recording")
        return self._add(StateRecorder(name, self._mine(obj, Group, "obj"), variables, every, indices, to))

    # Running

    def run(self, duration: Any, *, checkpoint: File | None = None, checkpoint_every: Any = None) -> None:
        """Advance by `duration`, rounded up to whole steps. After Ctrl-C, the next run carries on.

        Args:
            checkpoint: A file to save the network to: at an interval, after Ctrl-C, and at the end.
            checkpoint_every: The interval, in model time. By default, it is a minute of wall time.
        """
        with concerning("run"):
            steps, overshoot = self._steps_in(duration)
        if checkpoint is None and checkpoint_every is None and journal.get() is None:
            self._run(steps, overshoot)
        else:
            _io("checkpoints").run(self, steps, overshoot, checkpoint, checkpoint_every)

    def save(self, path: File) -> None:
        """Write all of the network to an HDF5 file, for `ns.load`. A file that is there is replaced only at the end."""
        _io("saving").save(self, path)

    def step(self, n: int = 1) -> None:
        """Advance by `n` steps: `run` without units, for a closed loop."""
        self._advance(whole_number(n, "step: n", most=MAX_STEP - 1 - self._clock.step))

    def reset(self) -> None:
        """Start a new trial: restore the values with which each object first ran, and drop spikes in flight.

        Parameters and learned variables stay. Time, random streams and recordings go on.
        """
        self._memory.take()
        self._recall_loans()
        for component in self._components:
            component._reset()
        self._inboxes.clear()
        if self._runner:
            self._runner.invalidate_all()

    def profile(self) -> Profile:
        """Where the time of all runs so far has gone, and where the memory is. Print it, or read its tables."""
        self._ledger.settle(self._runner)
        return Profile(self._ledger.seconds, [*self._components, *self._recorders], self._inboxes)

    def _steps_in(self, duration: Any) -> tuple[int, float]:
        """The steps to run, and the overshoot after them. Carrying it over keeps many short runs on time."""
        exact = scalar_in_si(duration, TIME) / self._clock.dt
        if -self._overshoot - STEP_TOLERANCE < exact < 0:  # as `end - net.t` is, once the end is reached
            return 0, self._overshoot
        if not 0 <= exact < MAX_STEP - self._clock.step:
            raise InputError(f"the duration {duration} is {'negative' if exact < 0 else 'too long'}")
        exact -= self._overshoot
        if abs(exact - round(exact)) < STEP_TOLERANCE:
            return round(exact), 0.0
        return math.ceil(exact), math.ceil(exact) - exact

    def _run(self, steps: int, overshoot: float, pause: Callable[[], int] | None = None) -> None:
        self._overshoot = 0.0  # for a run that is broken off
        self._advance(steps, pause)
        self._overshoot = overshoot

    def _advance(self, steps: int, pause: Callable[[], int] | None = None) -> None:
        """`pause` is called between stretches, and gives the step by which it must be called again."""
        start, end = self._clock.step, self._clock.step + steps
        if steps and not self._remembered:
            for component in self._components:
                component._remember_first_values()
            self._remembered = True
        self._recall_loans()
        if self._stretch(end, pause) < end:
            with Progress("simulating", steps) as progress:
                while (step := self._stretch(end, pause)) < end:
                    progress(step - start)

    def _stretch(self, end: int, pause: Callable[[], int] | None) -> int:
        """Run until Python is needed, and return the step reached."""
        stop = pause() if pause else end
        if self._clock.step >= self._plan_ends:
            self._replan()
        runner = self._runner or self._plan()
        for recorder in self._recorders:
            end = recorder._reserve(end, runner)
        try:
            runner.stretch(min(end, stop, self._plan_ends), functools.partial(planning.diagnose, self))
        finally:
            for recorder in self._recorders:
                if recorder._stream:
                    recorder._flush()
        return self._clock.step

    def _plan(self) -> Runner:
        self._memory.take()
        with interrupts_deferred():  # planning moves values, and half of that would corrupt them
            scheduled = sorted(planning.scheduled(self), key=self._order.rank)  # objects keep their order in a phase
        operations = [operation for _, _, operation in scheduled]
        self._ledger.labels = {operation: (owner.name, phase) for owner, phase, operation in scheduled}
        if self._memory.on_gpu:
            from neurosim.engine.gpu.runner import GpuRunner

            self._runner = GpuRunner(self._clock, operations, self._memory)  # type: ignore[arg-type]
        else:
            self._runner = CpuRunner(self._clock, operations, self._pace)
        self._promised = 0
        # Arrivals that are listed singly take operations of their own, and keep traces on the synapses.
        self._plan_ends = min((each._wiring.stragglers_end() for each in self._projections), default=NEVER)
        return self._runner

    # What components call

    def _replan(self) -> None:
        """The operations or the storage have changed."""
        self._ledger.settle(self._runner)
        self._runner, self._remembered = None, False

    def _rebind(self, read: object) -> None:
        """Values have changed in place."""
        if read in self._plan_rests_on:
            self._replan()
        elif self._runner:
            self._runner.invalidate(read)

    def _recall_loans(self, column: Column | None = None, sparing: np.ndarray | None = None) -> None:
        """Values are about to change, and those that users have read must not."""
        if column is not None and self._memory.on_gpu:
            self._memory.take(column.data)
        if self._loans.recall(column, sparing):
            self._replan()

    def _promise(self, size: float) -> None:
        """Refuse an object whose arrays would not fit, or else count on them."""
        check_room(size, self._promised)
        self._promised += size

    def _room(self, cost: Cost) -> Callable[[float], None]:
        """A check of a number of synapses."""
        return functools.partial(check_synapses, cost, self._promised)

    def _switched(self, learning: object, before: bool) -> bool:
        if not isinstance(learning, bool | np.bool_):
            raise InputError(f"learning must be True or False, not {learning!r:.80}")
        if learning != before:
            self._replan()
        return bool(learning)

    def _next_stream(self) -> int:
        """Recorders take none, so adding one changes no result."""
        sequence = np.random.SeedSequence(self._seed, spawn_key=(len(self._components),))
        return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))

    @property
    def _projections(self) -> list[Projection]:
        return [each for each in self._components if isinstance(each, Projection)]

    def _by_name(self) -> dict[str, Any]:
        return {each.name: each for each in [*self._components, *self._recorders]}

    def _new_name(self, name: str | None, kind: str) -> str:
        taken = self._by_name()
        if name is None:
            candidates = (f"{kind}_{count}" if count else kind for count in range(len(taken) + 1))
            return next(each for each in candidates if each not in taken)
        if not isinstance(name, str) or not name or name in taken:
            raise InputError(
                f"the name {name!r:.80} {'is taken' if isinstance(name, str) and name else 'must be text'}"
            )
        return name

    def _mine(self, group: Any, kind: type, role: str) -> Any:
        if not isinstance(group, kind):
            raise InputError(f"{role} must be {_KINDS[kind]}, not {group!r:.80}")
        if group._owner._network is not self:  # type: ignore[attr-defined]
            raise InputError(f"{group} belongs to another network")
        return group

    def _add(self, member: T) -> T:
        (self._components if isinstance(member, Component) else self._recorders).append(member)  # type: ignore[arg-type]
        self._replan()
        return member


@functools.cache
def _io(module: str) -> Any:
    """That layer lies above this one."""
    return importlib.import_module(f"neurosim.io.{module}")

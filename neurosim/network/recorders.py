"""Recordings of spikes and of variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.display import Displayed
from neurosim.engine.log import SpikeLog
from neurosim.engine.operation import Fetch, Phase
from neurosim.engine.runner import Runner
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.expression import name as name_of
from neurosim.network.arguments import period_in_steps, selection
from neurosim.network.component import Scheduled
from neurosim.network.group import Group
from neurosim.network.population import Neurons
from neurosim.primitives import LANES
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join


class Recorder(Displayed):
    """Records from the moment it is made, through every run and reset."""

    def __init__(self, name: str, source: Group) -> None:
        self.name = name
        self.source = source
        self._clock = source._owner._network._clock
        self._first_step = self._clock.step

    @property
    def dt(self) -> Any:
        """The network's time step."""
        return join(self._clock.dt, TIME)

    @property
    def start(self) -> Any:
        """When the recording began."""
        return join(self._first_step * self._clock.dt, TIME)

    @property
    def stop(self) -> Any:
        """How far the recording has come."""
        return join(self._clock.t, TIME)

    def __repr__(self) -> str:
        return f"recorder {self.name!r}"


class SpikeRecorder(Recorder):
    """All spikes of some neurons, in time order: neuron `i[k]` fired at `t[k]`."""

    def __init__(self, name: str, source: Neurons) -> None:
        super().__init__(name, source)
        if not source._owner._can_spike:
            raise InputError(f"{self}: {source._owner} has no threshold, so it never fires")
        self._spikes = source._owner._spikes
        self._log = SpikeLog(source._local_indices())
        self._size, self._counted = len(source), 0

    def __len__(self) -> int:
        return len(self._log)

    @property
    def i(self) -> np.ndarray:
        """The neuron of each spike, counted from the start of the recorded subset."""
        return self._log.neurons()

    @property
    def t(self) -> Any:
        """The time of each spike."""
        times = self._log.steps()
        times *= self._clock.dt
        return join(times, TIME)

    @property
    def counts(self) -> np.ndarray:
        """The number of spikes of each neuron."""
        return np.bincount(self.i, minlength=len(self.source))

    def take_counts(self) -> np.ndarray:
        """The number of spikes of each neuron since the last call. The recording keeps them all."""
        neurons = self._log.neurons_after(self._counted)
        self._counted += len(neurons)
        return np.bincount(neurons, minlength=self._size)

    def _operations(self) -> Scheduled:
        yield Phase.LOG_SPIKES, self._log.operation(self._spikes)


class StateRecorder(Recorder):
    """Samples of variables, taken at the start of a step. `.v` is shaped (samples, elements)."""

    _PHASE = Phase.SAMPLE

    def __init__(self, name: str, source: Group, variables: str | Sequence[str], every: Any, indices: Any) -> None:
        super().__init__(name, source)
        with concerning(f"{self} of {source}"):
            self.variables = tuple(variables) if isinstance(variables, list | tuple) else (variables,)
            if not self.variables:
                raise InputError("name at least one variable")
            self._period = 1 if every is None else period_in_steps(every, self._clock.dt)
            self._chosen = None if indices is None else selection(indices, len(source))
        for key in self.variables:
            source._check_known(key)
        self._width = len(source if self._chosen is None else self._chosen)
        self._since = self._first_step + -self._first_step % self._period  # the step of the first sample
        self._capacity = self._harvested = 0
        self._buffers = {key: np.empty(LANES) for key in self.variables}

    def __len__(self) -> int:
        return self._samples_before(self._clock.step)

    def _samples_before(self, step: int) -> int:
        return (step - 1 - self._since) // self._period + 1

    @property
    def every(self) -> Any:
        """The time between samples."""
        return join(self._period * self._clock.dt, TIME)

    @property
    def indices(self) -> np.ndarray:
        """The recorded elements."""
        return np.arange(self._width) if self._chosen is None else np.array(self._chosen)

    @property
    def t(self) -> Any:
        """The time of each sample."""
        return join((self._since + self._period * np.arange(len(self))) * self._clock.dt, TIME)

    def __getitem__(self, key: str) -> Any:
        """The samples of a variable. They are read-only, because they are the recording itself."""
        if key not in self._buffers:
            with concerning(self):
                raise unknown("recorded variable", key, self._buffers)
        samples = self._buffers[key][: len(self) * self._width].reshape(len(self), self._width)
        samples.flags.writeable = False
        return join(samples, self.source._owner._definition.dimensions[key])

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return self[key]

    def _reserve(self, end: int, runner: Runner) -> None:
        """Make room for all samples before the step `end`."""
        needed = self._samples_before(end)
        if needed <= self._capacity:
            return
        capacity, filled = max(needed, self._capacity * 3 // 2), len(self) * self._width
        try:
            grown = {key: np.empty(capacity * self._width + LANES) for key in self._buffers}
        except (MemoryError, ValueError):
            size = 8e-9 * capacity * self._width * len(self._buffers)
            raise InputError(f"{self} would need {size:.3g} GB; record less with every= or indices=") from None
        for key, buffer in grown.items():
            buffer[:filled] = self._buffers[key][:filled]
        runner.invalidate(self)
        self._buffers, self._capacity = grown, capacity

    def _harvest(self, fetch: Fetch) -> None:
        for buffer in self._buffers.values():
            fetch(buffer[self._harvested * self._width : len(self) * self._width])
        self._harvested = len(self)

    def _operations(self) -> Scheduled:
        def buffers() -> dict[str, Any]:
            rows = {f"out{n}": each for n, each in enumerate(self._buffers.values())}
            return {"since": self._since, "period": self._period, **rows}

        work = Work(samples=tuple(self.source._stored(name_of(key)) for key in self._buffers))
        options: dict[str, Any] = {
            "buffers": buffers,
            "period": self._period,
            "reads": {self},
            "harvest": self._harvest,
        }
        yield self._PHASE, self.source._user_scope().select(self._chosen).operation(work, **options)

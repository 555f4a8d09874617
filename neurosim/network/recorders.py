"""Recordings of spikes and of variables."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.compiler.work import Work
from neurosim.display import Displayed
from neurosim.engine.log import SpikeLog
from neurosim.engine.operation import Fetch, Phase
from neurosim.engine.runner import Runner
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.expression import name as name_of
from neurosim.network.arguments import path_of, period_in_steps, selection
from neurosim.network.component import Scheduled
from neurosim.network.group import Group
from neurosim.network.journal import journal
from neurosim.network.population import Neurons
from neurosim.primitives import LANES
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join

if TYPE_CHECKING:
    from neurosim.network.streams import Stream

Folder = str | os.PathLike[str] | None
_STREAMED_AT_ONCE = 2**19  # spikes or values


class Recorder(Displayed):
    """Records from the moment it is made, through every run and reset."""

    def __init__(self, name: str, source: Group) -> None:
        self.name = name
        self.source = source
        self._clock = source._owner._network._clock
        self._first_step = self._clock.step
        self._stream: Stream | None = None

    @property
    def folder(self) -> Path | None:
        """Where the recording streams to; None if it is kept in memory."""
        return self._stream.folder if self._stream else None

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

    def to_pandas(self) -> Any:
        """A DataFrame; see `ns.io.to_pandas`."""
        return importlib.import_module("neurosim.io").to_pandas(self)

    def to_neo(self) -> Any:
        """See `ns.io.to_neo`."""
        return importlib.import_module("neurosim.io").to_neo(self)

    def to_nwb(self, path: str | os.PathLike[str], **options: Any) -> Any:
        """Write an NWB file; see `ns.io.to_nwb`."""
        return importlib.import_module("neurosim.io").to_nwb(self, path, **options)

    def _tracks(self) -> Mapping[str, tuple[str, tuple[int, ...], str]]:
        """For each file of a stream: the type, the shape of a row, and the unit."""
        return {"t": ("<f8", (), str(TIME))}

    def _new_stream(self) -> Stream:
        from neurosim.network.streams import Stream, Track

        return Stream(self.name, {key: Track(*each) for key, each in self._tracks().items()}, self._clock.dt)

    def _stream_to(self, folder: Folder) -> None:
        if folder is None:
            return
        with concerning(self):
            path, stream, kept = path_of(folder, "to"), self._new_stream(), journal.get()
            if kept and kept.resuming and path.is_dir() and any(path.iterdir()):
                stream.adopt(path, self._clock.step)
            else:
                stream.begin(path, self._clock.step)
        self._stream = stream

    def _reserve(self, end: int, runner: Runner) -> int:
        """Make room for what the steps before `end` give. Returns the step up to which there is room."""
        return end

    def _flush(self) -> None:
        """Write what is new to the stream."""

    def _streamed(self, key: str) -> np.ndarray:
        self._flush()
        return self._stream.read(key)  # type: ignore[union-attr]


class SpikeRecorder(Recorder):
    """All spikes of some neurons, in time order: neuron `i[k]` fired at `t[k]`."""

    def __init__(self, name: str, source: Neurons, to: Folder = None) -> None:
        super().__init__(name, source)
        if not source._owner._can_spike:
            raise InputError(f"{self}: {source._owner} has no threshold, so it never fires")
        self._spikes = source._owner._spikes
        self._log = SpikeLog(source._local_indices())
        self._size, self._counted = len(source), 0
        self._stream_to(to)

    def __len__(self) -> int:
        return len(self._log)

    @property
    def i(self) -> np.ndarray:
        """The neuron of each spike, counted from the start of the recorded subset."""
        return self._streamed("i") if self._stream else self._log.neurons()

    @property
    def t(self) -> Any:
        """The time of each spike."""
        return join(self._streamed("t") if self._stream else self._times(), TIME)

    def _times(self, skipped: int = 0) -> np.ndarray:
        times = self._log.steps(skipped)
        times *= self._clock.dt
        return times

    @property
    def counts(self) -> np.ndarray:
        """The number of spikes of each neuron."""
        return np.bincount(self.i, minlength=len(self.source))

    def take_counts(self) -> np.ndarray:
        """The number of spikes of each neuron since the last call. The recording keeps them all."""
        neurons = self.i[self._counted :] if self._stream else self._log.unordered_neurons(self._counted)
        self._counted += len(neurons)
        return np.bincount(neurons, minlength=self._size)

    def _tracks(self) -> Mapping[str, tuple[str, tuple[int, ...], str]]:
        return {**super()._tracks(), "i": ("<i8", (), "1")}

    def _new_stream(self) -> Stream:
        self._log.largest_chunk = _STREAMED_AT_ONCE
        return super()._new_stream()

    def _flush(self) -> None:
        if self._stream and self._stream.reached < self._clock.step:
            written = self._stream.rows
            self._stream.append({"t": self._times(written), "i": self._log.neurons(written)}, self._clock.step)
            self._log.forget()

    def _operations(self) -> Scheduled:
        yield Phase.LOG_SPIKES, self._log.operation(self._spikes)


class StateRecorder(Recorder):
    """Samples of variables, taken at the start of a step. `.v` is shaped (samples, elements)."""

    _PHASE = Phase.SAMPLE

    def __init__(
        self, name: str, source: Group, variables: str | Sequence[str], every: Any, indices: Any, to: Folder = None
    ) -> None:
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
        self._hold(dict.fromkeys(self.variables, np.empty((0, self._width))), 0)
        self._stream_to(to)

    def _hold(self, samples: Mapping[str, np.ndarray], capacity: int) -> None:
        """Have buffers for so many samples, which begin with these: the latest."""
        try:
            buffers = {key: np.empty(capacity * self._width + LANES) for key in samples}
        except (MemoryError, ValueError):
            size = 8e-9 * capacity * self._width * len(samples)
            cure = "record less with every= or indices=, or stream it with to="
            raise InputError(f"{self} would need {size:.3g} GB; {cure}") from None
        for key, rows in samples.items():
            buffers[key][: rows.size] = rows.ravel()
        self._buffers, self._capacity, self._harvested = buffers, capacity, len(self)
        self._base = len(self) - len(samples[self.variables[0]])  # the buffers' first sample; the stream has the others

    def _held(self, key: str, skipped: int = 0) -> np.ndarray:
        """The samples in memory, from the sample `skipped` on."""
        held = len(self) - self._base
        return self._buffers[key][: held * self._width].reshape(held, self._width)[max(skipped - self._base, 0) :]

    def __len__(self) -> int:
        return self._samples_before(self._clock.step)

    @property
    def _since(self) -> int:
        """The step of the first sample."""
        return self._first_step + -self._first_step % self._period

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
        return join(self._times(), TIME)

    def _times(self, skipped: int = 0) -> np.ndarray:
        return (self._since + self._period * np.arange(skipped, len(self))) * self._clock.dt

    def __getitem__(self, key: str) -> Any:
        """The samples of a variable. They are read-only, because they are the recording itself."""
        if key not in self._buffers:
            with concerning(self):
                raise unknown("recorded variable", key, self._buffers)
        samples = self._streamed(_track_of(key)) if self._stream else self._held(key)
        samples.flags.writeable = False
        return join(samples, self.source._owner._definition.dimensions[key])

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return self[key]

    def _reserve(self, end: int, runner: Runner) -> int:
        needed = self._samples_before(end)
        if self._stream and needed > len(self) == self._base + self._capacity:
            self._flush()
            runner.invalidate(self)
            capacity = max(1, _STREAMED_AT_ONCE // max(self._width * len(self._buffers), 1))
            self._hold({key: self._held(key, len(self)) for key in self._buffers}, capacity)
        elif not self._stream and needed > self._capacity:
            runner.invalidate(self)
            self._hold({key: self._held(key) for key in self._buffers}, max(needed, self._capacity * 3 // 2))
        return min(end, self._since + (self._base + self._capacity) * self._period)

    def _tracks(self) -> Mapping[str, tuple[str, tuple[int, ...], str]]:
        dimensions = self.source._owner._definition.dimensions
        samples = {_track_of(key): ("<f8", (self._width,), str(dimensions[key])) for key in self._buffers}
        return {**super()._tracks(), **samples}

    def _flush(self) -> None:
        if self._stream and (written := self._stream.rows) < len(self):
            samples = {_track_of(key): self._held(key, written) for key in self._buffers}
            self._stream.append({"t": self._times(written), **samples}, self._clock.step)

    def _harvest(self, fetch: Fetch) -> None:
        for key in self._buffers:
            fetch(self._held(key, self._harvested))
        self._harvested = len(self)

    def _operations(self) -> Scheduled:
        def buffers() -> dict[str, Any]:
            rows = {f"out{n}": each for n, each in enumerate(self._buffers.values())}
            return {"since": self._since + self._base * self._period, "period": self._period, **rows}

        work = Work(samples=tuple(self.source._stored(name_of(key)) for key in self._buffers))
        options: dict[str, Any] = {
            "buffers": buffers,
            "period": self._period,
            "reads": {self},
            "harvest": self._harvest,
        }
        yield self._PHASE, self.source._user_scope().select(self._chosen).operation(work, **options)


def _track_of(variable: str) -> str:
    return "t-recorded" if variable == "t" else variable  # beside the times of the samples
